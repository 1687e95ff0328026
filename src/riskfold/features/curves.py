"""A step curve, such as a cumulative hazard, as the broken line that a model file may hold.

The steps lie at patients' own times. The line's corners lie on a grid of round times, which is halved wherever
the line strays from the steps, and no further than keeps each patient's time hidden.
"""

import math
from typing import NamedTuple

import numpy as np

from riskfold.core.privacy import SMALLEST_GROUP
from riskfold.core.rounding import decimals, round_step
from riskfold.core.types import Bools, Floats, Ints

#: The line may move a risk by this much. It leaves room for a period whose start and end both stray.
TOLERANCE = 0.002
#: The first grid has no more than this many steps.
_GRID_STEPS = 50
#: A piece with under five events is no shorter than this share of its time, nor than two units of the clock.
_BLUR = 0.005
#: An upright step is drawn as a rise over this share of the follow-up.
_INSTANT = 1e-9
_MOST_HALVINGS = 30


class StoredCurve(NamedTuple):
    times: Floats
    values: Floats


def stored_curve(
    times: Floats, rises: Floats, last: float, exact_at: Floats, greatest_ratio: float | None = None
) -> StoredCurve:
    """The line for a curve that rises by `rises` at `times`: one entry for each event, in order of time.

    The line runs to a round time no later than `last`. It is 0 at time zero, as events at that time follow the
    prediction, and equals the curve at the times in `exact_at`. With `greatest_ratio`, the highest hazard ratio
    among the patients, it follows the curve at all other times too. A fold has no need of that.
    """
    grid = _round_times(min(0.0, exact_at.min()), last)
    corners = np.append(grid, exact_at)
    instant = _INSTANT * (grid[-1] - grid[0])
    if len(times) and times[0] == 0:
        corners = np.append(corners, instant)
    corners = np.unique(corners[corners <= last])
    levels = np.append(0.0, np.cumsum(rises))
    if greatest_ratio is not None:
        later = np.maximum(times, instant)
        inside = int(np.searchsorted(later, corners[-1], side="right"))
        corners = _Steps(later[:inside], levels[: inside + 1], greatest_ratio).followed(corners, instant)
    return StoredCurve(
        corners, np.where(corners > 0, levels[np.searchsorted(times, corners, side="right")], 0.0)
    )


def _round_times(first: float, last: float) -> Floats:
    step = round_step((last - first or 1.0) / _GRID_STEPS)
    multiples: Floats = np.arange(min(math.floor(first / step), math.floor(last / step) - 1), last / step + 1)
    return np.round(multiples * step, decimals(step, 2))


class _Steps:
    def __init__(self, times: Floats, levels: Floats, greatest_ratio: float) -> None:
        self._times, first, self._counts = np.unique(times, return_index=True, return_counts=True)
        self._before, self._after = levels[first], levels[first + self._counts]
        self._levels, self._passed = np.append(0.0, self._after), np.append(0, np.cumsum(self._counts))
        # The risk 1 - exp(-ratio * H) is most sensitive to H at a ratio of 1 / H.
        ratio = np.minimum(greatest_ratio, 1 / np.maximum(self._before, 1e-300))
        self._sensitivity = ratio * np.exp(-ratio * self._before)
        self._unit = float(np.diff(self._times).min()) if len(self._times) > 1 else 0.0

    def followed(self, corners: Floats, instant: float) -> Floats:
        """`corners`, and as many more as the line needs."""
        if not len(self._times):
            return corners
        # A time that five patients share is no one's own, so the line may step there.
        large = (self._after - self._before) * self._sensitivity > TOLERANCE / 2
        shared = self._times[large & (self._counts >= SMALLEST_GROUP) & (self._times > instant)]
        corners = np.unique(np.concatenate([corners, shared - instant, shared]))
        for _ in range(_MOST_HALVINGS):
            start, end = self._straying(corners)
            middle = (start + end) / 2
            halved = middle[self._may_be_halved(start, middle, end)]
            if not len(halved):
                break
            corners = np.union1d(corners, halved)
        return corners

    def _reached(self, times: Floats) -> Ints:
        return np.searchsorted(self._times, times, side="right")

    def _straying(self, corners: Floats) -> tuple[Floats, Floats]:
        """The start and end of each piece on which the line strays."""
        line = np.interp(self._times, corners, self._levels[self._reached(corners)])
        error = np.maximum(np.abs(line - self._before), np.abs(line - self._after)) * self._sensitivity
        ends = np.unique(np.searchsorted(corners, self._times[error > TOLERANCE]))
        return corners[ends - 1], corners[ends]

    def _may_be_halved(self, start: Floats, middle: Floats, end: Floats) -> Bools:
        """Halving a piece with all its events at one time would only close in on that time."""
        reached = self._reached(np.array([start, middle, end]))
        events = np.diff(self._passed[reached], axis=0)
        crowded = ((events == 0) | (events >= SMALLEST_GROUP)).all(axis=0)
        wide = middle - start >= np.maximum(_BLUR * end, 2 * self._unit)
        return (reached[2] - reached[0] > 1) & (crowded | wide)
