"""The whole job on simulated data: label one survey, train, and scan another."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from pyproj import Geod

from sonar_atr import simulate
from sonar_atr.core.errors import FileError
from sonar_atr.core.files import PathLike
from sonar_atr.core.outputs import output_folder
from sonar_atr.detect.net import NetDetector, require_jax
from sonar_atr.survey.store import Store, holds_store
from sonar_atr.workflows.labelled import read_labelled
from sonar_atr.workflows.scan import Contacts, scan
from sonar_atr.workflows.simulate import simulate_survey

_SURVEY = "simulated-survey"
_SHAPES = ("block", "cone", "cylinder", "torus")
_FOUND_WITHIN_M = 2.0
_STEPS = 800  # Under what `train` would take, to keep a first look short.


@dataclass(frozen=True)
class Demo:
    """The contacts; and of the simulated objects, how many were found and rightly named."""

    contacts: Contacts
    objects: int
    found: int
    named: int

    @property
    def false(self) -> int:
        return len(self.contacts) - self.found


def demo(out: PathLike = "sonar-atr-demo", *, seed: int = 0) -> Demo:
    """Leave in `out` what a scan leaves, with the survey's XTF lines and the model."""
    require_jax()
    _refuse_a_real_scan(out)
    with TemporaryDirectory() as folder:
        simulate_survey(folder, lines=4, objects=48, shapes=_SHAPES, rocks=80, seed=2 * seed + 1)
        frames = read_labelled(Path(folder, "labels.json"))
        model = NetDetector(seed=seed, steps=_STEPS).fit(frames)
    survey = simulate.survey(lines=3, objects=12, shapes=_SHAPES, rocks=8, seed=2 * seed)
    with output_folder(out, refuse=False) as drafts:
        model.save(drafts / "demo.model")
        lines = [Path(out, _SURVEY, line.name) for line in survey.write(drafts / _SURVEY)]
    contacts = scan(lines, models=[model], out=out, drop_unreviewed=True)
    if contacts.failures:
        raise contacts.failures[0]
    earth = Geod(ellps="WGS84")
    found = named = 0
    for truth in survey.objects:
        for contact in contacts:
            if earth.inv(truth.lon, truth.lat, contact.lon, contact.lat)[2] < _FOUND_WITHIN_M:
                found += 1
                named += contact.label == truth.label
                break
    return Demo(contacts, len(survey.objects), found, named)


def _refuse_a_real_scan(out: PathLike) -> None:
    if holds_store(out):
        with Store(out) as store:
            if any(file.path.parent.name != _SURVEY for file in store.files()):
                raise FileError(out, "holds a scan, which simulated contacts would spoil")
