"""The yes-or-no items that a score may be made of."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from riskfold.core.cohort import Cohort
from riskfold.core.privacy import SMALLEST_GROUP
from riskfold.core.rounding import nearest
from riskfold.core.schema import Predictor
from riskfold.core.types import Bools, Floats, Ints
from riskfold.expressions.evaluator import TIE
from riskfold.modelfile.tree import Categories, Intervals

#: An item must be met by this share of the patients, and missed by as many.
_RAREST = 0.02
#: A number with no more values than this may be cut at each.
_FEW_VALUES = 12
#: Other numbers are cut near these quantiles, each at the roundest value within its margin.
_QUANTILES = np.array([0.03, 0.06, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.94, 0.97])
_MARGINS = np.minimum(0.1, 0.45 * np.minimum(_QUANTILES, 1 - _QUANTILES))
#: A group of categories in one item is no larger, so that it can be read.
_MOST_GROUPED = 4


def round_cuts(ordered: Floats) -> list[float]:
    """Where to cut a number with these known values, in rising order. A value on a cut lies above it.

    A cut is a value that five patients share, or the roundest number in a stretch that holds more than five. So
    it is no single patient's own.
    """
    values, counts = np.unique(ordered, return_counts=True)
    if len(values) <= _FEW_VALUES and (counts >= SMALLEST_GROUP).sum() >= len(values) / 2:
        shared = np.flatnonzero(counts[1:] >= SMALLEST_GROUP)
        return [_shortest(*values[k : k + 2].tolist()) for k in shared]
    last = len(ordered) - 1
    middles, margins = _QUANTILES * last, np.maximum(_MARGINS * last, SMALLEST_GROUP)
    places = np.rint([middles - margins, middles, middles + margins]).astype(np.int64)
    stretches = ordered[places[:, (places[0] >= 0) & (places[2] <= last)]].T.tolist()
    return sorted({_roundest(low, middle, high) for low, middle, high in stretches if low < high})


def _roundest(low: float, middle: float, high: float) -> float:
    """Above `low` and up to `high`: the nearest to `middle` among the multiples of the largest round step."""
    coarsest = math.floor(math.log10(high - low)) + 1
    for step in (10.0**coarsest, 10.0**coarsest / 2, 10.0**coarsest / 10):
        first, last = math.floor(low / step + 1e-9) + 1, math.floor(high / step + 1e-9)
        if first <= last:
            return nearest(min(max(round(middle / step), first), last) * step, step) + 0.0
    return high


def _shortest(below: float, value: float) -> float:
    """`value` itself, unless it has many digits, as a computed one may."""
    return value if float(f"{value:.3g}") == value else _roundest(below, value, value)


class CandidateItem(NamedTuple):
    predictor: int
    #: It is met from this value up; or, if None, by some categories.
    cut: float | None
    #: For each of the predictor's bins, and last for a blank: whether it is met.
    met: Bools

    def test(self, reverse: bool) -> Intervals | Categories:
        """Branch 1 is for those who meet it; with `reverse`, for the others."""
        *known, missing = (self.met != reverse).astype(int).tolist()
        if self.cut is None:
            return Categories(predictor=self.predictor, branches=tuple(known), missing=missing)
        branches = (known[0], known[-1])
        return Intervals(
            predictor=self.predictor, cuts=(self.cut,), on_cut="upper", branches=branches, missing=missing
        )


class Candidates:
    """Each predictor is put in bins, so that a sum over all the items' patients takes one pass over it."""

    def __init__(self, train: Cohort, risk: Floats) -> None:
        """`risk` puts the categories of a nominal predictor in order."""
        fewest = max(SMALLEST_GROUP, math.ceil(_RAREST * len(train)))
        self.items: list[CandidateItem] = []
        self._bins = np.empty(train.x.shape, dtype=np.int64)
        self._starts = [0]
        for j, (predictor, x) in enumerate(zip(train.schema.predictors, train.x.T, strict=True)):
            bins, cuts, met = _binned(predictor, x, risk)
            sizes = np.bincount(bins, minlength=met.shape[1] + 1)
            meeting, known = met @ sizes[:-1], sizes[:-1].sum()
            met = np.column_stack([met, 2 * meeting > known])
            usable = np.flatnonzero(np.minimum(meeting, known - meeting) >= fewest)
            self.items += [CandidateItem(j, cuts[k], met[k]) for k in usable]
            self._bins[:, j] = bins + self._starts[-1]
            self._starts.append(self._starts[-1] + len(sizes))
        cells = [np.flatnonzero(item.met) + self._starts[item.predictor] for item in self.items]
        self._cells = np.concatenate([np.zeros(0, np.int64), *cells])
        self._owners = np.repeat(np.arange(len(cells)), [len(own) for own in cells]).astype(np.int64)

    @property
    def for_each_predictor(self) -> float:
        """The mean number of items, among the predictors that have any."""
        return len(self.items) / len({item.predictor for item in self.items}) if self.items else 1.0

    def met(self, index: int) -> Bools:
        """Which patients meet this item."""
        item = self.items[index]
        return item.met[self._bins[:, item.predictor] - self._starts[item.predictor]]

    def sums(self, values: Floats, among: Bools | slice = slice(None)) -> Floats:
        """For each item, the sum of `values` over those patients `among` some who meet it."""
        bins = self._bins[among]
        by_bin = np.bincount(bins.ravel(), np.repeat(values[among], bins.shape[1]), self._starts[-1])
        return np.bincount(self._owners, by_bin[self._cells], len(self.items)).astype(np.float64)


def _binned(predictor: Predictor, x: Floats, risk: Floats) -> tuple[Ints, list[float | None], Bools]:
    """Each patient's bin, of which the last is for blanks; the items' cuts; and (items, bins) met."""
    blank = np.isnan(x)
    if predictor.type == "nominal":
        count = len(predictor.levels)
        bins = np.where(blank, count, x).astype(np.int64)
        sizes, sums = (np.bincount(bins, values, count + 1)[:-1] for values in (None, risk))
        groups = list(_groups(np.flatnonzero(sizes), sums / np.maximum(sizes, 1)))
        met = np.array([np.isin(np.arange(count), group) for group in groups], dtype=bool)
        return bins, [None] * len(groups), met.reshape(len(groups), count)
    cuts = np.array(round_cuts(np.sort(x[~blank])))
    bins = np.where(blank, len(cuts) + 1, np.searchsorted(cuts - TIE * np.abs(cuts), x, side="right"))
    return bins, list(cuts.tolist()), np.arange(len(cuts) + 1) > np.arange(len(cuts))[:, None]


def _groups(present: Ints, risk: Floats) -> Iterator[Ints]:
    """Each category by itself, and the few with the highest or the lowest risks together."""
    order = present[np.argsort(risk[present], kind="stable")]
    yield from order[-1:, None] if len(order) == 2 else order[:, None]
    for size in range(2, min(_MOST_GROUPED, len(order) // 2) + 1):
        yield from (order[-size:], order[:size])[: 1 + (2 * size < len(order))]
