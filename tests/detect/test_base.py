"""Resolution and look direction, with a detector that boxes the bright pixels."""

import numpy as np
import pytest

from sonar_atr.core.boxes import OrientedBox, direction, upright_box
from sonar_atr.core.errors import SonarError
from sonar_atr.core.frames import Frame
from sonar_atr.core.geometry import Fan, Geometry
from sonar_atr.core.modelfile import ModelState
from sonar_atr.core.targets import Detection, LabelledFrame, Target
from sonar_atr.detect.base import Detector

BOX = OrientedBox(70, 40, 40, 12, 30)


class BrightPixels(Detector):
    method = "bright"

    def _fit(self, frames, fresh):
        self.threshold_, self.taught = 0.5, frames

    def _find(self, frame, threshold):
        self.seen = frame
        points = np.argwhere(frame.image > threshold)[:, ::-1] + 0.5
        box = OrientedBox.around(points)
        bbox = upright_box(np.vstack([points - 0.5, points + 0.5]))
        return [Detection(label="hull", score=1, box=box, bbox=bbox)]

    def _state(self):
        return ModelState({}, {})

    def _restore(self, state):
        pass


def picture():
    offsets = np.dstack(np.meshgrid(np.arange(200), np.arange(100))) + 0.5 - (BOX.x, BOX.y)
    along, across = (np.abs(offsets @ direction(BOX.angle_deg + turn)) for turn in (0, 90))
    return ((along < BOX.length / 2) & (across < BOX.width / 2)).astype(np.uint8) * 255


def labelled(geometry):
    target = Target(label="hull", box=BOX, bbox=upright_box(BOX.corners), has_heading=True)
    return LabelledFrame(name="a", load=lambda: Frame(picture(), geometry), targets=(target,))


@pytest.fixture
def detector():
    return BrightPixels().fit([labelled(Geometry(0.1, 90))])


@pytest.mark.parametrize("look_deg", [None, 90, 270, 0, 180, 37])
@pytest.mark.parametrize("resolution_m", [None, 0.1, 0.07, 0.25])
def test_detections_come_back_in_the_callers_pixels(detector, resolution_m, look_deg):
    (found,) = detector.detect(picture(), geometry=Geometry(resolution_m, look_deg))
    assert (found.box.x, found.box.y) == pytest.approx((70, 40), abs=0.6)
    assert found.heading_deg == pytest.approx(30, abs=2)
    assert found.bbox == pytest.approx(upright_box(BOX.corners), abs=2.5)


def test_port_is_mirrored_and_coarse_frames_are_enlarged(detector):
    detector.detect(picture(), geometry=Geometry(0.1, 270))
    np.testing.assert_allclose(detector.seen.image, picture()[:, ::-1] / 255, atol=1e-6)
    detector.detect(picture(), geometry=Geometry(0.2, fan=Fan(100, 100, 120, 100)))
    assert detector.seen.image.shape == (200, 400)
    assert detector.seen.geometry.fan == Fan(200, 200, 120, 200)


def test_training_labels_move_with_their_frames():
    starboard, port = labelled(Geometry(0.1, 90)), labelled(Geometry(0.2, 270))
    detector = BrightPixels().fit([starboard, starboard, port])
    box = detector.taught[2].targets[0].box
    assert (box.x, box.y, box.length, box.angle_deg) == pytest.approx((260, 80, 80, 330))
    assert detector.taught[2].load().image[80, 260] == pytest.approx(1)


def test_an_absurd_resolution_is_refused(detector):
    with pytest.raises(SonarError, match="would pass"):
        detector.detect(picture(), geometry=Geometry(1000.0))
