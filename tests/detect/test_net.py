from functools import partial
from pathlib import Path

import numpy as np
import pytest
from tiny_resnet import tiny_resnet
from waterfall_pictures import upright

import sonar_atr
from sonar_atr import simulate
from sonar_atr.core.errors import FileError, SonarError, UsageError
from sonar_atr.core.progress import listening
from sonar_atr.detect.matching import iou
from sonar_atr.detect.net import NetDetector, search
from sonar_atr.detect.net import training as net_training
from sonar_atr.detect.net.examples import unpacked_examples
from sonar_atr.detect.net.start import starter, with_classes
from sonar_atr.detect.resample import clipped
from sonar_atr.evaluate.detection import score_detections
from sonar_atr.formats.images import read_image
from sonar_atr.formats.labels import write_coco

RELEASED = Path(__file__).parents[1] / "released" / "0.1.0"


def hulls(n, **options):
    return simulate.frames(n, shapes="hull", size=(256, 320), **{"targets": 1} | options)


def summary(found):
    return [(d.label, d.score, d.box, d.bbox) for d in found]


@pytest.fixture(scope="module")
def model():
    frames = hulls(30, headings_deg=(0, 60), seed=1) + hulls(5, targets=0, seed=2)
    return NetDetector(steps=200).fit(frames)


@pytest.fixture(scope="module")
def image():
    return hulls(1, seed=5)[0].load().image


def test_finds_hulls_at_headings_that_it_never_saw(model):
    frames = hulls(40, headings_deg=(180, 360), seed=3)
    found = [model.detect(frame.load()) for frame in frames]
    scores = score_detections([frame.targets for frame in frames], found, oriented=True)
    assert scores.recall >= 0.9
    assert scores.precision >= 0.9
    assert scores.heading_error_deg < 6
    assert scores.bow_right >= 0.85
    assert sum(len(model.detect(frame.load())) for frame in hulls(20, targets=0, seed=4)) <= 1


def test_gain_number_type_and_decibels_do_not_matter(model, image):
    (expected,) = model.detect(image)
    decibels = 20 * np.log10(image.clip(0.1) / 1000)
    for other in (image.astype(np.uint16) * 9, image * 1e-6, image * 1e6, decibels):
        (found,) = model.detect(other)
        assert found.box.iou(expected.box) > 0.97
        assert found.score == pytest.approx(expected.score, abs=0.02)


@pytest.mark.parametrize("shape", [(1, 1), (3, 700), (65, 33)])
def test_blank_frames_of_any_size_hold_nothing(model, shape):
    assert model.detect(np.zeros(shape)) == []
    assert model.detect(np.full(shape, np.nan)) == []


def test_a_saved_model_finds_the_same(model, image, tmp_path):
    path = tmp_path / "hull.model"
    model.save(path)
    loaded = sonar_atr.load(path)
    assert summary(loaded.detect(image, threshold=0)) == summary(model.detect(image, threshold=0))


def test_a_frame_cut_into_bands_gives_the_same_targets(model, image, monkeypatch):
    tall = np.tile(image, (5, 1))
    whole = model.detect(tall)
    monkeypatch.setattr(search, "_BAND_ROWS", 128)
    banded = model.detect(tall)
    assert len(whole) == len(banded) == 5
    assert all(max(one.box.iou(other.box) for other in whole) > 0.99 for one in banded)


def test_weights_of_the_wrong_shape_are_refused(model):
    state = model.state()
    state.arrays["mix8.kernel"] = state.arrays["mix8.kernel"][:-1]
    with pytest.raises(SonarError, match="layer mix8 does not fit"):
        NetDetector.from_state(state)


def test_the_seed_decides_the_model_and_progress_is_told():
    frames, tasks = hulls(6, seed=1), set()
    with listening(lambda task, done, total: tasks.add((task, total))):
        first, again, other = (NetDetector(seed=s, steps=4).fit(frames).state() for s in (1, 1, 2))
    assert all(np.array_equal(first.arrays[name], again.arrays[name]) for name in first.arrays)
    assert not np.array_equal(first.arrays["out.kernel"], other.arrays["out.kernel"])
    assert {("Training, first half", 2), ("Training, second half", 2)} <= tasks


def test_training_stops_early_only_when_held_out_frames_are_easy(monkeypatch):
    for name, value in {"_ROUND": 2, "_LEAST_STEPS": 1, "_MOST_STEPS": 20}.items():
        monkeypatch.setattr(net_training, name, value)
    frames, start = hulls(10, seed=1), with_classes(starter(None), [], ["hull"])
    lesson = net_training.Lesson(frames[:8], frames[8:], ["hull"], [0.5])
    for f1, steps in [(1.0, 4), (0.5, 20)]:
        training, checked = (
            net_training.Training(lesson, start, None, np.random.default_rng(0), None),
            set(),
        )
        training.run(lambda _, held, f1=f1, checked=checked: checked.update(held) or f1)
        assert (training.steps, len(checked), len(training.loaded)) == (steps, 2, 10)


def test_a_target_cut_by_the_edge_is_found_up_to_the_edge(model):
    overlaps = []
    for frame in hulls(12, seed=6):
        x, _, width, _ = frame.targets[0].bbox
        cut = round(x + 0.6 * width)
        shown = clipped(frame.targets[0], (cut, 256))
        found = model.detect(frame.load().image[:, :cut])
        overlaps.append(max((iou(shown, one) for one in found), default=0))
    assert np.mean(np.array(overlaps) > 0.5) >= 0.8


def test_an_object_far_smaller_than_its_class_is_not_named_so(model, image):
    state = model.state()
    state.settings["lengths_m"] = {"hull": (40, 60, 30)}
    assert model.state().settings["lengths_m"]["hull"][:2] == pytest.approx((5, 8), abs=0.7)
    assert len(model.detect(image)) == 1
    assert NetDetector.from_state(state).detect(image) == []


def test_a_class_is_added_from_its_own_labels_and_the_old_one_is_kept(model, tmp_path, monkeypatch):
    monkeypatch.setattr(net_training, "_LEAST_STEPS", 100)
    monkeypatch.setattr(net_training, "_MOST_STEPS", 100)
    tyres = partial(simulate.frames, shapes="torus", size=(256, 320), targets=2)
    write_coco(tyres(12, seed=7), tmp_path / "tyres.json")
    model.save(tmp_path / "hull.model")
    both = sonar_atr.train(tmp_path / "tyres.json", from_model=tmp_path / "hull.model")
    frames = hulls(15, seed=8) + tyres(8, seed=9)
    scores = score_detections(frames, [both.detect(frame.load()) for frame in frames])
    assert (both.classes_, both.heading_classes_) == (["hull", "torus"], ["hull"])
    assert min(one.ap50 for one in scores.classes.values()) > 0.85
    assert both.has_seen(hulls(1, headings_deg=(0, 60), seed=1)[0].load())
    kept = unpacked_examples(both.state().arrays)
    assert {target.label for frame in kept for target in frame.targets} == {"hull", "torus"}


def test_a_model_without_examples_holds_no_pictures_and_will_not_forget(tmp_path):
    write_coco(simulate.frames(2, shapes="torus"), tmp_path / "tyres.json")
    private = NetDetector(steps=4, keep_examples=False).fit(hulls(6, seed=1))
    assert not any(array.dtype == np.uint8 for array in private.state().arrays.values())
    for earlier in (private, RELEASED / "hog-net.model"):
        with pytest.raises(FileError, match=r"tyres.json.*keeps no examples of 'hull'"):
            sonar_atr.train(tmp_path / "tyres.json", from_model=earlier)


def test_upright_labels_and_pretrained_features_give_a_self_contained_model(tmp_path):
    tiny_resnet(tmp_path)
    frames = simulate.frames(32, shapes=("pipe", "torus"), size=(192, 256), seed=1)
    frames = [upright(frame) for frame in frames]
    detector = NetDetector(steps=60, pretrained=str(tmp_path)).fit(frames[:24])
    detector.save(tmp_path / "both.model")
    (tmp_path / "model.safetensors").unlink()
    loaded = sonar_atr.load(tmp_path / "both.model")
    found = [loaded.detect(frame.load(), threshold=0) for frame in frames[24:]]
    assert score_detections([frame.targets for frame in frames[24:]], found).map50 > 0.7
    for frame, weak in zip(frames[24:], found, strict=True):
        assert all(detection.heading_deg is None for detection in weak)
        strong = [detection for detection in weak if detection.score >= loaded.threshold_]
        assert summary(strong) == summary(loaded.detect(frame.load()))


def test_steps_must_be_positive():
    with pytest.raises(UsageError, match="at least 1"):
        NetDetector(steps=0)


def test_a_released_model_learns_more_from_labels_that_have_all_its_classes(tmp_path, monkeypatch):
    monkeypatch.setattr(net_training, "_LEAST_STEPS", 1)
    monkeypatch.setattr(net_training, "_MOST_STEPS", 9)
    earlier = sonar_atr.load(RELEASED / "hog-net.model")
    write_coco(
        simulate.frames(3, shapes=(*earlier.classes_, "cone"), targets=2), tmp_path / "a.json"
    )
    later = sonar_atr.train(tmp_path / "a.json", from_model=earlier)
    assert later.classes_ == sorted([*earlier.classes_, "cone"])
    image = read_image(RELEASED / "frame.png")
    assert later.detect(image, threshold=0.05)[0].box.iou(earlier.detect(image)[0].box) > 0.6
