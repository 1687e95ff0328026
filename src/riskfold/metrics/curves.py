"""Curves that hold no single patient's values, and whose size does not grow with the number of patients."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np

from riskfold.core.prediction import Prediction
from riskfold.core.privacy import SMALLEST_GROUP
from riskfold.core.types import Floats, Ints
from riskfold.metrics.accuracy import rising_order
from riskfold.metrics.proportions import Z95, wilson
from riskfold.metrics.statistic import Statistic

#: Further repeats add nothing visible to a curve once it rests on this many predictions.
ENOUGH_ROWS = 200_000
#: The smooth at a point draws on this share of the patients, as in Cleveland's lowess.
SPAN = 2 / 3
#: A model with no more distinct predictions than this is drawn as points, and not smoothed.
FEW_VALUES = 12
NOTHING = np.empty(0)
_Repeat = TypeVar("_Repeat", Prediction, Floats)


class Curve(NamedTuple):
    """Empty where there are too few patients, or no events, to draw it."""

    x: Floats = NOTHING
    y: Floats = NOTHING
    lower: Floats = NOTHING
    upper: Floats = NOTHING


def enough_repeats(predictions: Sequence[_Repeat]) -> Sequence[_Repeat]:
    return predictions[: max(1, ENOUGH_ROWS // len(predictions[0]))]


class Ranked:
    """The predictions of all repeats in rising order, each with its patient's outcome and weight."""

    def __init__(
        self, repeats: Sequence[tuple[Floats, Floats, Floats]], risks: bool, rankings: Sequence[Floats] = ()
    ) -> None:
        """Each repeat has the predictions, the outcomes and the weights. `risks` lie between 0 and 1.

        Any `rankings` take the place of each repeat's predictions in the ROC curve.
        """
        self._for_roc = [(own, y, weight) for own, (_, y, weight) in zip(rankings, repeats, strict=False)]
        x, y, weight = map(np.concatenate, zip(*repeats, strict=True))
        rows = np.flatnonzero(weight != 0)
        rows = rows[rising_order(x[rows])]
        self.x, self.y, self.weight = x[rows], y[rows], weight[rows]
        self.repeats = len(repeats)
        #: Where each stood among those given, and how many those were.
        self.rows, self.given = rows, len(x)
        self.risks = risks
        #: So many rows come from at least the smallest group of patients.
        self._fewest = SMALLEST_GROUP * self.repeats

    @cached_property
    def distinct(self) -> int:
        return int(np.count_nonzero(np.diff(self.x))) + 1

    def _bins(self, most: int) -> Ints:
        """The first row of each bin. Equal predictions share a bin, and no bin is too small to show."""
        size = self._fewest if self.distinct <= most else max(self._fewest, len(self.x) // most)
        starts, start = [], 0
        while start + (size + self._fewest) // 2 <= len(self.x):
            starts.append(start)
            start = int(np.searchsorted(self.x, self.x[min(start + size, len(self.x)) - 1], side="right"))
        return np.array(starts, dtype=np.int64)

    def _sums(self, starts: Ints, *values: Floats | float) -> list[Floats]:
        return [np.add.reduceat(self.weight * value, starts) for value in values]

    def roc(self, points: int = 50) -> Curve:
        """Sensitivity against 1 - specificity, from (0, 0) to (1, 1)."""
        if self._for_roc:
            return Ranked(self._for_roc, self.risks).roc(points)
        starts = self._bins(points)
        if not len(starts) or self.y.min() == self.y.max():
            return Curve()
        false, true = (np.r_[0.0, np.cumsum(part[::-1])] for part in self._sums(starts, 1 - self.y, self.y))
        return Curve(false / false[-1], true / true[-1])

    def net_benefit(self, thresholds: Floats) -> Curve:
        """Vickers and Elkin's (2006) net benefit of acting from each risk up, with a bin's patients spread
        evenly over its range."""
        starts = self._bins(100)
        if not len(starts):
            return Curve()
        edges = np.column_stack([self.x[starts], self.x[np.r_[starts[1:], len(self.x)] - 1]]).ravel()
        true, false = (
            np.interp(thresholds - 1e-12, edges, np.repeat(np.r_[np.cumsum(part[::-1])[::-1], 0.0], 2)[1:-1])
            for part in self._sums(starts, self.y, 1 - self.y)
        )
        return Curve(thresholds, (true - false * thresholds / (1 - thresholds)) / self.weight.sum())

    def binned(self, most: int = 10) -> Curve:
        """The mean outcome against the mean prediction, in bins of equal size."""
        starts = self._bins(most)
        if not len(starts):
            return Curve()
        total, x, y, yy, squares = self._sums(starts, 1.0, self.x, self.y, self.y**2, self.weight)
        mean, patients = y / total, total**2 / squares / self.repeats
        if self.risks:
            shares = [wilson(share * n, n) for share, n in zip(mean, patients, strict=True)]
            lower, upper = np.array([(share.lower, share.upper) for share in shares]).T
            return Curve(x / total, mean, lower, upper)
        margin = Z95 * np.sqrt(np.maximum(yy / total - mean**2, 0) / (patients - 1))
        return Curve(x / total, mean, mean - margin, mean + margin)

    def smooth(self, points: int = 25) -> Curve:
        """The smoothed outcome against the prediction, between the means of the outermost bins."""
        centres = self.binned(40).x
        if len(centres) < 4:
            return Curve()
        at = np.linspace(centres[0], centres[-1], points)
        mean, error = self._local_lines(at)
        band = np.array([mean, mean - Z95 * error, mean + Z95 * error])
        return Curve(at, *(np.clip(band, 0, 1) if self.risks else band))

    def calibration_statistic(self) -> Statistic:
        """The mean distance of the predictions from the smooth: Harrell's Eavg, also called the ICI.

        A patient moves it by their own distance, and by drawing the smooth to their outcome.
        """
        influence = np.zeros(self.given)
        if len(self.x) < self._fewest:
            return Statistic.undefined("too few patients have a known outcome")
        below, part = np.divmod(np.linspace(0, 1, 51) * (len(self.x) - 1), 1)
        low, high = (self.x.take(below.astype(np.int64) + step, mode="clip") for step in (0, 1))
        at = np.union1d(low + part * (high - low), np.linspace(self.x[0], self.x[-1], 41))
        total, y = self._sums(self._merged, 1.0, self.y)
        smoother = self._smoother(at)[0]
        curve = smoother @ (y / total)
        smooth, share = np.interp(self.x, at, curve), self.weight / self.weight.sum()
        departure, residual = smooth - self.x, self.y - smooth
        gaps, ends = np.abs(departure), np.searchsorted(self.x, (at[1:] + at[:-1]) / 2, side="right")
        value, counts = float(share @ gaps), np.diff(ends, prepend=0, append=len(self.x))

        def by_nearest(values: Floats) -> Floats:
            """For each of `at`, the sum over the rows that are nearest to it."""
            sums = np.zeros(len(at))
            sums[counts > 0] = np.add.reduceat(values, np.r_[0, ends][counts > 0])
            return sums

        lever = by_nearest(share * np.sign(departure)) @ smoother / total
        lever = np.repeat(lever, np.diff(self._merged, append=len(self.x)))
        influence[self.rows] = share * (gaps - value) + lever * self.weight * residual
        (noise,) = self._sums(self._merged, self.weight * residual**2)
        error = np.sqrt(self.repeats * (smoother**2 @ (noise / total**2)))
        # On average noise adds this to a distance of zero, and ever less to one that stands clear of it.
        clear = np.maximum(((curve - at) / np.maximum(error, 1e-12)) ** 2 - 1, 0)
        excess = by_nearest(share) @ (np.sqrt(2 / np.pi) * error * np.exp(-clear / 2))
        by_patient = influence.reshape(self.repeats, -1).sum(axis=0)
        return Statistic(value, by_patient, "distance", excess=float(excess))

    @cached_property
    def _merged(self) -> Ints:
        """The first row of each point that is smoothed. Past a thousand rows, neighbours are merged."""
        return np.arange(0, len(self.x), -(-len(self.x) // 1000))

    def _smoother(self, at: Floats) -> tuple[Floats, Floats, Floats]:
        """Lowess without robustness steps, but with weights. Each array is (`at`, points): the points' shares
        in the smooth, their shares in the neighbourhood, and their distances from its centre."""
        total, x = self._sums(self._merged, 1.0, self.x)
        offset = x / total - at[:, None]
        distance, nearest = np.abs(offset), max(int(SPAN * len(total) + 1e-7) - 1, 0)
        reach = np.partition(distance, nearest, axis=1)[:, [nearest]] * (1 + 1e-9) + 1e-12
        distance = np.minimum(distance / reach, 1)
        local = 1 - distance * distance * distance
        local *= local * local * total
        local /= local.sum(axis=1, keepdims=True)
        centre = np.einsum("ij,ij->i", local, offset)[:, None]
        offset -= centre
        spread = np.einsum("ij,ij->i", local * offset, offset)[:, None]
        # With no spread among the neighbours, the line is flat.
        tilt = np.divide(
            centre, spread, out=np.zeros_like(centre), where=spread > (1e-3 * np.ptp(self.x)) ** 2 + 1e-20
        )
        return local * (1 - tilt * offset), local, offset

    def _local_lines(self, at: Floats) -> tuple[Floats, Floats]:
        """The smooth, and its standard error."""
        total, y, yy, squares = self._sums(self._merged, 1.0, self.y, self.y**2, self.weight)
        smoother, local, offset = self._smoother(at)
        mean, level = smoother @ (y / total), local @ (y / total)
        explained, spread = (local * offset) @ (y / total), (local * offset**2).sum(axis=1)
        noise = local @ (yy / total) - level**2 - explained**2 / np.maximum(spread, 1e-12)
        if self.risks:
            noise = np.maximum(mean * (1 - mean), noise / 4)
        return mean, np.sqrt(np.maximum(noise, 0) * self.repeats * (smoother**2 @ (squares / total**2)))
