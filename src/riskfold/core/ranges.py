"""What a model keeps of its patients' values of one number. Every end is round, and none is a patient's own."""

import math

import numpy as np

from riskfold.core.privacy import SMALLEST_GROUP, round_outward
from riskfold.core.rounding import down_to, nearest, round_step, significant, up_to
from riskfold.core.schema import Variable
from riskfold.core.types import Floats

Span = tuple[float, float]

#: A model answers this far beyond its patients' range, as a share of that range's width.
MARGIN = 0.5
#: A whole number with no more possible steps than this is a rating, and any possible rating gets an answer.
_RATING_STEPS = 10
#: Round numbers on a log scale.
_LADDER = np.array([1, 1.5, 2, 3, 4, 5, 7, 10])


def with_ranges(variable: Variable, known: Floats) -> Variable:
    """The variable, with what is kept of the `known` values."""
    ordered = np.sort(known)
    low, high = float(ordered[0]), float(ordered[-1])
    whole = low.is_integer() and bool((ordered == np.round(ordered)).all())
    offset = _log_offset(ordered)
    observed = _observed(ordered, offset == 0, whole)
    if variable.range:
        observed = max(observed[0], variable.range[0]), min(observed[1], variable.range[1])
    usual, limits = _usual(ordered, observed, whole), answered(variable, low, high, whole, offset)
    return variable.model_copy(
        update={"whole": whole, "observed": observed, "usual": usual, "answered": limits}
    )


def answered(
    variable: Variable, low: float, high: float, whole: bool, offset: float | None = None
) -> Span | None:
    """The values that get an answer, given the patients' range. With `offset`, on the scale log(x + offset).

    Flags and ratings have no limit. Nor has a constant or a laboratory's reference limit: these tell of the
    hospital, and it is the patient's value relative to them that is held to a range.
    """
    steps = variable.range[1] - variable.range[0] if variable.range else math.inf
    reference = variable.name.lower().endswith(("_uln", "_lln"))
    if variable.flag or (whole and steps <= _RATING_STEPS) or low == high or reference:
        return None
    if offset is not None:
        factor = ((high + offset) / (low + offset)) ** MARGIN
        return 0.0 if offset else _rung(low / factor, up=False), _rung((high + offset) * factor, up=True)
    margin, step = MARGIN * (high - low), round_step((high - low) / 10)
    return down_to(low - margin, step), up_to(high + margin, step)


def _log_offset(ordered: Floats) -> float | None:
    """For skewed values, what to add before taking logarithms: 0 unless there are zeros. Otherwise None."""
    low, middle, high = ordered[0], ordered[len(ordered) // 2], ordered[-1]
    if low < 0 or high <= 4 * low or high - middle <= 2 * (middle - low):
        return None
    positive = ordered[np.searchsorted(ordered, 0, side="right") :]
    return 0.0 if low > 0 else float(max(positive[0], positive[len(positive) // 2] / 10))


def _observed(ordered: Floats, logarithmic: bool, whole: bool) -> Span:
    low, high = float(ordered[0]), float(ordered[-1])
    # An end that few patients share is stepped over, even if it happens to be round.
    shared, nudge = min(SMALLEST_GROUP, len(ordered)), 1e-6 * (high - low)
    low -= nudge if ordered[shared - 1] != low and low != 0 else 0
    high += nudge if ordered[-shared] != high else 0
    least, most = round_outward(low, high)
    if logarithmic and low > 0:
        least = max(least, _rung(low, up=False))
    return (float(math.floor(least)), float(math.ceil(most))) if whole else (least, most)


def _usual(ordered: Floats, observed: Span, whole: bool) -> Span:
    """About the 5th and 95th percentiles; the whole range, if those are equal."""
    cut = min(max(len(ordered) // 20, SMALLEST_GROUP - 1), (len(ordered) - 1) // 2)
    low, high = float(ordered[cut]), float(ordered[-1 - cut])
    if low == high:
        return observed

    def rounded(end: float) -> float:
        least = min((high - low) / 20, end / 10) if low > 0 else (high - low) / 20
        return nearest(end, round_step(max(least, whole)))

    return max(rounded(low), observed[0]), min(rounded(high), observed[1])


def _rung(value: float, up: bool) -> float:
    """The next round number on a log scale."""
    rungs = _LADDER * 10.0 ** math.floor(math.log10(value))
    return significant(
        rungs[rungs >= value * (1 - 1e-12)][0] if up else rungs[rungs <= value * (1 + 1e-12)][-1], 2
    )
