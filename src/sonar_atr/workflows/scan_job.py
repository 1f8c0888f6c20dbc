"""Scanning one input, as a worker does it."""

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sonar_atr.core.contacts import FileScan
from sonar_atr.core.errors import FileError, SonarError
from sonar_atr.core.modelfile import ModelState, StoredModel
from sonar_atr.formats.logs import NotALog
from sonar_atr.survey.scan_file import scan_source
from sonar_atr.survey.settings import ScanSettings
from sonar_atr.survey.sources import open_sequence, open_source
from sonar_atr.survey.sources.base import Source
from sonar_atr.survey.store.content import Content, content_of, parts_of
from sonar_atr.workflows.inputs import Input


@dataclass(frozen=True)
class Job:
    """`models` are hashes. `content` is None for an input that has yet to be hashed."""

    file_id: int
    input: Input
    settings: ScanSettings
    models: tuple[str, ...]
    video: Path | None
    content: Content | None

    def source(self) -> Source:
        if self.input.rate_hz:
            return open_sequence(parts_of(self.input.path), self.input.rate_hz, self.settings)
        return open_source(self.input.path, self.settings)


@dataclass(frozen=True)
class Outcome:
    """A scan and its input's hash, or why there is none."""

    scan: FileScan | None = None
    content: Content | None = None
    error: str = ""
    is_stray: bool = False


@dataclass(frozen=True)
class Scanner:
    """The work of a scan. Its models travel to other processes as they would to a file."""

    models: dict[str, StoredModel]

    def __call__(self, job: Job) -> Outcome:
        try:
            return Outcome(self._scan(job), job.content or content_of(job.input.path))
        except NotALog as error:
            return Outcome(error=error.cause, is_stray=not job.input.named)
        except FileError as error:
            return Outcome(error=job.input.cause_of(error))
        except (SonarError, OSError) as error:
            return Outcome(error=str(error))
        except MemoryError:
            return Outcome(error="not enough memory to scan it")
        except Exception as error:  # Even a fault of ours must not cost the rest of a survey.
            return Outcome(error=f"a fault in sonar-atr, please report it: {error!r}")

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuilt, (
            {key: (type(model), model.state()) for key, model in self.models.items()},
        )

    def _scan(self, job: Job) -> FileScan:
        on_frame = None
        models = [self.models[sha256] for sha256 in job.models]
        with ExitStack() as stack:
            if job.video:
                from sonar_atr.report.video import annotated_video

                on_frame = stack.enter_context(annotated_video(job.video, job.input.rate_hz))
            return scan_source(job.source(), models, on_frame=on_frame)


def _rebuilt(states: dict[str, tuple[type[StoredModel], ModelState]]) -> Scanner:
    return Scanner({key: kind.from_state(state) for key, (kind, state) in states.items()})
