"""Learning from reviews: what people confirmed is a target, and what they rejected is not.

A contact that nobody has judged is neither.
"""

import logging
from pathlib import Path

from sonar_atr import classify, detect
from sonar_atr.core.errors import FileError, UnfitData
from sonar_atr.core.files import PathLike
from sonar_atr.core.outputs import output_folder
from sonar_atr.core.targets import CLUTTER, LabelledFrame
from sonar_atr.detect.base import Detector
from sonar_atr.formats.labels import write_coco, write_yolo_obb
from sonar_atr.survey.store import ScannedFile, Store
from sonar_atr.survey.store.examples import Examples
from sonar_atr.workflows.labelling import is_labelling
from sonar_atr.workflows.models import Model
from sonar_atr.workflows.recipe import model_copy
from sonar_atr.workflows.scan_folder import LABELS_FOLDER
from sonar_atr.workflows.trainee import Trainee

_MOST_MISSED = 0.25
_ALL_GONE = "no file with a confirmed contact can be read as it was scanned"


def train_on_reviews(folder: PathLike, trainee: Trainee | None = None) -> Model:
    """A model from a scan's reviews.

    With no method it is a classifier, which needs few examples and ranks what was rejected
    last. A classifier cannot find more, so where the scan missed over a quarter of the confirmed
    contacts, or there is only one class to tell, or images were labelled from scratch, it is a
    detector.
    """
    with Store(folder) as store:
        examples = Examples(store)
    if not examples.targets:
        raise FileError(folder, "no contact is confirmed yet, so there is nothing to learn")
    family = detect if needs_detector(folder, examples) else classify
    trainee = trainee or Trainee()
    model = trainee.model(family)
    if isinstance(model, Detector):
        try:
            trainee.teach(model, _frames_with_targets(folder, examples.frames()))
        except UnfitData as error:
            raise FileError(folder, error) from error
        return model
    chips, labels, names = examples.chips()
    if set(labels) <= {CLUTTER}:
        raise FileError(folder, _ALL_GONE)
    if len(set(labels)) < 2 and not trainee.earlier:
        raise FileError(folder, "a classifier needs two named classes, or rejected contacts")
    trainee.teach(model, chips, labels, names=names)
    measured = ((contact.label, contact.length_m or 0) for contact in examples.targets)
    model.lengths_ = model.lengths_.including(measured)
    return model


def export_labels(folder: PathLike) -> Path:
    """Write the reviews as COCO and YOLO-OBB, in place of any earlier export. Returns where."""
    with Store(folder) as store:
        examples = Examples(store)
    if not examples.targets:
        raise FileError(folder, "no contact is confirmed yet, so there are no labels")
    frames = _frames_with_targets(folder, examples.frames(trust_drawn=is_labelling(folder)))
    destination, forms = Path(folder, LABELS_FOLDER), ["coco", "yolo-obb"]
    if all(frame.ignored or not frame.is_complete for frame in frames):
        forms.remove("yolo-obb")  # An empty set must not take the place of a good one.
        logging.getLogger(__name__).warning(
            "YOLO-OBB was not written: every labelled picture still holds an unreviewed contact"
        )
    with output_folder(destination, outdates=forms, refuse=False) as drafts:
        write_coco(frames, drafts / "coco" / "labels.json")
        if "yolo-obb" in forms:
            write_yolo_obb(frames, drafts / "yolo-obb")
    return destination


def kept_models(store: Store, file: ScannedFile, kind: str) -> list[Path]:
    """The scan's copies of the detectors, or classifiers, that a file was scanned with."""
    models = (model for model in file.recipe.get("models", []) if model["kind"] == kind)
    return [model_copy(store, model["sha256"]) for model in models]


def needs_detector(folder: PathLike, examples: Examples) -> bool:
    """Whether a classifier could not learn what these reviews teach."""
    missed = sum(contact.machine_label is None for contact in examples.targets)
    is_often_missed = missed > _MOST_MISSED * len(examples.targets)
    return is_labelling(folder) or len(examples.classes) < 2 or is_often_missed


def _frames_with_targets(folder: PathLike, frames: list[LabelledFrame]) -> list[LabelledFrame]:
    if not any(frame.targets for frame in frames):
        raise FileError(folder, _ALL_GONE)
    return frames
