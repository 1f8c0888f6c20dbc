import cv2
import numpy as np
import pytest
from sklearn.kernel_ridge import KernelRidge as Oracle

import sonar_atr
from sonar_atr import simulate
from sonar_atr.classify import PoseSrcClassifier
from sonar_atr.classify.pose_src import classifier as pose_src
from sonar_atr.classify.pose_src import embedding
from sonar_atr.classify.pose_src.chips import normalised_chips
from sonar_atr.classify.pose_src.preprocessing import PreparedChips
from sonar_atr.classify.pose_src.quality import Quality
from sonar_atr.classify.pose_src.rejection import Rejection
from sonar_atr.classify.pose_src.ridge import KernelRidge
from sonar_atr.core.errors import SonarError, UsageError
from sonar_atr.evaluate.classification import auroc, score_labels
from sonar_atr.evaluate.distort import distorted, noise
from sonar_atr.features.pretrained import DEFAULT_BACKBONE, Backbone
from sonar_atr.formats.chips import read_chips


def accuracy(model, chips, labels):
    best = model.classes_[model.decision_function(chips).argmax(axis=1)]
    return score_labels(labels, best).balanced_accuracy


def test_accuracy_and_rejection_on_real_chips(data):
    few, test = (read_chips(data / "tank-chips" / part) for part in ("few", "test"))
    model = PoseSrcClassifier().fit(few.chips, few.labels)
    verdicts = model.verdicts(test.chips)
    assert score_labels(test.labels, [v.best_class for v in verdicts]).balanced_accuracy > 0.85
    assert np.mean([v.label == "unknown" for v in verdicts]) < 0.07
    assert accuracy(model, distorted(test.chips, "noise"), test.labels) > 0.76


@pytest.mark.parametrize("kind", ["clean", "noise", "speckle", "blur", "shift", "turn"])
def test_distorted_chips_are_named_and_seldom_rejected(kind, trained, unseen):
    chips = distorted(unseen[0], kind)
    assert accuracy(trained(), chips, unseen[1]) > 0.85
    assert np.mean(trained().predict(chips) == "unknown") < 0.2  # Only 48 chips set the thresholds.


def test_chips_that_are_cut_alike_survive_noise_of_100_times_their_power(trained, training):
    rng = np.random.default_rng(0)
    chips = [noise(chip, rng, snr_db=-20) for chip in distorted(training[0], "clean")]
    assert accuracy(trained(), chips, training[1]) > 0.85


@pytest.mark.parametrize(("kind", "wanted"), [("noise", "NOISY"), ("blur", "BLURRED")])
def test_qualities_are_recognised(kind, wanted, unseen):
    chips = normalised_chips(distorted(unseen[0], kind))
    assert set(PreparedChips.of(chips).qualities) == {Quality[wanted]}


def test_black_beyond_the_fan_is_filled_but_a_shadow_is_not():
    chip = np.random.default_rng(0).uniform(0.4, 0.6, (96, 96)).astype(np.float32)
    chip[np.add.outer(range(96), range(96)) < 40] = chip[50:70, 50:] = 0
    image = PreparedChips.of(chip[None]).images[0]
    assert image[:8, :8].min() > 0.4
    assert image[27:33, 27:40].max() == 0


@pytest.mark.parametrize(
    ("turn", "mirrored", "scale", "shift"),
    [(0, 0, 1, (0, 0)), (52, 0, 1, (6, -12)), (200, 1, 1, (-6, 0)), (281, 1, 1.15, (7, 7))],
)
def test_the_pose_is_found(turn, mirrored, scale, shift, trained, training):
    index = list(training[1]).index("block") + 1
    affine = cv2.getRotationMatrix2D((47.5, 47.5), -turn, scale)
    affine[:, 2] += shift
    source = training[0][index][:, ::-1].copy() if mirrored else training[0][index]
    chip = cv2.warpAffine(source, affine, (96, 96), borderMode=cv2.BORDER_REFLECT)
    found = trained().verdicts([chip])[0].details
    assert (found["training_chip"], found["mirrored"], found["scale"]) == (index, mirrored, scale)
    assert abs((found["turn_deg"] - turn + 180) % 360 - 180) < 4
    np.testing.assert_allclose(np.array([found["shift_x"], found["shift_y"]]) * 96, shift, atol=1)
    evidence = trained().explain(chip).evidence[0]
    assert evidence.index == index
    assert (
        np.corrcoef(*(cv2.blur(np.float32(i), (5, 5)).ravel() for i in (chip, evidence.image)))[
            0, 1
        ]
        > 0.85
    )


def test_other_shapes_seabed_and_blanks_are_unfamiliar(trained, unseen):
    model = trained()
    known = model.score_samples(unseen[0])
    assert auroc(known, model.score_samples(simulate.chips(20, shapes=("torus",))[0])) > 0.85
    seabed = [frame.load().image[100:196, 150:246] for frame in simulate.frames(10, targets=0)]
    assert np.mean(model.predict(seabed) == "unknown") >= 0.8
    assert set(model.predict([np.zeros((40, 40)), np.full((40, 40), 0.3)])) == {"unknown"}
    assert ((known < 0.5) == (model.predict(unseen[0]) == "unknown")).all()


@pytest.mark.parametrize("rate", [0.02, 0.05, 0.2])
def test_known_chips_are_rejected_at_the_stated_rate(rate):
    rng, winners = np.random.default_rng(0), np.arange(1500) % 3

    def fits():
        to_class = np.array([0.6, 0.9, 1.2])[winners] + rng.normal(0, 0.1, len(winners))
        return np.stack([to_class, rng.normal(0.97, 0.01, len(winners))])

    rejection = Rejection.fit(fits(), winners, np.arange(1500), np.ones(1500), 3)
    rejected = np.mean([rejection.margins(fits(), winners, rate) < 0 for _ in range(9)], 0)
    assert rejected.mean() == pytest.approx(rate, rel=0.35)


def test_a_small_and_varied_class_does_not_bear_all_the_rejections():
    def chips(count, seed):
        plain = simulate.chips(4 * count, shapes=("sphere",), seabed="sand", seed=seed)[0]
        varied = simulate.chips(count // 4, shapes=("block", "pipe", "torus"), seed=seed)[0]
        return [*plain, *varied], ["plain"] * len(plain) + ["varied"] * len(varied)

    model, (tests, labels) = PoseSrcClassifier().fit(*chips(16, 0)), chips(40, 1)
    assert np.mean(model.predict(tests[labels.index("varied") :]) == "unknown") < 0.25


def test_a_chip_of_another_kind_is_unknown_with_a_low_score(trained, unseen):
    rng = np.random.default_rng(0)
    strange = [np.kron(rng.random((n, n)) > 0.5, np.ones((96 // n,) * 2)) for n in (6, 8, 12)]
    verdicts = trained().verdicts(strange)
    assert [(v.label, v.score < 0.1) for v in verdicts] == [("unknown", True)] * 3


def test_a_model_keeps_its_own_copy_of_the_starter(trained, unseen, monkeypatch):
    model = trained()
    monkeypatch.setattr(embedding, "stored_starter", None)
    again = PoseSrcClassifier.from_state(model.state())
    np.testing.assert_array_equal(again.predict_proba(unseen[0]), model.predict_proba(unseen[0]))


def test_evidence_is_called_by_the_names_that_training_was_given():
    chips, labels = simulate.chips(3, shapes=("block", "torus"))
    model = PoseSrcClassifier().fit(chips[:4], labels[:4])
    model.partial_fit(chips[4:], labels[4:], names=["fifth.png", "sixth.png"])
    model = PoseSrcClassifier.from_state(model.state())
    assert [model.explain(chips[i]).evidence[0].name for i in (0, 5)] == ["", "sixth.png"]
    with pytest.raises(SonarError, match="one name for each of 6 chips"):
        model.fit(chips, labels, names=["only.png"])


def test_the_rate_can_change_after_training(trained, unseen):
    model = PoseSrcClassifier.from_state(trained().state())
    assert "unknown" not in model.set_params(false_rejection=0).predict(unseen[0])
    assert (
        0.15 < np.mean(model.set_params(false_rejection=0.5).predict(unseen[0]) == "unknown") < 0.7
    )
    with pytest.raises(UsageError, match="false_rejection"):
        model.set_params(false_rejection=5).predict(unseen[0])


def test_leaving_chips_out_equals_training_without_them():
    points, class_ids = np.random.default_rng(0).normal(size=(12, 3)), np.arange(12) % 3
    kernel = np.exp(-((points[:, None] - points) ** 2).sum(axis=2) / 4)
    out = np.arange(12) < 4
    ours = KernelRidge(kernel, class_ids, 0.3).held_out(kernel[:1], out[None])
    oracle = Oracle(0.3, kernel="precomputed").fit(kernel[4:, 4:], np.eye(3)[class_ids[4:]])
    np.testing.assert_allclose(ours, oracle.predict(kernel[:1, 4:]), atol=1e-6)


def test_one_class(training, unseen):
    own = training[1] == "sphere"
    labels = PoseSrcClassifier().fit(training[0][own], training[1][own]).predict(unseen[0])
    assert np.mean(labels[unseen[1] == "sphere"] == "sphere") > 0.8
    assert np.mean(labels[unseen[1] == "cylinder"] == "unknown") > 0.6


def test_very_unequal_classes(training, unseen):
    rare, common = training[0][training[1] == "sphere"][:2], simulate.chips(60, shapes=("block",))
    model = PoseSrcClassifier().fit([*rare, *common[0]], ["sphere"] * 2 + list(common[1]))
    kept = np.isin(unseen[1], model.classes_)
    assert accuracy(model, unseen[0][kept], unseen[1][kept]) > 0.85


@pytest.mark.parametrize("later", [False, True])
def test_a_class_of_one_chip_is_not_held_to_a_large_one_s_threshold(later, unseen):
    common = simulate.chips(40, shapes=("cylinder",), seed=3)
    lone = simulate.chips(1, shapes=("cone",), seed=13)
    model = PoseSrcClassifier()
    if later:
        model.fit(*common).partial_fit(*lone)
    else:
        model.fit([*common[0], *lone[0]], [*common[1], *lone[1]])
    assert np.mean(model.predict(unseen[0][unseen[1] == "cone"]) == "unknown") < 0.1


@pytest.mark.parametrize("added", [6, 12])  # The second is enough to learn weights anew.
def test_partial_fit_adds_a_class_after_saving(added, training, unseen, tmp_path):
    chips, labels = training
    old, new = labels != "block", np.flatnonzero(labels == "block")[:added]
    PoseSrcClassifier().partial_fit(chips[old], labels[old]).save(tmp_path / "model")
    sonar_atr.load(tmp_path / "model").partial_fit(chips[new], labels[new]).save(tmp_path / "model")
    model = sonar_atr.load(tmp_path / "model")
    assert list(model.classes_) == ["block", "cone", "cylinder", "sphere"]
    assert model.score(*unseen) > 0.8
    assert model.verdicts(chips[new[:1]])[0].details["training_chip"] == old.sum()
    with pytest.raises(SonarError, match="like the old ones"):
        model.partial_fit(chips[:1], [7])


def test_too_many_chips_are_thinned_and_keep_their_numbers(training, monkeypatch, caplog):
    monkeypatch.setattr(pose_src, "MAX_CHIPS", 12)
    model = PoseSrcClassifier().fit(*training)
    assert "12 of 48" in caplog.text
    for verdict in model.verdicts(training[0][::5]):
        assert training[1][verdict.details["training_chip"]] == verdict.best_class


def test_spike_and_slab_codes_are_sparser(trained, unseen):
    model = PoseSrcClassifier.from_state(trained().state()).set_params(prior="spike-slab")
    assert accuracy(model, unseen[0][::3], unseen[1][::3]) > 0.85
    chip = unseen[0][0]
    assert 0 < len(model.explain(chip).evidence) < len(trained().explain(chip).evidence)


@pytest.fixture
def backbone():
    rng = np.random.default_rng(0)
    layers = {"conv1": (7, 3)}
    for stage in (1, 2, 3):
        layers |= {f"layer{stage}.0.conv{i}": (3, 8) for i in (1, 2)}
        layers |= {f"layer{stage}.0.downsample.0": (1, 8)} if stage > 1 else {}
    weights = {f"{name}.bias": np.zeros(8, np.float32) for name in layers}
    for name, (size, depth) in layers.items():
        weights[f"{name}.kernel"] = rng.standard_normal((size, size, depth, 8), np.float32) / size
    return Backbone(weights)


def test_a_network_sees_chips_in_decibels(backbone, training):
    chips = 20 * np.log10(training[0][::12] / np.float32(255) + 0.01)
    low, lower = (
        PreparedChips.of(normalised_chips(chips - db), backbone).embeddings for db in (10, 50)
    )
    assert low.std(axis=0).max() > 0.002
    np.testing.assert_allclose(low, lower, atol=1e-3)


@pytest.mark.parametrize(("asked", "fetched"), [(True, [DEFAULT_BACKBONE]), (False, [])])
def test_pretrained_as_a_switch(asked, fetched, training, monkeypatch):
    names = []
    monkeypatch.setattr(Backbone, "fetch", names.append)
    PoseSrcClassifier(pretrained=asked).fit(training[0][:1], ["block"])
    assert names == fetched


def test_a_pretrained_model_carries_its_network(backbone, training, unseen, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Backbone, "fetch", lambda folder: backbone)
        model = PoseSrcClassifier(pretrained=tmp_path / "gone").fit(
            training[0][::2], training[1][::2]
        )
    assert model.source_weights_["pretrained"] > 0
    model.save(tmp_path / "model")
    loaded, chips = sonar_atr.load(tmp_path / "model"), unseen[0][::20]
    assert loaded.verdicts(chips) == model.verdicts(chips)
    assert loaded.partial_fit(training[0][1:2], ["new"]).predict(training[0][1:2]) == ["new"]


def test_the_weights_do_not_learn_to_shun_a_class_of_one_chip():
    common = simulate.chips(30, shapes=("block",), seed=0)
    lone = simulate.chips(1, shapes=("sphere",), seed=10)
    model = PoseSrcClassifier().fit([*common[0], *lone[0]], [*common[1], *lone[1]])
    verdicts = model.verdicts(simulate.chips(25, shapes=("sphere",), seed=55)[0])
    assert np.mean([verdict.best_class == "sphere" for verdict in verdicts]) > 0.2
