"""The main job: logs and images in, contacts and a report out."""

import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import asdict, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from sonar_atr.core.contacts import Contact
from sonar_atr.core.errors import FileError, UsageError
from sonar_atr.core.files import PathLike
from sonar_atr.core.modelfile import StoredModel
from sonar_atr.core.outputs import output_folder
from sonar_atr.core.progress import progress
from sonar_atr.core.threads import thread_count
from sonar_atr.evaluate.false_alarms import check_operating_point
from sonar_atr.formats.folders import unique_stems
from sonar_atr.report.exports import write_exports
from sonar_atr.report.page import write_report
from sonar_atr.survey.scanning.workers import on_cluster, on_processes
from sonar_atr.survey.settings import ScanSettings
from sonar_atr.survey.store import ScannedFile, Store, holds_store, recording
from sonar_atr.survey.store.enrolment import Enrolled, enrol
from sonar_atr.survey.store.renewal import unfound_contacts
from sonar_atr.workflows.inputs import Input, find_inputs
from sonar_atr.workflows.models import as_model, one_or_many
from sonar_atr.workflows.operating_point import threshold_for
from sonar_atr.workflows.recipe import drop_unused_copies, keep_models, model_copy
from sonar_atr.workflows.scan_folder import VIDEO_FOLDER, own_store
from sonar_atr.workflows.scan_job import Job, Outcome, Scanner
from sonar_atr.workflows.scan_plan import Request, every_job, planned

# Starting workers takes about a second, which a smaller scan does not earn back.
_BYTES_WORTH_WORKERS = 60_000_000
_BYTES_A_FILE = 1_000_000
_MOST_WARNINGS = 10

logger = logging.getLogger(__name__)


class Contacts(list[Contact]):
    """A scan's contacts, best first. `failures` has an error for each file that failed."""

    failures: list[FileError]


def scan(
    inputs: PathLike | Iterable[PathLike],
    models: Any = (),
    out: PathLike | None = None,
    *,
    rate_hz: float | None = None,
    video: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    reset_settings: bool = False,
    drop_unreviewed: bool = False,
    false_alarms: float | None = None,
    **settings: Any,
) -> Contacts:
    """Scan files and folders with detectors, classifiers (or their files), both or neither.

    `out` receives the report, the exports and the store. What an earlier scan put there stays,
    and a file is scanned again only if it, the settings or the models have changed. `settings`
    are the fields of `ScanSettings`. A file keeps its earlier models and settings if they are left
    out, unless `reset_settings`. An unreviewed contact that is not found again stays, unless
    `drop_unreviewed`. With `rate_hz`, a folder's images are one clip. `false_alarms` sets the
    threshold for so many a picture, or a hectare where there is a scale.
    """
    if rate_hz is not None and not 0 < rate_hz <= 1000:
        raise UsageError(f"a sequence's rate must be over 0 and at most 1000 Hz, not {rate_hz}")
    if out is None and video:
        raise UsageError("annotated videos need a folder: give `out`")
    chosen = ScanSettings(**settings)
    check_operating_point(chosen.threshold, false_alarms)
    if chosen.navigation:
        from sonar_atr.formats.navigation_csv import read_navigation

        # So that a fault in it is told once, not once a log.
        read_navigation(chosen.navigation, chosen.projected_crs)
    loaded = [as_model(model) for model in one_or_many(models or ())]
    paths = one_or_many(inputs)
    if not paths:
        raise UsageError("there is nothing to scan: name a file or a folder")
    found = find_inputs(paths, rate_hz, {} if reset_settings else _earlier_clips(out))
    if not any(item.path.exists() for item in found):
        cause = "holds no file to scan" if Path(paths[0]).is_dir() else "no such file or folder"
        raise FileError(paths[0], cause)
    given = {
        name: value for name, value in asdict(chosen).items() if settings.get(name) is not None
    }
    request = Request(
        given, reset_settings, drop_unreviewed, video, workers, scheduler, false_alarms
    )
    with TemporaryDirectory() if out is None else nullcontext(out) as folder:
        contacts = _scan_into(Path(folder), found, loaded, request, report=out is not None)
    if contacts is None:
        raise FileError(paths[0], "holds no sonar log or image")
    return contacts


def rescan(folder: PathLike, models: Sequence[Any]) -> Contacts | None:
    """Scan a store's files again, each with its own settings, but with other models."""
    with Store(folder) as store:
        files = [file for file in store.files() if file.recipe and not file.is_replaced]
    files = [file for file in files if not file.path.is_fifo()]  # A pipe cannot be read again.
    inputs = {path: Input(path, rate_hz=f.recipe["rate_hz"]) for f in files for path in [_path(f)]}
    loaded = [as_model(model) for model in models]
    return _scan_into(Path(folder), list(inputs.values()), loaded, Request({}))


def _path(file: ScannedFile) -> Path:
    try:
        return file.locate()
    except FileError:
        return file.path  # Whatever lies there now is scanned as a new file.


def _earlier_clips(out: PathLike | None) -> dict[str, float]:
    """The folders whose pictures were scanned as one clip, with their rates."""
    if out is None or not holds_store(out):
        return {}
    try:
        with Store(out) as store:
            clips = [file for file in store.files() if file.recipe.get("rate_hz")]
    except FileError:
        return {}  # The scan will tell why.
    return {os.path.realpath(p): f.recipe["rate_hz"] for f in clips for p in (f.path, f.beside)}


def _scan_into(
    folder: Path,
    inputs: list[Input],
    models: Sequence[StoredModel],
    request: Request,
    *,
    report: bool = True,
) -> Contacts | None:
    """The contacts of the whole store; None if every input proved to be a stray file."""
    with own_store(folder) as store:
        files = enrol(store, [item.path for item in inputs])
        recording.forget_gone_files(store)
        originals = [pair for pair in zip(inputs, files, strict=True) if not pair[1].is_copy]
        described = keep_models(store, models)
        if request.false_alarms is not None:
            every = every_job(store, originals, described, request)
            scanner = _scanner(store, described, models, every)
            threshold = threshold_for(request.false_alarms, every, scanner.models)
            if threshold is not None:
                request = replace(request, given=request.given | {"threshold": threshold})
        plan = planned(store, originals, described, request)
        by_id = {file.file_id: file for _, file in originals}
        recipes, jobs = {job.file_id: recipe for job, recipe in plan}, [job for job, _ in plan]
        stamps = [by_id[job.file_id].stamp for job in jobs]
        size = sum(stamp.size + _BYTES_A_FILE for stamp in stamps if stamp)
        workers = request.workers or (thread_count() if size >= _BYTES_WORTH_WORKERS else 1)
        outcomes = _run(_scanner(store, described, models, jobs), jobs, workers, request.scheduler)
        for job, outcome in progress(outcomes, "Scanning files", len(jobs)):
            file = by_id[job.file_id]
            outcome = outcome or Outcome(error="its worker died, perhaps for lack of memory")
            if outcome.scan:
                _keep_video(store, job)
                file.content, recipe = outcome.content, recipes[job.file_id]
                recording.record(store, file, outcome.scan, recipe=recipe, basis=file.basis())
            else:
                recording.record_failure(store, file, outcome.error, is_stray=outcome.is_stray)
        recording.publish(store, files, drop=request.drop_unreviewed)
        drop_unused_copies(store)
        return _conclude(store, files, report)


def _scanner(
    store: Store, described: list[dict[str, Any]], models: Sequence[StoredModel], jobs: list[Job]
) -> Scanner:
    """With the models that were given, and those that files keep from earlier scans."""
    by_hash = {one["sha256"]: model for one, model in zip(described, models, strict=True)}
    for sha256 in {sha256 for job in jobs for sha256 in job.models} - by_hash.keys():
        by_hash[sha256] = as_model(model_copy(store, sha256))
    return Scanner(by_hash)


def _keep_video(store: Store, job: Job) -> None:
    if job.video and job.video.exists():
        (stem,) = unique_stems([f"{job.file_id}-{job.input.path.name}"])
        with output_folder(store.folder, refuse=False) as drafts:
            (drafts / VIDEO_FOLDER).mkdir()
            job.video.rename(drafts / VIDEO_FOLDER / f"{stem}.mp4")


def _run(
    scanner: Scanner, jobs: list[Job], workers: int, scheduler: str | None
) -> Iterator[tuple[Job, Outcome | None]]:
    if scheduler and jobs:
        return on_cluster(scanner, jobs, scheduler)
    if min(workers, len(jobs)) > 1:
        return on_processes(scanner, jobs, min(workers, len(jobs)))
    return ((job, scanner(job)) for job in jobs)


def _conclude(store: Store, inputs: list[Enrolled], report: bool) -> Contacts | None:
    files, asked = store.files(), {item.file_id for item in inputs}
    own = [file for file in files if file.id in asked]
    if not own:
        return None
    if report:
        write_exports(store, store.folder)
        write_report(store, store.folder / "report.html")
    problems = [f"{file.name}: {problem}" for file in own for problem in file.problems]
    names = {file.id: file.name for file in own}
    problems += [
        f"{item.typed} is a copy of {names[item.file_id]}, whose contacts stand for both"
        for item in inputs
        if item.is_copy and item.file_id in names
    ]
    for problem in problems[:_MOST_WARNINGS]:
        logger.warning("%s", problem)
    if len(problems) > _MOST_WARNINGS:
        logger.warning("and %d more such notes", len(problems) - _MOST_WARNINGS)
    for warning in store.shift_warnings():
        logger.warning("%s", warning)
    if earlier := len(files) - len(own):
        logger.warning("%s: also holds %d file(s) of earlier scans", store.folder, earlier)
    if unfound := unfound_contacts(store):
        advice = "they stay until you judge them, or scan with --drop-unreviewed"
        logger.warning("%d unreviewed contact(s) were not found again: %s", unfound, advice)
    contacts = Contacts(store.contacts())
    contacts.failures = [FileError(file.name, file.error) for file in own if file.error]
    return contacts
