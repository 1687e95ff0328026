"""The landmarks and horizons at which a model that follows markers learns.

They hold the study's own. Its model file is asked at any visit, so round times cover the rest of follow-up.
"""

import numpy as np

from riskfold.core.errors import DataError
from riskfold.core.privacy import SMALLEST_GROUP
from riskfold.core.rounding import decimals, evenly_picked, round_step
from riskfold.core.schema import Schema
from riskfold.core.types import Floats
from riskfold.outcomes import Survival

#: Of a landmark model.
MOST_MARKERS = 20


def check_markers(schema: Schema) -> None:
    for marker in schema.markers:
        if marker.type == "nominal":
            raise DataError(f"The marker `{marker.name}` holds categories. A marker must be a number.")


def landmarks_of(outcome: Survival, steps: int) -> Floats:
    """The study's, and about `steps` round times from zero on, while some events are still to come."""
    own, last = np.unique(outcome.landmarks), _last_events(outcome)
    step = round_step(last / steps)
    grid = np.round(np.arange(0, last, step), decimals(step, 2))
    return np.union1d(own, grid[np.abs(grid[:, None] - own).min(axis=1) > step / 2])


def horizons_of(outcome: Survival) -> Floats:
    """The study's; or, where none is given, a round time of about a third of the follow-up."""
    return np.unique(outcome.horizons or round_step(_last_events(outcome) / 3))


def spread_of(times: Floats, most: int) -> Floats:
    """At most so many of them, evenly picked from the first to the last."""
    return times[evenly_picked(len(times), most)]


def _last_events(outcome: Survival) -> float:
    """The time from which only a few events, or a twentieth of them, remain."""
    times = np.sort(outcome.time[outcome.event])[::-1]
    left = min(max(SMALLEST_GROUP, len(times) // 20), len(times) // 2)
    return float(times[left : left + 1].sum()) or float(outcome.time.max()) or 1.0
