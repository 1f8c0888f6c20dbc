"""Training the right kind of model on whatever the user has."""

import logging
from pathlib import Path
from typing import Literal, overload

from sonar_atr import classify, detect
from sonar_atr.classify import Classifier
from sonar_atr.core.errors import FileError, UnfitData, UsageError
from sonar_atr.core.files import PathLike, visible_entries
from sonar_atr.core.modelfile import is_model_file
from sonar_atr.detect.base import Detector
from sonar_atr.formats.chips import read_chips
from sonar_atr.formats.folders import files_under
from sonar_atr.formats.images import has_image_suffix
from sonar_atr.formats.labels import holds_labels
from sonar_atr.survey.store import Store, holds_store
from sonar_atr.workflows.models import Model, as_model
from sonar_atr.workflows.scan_folder import is_scan_output
from sonar_atr.workflows.trainee import Trainee

_LABEL_SUFFIXES = (".json", ".xml", ".txt", ".yaml", ".yml")


@overload
def train(
    data: PathLike,
    method: Literal["pose-src", "src", "sift-svm"],
    *,
    pretrained: bool | PathLike | None = None,
    seed: int = 0,
    out: PathLike | None = None,
    from_model: Model | PathLike | None = None,
    keep_examples: bool = True,
) -> Classifier: ...
@overload
def train(
    data: PathLike,
    method: Literal["hog-net", "hog-svm"],
    *,
    pretrained: bool | PathLike | None = None,
    seed: int = 0,
    out: PathLike | None = None,
    from_model: Model | PathLike | None = None,
    keep_examples: bool = True,
) -> Detector: ...
@overload
def train(
    data: PathLike,
    method: str | None = None,
    *,
    pretrained: bool | PathLike | None = None,
    seed: int = 0,
    out: PathLike | None = None,
    from_model: Model | PathLike | None = None,
    keep_examples: bool = True,
) -> Model: ...
def train(
    data: PathLike,
    method: str | None = None,
    *,
    pretrained: bool | PathLike | None = None,
    seed: int = 0,
    out: PathLike | None = None,
    from_model: Model | PathLike | None = None,
    keep_examples: bool = True,
) -> Model:
    """A classifier from class folders, a detector from labelled frames, or either from reviews.

    `pretrained` adds frozen features: True for the default backbone, or its hub name or folder.
    With `out`, the model is also saved there. With `from_model`, the data is added to a copy of
    that model. A detector holds small pieces of its pictures for that, unless not `keep_examples`.
    """
    if not Path(data).exists():
        raise FileError(data, "no such file or folder")
    if out is not None:
        _check_destination(Path(out))
    if pretrained is True:
        from sonar_atr.features.pretrained import DEFAULT_BACKBONE

        pretrained = DEFAULT_BACKBONE
    earlier = None if from_model is None else as_model(from_model)
    trainee = Trainee(method, str(pretrained) if pretrained else None, seed, earlier, keep_examples)
    if holds_store(data) and _learns_from_reviews(Path(data)):
        from sonar_atr.workflows.teach import train_on_reviews

        model: Model = train_on_reviews(data, trainee)
    else:
        model = _train_on_files(data, trainee)
    if out is not None:
        model.save(out)
    return model


def _learns_from_reviews(folder: Path) -> bool:
    """A scan may lie among labels or class folders. They serve until a contact is reviewed."""
    entries = [entry for entry in visible_entries(folder) if not is_scan_output(entry)]
    has_others = any(
        any(map(has_image_suffix, files_under(entry)))
        if entry.is_dir()
        else entry.suffix.lower() in _LABEL_SUFFIXES
        for entry in entries
    )
    if not has_others:
        return True
    with Store(folder) as store:
        is_reviewed = any(contact.status != "unreviewed" for contact in store.contacts())
    logging.getLogger(__name__).warning(
        "%s: learning from its reviews, not from any label files or class folders"
        if is_reviewed
        else "%s: its scan has no reviews, so learning from its label files or class folders",
        folder,
    )
    return is_reviewed


def _train_on_files(data: PathLike, trainee: Trainee) -> Model:
    family = detect if holds_labels(data) else classify
    model = trainee.model(family)
    if model.method not in family.METHODS:
        holds = "labelled frames" if family is detect else "no label file"
        raise UsageError(
            f"{data}: {model.method} trains a {model.kind}, but this holds {holds}: "
            + (
                "add to another model"
                if trainee.earlier
                else f"choose from {', '.join(family.METHODS)}"
            )
        )
    try:
        if isinstance(model, Classifier):
            chips = read_chips(data)
            names = [file.relative_to(data).as_posix() for file in chips.files]
            trainee.teach(model, chips.chips, chips.labels, names=names)
        else:
            from sonar_atr.workflows.labelled import read_labelled

            trainee.teach(model, read_labelled(data))
    except UnfitData as error:
        raise FileError(data, error) from error
    return model


def _check_destination(out: Path) -> None:
    """Fail now rather than after training, and never replace a user's labels or log."""
    if out.is_dir():
        raise UsageError(f"{out} is a folder: name the model's file, such as {out / 'my.model'}")
    if out.is_file() and out.stat().st_size and not is_model_file(out):
        raise FileError(out, "exists and is not a model, so it was not replaced")
