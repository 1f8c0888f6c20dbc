"""The threshold at which a scan gives the false alarms that a user will put up with."""

import logging
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import islice

import numpy as np

from sonar_atr.core.errors import SonarError, UsageError
from sonar_atr.core.modelfile import StoredModel
from sonar_atr.core.progress import progress
from sonar_atr.survey.scanning.models import ScanModels
from sonar_atr.workflows.scan_job import Job

_SAMPLED_TILES = 120
_LOWEST = 0.002


def threshold_for(
    false_alarms: float, jobs: Sequence[Job], models: Mapping[str, StoredModel]
) -> float | None:
    """The threshold that should give `false_alarms` a picture, or a hectare where there is a scale.

    It is set on a sample of the survey itself, since clutter differs from site to site. A trained
    detector's score is its chance of being right, so the rest of it is the false alarms to expect.
    The finder's is not, and all its contacts count as false. None if nothing opens.
    """
    if len({job.models for job in jobs}) > 1:
        raise UsageError("these files were scanned with different models: name one for them all")
    if pipes := [job.input.path for job in jobs if job.input.path.is_fifo()]:
        raise UsageError(f"{pipes[0]} can be read only once, so give a threshold instead")
    if not jobs:
        return None
    chosen = ScanModels([models[sha256] for sha256 in jobs[0].models], _LOWEST)
    sampled = [jobs[i] for i in np.unique(np.linspace(0, len(jobs) - 1, _SAMPLED_TILES, dtype=int))]
    scores, areas_ha = [], []
    for job in progress(sampled, "Sampling the survey"):
        tiles = _SAMPLED_TILES // len(sampled)
        with suppress(SonarError, OSError, MemoryError):  # The scan itself will tell of it.
            for tile in islice(job.source().tiles(chosen.needs), tiles):
                for frame in (sheet.frame for sheet in tile.sheets()):
                    scores += [found.score for found in chosen.detect(frame)]
                    areas_ha.append(frame.area_ha)
    if not areas_ha:
        return None
    known = [area for area in areas_ha if area is not None]
    if 0 < len(known) < len(areas_ha):
        raise UsageError(
            "false alarms are counted by the hectare in some of these files and by the picture in "
            "others: scan them apart, or give the pictures' resolution"
        )
    units, unit = (sum(known), "hectare") if known else (len(areas_ha), "picture")
    ranked = np.sort(scores)[::-1]
    expected = np.cumsum(1 - ranked * chosen.needs.is_trained)
    too_many = ranked[expected > false_alarms * units]
    threshold = min(math.floor(1000 * too_many[0] + 1) / 1000, 1) if len(too_many) else _LOWEST
    logging.getLogger(__name__).warning(
        "the threshold is %g, for %s %g false alarm(s) a %s",
        *(threshold, "about" if len(too_many) else "fewer than", false_alarms, unit),
    )
    return threshold
