"""Each predictor's best split of a node, and its best imitation of another split."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from riskfold.core.types import Floats, Ints
from riskfold.kernels.compiling import any_int, inline, inner_kernel, inner_routine, part
from riskfold.kernels.vectors import lane, load, zeros
from riskfold.methods.cart.bits import count_ones
from riskfold.methods.cart.counts import count, make_counter
from riskfold.methods.cart.ranks import Ranks

#: A later candidate must be better by this factor, so that rounding never breaks a tie.
BETTER = 1 + 1e-10

# The columns of `Workspace.tally` and of `Workspace.found`.
_CODE, _PATIENTS, _FIRST, _SECOND = range(4)
_SCORE, _OBSERVED, _BELOW, _ABOVE, _LOWER_BRANCH = range(5)


class Workspace(NamedTuple):
    """Working memory for one cohort. The three histograms are all zero between calls."""

    counts: NDArray[np.int32]
    weights: Floats
    present: NDArray[np.uint64]
    #: A row for each value that occurs in the node: its code, its patients, and the weight of each side.
    tally: Floats
    #: A row for each predictor: its best split's score, the patients that it can place, the values either
    #: side of the cut, and the branch that the lower one takes.
    found: Floats
    #: The best of those rows, in order, each after its predictor's number.
    best: Floats
    #: For nominal predictors, the branch of each of `Ranks.values`; -1 if the node lacks it.
    branches: Ints


class Splitter:
    """Searches the nodes of one cohort. `weight` is empty if all patients weigh 1."""

    def __init__(self, ranks: Ranks, weight: Floats, costs: Floats, min_child: int) -> None:
        most, predictors = int((ranks.start[1:] - ranks.start[:-1]).max(initial=0)) + 1, len(ranks.codes)
        self.space = Workspace(
            np.zeros((most, 3), dtype=np.int32),
            np.zeros((most, 2)),
            np.zeros(most // 64 + 1, dtype=np.uint64),
            np.empty((most, 4)),
            np.empty((predictors, 5)),
            np.empty((predictors, 6)),
            np.empty(len(ranks.values), dtype=np.int64),
        )
        # Numba is quicker to take plain tuples than named ones.
        self._fixed = tuple(ranks), tuple(make_counter(ranks)), tuple(self.space), weight, costs, min_child

    def splits(self, rows: Ints, others: int, keep: int) -> list[list[float]]:
        """The `keep` best predictors' splits, by Gini improvement. The first `others` rows had no event."""
        kept = _search(*self._fixed, rows, others, len(rows), False, -1, 1e-12, keep)
        return self.space.best[:kept].tolist()

    def surrogates(
        self, rows: Ints, first: int, placed: int, own: int, bar: float, keep: int
    ) -> list[list[float]]:
        """The same for imitating a split on predictor `own`, by the weight sent the same way, if over `bar`.

        The first rows take that split's first branch, those up to `placed` its second, and the rest neither.
        """
        kept = _search(*self._fixed, rows, first, placed, True, own, bar, keep)
        return self.space.best[:kept].tolist()


@inline
def gini_terms(events_a: float, others_a: float, events_b: float, others_b: float) -> tuple[float, float]:
    """The numerator and denominator of n G(parent) - n_a G(a) - n_b G(b), from each side's weights."""
    a, b = events_a + others_a, events_b + others_b
    cross = events_a * others_b - events_b * others_a
    return 2 * cross * cross, a * b * (a + b)


@inner_kernel
def _search(
    ranks: Any,
    counter: Any,
    space: Any,
    weight: Floats,
    costs: Floats,
    min_child: int,
    rows: Ints,
    second: int,
    third: int,
    imitating: bool,
    skipped: int,
    bar: float,
    keep: int,
) -> int:
    """Fill `Workspace.best` with up to `keep` splits that score over `bar`, and return their number.

    The rows are in three sides, of which the last two start at `second` and `third`. The last only marks values
    as present. The earlier predictor wins a tie.
    """
    codes, values, start, nominal = ranks
    table, widths, places, counted = counter
    counts, weights, present, tally, found, best, branches = space
    ends = 0, second, third, len(rows)
    for side in range(3):
        count(table, widths, rows[ends[side] : ends[side + 1]], counted[side])
    least = bar
    for j in range(len(found)):
        first, levels, place = start[j], start[j + 1] - start[j], places[j]
        if place < 0:
            size = _tally(codes[j], levels, rows, second, third, counts, present, tally)
        else:
            size = any_int(0)
            for code in range(levels):
                at = np.uintp(place)
                size = _note(
                    tally, size, code, counted[0, code, at], counted[1, code, at], counted[2, code, at]
                )
        if len(weight):
            _weigh(codes[j], levels, rows, second, third, weight, weights, tally, size)
        if nominal[j] and not imitating:
            _sort_by_risk(tally, size)
        if imitating:
            score, last, lower, patients = _best_imitation(tally, size, nominal[j], least)
        else:
            score, last, lower, patients = _best_cut(tally, size, costs[0], costs[1], min_child, least)
        found[j, _SCORE] = 0.0
        if last < 0 or j == skipped:
            continue
        found[j, _SCORE], found[j, _OBSERVED], found[j, _LOWER_BRANCH] = score, patients, lower
        if nominal[j]:
            _assign(tally, size, last, imitating, lower, branches[first : first + levels])
        else:
            found[j, _BELOW] = values[first + int(tally[last, _CODE])]
            found[j, _ABOVE] = values[first + int(tally[last + 1, _CODE])]
        if keep == 1 and score > least * BETTER * BETTER:
            least = score / (BETTER * BETTER)
    kept = 0
    while kept < keep:
        highest, j = 0.0, 0
        for other in range(len(found)):
            highest = found[other, _SCORE] if found[other, _SCORE] > highest else highest
        if not highest > bar:
            break
        while found[j, _SCORE] * BETTER < highest:
            j += 1
        best[kept, 0] = j
        for column in range(5):
            best[kept, 1 + column] = found[j, column]
        found[j, _SCORE] = 0.0
        kept += 1
    return kept


@inline
def _note(tally: Floats, size: int, code: int, first: int, second: int, third: int) -> int:
    """Add a value's row to the tally, if it occurs."""
    at = np.uintp(size)
    tally[at, _CODE], tally[at, _PATIENTS], tally[at, _FIRST], tally[at, _SECOND] = (
        code,
        first + second,
        first,
        second,
    )
    return size + (first + second + third > 0)


@inner_routine
def _tally(
    codes: NDArray[np.uint32],
    missing: int,
    rows: Ints,
    second: int,
    third: int,
    counts: NDArray[np.int32],
    present: NDArray[np.uint64],
    tally: Floats,
) -> int:
    """Tally a predictor with many values, visiting only those that the node has. Returns their number."""
    for i in range(len(rows)):
        code = codes[np.uintp(rows[i])]
        counts[code, np.uintp((i >= second) + (i >= third))] += 1
        present[np.uintp(code >> 6)] |= np.uint64(1) << np.uint64(code & 63)
    counts[missing, 0] = counts[missing, 1] = counts[missing, 2] = 0
    size = any_int(0)
    for word in range(missing // 64 + 1):
        bits, present[word] = present[word], 0
        while bits:
            lower = bits - np.uint64(1)
            value = 64 * word + count_ones(lower & ~bits)
            at = np.uintp(value)
            bits &= lower
            size = _note(tally, size, value, counts[at, 0], counts[at, 1], counts[at, 2])
            counts[at, 0] = counts[at, 1] = counts[at, 2] = 0
    return size


@inner_routine
def _weigh(
    codes: NDArray[np.uint32],
    missing: int,
    rows: Ints,
    second: int,
    third: int,
    weight: Floats,
    weights: Floats,
    tally: Floats,
    size: int,
) -> None:
    """Put each side's weight in the place of its count."""
    for i in range(third):
        row = np.uintp(rows[i])
        weights[codes[row], np.uintp(i >= second)] += weight[row]
    for i in range(size):
        code = np.uintp(tally[i, _CODE])
        tally[i, _FIRST], tally[i, _SECOND] = weights[code, 0], weights[code, 1]
        weights[code, 0] = weights[code, 1] = 0
    weights[missing, 0] = weights[missing, 1] = 0


@part
def _totals(tally: Floats, size: int) -> tuple[float, float, float]:
    sums = zeros(tally, 4)
    for i in range(size):
        sums += load(tally, 4 * i, 4)
    return lane(sums, _PATIENTS), lane(sums, _FIRST), lane(sums, _SECOND)


@inner_routine
def _sort_by_risk(tally: Floats, size: int) -> None:
    """For two classes, the best division of categories is a cut in this order (Breiman et al., 1984)."""
    for end in range(1, size):
        i = end
        while i and tally[i, _SECOND] * tally[i - 1, _FIRST] < tally[i - 1, _SECOND] * tally[i, _FIRST]:
            for column in range(4):
                tally[i, column], tally[i - 1, column] = tally[i - 1, column], tally[i, column]
            i -= 1


@part
def _best_cut(
    tally: Floats, size: int, other_cost: float, event_cost: float, min_child: int, bar: float
) -> tuple[float, int, bool, float]:
    """The best cut by Gini improvement: its score, the last row below it, that row's branch, and the patients.

    The row is -1 if no cut beats `bar`. The costs multiply the weights. Branch 0 has the lower risk.
    """
    patients, others, events = _totals(tally, size)
    best, last, falls = bar / BETTER, -1, False
    placed = others_below = events_below = 0.0
    for i in range(size - 1):
        placed += tally[i, _PATIENTS]
        others_below += tally[i, _FIRST]
        events_below += tally[i, _SECOND]
        gain, scale = gini_terms(
            event_cost * events_below,
            other_cost * others_below,
            event_cost * (events - events_below),
            other_cost * (others - others_below),
        )
        if gain > BETTER * best * scale and min_child <= placed <= patients - min_child:
            best, last, falls = gain / scale, i, events_below * others > others_below * events
    return best, last, falls, patients


@inner_routine
def _best_imitation(tally: Floats, size: int, nominal: bool, bar: float) -> tuple[float, int, bool, float]:
    """The same by the weight that goes down its own side's branch. A cut must send two patients each way."""
    patients, first, second = _totals(tally, size)
    if nominal:
        best = 0.0
        for i in range(size):
            best += tally[i, _FIRST] if tally[i, _FIRST] > tally[i, _SECOND] else tally[i, _SECOND]
        return best, 0 if best > bar else -1, second >= first, patients
    best, last, crossed = bar / BETTER, -1, False
    lead = placed = 0.0
    for i in range(size - 1):
        placed += tally[i, _PATIENTS]
        lead += tally[i, _FIRST] - tally[i, _SECOND]
        straight, across = second + lead, first - lead
        agreement = across if across > straight else straight
        if agreement > BETTER * best and 2 <= placed <= patients - 2:
            best, last, crossed = agreement, i, across > straight
    return best, last, crossed, patients


@inner_routine
def _assign(tally: Floats, size: int, last: int, imitating: bool, on_tie: bool, branches: Ints) -> None:
    """Give each category its branch: by the cut after row `last`, or in imitation by its own majority."""
    for level in range(len(branches)):
        branches[level] = -1
    for i in range(size):
        lead = tally[i, _SECOND] - tally[i, _FIRST]
        if tally[i, _PATIENTS]:
            branches[int(tally[i, _CODE])] = (lead > 0 or (lead == 0 and on_tie)) if imitating else i > last
