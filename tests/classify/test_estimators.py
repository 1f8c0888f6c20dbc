"""What every classifier promises."""

import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import sonar_atr
from sonar_atr.classify import METHODS, SrcClassifier
from sonar_atr.classify.folds import balanced_sample, held_out_folds, look_alike_groups
from sonar_atr.classify.fusion import Fusion
from sonar_atr.classify.residuals import class_residuals, concentration
from sonar_atr.core.errors import SonarError, UsageError
from sonar_atr.workflows.models import new_model

each_method = pytest.mark.parametrize("method", METHODS)


@each_method
def test_answers_agree_with_each_other_and_beat_chance(method, trained, unseen):
    model, (chips, labels) = trained(method), unseen
    verdicts, probabilities = model.verdicts(chips), model.predict_proba(chips)
    best = model.classes_[model.decision_function(chips).argmax(axis=1)]
    assert np.mean(best == labels) > 0.4
    assert [v.best_class for v in verdicts] == list(best)
    assert [v.label for v in verdicts] == list(model.predict(chips))
    known = np.where(model.predict(chips) == "unknown", model.score_samples(chips), 1)
    np.testing.assert_allclose([v.score for v in verdicts], known * probabilities.max(axis=1))
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)


@each_method
def test_gain_and_number_type_do_not_matter(method, trained, unseen):
    model, chips = trained(method), unseen[0][::10]
    wanted = model.predict_proba(chips)
    for same in (chips.astype(np.uint16) * 16, chips * 1e-9, chips.astype(np.int64), chips * 3e7):
        np.testing.assert_allclose(model.predict_proba(same), wanted, atol=0.03)


@each_method
def test_a_saved_model_gives_the_same_answers(method, trained, unseen, tmp_path):
    trained(method).save(tmp_path / "model")
    loaded, chips = sonar_atr.load(tmp_path / "model"), unseen[0][::10]
    assert loaded.get_params() == trained(method).get_params()
    assert loaded.verdicts(chips) == trained(method).verdicts(chips)


@each_method
def test_odd_chips_get_finite_answers(method, trained):
    rng = np.random.default_rng(0)
    chips = [np.zeros((30, 30)), np.ones((1, 1)), rng.random((2, 900)), np.full((9, 9), np.nan)]
    chips += [rng.normal(-60, 5, (64, 64)), np.eye(50, dtype=bool), np.pad([[1.0]], 40)]
    assert np.isfinite(trained(method).decision_function(chips)).all()
    assert np.isfinite(trained(method).score_samples(chips)).all()
    assert trained(method).predict_proba([]).shape == (0, 4)
    assert trained(method).verdicts([]) == []


@each_method
@pytest.mark.parametrize("classes", [1, 3])
def test_one_chip_a_class(method, classes, training):
    labels, first = np.unique(training[1], return_index=True)
    chips, labels = training[0][first[:classes]], labels[:classes]
    assert list(METHODS[method]().fit(chips, labels).predict(chips)) == list(labels)


@each_method
def test_blank_training_chips(method):
    model = METHODS[method]().fit(np.zeros((4, 20, 20)), list("aabb"))
    assert np.isfinite(model.predict_proba([np.eye(20)])).all()


@each_method
def test_scikit_learn_tools_on_chips_of_any_size(method, training):
    kept = np.flatnonzero(np.isin(training[1], ["block", "cone"]))[::2]
    chips, labels = [training[0][i][i % 5 :, i % 3 :] for i in kept], training[1][kept]
    model = clone(METHODS[method](seed=3))
    assert is_classifier(model)
    assert model.seed == 3
    pipeline = make_pipeline(FunctionTransformer(), model)
    scores = cross_val_score(pipeline, chips, labels, cv=2, error_score="raise")
    assert scores.mean() > 0.5


def test_grid_search_with_labels_that_are_numbers(training):
    numbers = np.unique(training[1], return_inverse=True)[1].astype(np.uint8)
    search = GridSearchCV(SrcClassifier(), {"kappa": [1, 0]}, cv=2, scoring="accuracy")
    assert search.fit(training[0], numbers).best_params_ == {"kappa": 0}
    assert search.predict([np.zeros((9, 9)), training[0][-1]]).tolist() == [-1, numbers[-1]]


def test_labels_as_a_column_of_a_table(training):
    chips, labels = training[0][::12], training[1][::12, None]
    assert SrcClassifier().fit(chips, labels).score(chips, labels) == 1


def test_a_class_called_unknown_holds_what_to_reject(training):
    chips, labels = training
    model = SrcClassifier().fit(chips, np.where(labels == "cone", "Unknown", labels))
    verdicts = model.verdicts(chips[labels == "cone"])
    assert {v.label for v in verdicts} == {"unknown"}
    assert "Unknown" not in {v.best_class for v in verdicts}
    scores = model.score_samples(chips)
    assert scores[labels == "cone"].max() < scores[labels != "cone"].min()


def test_wrong_calls_are_explained(training, trained):
    with pytest.raises(NotFittedError):
        SrcClassifier().predict(training[0])
    with pytest.raises(SonarError, match="put one chip in a list"):
        trained("src").predict(training[0][0])
    with pytest.raises(SonarError, match="not 48 and 2"):
        SrcClassifier().fit(training[0], ["a", "b"])
    for labels in (["a", None], ["a", np.nan], np.array(["a", np.nan], object), [1, np.nan]):
        with pytest.raises(SonarError, match="none missing"):
            SrcClassifier().fit(training[0][:2], labels)
    with pytest.raises(UsageError, match="kappa"):
        SrcClassifier(kappa=2).fit(*training)
    with pytest.raises(UsageError, match="choose from pose-src"):
        new_model("svm")


@pytest.mark.parametrize("channels", [1, 3, 4])
def test_a_colour_picture_is_not_taken_for_a_stack_of_chips(channels, training, trained):
    picture = training[0][0][..., None].repeat(channels, axis=2)
    for call in (trained("src").predict, lambda chips: SrcClassifier().fit(chips, ["a"] * 96)):
        for given in (picture, picture[None]):
            with pytest.raises(SonarError, match="colour channels"):
                call(given)
        with pytest.raises(SonarError, match="must be a 2-D array"):
            call([picture])
    assert len(trained("src").predict(training[0][:channels])) == channels


def test_a_pillow_image_is_one_picture(training, trained):
    grey = Image.fromarray(training[0][0])
    assert trained("src").predict([grey]) == training[1][:1]
    for given in (grey, grey.convert("RGB")):
        with pytest.raises(SonarError, match="one chip in a list"):
            trained("src").predict(given)


def test_naming_a_chip_imports_no_training_library(trained, tmp_path):
    trained().save(tmp_path / "model")
    script = (
        "import sys, sonar_atr; sonar_atr.load(sys.argv[1]).predict([[[1, 2], [3, 5]]]);"
        "print(*{'sklearn', 'jax', 'matplotlib', 'scipy.optimize'} & set(sys.modules))"
    )
    assert not subprocess.check_output([sys.executable, "-c", script, tmp_path / "model"]).strip()


def test_residuals_and_sci_follow_the_paper():
    class_ids, code = np.array([0, 0, 1]), np.array([[3.0, 0, 4]])
    assert class_residuals(np.eye(3), class_ids, code, code, 3).tolist() == [[4, 3, 5]]
    masses = np.array([[2.0, 0, 0], [1, 1, 1], [2, 1, 1], [0, 0, 0]])
    np.testing.assert_allclose(concentration(masses), [1, 0, 0.25, 0], atol=1e-12)
    assert concentration(np.array([[2.0], [0]])).tolist() == [1, 0]


def test_src_rejects_under_kappa(training, unseen):
    verdicts = SrcClassifier(kappa=0.2).fit(*training).verdicts(unseen[0])
    rejected = [v.label == "unknown" for v in verdicts]
    assert rejected == [v.details["sci"] < 0.2 for v in verdicts]
    assert 0 < sum(rejected) < len(rejected)


def test_near_duplicates_never_straddle_a_fold(training):
    rng, chips = np.random.default_rng(0), training[0].astype(np.float32)
    twins = np.roll(chips, (3, -2), axis=(1, 2)) / 2 + rng.normal(0, 3, chips.shape)
    class_ids = np.tile(np.unique(training[1], return_inverse=True)[1], 2)
    groups = look_alike_groups([*chips, *twins.astype(np.float32)], class_ids)
    folds = list(held_out_folds(groups, class_ids, seed=0))
    assert sorted(np.concatenate([held for _, held in folds])) == list(range(96))
    for kept, held in folds:
        assert not set(kept % 48) & set(held % 48)
        assert set(class_ids[kept]) == {0, 1, 2, 3}


def test_thinning_spares_small_classes():
    class_ids = np.repeat([0, 1, 2], [100, 3, 50])
    assert np.bincount(class_ids[balanced_sample(class_ids, 23, seed=0)]).tolist() == [10, 3, 10]


def test_fusion_finds_the_weights_that_made_the_labels():
    rng = np.random.default_rng(0)
    scores, truth = rng.normal(size=(4000, 3, 2)), Fusion(np.array([4.0, 0.2]), lapse=0.2)
    class_ids = (truth.log_probabilities(scores) + rng.gumbel(size=(4000, 3))).argmax(axis=1)
    found = Fusion(np.ones(2)).fitted(scores, class_ids)
    np.testing.assert_allclose(found.weights, truth.weights, rtol=0.15, atol=0.1)
    assert found.lapse == pytest.approx(0.2, abs=0.03)
