"""Learning the tables that bend each number, and how much room each of a smooth model's columns gets."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from riskfold.core.cohort import Cohort
from riskfold.core.privacy import SMALLEST_GROUP
from riskfold.core.types import Bools, Floats, Ints
from riskfold.features.design import learn_design
from riskfold.modelfile.design import Design
from riskfold.modelfile.shapes import Shapes

KNOTS = 13
#: A number gets two curves, and two more from each of these counts of patients.
_MORE_CURVES = (2500, 20_000)
#: With more numbers than this, only those most related to the outcome get curves.
MOST_CURVED = 150
#: A table ends no further out than this quantile. Past so many patients, the tails may be followed further.
_TAIL, _MANY = 0.005, 2000
#: A number's distribution is summarised by so many evenly spaced quantiles.
_QUANTILES = 96
#: The warps are log(1 + u / shift), for u from 0 to 1. The first is as good as straight.
_SHIFTS = np.array([1e3, 1, 0.3, 0.1, 0.03, 0.01])
#: The warp leaves this share of the skew, as real effects seldom flatten as much as real tails.
_SKEW_LEFT = 0.25
#: How readily a curve undoes the warp, beside the cosines.
_UNWARPING = 5.0
#: A category's prior variance goes with this power of the chance that two patients differ in it.
_RARITY = 0.6
#: A blank counts as a step of this many standard deviations.
_BLANK_STEP = 2.0


class Role(IntEnum):
    """Terms of one role learn their prior variances from each other."""

    MAIN = 0
    CURVE = 1
    BLANK = 2
    PAIR = 3


_ROLES = np.array([Role.MAIN, Role.CURVE, Role.BLANK])


class Smooth(NamedTuple):
    """The columns of a smooth model, for its training patients."""

    design: Design
    shapes: Shapes
    z: Floats
    #: For each column: its term, and its prior variance as a multiple of that term's.
    term: Ints
    room: Floats
    #: For each term.
    role: Ints
    #: The columns of each category with more than two levels.
    categories: list[Ints]

    @property
    def owners(self) -> Ints:
        """The predictor of each column before the blanks'; -1 for one of a named interaction."""
        source = np.array(self.design.source, dtype=np.int64)
        source[list(self.design.products)] = -1
        return source[self.shapes.origins(self.design)]


def learn_shapes(
    cohort: Cohort, residuals: Floats, blanks: bool = True, fewest: int = SMALLEST_GROUP
) -> Smooth:
    """`residuals` are those of a model without predictors. They serve only to choose among very many numbers.

    No end of a table, and no blank's column, rests on under `fewest` rows.
    """
    design, plain = learn_design(cohort, regressions=False)
    sources, source = cohort.sources, np.array(design.source, dtype=np.int64)
    gaps = design.gaps(sources)
    dummy = np.greater_equal(design.level, 0)
    crossed = np.zeros_like(dummy)
    crossed[list(design.products)] = True
    candidates = np.flatnonzero(~dummy & ~crossed)
    values = (plain[:, candidates] * design.scale[candidates] + design.centre[candidates]).T.copy()
    values[gaps.T[source[candidates]]] = np.nan
    tables = _tables(values, fewest)
    numbers, curves = candidates[tables.bent], tables.curve_shares > 1e-9
    if len(numbers) > MOST_CURVED:
        curves[np.argsort(-np.abs(residuals @ plain)[numbers], kind="stable")[MOST_CURVED:]] = False
    curved = np.nonzero(curves)[0]
    shapes = Shapes(
        numbers=tuple(numbers.tolist()),
        knots=tables.knots,
        lines=tables.lines,
        curved=tuple(curved.tolist()),
        curves=tables.curves[curves],
        blanks=_distinct_blanks(gaps, set(design.source), fewest) if blanks else (),
    )

    term, room = np.zeros(len(source), np.int64), np.ones(len(source))
    room[candidates] = tables.room
    groups = design.grouped() if design.products else None
    if groups is None:
        term = _ranks(source)
    else:
        for k, group in enumerate(groups):
            term[group.columns], room[group.columns] = k, room[group.columns] / len(group.columns)
    levels = np.flatnonzero(dummy & ~crossed)
    owner, share = source[levels], design.centre[levels]
    sizes = np.bincount(owner)
    differ = (1 - np.bincount(owner, share**2) - (1 - np.bincount(owner, share)) ** 2)[owner]
    room[levels] = design.scale[levels] ** 2 * (2 * differ) ** _RARITY / differ * (1 + (sizes[owner] == 1))
    categories = [levels[owner == j] for j in np.flatnonzero(sizes > 1)]
    mains, curve_term = term.max(initial=-1) + 1, _ranks(curved)
    counts = (mains, bent := curve_term.max(initial=-1) + 1, len(shapes.blanks))
    return Smooth(
        design,
        shapes,
        shapes.matrix(design, plain, sources),
        np.concatenate([term, mains + curve_term, mains + bent + np.arange(counts[2])]),
        np.concatenate([room, tables.curve_shares[curves], np.full(counts[2], _BLANK_STEP**2)]),
        _ROLES.repeat(counts),
        categories,
    )


def _ranks(indices: Ints) -> Ints:
    """Each one's rank among the different ones."""
    return (np.bincount(indices) > 0).cumsum()[indices] - 1


def _distinct_blanks(gaps: Bools, used: set[int], fewest: int) -> tuple[int, ...]:
    """One source for each pattern of blanks. Patterns that differ in too few patients count as one, since the
    difference between their coefficients would describe those patients."""
    if not gaps.any():
        return ()
    often = [j for j in np.flatnonzero(gaps.sum(axis=0) >= fewest).tolist() if j in used]
    if len(often) < 2:
        return tuple(often)
    patterns = gaps[:, often].astype(np.float32)
    both = patterns.T @ patterns
    alike = both.diagonal() + both.diagonal()[:, None] - 2 * both < fewest
    return tuple(j for k, j in enumerate(often) if not alike[k, :k].any())


class _Tables(NamedTuple):
    #: For each row of the values: whether it gets tables, and the room of its main column.
    bent: Bools
    room: Floats
    #: (bent, KNOTS), and (bent, curves, KNOTS). Each table has variance 1, and none correlates with another.
    knots: Floats
    lines: Floats
    curves: Floats
    #: (bent, curves): each curve's share of the room.
    curve_shares: Floats


def _tables(values: Floats, fewest: int) -> _Tables:
    """For (numbers, patients) values, which are sorted in place. A number with two values needs no table."""
    values.sort(axis=1)
    last, rows = (values == values).sum(axis=1) - 1, np.arange(len(values))
    skipped = np.minimum(np.maximum(fewest - 1, _TAIL * np.sqrt(last * np.minimum(last, _MANY))), last / 4)
    places = skipped[:, None] + (last - 2 * skipped)[:, None] * _GRID
    typical = values[rows[:, None], np.rint(places).astype(np.int64)]
    low, high = typical[:, :1], typical[:, -1:]
    two = ((typical == low) | (typical == high)).all(axis=1)
    share = (values == high).sum(axis=1) / (last + 1)
    room = np.where(two, np.maximum(4 * share * (1 - share), 1 / (last + 1)) ** _RARITY, 1.0)
    tails = (values[:, 0] < low[:, 0]) | (values[rows, last] > high[:, 0])
    bent = (low < high)[:, 0] & (tails | ~two)
    typical = typical[bent]

    low, high = _round_ends(typical)
    u = (typical - low) / (high - low)
    mirrored = _skew(u)[:, None] < 0
    u = np.where(mirrored, 1 - u, u)
    skews = _skew(np.log1p(u[:, None] / _SHIFTS[:, None]))
    shift = _SHIFTS[np.abs(skews - _SKEW_LEFT * skews[:, :1]).round(6).argmin(axis=1), None]
    span = np.log1p(1 / shift)
    at = shift * np.expm1(span * _WARPED)
    count = 2 + 2 * sum(values.shape[1] >= patients for patients in _MORE_CURVES)
    basis, cosines = np.empty((len(u), KNOTS, count + 4)), _COSINES[:, : count + 2]
    basis[:, :, 0], basis[:, :, 1], basis[:, :, 2:] = _WARPED, _UNWARPING * (at - _WARPED), cosines

    piece = np.minimum((np.log1p(u / shift) / span * (KNOTS - 1)).astype(np.int64), KNOTS - 2)
    piece += KNOTS * np.arange(len(u))[:, None]
    before, after = at.take(piece), at.take(piece + 1)
    flat = basis.reshape(-1, basis.shape[2])
    seen = flat.take(piece, axis=0)
    seen += (flat.take(piece + 1, axis=0) - seen) * ((u - before) / (after - before))[:, :, None]
    mean = (_WEIGHTS @ seen)[:, None]
    seen -= mean
    basis -= mean
    covariance = seen.transpose(0, 2, 1) * _WEIGHTS @ seen
    slopes = covariance[:, :1, 1:] / covariance[:, :1, :1]
    sizes, axes = np.linalg.eigh(covariance[:, 1:, 1:] - covariance[:, 1:, :1] * slopes)
    sizes, axes = sizes[:, : -count - 1 : -1], axes[:, :, : -count - 1 : -1]
    real = sizes > 1e-8
    sizes = np.where(real, sizes, 1.0)
    curves = ((basis[:, :, 1:] - basis[:, :, :1] * slopes) @ axes / np.sqrt(sizes)[:, None]).transpose(0, 2, 1)
    lines = basis[:, :, 0] / np.sqrt(covariance[:, 0, :1])
    return _Tables(
        bent,
        room,
        low + np.where(mirrored, 1 - at[:, ::-1], at) * (high - low),
        np.where(mirrored, -lines[:, ::-1], lines),
        np.where(mirrored[:, None], curves[:, :, ::-1], curves),
        real * sizes / np.maximum((real * sizes).sum(axis=1, keepdims=True), 1e-8),
    )


def _round_ends(typical: Floats) -> tuple[Floats, Floats]:
    """Outward, to a power of ten that is a twentieth to a half of the way to the nearest other quartile."""
    low, high = typical[:, :1], typical[:, -1:]
    middle = typical[:, _QUANTILES // 2, None]
    reach = np.concatenate([middle - low, high - middle], axis=1)
    step = 10.0 ** np.floor(np.log10(np.where(reach > 0, reach, high - low) / 2))
    return np.floor(low / step[:, :1] + 1e-6) * step[:, :1], np.ceil(high / step[:, 1:] - 1e-6) * step[:, 1:]


def _skew(u: Floats) -> Floats:
    centred = u - (u @ _WEIGHTS)[..., None]
    square = centred * centred
    variance = square @ _WEIGHTS
    return (square * centred) @ _WEIGHTS / (variance * np.sqrt(variance))


_GRID = np.linspace(0, 1, _QUANTILES)
_WEIGHTS = np.where((_GRID > 0) & (_GRID < 1), 1.0, 0.5) / (_QUANTILES - 1)
_WARPED = np.linspace(0, 1, KNOTS)
_COSINES = np.cos(np.pi * _WARPED[:, None] * np.arange(1, 9)) / np.arange(1, 9) ** 2
