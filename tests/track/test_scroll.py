import cv2
import numpy as np
import pytest
from waterfall_pictures import waterfall

import sonar_atr
from sonar_atr.core.frames import Frame
from sonar_atr.track.scroll import Scroll


@pytest.fixture(scope="module")
def line():
    return waterfall(3, rows=900, targets=3, shapes="cylinder")


def screens(line, tops):
    """Each has the software's own caption and border, which do not scroll."""
    for top in tops:
        screen = line.load().image[top : top + 256].copy()
        yield cv2.rectangle(
            cv2.putText(screen, "455 kHz", (8, 24), 0, 0.7, 255, 2), (0, 0), (511, 255), 200
        )


@pytest.mark.parametrize("tops", [range(0, 200, 7), range(600, 0, -90), [0, 0, 5, 5, 5, 40, 41]])
@pytest.mark.parametrize("axis", [0, 1])
def test_the_move_is_followed_either_way_through_pauses_and_resizing(line, tops, axis):
    scroll = Scroll()
    for screen in screens(line, tops):
        smaller = cv2.resize(screen, None, fx=0.75, fy=0.75, interpolation=cv2.INTER_AREA)
        moved_px = scroll.follow(Frame(smaller if axis else smaller.T))
    assert moved_px[axis] == pytest.approx(0.75 * (tops[0] - tops[-1]), abs=2)
    assert moved_px[1 - axis] == 0


def test_another_picture_does_not_scroll():
    assert Scroll().follow(Frame(np.random.default_rng(0).random((99, 99)))) is None


@pytest.mark.parametrize("step", [12, 60])
def test_a_scrolling_clip_gives_each_object_once_on_its_own_side(line, step, tmp_path):
    tops = [644] * 2 + list(range(644, 0, -step)) + [0] * 3
    for index, screen in enumerate(screens(line, tops)):
        cv2.imwrite(str(tmp_path / f"{index:03d}.png"), screen)
    contacts = sonar_atr.scan(tmp_path, rate_hz=25)
    for target in line.targets:
        x, y = target.box.x, target.box.y
        (contact,) = [c for c in contacts if np.hypot(c.x_px - x, c.y_px + tops[c.frame] - y) < 40]
        assert contact.side == ("port" if x < 256 else "starboard")
    assert not any(abs(contact.x_px - 256) < 36 for contact in contacts)
