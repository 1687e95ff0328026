"""The form in which each incomplete variable is imputed: as a number, or as one of some classes."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from riskfold.core.schema import Predictor
from riskfold.core.types import Floats, Ints

#: A number with so few distinct values is taken as a rating, and keeps its own steps. It may have the greater
#: number if it does not tail off, as a count does, whose highest values may all be missing.
_FEWEST_VALUES, _FEW_VALUES = 7, 12
#: The width of a class of numbers, in normal scores, and the fewest known values that it may hold.
_CLASS_WIDTH = 0.3
_FEWEST_DONORS = 3
#: A least or greatest value that has this share, and three patients, is a floor or a ceiling.
_AT_END = 0.05
#: No smooth curve makes a number normal if those two together have this share, or another value has that one.
_AT_ENDS, _HEAP = 0.6, 0.4
#: An imputed number passes the known ones by at most so many times their range.
_REACH = 3.0
#: A number's transformation bends where these shares of its known values lie below.
_KNOTS = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
PIECES = len(_KNOTS) + 1
#: Its scale is chosen on so many quantiles, among these units in standard deviations. Its own scale, which has
#: the first unit, is kept unless another's R² is higher by this over the number of values.
_QUANTILES, _UNITS, _GAIN = 100, np.array([1e3, 2, 1, 0.5, 0.2, 0.05]), 2.0


class Number(NamedTuple):
    """Its working column starts as the standard score of asinh((value - origin) / unit). That scale is straight
    for a great unit, logarithmic for a small one, and draws in both tails if the origin lies between them."""

    origin: float
    unit: float
    centre: float
    scale: float
    #: An imputed value is held between these.
    low: float
    high: float
    whole: bool
    #: As standard scores.
    knots: Floats
    #: Whether `low` is a floor and `high` a ceiling, which all values beyond the outer knots come to.
    heaped: tuple[bool, bool]

    @property
    def width(self) -> int:
        return 1

    def working(self, values: Floats) -> Floats:
        return (np.arcsinh((values[:, None] - self.origin) / self.unit) - self.centre) / self.scale


class Classes(NamedTuple):
    """A class is drawn, and then the value of one of the patients who are known to be in it."""

    #: The known values in rising order, and where each class starts among them, followed by their number.
    donors: Floats
    starts: Ints
    #: (classes, working columns): a score for each of some ordered classes, or flags for all but the first.
    scores: Floats

    @property
    def width(self) -> int:
        return self.scores.shape[1]

    def classes(self, values: Floats) -> Ints:
        return np.searchsorted(self.donors[self.starts[1:-1]], values, side="right")

    def working(self, values: Floats) -> Floats:
        return self.scores[self.classes(values)]


Form = Number | Classes


def form_of(source: Predictor, values: Floats) -> Form:
    """`values` has NaN for a gap, and at least two distinct values besides."""
    known = np.sort(values[~np.isnan(values)])
    starts = np.flatnonzero(np.diff(known, prepend=-np.inf, append=np.inf))
    counts = np.diff(starts)
    if source.type == "nominal" or len(counts) == 2:
        return Classes(known, starts, np.eye(len(counts))[:, 1:])
    if source.levels or len(counts) <= (_FEWEST_VALUES if counts[-1] < _FEWEST_DONORS else _FEW_VALUES):
        return Classes(known, starts, (known[starts[:-1], None] - known.mean()) / known.std())
    floor, ceiling = (int(count) * (count >= max(_AT_END * len(known), 3)) for count in counts[[0, -1]])
    if floor + ceiling >= _AT_ENDS * len(known) or counts[1:-1].max() >= _HEAP * len(known):
        return _in_classes(known, starts)
    return _as_number(known, starts, floor, ceiling, source.range or (-math.inf, math.inf))


def _as_number(known: Floats, distinct: Ints, floor: int, ceiling: int, limits: tuple[float, float]) -> Number:
    """So many of the known values lie on a `floor`, and so many on a `ceiling`."""
    least, most, between = known[0], known[-1], len(known) - floor - ceiling
    reach, whole = _REACH * (most - least), bool((known == np.round(known)).all())
    # Formulas may take the logarithm or the root of a number that is never negative.
    low = least if floor else max(limits[0], least / 2 if least >= 0 else least - reach)
    high = most if ceiling else min(limits[1], most + reach)
    origin, unit, centre, scale = _best_scale(known, floor, between)
    scaled = np.arcsinh((known - origin) / unit)
    shares = np.array([0.0 if floor else _KNOTS[0], *_KNOTS[1:-1], 1.0 if ceiling else _KNOTS[-1]])
    above = distinct[np.clip(np.searchsorted(distinct, floor + shares * between), 1, len(distinct) - 2)]
    knots = ((scaled[above - 1] + scaled[above]) / 2 - centre) / scale
    return Number(origin, unit, centre, scale, low, high, whole, knots, (floor > 0, ceiling > 0))


def _best_scale(known: Floats, first: int, count: int) -> tuple[float, float, float, float]:
    """The origin and the unit that give the straightest normal probability plot, and its intercept and slope.
    Only `count` of the sorted values, from the `first`, are plotted."""
    points = min(count, _QUANTILES)
    ranks = first + (np.arange(points) + 0.5) * count / points
    values, normal = known[ranks.astype(np.int64)], ndtri(ranks / len(known))
    origins = np.repeat([values[points // 2], known[0], known[-1]], len(_UNITS))
    units = np.tile(_UNITS, 3) * values.std()
    if known[0] > 0:
        origins, units = np.append(origins, 0.0), np.append(units, known[0] / 10)
    scaled = np.arcsinh((values - origins[:, None]) / units[:, None])
    slopes = scaled @ (normal - normal.mean()) / (points * normal.var())
    explained = slopes**2 * normal.var() / scaled.var(axis=1)
    explained[0] += _GAIN / count
    best = np.argmax(explained)
    return origins[best], units[best], scaled[best].mean() - slopes[best] * normal.mean(), slopes[best]


def _in_classes(known: Floats, distinct: Ints) -> Classes:
    """Classes of equal width in normal scores, which are small in the tails, where values differ most."""
    normal = ndtri((distinct[:-1] + distinct[1:]) / (2 * len(known)))
    starts = [0]
    for start in distinct[1:-1][np.diff(np.floor(normal / _CLASS_WIDTH)) > 0].tolist():
        if min(start - starts[-1], len(known) - start) >= _FEWEST_DONORS:
            starts.append(start)
    edges = np.array([*starts, len(known)])
    scores = np.add.reduceat(np.repeat(normal, np.diff(distinct)), starts) / np.diff(edges)
    return Classes(known, edges, scores[:, None])
