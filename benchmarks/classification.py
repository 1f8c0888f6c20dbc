"""The chip classifiers beside ResNet-18 with logistic regression.

Arguments choose parts: accuracy, pretrained, variants, others, unknown, speed, training.
"""

import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from itertools import permutations
from multiprocessing import get_context

import numpy as np
from harness import DATA, PEERS, race, timed

from sonar_atr.classify import PoseSrcClassifier, SiftSvmClassifier, SrcClassifier
from sonar_atr.core.threads import thread_count
from sonar_atr.evaluate import distort
from sonar_atr.evaluate.classification import auroc, score_labels
from sonar_atr.features.pretrained import DEFAULT_BACKBONE
from sonar_atr.formats.chips import read_chips

KINDS = ("clean", "noise", "blur", "shift", "turn")
TRAINING = {"tank-chips": "few", "turntable-chips": "train", "wreck-chips": "train"}


class ResNet:
    """The third stage pooled to 2x2 and square-rooted, trained on 16 copies of each chip."""

    def __init__(self):
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = thread_count()
        self.session = onnxruntime.InferenceSession(PEERS / "resnet18-stage3-96x96.onnx", options)

    def maps(self, chips):
        for start in range(0, len(chips), 64):
            yield self.session.run(None, {"chips": np.array(chips[start : start + 64])})[0]

    def features(self, chips):
        pooled = [m.reshape(-1, 256, 2, 3, 2, 3).mean(axis=(3, 5)) for m in self.maps(chips)]
        return np.sqrt(np.concatenate(pooled)).reshape(len(chips), -1)

    def fit(self, chips, labels):
        from sklearn.linear_model import LogisticRegression

        rng = np.random.default_rng(0)

        def copy(chip, number):
            chip = distort.shift(chip[:, ::-1].copy() if number % 2 else chip, rng, 6, 0.1)
            if number % 8 in (4, 5):
                return distort.blur(chip, rng.uniform(1, 4))
            return distort.noise(chip, rng, rng.uniform(-10, 5)) if number % 8 > 5 else chip

        copies = [copy(chip, number) for chip in chips for number in range(16)]
        self.head = LogisticRegression(C=0.05, class_weight="balanced", max_iter=500)
        self.classes_ = self.head.fit(self.features(copies), np.repeat(labels, 16)).classes_
        return self

    def decision_function(self, chips):
        return self.head.decision_function(self.features(chips))


@cache
def split(name, part):
    found = read_chips(DATA / name / part)
    labels, kept = np.array(found.labels), np.arange(len(found.labels))
    if (name, part) == ("wreck-chips", "train"):
        kept = np.argsort([str(file) for file in found.files])
        kept = np.concatenate([kept[labels[kept] == c][:30] for c in np.unique(labels)])
    return distort.distorted([found.chips[i] for i in kept], "clean"), labels[kept]


def balanced(model, chips, labels):
    best = model.classes_[model.decision_function(chips).argmax(axis=1)]
    return f"{100 * score_labels(labels, best).balanced_accuracy:.1f}"


def calibration(model, chips, labels):
    """Rejected chips and the expected calibration error, in %. Classes count equally."""
    verdicts = model.verdicts(chips)
    names, which, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    shares = 1 / sizes[which] / len(names)
    rejected = np.array([v.label == "unknown" for v in verdicts])
    scores = np.array([v.score for v in verdicts])
    right = np.array([v.best_class for v in verdicts]) == labels
    error = np.abs(np.bincount((scores * 9.999).astype(int), shares * (scores - right))).sum()
    return f"{100 * shares @ rejected:.1f} ({100 * rejected.mean():.1f}) | {100 * error:.1f}"


def table(models):
    print("| set | method |", " | ".join(KINDS), "| rejected (of all chips) | calibration error |")
    for name, part in TRAINING.items():
        chips, labels = split(name, "test")
        for title, make in models.items():
            model = make().fit(*split(name, part))
            row = [balanced(model, distort.distorted(chips, kind), labels) for kind in KINDS]
            extra = " | " if isinstance(model, ResNet) else calibration(model, chips, labels)
            print(f"| {name} | {title} |", " | ".join(row), f"| {extra} |", flush=True)


def accuracy():
    table({"pose-src": PoseSrcClassifier})


def pretrained():
    table({"pose-src, pretrained": lambda: PoseSrcClassifier(pretrained=DEFAULT_BACKBONE)})


def variants():
    """Clean chips only: the other prior, and other seeds."""
    print("| set | spike-slab | seed 1 | seed 2 |")
    for name, part in TRAINING.items():
        settings = [{"prior": "spike-slab"}, {"seed": 1}, {"seed": 2}]
        models = (PoseSrcClassifier(**each).fit(*split(name, part)) for each in settings)
        print(f"| {name} |", " | ".join(balanced(m, *split(name, "test")) for m in models), "|")


def others():
    table({"ResNet-18": ResNet, "src": SrcClassifier, "sift-svm": SiftSvmClassifier})


def rejections(ours, others):
    """From familiarities: AUROC; the shares of each called unknown; and of others at 5% of ours."""
    at_five = np.mean(others < np.quantile(ours, 0.05))
    return [auroc(ours, others), np.mean(ours < 0.5), np.mean(others < 0.5), at_five]


def unknown():
    """Untaught classes, and chips of another set.

    In fold k the classes whose sorted index i has (i - k) mod 5 < 2 are not trained.
    """
    print("| model | unknown chips | AUROC | known rejected | unknown rejected | at exactly 5% |")
    for name in ("tank-chips", "turntable-chips"):
        (chips, labels), (tests, truth) = split(name, TRAINING[name]), split(name, "test")
        rows = []
        for fold in range(5):
            known = [c for i, c in enumerate(np.unique(labels)) if (i - fold) % 5 >= 2]
            kept, is_known = np.isin(labels, known), np.isin(truth, known)
            model = PoseSrcClassifier().fit(np.array(chips)[kept], labels[kept])
            scores = model.score_samples(tests)
            rows.append(rejections(scores[is_known], scores[~is_known]))
        print(f"| {name} | untaught |", " | ".join(f"{x:.3f}" for x in np.mean(rows, axis=0)), "|")
    for name, other in permutations(("tank-chips", "wreck-chips")):
        model = PoseSrcClassifier().fit(*split(name, TRAINING[name]))
        row = rejections(*(model.score_samples(split(each, "test")[0]) for each in (name, other)))
        print(f"| {name} | {other} |", " | ".join(f"{x:.3f}" for x in row), "|")


def speed():
    model, peer = PoseSrcClassifier().fit(*split("tank-chips", "few")), ResNet()
    chips = split("tank-chips", "test")[0]
    seconds = race(
        {"ours": lambda: model.predict(chips), "peer": lambda: list(peer.maps(chips))}, 3
    )
    ours, theirs = len(chips) / seconds["ours"], len(chips) / seconds["peer"]
    print(f"chips a second: pose-src {ours:.0f}, ResNet-18 {theirs:.0f}, ratio {ours / theirs:.2f}")


def train_once(count):
    chips, labels = zip(split("tank-chips", "train"), split("tank-chips", "test"), strict=True)
    chips, labels = [*chips[0], *chips[1]], np.concatenate(labels)
    *chosen, spare = np.random.default_rng(0).permutation(len(chips))[: count + 1]
    seconds, model = timed(PoseSrcClassifier().fit, [chips[i] for i in chosen], labels[chosen])
    adding = timed(model.partial_fit, [chips[spare]], ["new"])[0]
    naming = timed(model.predict, chips[:256])[0] / 256
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return f"| {count} | {seconds:.1f} | {adding:.2f} | {1e3 * naming:.1f} | {peak:.2f} |"


def training():
    print("| chips | fit s | partial_fit s | ms a chip | peak GB |")
    for count in (200, 2000):
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            print(fresh.submit(train_once, count).result())


if __name__ == "__main__":
    parts = {
        f.__name__: f for f in (accuracy, pretrained, variants, others, unknown, speed, training)
    }
    for part in sys.argv[1:] or parts:
        parts[part]()
