"""What a scan's reviews teach. A contact that nobody has judged teaches nothing."""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np

from sonar_atr.core.arrays import Array
from sonar_atr.core.boxes import OrientedBox
from sonar_atr.core.contacts import Contact
from sonar_atr.core.errors import FileError
from sonar_atr.core.progress import progress
from sonar_atr.core.targets import CLUTTER, UNKNOWN, LabelledFrame
from sonar_atr.survey.sources.base import Source
from sonar_atr.survey.store.appearances import appearances, in_frame, shared_sightings
from sonar_atr.survey.store.files import ScannedFile
from sonar_atr.survey.store.reviews import Review
from sonar_atr.survey.store.store import Store

TARGET = "target"
"""The class of a contact that was confirmed but not named."""

_UNTRACKED_FRAMES = 5  # An object shows for a few frames before and after its track.
_SAME_IOU = 0.5
_SLACK_S = 2.0

Example = TypeVar("Example")


class Examples:
    """A snapshot of the reviews, in which `confirmed` means a target and `rejected` clutter."""

    def __init__(self, store: Store) -> None:
        with store.database.transaction() as connection:
            reviews, self._files = store.reviews(), store.files()
            contacts = [_as_taught(one, reviews.get(one.id, Review())) for one in store.contacts()]
            self._shown = appearances(contacts, shared_sightings(store))
            self._born: dict[int, int] = dict(connection.execute("SELECT id, born FROM contacts"))
        self._boxed = {number for number, review in reviews.items() if review.box}
        self.targets = [contact for contact in contacts if contact.status == "confirmed"]
        self.classes = {contact.label for contact in contacts if contact.status != "unreviewed"}

    def frames(self, *, trust_drawn: bool = False) -> list[LabelledFrame]:
        """The pictures around reviewed contacts, with unreviewed ones marked as ignored.

        With `trust_drawn`, a guess that a scan made on a picture after a person had drawn its
        targets casts no doubt on that picture.
        """
        return self._from_each_file(partial(self._frames, trust_drawn))

    def chips(self) -> tuple[list[Array], list[str], list[str]]:
        """A chip, a class and a name for each sighting of each reviewed contact."""
        cut = self._from_each_file(_chips)
        names = [f"contact {contact.id}, {Path(contact.file).name}" for _, contact in cut]
        return [chip for chip, _ in cut], [contact.label for _, contact in cut], names

    def _from_each_file(
        self, read: Callable[[Source, list[Contact]], list[Example]]
    ) -> list[Example]:
        examples = []
        files = [file for file in self._files if _judged(self._shown[file.name])]
        for file in progress(files, "Reading reviews"):
            try:
                examples += read(file.open(), _teaching(file, self._shown[file.name]))
            except FileError as error:
                logging.getLogger(__name__).warning("%s, so its reviews were left out", error)
        return examples

    def _frames(
        self, trust_drawn: bool, source: Source, shown: list[Contact]
    ) -> list[LabelledFrame]:
        if source.kind == "forward-looking":
            shown = _along_their_tracks(shown)
        confirmed, rejected, unreviewed = (
            [contact for contact in shown if contact.status == status]
            for status in ("confirmed", "rejected", "unreviewed")
        )
        drawn = [contact for contact in confirmed if contact.id in self._boxed]
        if trust_drawn and source.kind == "image" and drawn:
            labelled_in = min(self._born[contact.id] for contact in drawn)
            if all(self._born[contact.id] > labelled_in for contact in unreviewed):
                unreviewed = []
        return source.labelled(confirmed, rejected, unreviewed)


def _as_taught(contact: Contact, review: Review) -> Contact:
    """A box that a person named clutter or unknown is an example of what not to report."""
    is_classless = contact.label.casefold() in (UNKNOWN, CLUTTER)
    is_named_so = contact.status == "confirmed" and is_classless and review.label_is_typed
    if contact.status == "rejected" or is_named_so:
        return replace(contact, status="rejected", label=CLUTTER)
    return replace(contact, label=TARGET) if is_classless else contact


def _teaching(file: ScannedFile, shown: list[Contact]) -> list[Contact]:
    """Without rejected boxes that were drawn again better, and boxes of another recording.

    Format 1 left those under the name of a log that had been replaced.
    """
    start_s, end_s = (file.summary.get(name) for name in ("start_s", "end_s"))
    if start_s and end_s:
        shown = [
            contact
            for contact in shown
            if start_s - _SLACK_S <= (contact.time_s or start_s) <= end_s + _SLACK_S
        ]
    targets = [contact for contact in shown if contact.status == "confirmed"]
    return [c for c in shown if c.status != "rejected" or not any(_is_on(c, t) for t in targets)]


def _is_on(a: Contact, b: Contact) -> bool:
    if a.frame != b.frame or abs(a.y_px - b.y_px) > np.ptp(a.corners_px, axis=0)[1]:
        return False
    return OrientedBox.around(a.corners_px).overlap(OrientedBox.around(b.corners_px)) > _SAME_IOU


def _judged(contacts: list[Contact]) -> list[Contact]:
    return [contact for contact in contacts if contact.status != "unreviewed"]


def _chips(source: Source, shown: list[Contact]) -> list[tuple[Array, Contact]]:
    in_file_order = sorted(_judged(shown), key=lambda c: (c.frame or 0, c.y_px))
    return [(source.chip(c.corners_px, c.frame), c) for c in in_file_order]


def _along_their_tracks(shown: list[Contact]) -> list[Contact]:
    """Every tracked object in each frame that holds a decision, so that none is background."""
    boxes = []
    for frame in sorted({contact.frame or 0 for contact in _judged(shown)}):
        for contact in shown:
            if there := in_frame(contact, frame):
                boxes.append(there)
            elif near := in_frame(contact, frame, _UNTRACKED_FRAMES):
                boxes.append(replace(near, status="unreviewed"))
    return boxes
