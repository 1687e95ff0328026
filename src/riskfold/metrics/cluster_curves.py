"""Curves within clusters: patients are ranked only against others of their own, and the clusters averaged."""

from functools import cached_property

import numpy as np

from riskfold.core.privacy import SMALLEST_GROUP, withheld
from riskfold.core.types import Floats, Ints
from riskfold.metrics.clusters import members, spread_of
from riskfold.metrics.curves import FEW_VALUES, Curve, Ranked
from riskfold.metrics.proportions import Z95
from riskfold.metrics.statistic import Statistic

#: Where the clusters' curves are read off to be averaged.
_GRID = np.linspace(0, 1, 401)
#: The spread around the smooth is estimated in so many bins.
_SPREAD_BINS = 5


class _Cluster:
    """Its patients, with those who share a prediction as one step, from the lowest up."""

    def __init__(self, ranked: Ranked, rows: Ints) -> None:
        self.rows = rows
        x, y, weight = ranked.x[rows], ranked.y[rows], ranked.weight[rows]
        starts = np.flatnonzero(np.diff(x, prepend=-np.inf))
        self.values, self.counts = x[starts], np.diff(starts, append=len(rows))
        self.total = float(weight.sum())
        self.patients = self.total**2 / float(weight @ weight) / ranked.repeats
        #: Up to the end of each step: the share of the weight, and the same times prediction and outcome.
        self.edges, self.predicted, self.observed = (
            np.r_[0.0, np.cumsum(np.add.reduceat(weight * part, starts))] / self.total for part in (1.0, x, y)
        )

    def means(self, cumulative: Floats, edges: Floats) -> Floats:
        return np.diff(np.interp(edges, self.edges, cumulative)) / np.diff(edges)

    def roc(self) -> tuple[Floats, Floats]:
        false, true = (part[-1] - part[::-1] for part in (self.edges - self.observed, self.observed))
        return np.maximum.accumulate(false / false[-1]), true / true[-1]


class WithinClusters:
    """The curves of `Ranked`, as means over clusters."""

    def __init__(self, ranked: Ranked, clusters: Ints) -> None:
        """`clusters` has each patient's, whether or not they have a prediction."""
        self._ranked = ranked
        self.codes = np.tile(clusters, ranked.repeats)[ranked.rows]
        self._all = [_Cluster(ranked, rows) for rows in members(self.codes)] if len(self.codes) else []
        self._described = [one for one in self._all if len(one.rows) >= SMALLEST_GROUP * ranked.repeats]
        self.distinct = max((len(one.values) for one in self._all), default=0)

    @cached_property
    def summarised(self) -> list[_Cluster]:
        """Those whose own curve would describe a few patients, such as a rule's small group, by itself or by
        subtraction. They count by their figures alone, which are shareable."""
        found = [one for one in self._all if one not in self._described]
        coarse = [one for one in self._described if len(one.values) <= min(FEW_VALUES, len(one.rows) / 2)]
        if not coarse:
            return found
        values = np.unique(np.concatenate([one.values for one in coarse]))
        table = np.zeros((len(coarse), len(values)), dtype=np.int64)
        for row, one in zip(table, coarse, strict=True):
            row[np.searchsorted(values, one.values)] = -(-one.counts // self._ranked.repeats)
        return found + [one for one, hide in zip(coarse, withheld(table), strict=True) if hide]

    def roc(self, points: int = 50) -> Curve:
        """The mean sensitivity at each specificity. Clusters weigh as in the AUC, which is thus its area."""
        mixed = [one for one in self._all if 0 < self._ranked.y[one.rows].sum() < len(one.rows)]
        patients = sum(len(one.rows) for one in mixed) / self._ranked.repeats
        if patients < SMALLEST_GROUP:
            return Curve()
        rates = np.array([one.observed[-1] for one in mixed])
        weights = np.array([one.total for one in mixed]) * rates * (1 - rates)
        corners = [one.roc() for one in mixed]
        curves = np.array([np.interp(_GRID, *own) for own in corners])
        if (hidden := np.array([one in self.summarised for one in mixed])).any():
            areas = np.array([np.diff(false) @ (true[1:] + true[:-1]) / 2 for false, true in corners])
            curves[hidden] = _binormal(float(np.average(areas[hidden], weights=weights[hidden])))
        # The curve may rise at once, where no control has yet been passed.
        false, curves = np.r_[0.0, _GRID], np.column_stack([np.zeros(len(mixed)), curves])
        sizes = np.array([len(one.rows) for one in mixed]) / self._ranked.repeats
        passed = (sizes * rates) @ curves + sizes @ (1 - rates) * false
        kept = _steps(passed, max(SMALLEST_GROUP, patients / points))
        return Curve(false[kept], weights @ curves[:, kept] / weights.sum())

    @cached_property
    def _noise(self) -> float:
        """The variance of the outcome around its prediction, within clusters."""
        ranked = self._ranked
        errors = ranked.y - ranked.x
        for one in self._all:
            errors[one.rows] -= one.observed[-1] - one.predicted[-1]
        degrees = max(1 - len(self._all) / len(errors), 0.5)
        return max(float(np.average(errors**2, weights=ranked.weight)) / degrees, 1e-12)

    @cached_property
    def _precision(self) -> Floats:
        return np.array([one.patients for one in self._described]) / self._noise

    @cached_property
    def _shares(self) -> Floats:
        """As in a random-effects mean of calibration-in-the-large, and the same all along the curve."""
        gaps = np.array([one.observed[-1] - one.predicted[-1] for one in self._described])
        return spread_of(gaps, self._precision).shares

    def binned(self, most: int = 10) -> Curve:
        """Each cluster's patients are cut in bins of equal size, and the clusters' means in a bin averaged.

        The limits are those within which about 95% of the clusters' true values lie.
        """
        if not self._described:
            return Curve()
        patients = sum(len(one.rows) for one in self._described) // self._ranked.repeats
        edges = np.linspace(0, 1, min(most, patients // SMALLEST_GROUP, 2 * self.distinct - 1) + 1)
        x = np.array([one.means(one.predicted, edges) for one in self._described])
        y = np.array([one.means(one.observed, edges) for one in self._described])
        if (hidden := np.array([one in self.summarised for one in self._described])).any():
            y[hidden] = _on_parallel_lines(x[hidden], y[hidden], self._precision[hidden])
        predicted, observed = self._shares @ x, self._shares @ y
        margin = np.empty(len(predicted))
        for index, (gaps, rate) in enumerate(zip((y - x).T, observed, strict=True)):
            noise = max(rate * (1 - rate), self._noise / 4) if self._ranked.risks else self._noise
            precision = self._precision * self._noise / noise / len(predicted)
            between = spread_of(gaps, precision).between
            margin[index] = Z95 * np.sqrt(between + self._shares**2 @ (between + 1 / precision))
        return self._banded(predicted, observed, margin)

    def _banded(self, x: Floats, y: Floats, margin: Floats) -> Curve:
        band = np.array([y, y - margin, y + margin])
        return Curve(x, *(np.clip(band, 0, 1) if self._ranked.risks else band))

    @cached_property
    def _aligned(self) -> Ranked:
        """Each patient at the mean prediction that clusters have at that rank, and as far from it as from their
        own."""
        ranked = self._ranked
        x, y, weight = np.zeros((3, ranked.given))
        if self._described:
            fine = _GRID[::2]
            typical = self._shares @ np.array([one.means(one.predicted, fine) for one in self._described])
            for one, share in zip(self._described, self._shares, strict=True):
                ranks = np.repeat((one.edges[1:] + one.edges[:-1]) / 2, one.counts)
                rows = ranked.rows[one.rows]
                x[rows] = np.interp(ranks, (fine[1:] + fine[:-1]) / 2, typical)
                y[rows] = x[rows] + ranked.y[one.rows] - ranked.x[one.rows]
                weight[rows] = share * ranked.weight[one.rows] / one.total
        repeats = (np.split(part, ranked.repeats) for part in (x, y, weight))
        return Ranked(list(zip(*repeats, strict=True)), risks=False)

    def smooth(self) -> Curve:
        """The mean of the clusters' smooths, with limits as in `binned`."""
        mean = self._aligned.smooth()
        if not len(mean.x):
            return mean
        bins = self.binned(_SPREAD_BINS)
        margin = np.interp(mean.x, bins.x, np.maximum(bins.upper - bins.y, bins.y - bins.lower))
        return self._banded(mean.x, mean.y, margin)

    def calibration_statistic(self) -> Statistic:
        return self._aligned.calibration_statistic()


def _binormal(area: float) -> Floats:
    """The symmetric ROC curve with this area."""
    from scipy.special import ndtr, ndtri

    return np.asarray(ndtr(np.sqrt(2) * ndtri(np.clip(area, 1e-9, 1 - 1e-9)) + ndtri(_GRID)))


def _steps(passed: Floats, size: float) -> list[int]:
    """The first point, the last, and those between them that leave at least `size` patients in each step."""
    kept = [0]
    for index, count in enumerate(passed.tolist()):
        if count - passed[kept[-1]] >= size and passed[-1] - count >= SMALLEST_GROUP:
            kept.append(index)
    return [*kept, len(passed) - 1]


def _on_parallel_lines(x: Floats, y: Floats, weights: Floats) -> Floats:
    """Each row of `y` as a straight line in its row of `x`, with its own mean and one slope for all."""
    x, level = x - x.mean(axis=1, keepdims=True), y.mean(axis=1, keepdims=True)
    spread = float(weights @ (x * x).sum(axis=1))
    return level + x * (float(weights @ (x * y).sum(axis=1)) / spread if spread > 1e-18 else 0.0)
