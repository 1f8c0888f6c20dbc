import subprocess
import sys
from pathlib import Path

import pytest

import sonar_atr
from sonar_atr import classify, detect, simulate
from sonar_atr.core.errors import UsageError
from sonar_atr.formats.chips import write_chips

RELEASED = Path(__file__).parents[1] / "released" / "0.1.0"


@pytest.mark.parametrize(
    ("methods", "base"),
    [(classify.METHODS, sonar_atr.Classifier), (detect.METHODS, sonar_atr.Detector)],
)
def test_each_name_leads_to_its_method(methods, base):
    for name, model_class in methods.items():
        assert issubclass(model_class, base)
        assert model_class.method == name


def test_listing_the_methods_imports_none():
    script = (
        "import sys; from sonar_atr import classify, detect;"
        "assert 'src' in classify.METHODS and 'hog-net' in [*detect.METHODS];"
        "print(*{'numba', 'jax', 'onnxruntime'} & set(sys.modules))"
    )
    assert not subprocess.check_output([sys.executable, "-c", script]).strip()


def test_load_can_insist_on_a_kind():
    assert isinstance(sonar_atr.load(RELEASED / "src.model", "classifier"), classify.SrcClassifier)
    with pytest.raises(UsageError, match=r"src\.model is a classifier \(src\), but this needs a d"):
        sonar_atr.load(RELEASED / "src.model", "detector")


def test_chips_of_a_new_class_are_added_to_a_copy_of_a_classifier(tmp_path):
    write_chips(*simulate.chips(6, shapes=["cone"]), tmp_path / "cones")
    earlier = classify.PoseSrcClassifier().fit(*simulate.chips(6, shapes=["pipe", "torus"]))
    later = sonar_atr.train(tmp_path / "cones", from_model=earlier)
    assert (list(earlier.classes_), len(later.classes_)) == (["pipe", "torus"], 3)
    chips, labels = simulate.chips(4, shapes=["cone", "pipe", "torus"], seed=9)
    assert [verdict.best_class for verdict in later.verdicts(chips)] == list(labels)


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("hog-svm", {}, "hog-svm cannot add to a model"),
        ("hog-net", {}, "trains a detector, but this holds no label file"),
        ("pose-src", {"method": "src"}, "keeps its own method"),
        ("pose-src", {"keep_examples": False}, "only hog-net can leave out"),
    ],
)
def test_what_cannot_be_added_to_is_refused(name, options, cause, tmp_path):
    with pytest.raises(UsageError, match=cause):
        sonar_atr.train(tmp_path, from_model=RELEASED / f"{name}.model", **options)
