"""Which inputs need scanning, and how: each log keeps the settings and models given for it."""

import logging
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from sonar_atr.core.errors import FileError, SonarError
from sonar_atr.formats.logs import open_log
from sonar_atr.survey.settings import ScanSettings
from sonar_atr.survey.store import Store, recording
from sonar_atr.survey.store.enrolment import Enrolled
from sonar_atr.survey.store.files import usable_settings
from sonar_atr.survey.store.recording import LastResult
from sonar_atr.workflows.inputs import Input
from sonar_atr.workflows.recipe import keep_navigation, recipe_of
from sonar_atr.workflows.scan_job import Job

Json = dict[str, Any]

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Request:
    """What the user asked of a scan. `given` has only the settings that were not left out."""

    given: Json
    reset_settings: bool = False
    drop_unreviewed: bool = False
    video: bool = False
    workers: int | None = None
    scheduler: str | None = None
    false_alarms: float | None = None


def planned(
    store: Store, inputs: Sequence[tuple[Input, Enrolled]], models: list[Json], request: Request
) -> list[tuple[Job, Json]]:
    """A job and its recipe for each input that has changed, or whose settings or models have."""
    results, recipes = recording.last_results(store), _Recipes(store, models, request)
    jobs = []
    for item, file in inputs:
        last = results.get(file.file_id, LastResult())
        recipe = recipes.after(last, item.rate_hz)
        if recipe == last.recipe and file.content and file.basis() == last.basis:
            continue
        try:
            settings = usable_settings(recipe, store.folder)
            _check_topic(item, last.recipe, settings.topic)
        except FileError as error:
            recording.record_failure(store, file, item.cause_of(error))
            continue
        draft = store.folder.absolute() / f".draft-{file.file_id}.mp4" if request.video else None
        jobs.append((_job(item, file, settings, recipe, draft), recipe))
    for change, files in recipes.changes.items():
        logger.warning("%d file(s) %s", files, change)
    return jobs


def every_job(
    store: Store, inputs: Sequence[tuple[Input, Enrolled]], models: list[Json], request: Request
) -> list[Job]:
    """The job that each usable input would have, whether or not it needs scanning."""
    results, recipes = recording.last_results(store), _Recipes(store, models, request)
    jobs = []
    for item, file in inputs:
        recipe = recipes.after(results.get(file.file_id, LastResult()), item.rate_hz)
        with suppress(FileError):
            jobs.append(_job(item, file, usable_settings(recipe, store.folder), recipe, None))
    return jobs


def _job(
    item: Input, file: Enrolled, settings: ScanSettings, recipe: Json, video: Path | None
) -> Job:
    hashes = tuple(model["sha256"] for model in recipe["models"])
    source = replace(item, path=item.path.absolute())
    return Job(file.file_id, source, settings, hashes, video, file.content)


class _Recipes:
    """Lays a request over each file's last recipe. `changes` counts where the two differ."""

    def __init__(self, store: Store, models: list[Json], request: Request) -> None:
        self._folder, self._models, self._request = store.folder, models, request
        self._defaults = asdict(ScanSettings())
        self.changes: Counter[str] = Counter()

    def after(self, last: LastResult, rate_hz: float | None) -> Json:
        before = {} if self._request.reset_settings else last.recipe
        kept, given = dict(before.get("settings", {})), dict(self._request.given)
        models = self._models or before.get("models", [])
        if models and not self._models:
            self.changes["keep their earlier models; a new file would not take them"] += 1
        if _detectors(models) != _detectors(before.get("models", [])):
            kept["threshold"] = None  # It suits only the detectors that it was chosen for.
        if kept.get("navigation") and self._is_of_another_time(kept | given, last):
            del given["navigation"]
        self._note_changes(kept, given)
        settings = self._defaults | kept | given
        recipe = recipe_of(rate_hz, models, settings)
        if settings["navigation"]:
            sha256 = None if "navigation" in given else before["navigation_sha256"]
            recipe["navigation_sha256"] = keep_navigation(
                self._folder, settings["navigation"], sha256
            )
        return recipe | ({"video": True} if self._request.video else {})

    def _is_of_another_time(self, settings: Json, last: LastResult) -> bool:
        """Whether the navigation that is given is another day's, and would only unplace a log."""
        if "navigation" not in self._request.given or last.span_s is None:
            return False
        from sonar_atr.formats.navigation_csv import read_navigation

        checked = ScanSettings(**settings)
        times_s = read_navigation(settings["navigation"], checked.projected_crs).time_s
        shift_s = 3600 * (last.recipe["settings"]["utc_offset_h"] - checked.utc_offset_h)
        start_s, end_s = (time_s + shift_s for time_s in last.span_s)
        return not ((times_s > start_s - 60) & (times_s < end_s + 60)).any()

    def _note_changes(self, kept: Json, given: Json) -> None:
        for name, value in kept.items():
            if value == self._defaults[name] or value == given.get(name):
                continue
            if name in given:
                self.changes[f"change their {name} from {value} to {given[name]}"] += 1
            elif name in self._request.given:
                self.changes[f"keep their earlier {name}, as the new one does not cover them"] += 1
            else:
                self.changes[f"keep their earlier {name} of {value}; a new file would not"] += 1


def _detectors(models: list[Json]) -> list[str]:
    return [model["sha256"] for model in models if model["kind"] == "detector"]


def _check_topic(item: Input, last_recipe: Json, topic: str | None) -> None:
    """A bag's topics are different sonars: one's boxes would mean nothing on the other."""
    if not last_recipe or item.rate_hz or (before := last_recipe["settings"]["topic"]) == topic:
        return
    try:
        old, new = (getattr(open_log(item.path, topic=t), "topic", None) for t in (before, topic))
    except SonarError:
        return  # Its scan will tell why.
    if old != new:
        raise FileError(item.path, f"this scan holds its topic {old}: give {new} another folder")
