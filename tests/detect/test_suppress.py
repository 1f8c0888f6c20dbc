from sonar_atr.core.boxes import OrientedBox, upright_box
from sonar_atr.core.targets import Detection
from sonar_atr.detect.suppress import suppress


def found(score, x=0, y=0, length=100, angle=45, label="pipe"):
    box = OrientedBox(x, y, length, 10, angle)
    return Detection(label=label, box=box, bbox=upright_box(box.corners), score=score)


def scores(detections, **options):
    return [detection.score for detection in suppress(detections, **options)]


def test_slanted_neighbours_stay_although_their_upright_boxes_overlap():
    assert scores([found(0.5, 9, 9), found(0.7, 5, -5), found(0.9)]) == [0.9, 0.5]


def test_a_suppressed_box_suppresses_nothing():
    chain = [found(0.9, 0, angle=90), found(0.8, 40, angle=90), found(0.7, 80, angle=90)]
    assert scores(chain) == [0.9, 0.7]
    assert scores(chain, limit=1) == [0.9]


def test_a_border_joins_thin_boxes_that_lie_side_by_side():
    pair = [found(0.9, angle=0), found(0.5, x=9, angle=0)]
    assert scores(pair) == [0.9, 0.5]
    assert scores(pair, grow=0.25) == [0.9]


def test_parts_and_classes():
    part = [found(0.9), found(0.5, length=20, label="can")]
    assert scores(part) == [0.9, 0.5]
    assert scores(part, inside=0.7) == [0.9]
    assert scores(part, inside=0.7, per_class=True) == [0.9, 0.5]


def test_boxes_that_lie_apart_are_not_compared(monkeypatch):
    monkeypatch.delattr(OrientedBox, "overlap")
    assert len(suppress(found(0.5, 101 * i) for i in range(50))) == 50
