"""The values of one column that cannot be meant: codes for a missing value, and slips of the keyboard.

Laboratory values have long tails, so distance alone proves nothing. A value is held against the column's own
tail, continued as a power law (Hill's estimate), and a usual code needs less evidence than any other number.
"""

import math
import re
from dataclasses import dataclass

import numpy as np

from riskfold.core.blocks import extremes
from riskfold.core.types import Bools, Floats, Ints

#: With fewer other values, nothing can be said of a column.
_ENOUGH = 10
#: With so many different values, a column holds measurements and not ratings or counts.
_MEASURED = 30
_LONG_CODES = [
    *(float(digit * length) for digit in "789" for length in range(2, 10)),
    *(float("9" * length + digit) for digit in "678" for length in range(1, 9)),
    *(
        float(f"{digit * length}.{digit * places}")
        for digit in "89"
        for length in (2, 3, 4)
        for places in (1, 2)
    ),
    *(666.0, 6666.0),
]
_HIGH_CODES = frozenset([7.0, 8.0, 9.0, *_LONG_CODES])
_LOW_CODES = frozenset(-code for code in (*range(1, 10), 9.9, 9.99, 66, 100, 1000, *_LONG_CODES))
#: The codes that are sought among the other values too, as 999 is among days of follow-up.
_INNER_CODES = np.array([88.0, 99.0, 777.0, 888.0, 998.0, 999.0, 8888.0, 9998.0, 9999.0])
#: A code is reported if real values would fall on it, and leave such a gap, less often than this.
_CHANCE, _CHANCE_IF_NEGATIVE = 2e-4, 0.02
#: A slipped digit multiplies by ten, which leaves at least this ratio to the nearest real value.
SLIP_RATIO = 3.0
_SIGNED = re.compile(
    r"change|chg|delta|difference|gain|z_?score|(^|[_.])(diff|log\d*|ln|z|centred|centered)($|[_.])"
)
_TIMES = re.compile(r"time|day|week|month|year|dur|follow|surv|stop|start|stay|(^|_)(fu|os|pfs|dfs|los)($|_)")

_YEAR = 365.25
#: Day zero in spreadsheets and statistics programs, and what people type for a date that they do not know.
_PLACEHOLDERS = np.array(
    [
        *("1582-10-14", "1753-01-01", "1800-01-01", "1899-12-30", "1899-12-31", "1900-01-01", "1901-01-01"),
        *("1904-01-01", "1909-09-09", "1911-11-11", "1960-01-01", "1970-01-01", "1999-09-09"),
    ],
    dtype="datetime64[D]",
).astype(np.int64)
_FAR_FUTURE = np.datetime64("2099-01-01").astype(np.int64)


@dataclass(frozen=True)
class Suspects:
    """Each holds distinct values."""

    codes: tuple[float, ...] = ()
    #: Too large or too small by a digit, or in another unit than the rest.
    slips: tuple[float, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.codes or self.slips)


@dataclass(frozen=True)
class _Tally:
    """Distinct values in ascending order, and how often each occurs."""

    values: Floats
    counts: Ints

    def __getitem__(self, part: slice | np.ndarray) -> "_Tally":
        return _Tally(self.values[part], self.counts[part])

    def __len__(self) -> int:
        return len(self.values)

    @property
    def total(self) -> int:
        return int(self.counts.sum())

    @property
    def median(self) -> float:
        return float(self.values[np.searchsorted(np.cumsum(self.counts), self.total / 2)])

    @property
    def step(self) -> float:
        """To what the values are rounded."""
        steps = (step for step in (1.0, 0.1) if _is_whole(self.values[-50:] / step))
        return next(steps, 0.01)

    def mirrored(self) -> "_Tally":
        return _Tally(-self.values[::-1], self.counts[::-1])


def is_usual_code(value: float) -> bool:
    """Whether an impossible value is more likely a code than a result in another unit, as 88 may be."""
    return value == 0 or value in _LOW_CODES or (value > 99 and value in _HIGH_CODES)


def may_hold_suspects(columns: Floats) -> Bools:
    """For each row of a (columns, values) matrix. Where it is False, `suspect_values` finds nothing."""
    ordered = np.sort(columns, axis=1)
    low, high = extremes(ordered).T
    lower, upper = ordered[:, :-1], ordered[:, 1:]
    with np.errstate(invalid="ignore", over="ignore"):
        gaps = upper - lower
        # A value twenty times as far out as the third furthest leaves a gap of over a fifth of the range.
        far = (low < 0) & (5 * gaps >= (high - low)[:, None]).any(axis=1)
        slipped = (low >= 0) & ((lower > 0) & (upper >= 0.99 * SLIP_RATIO * lower)).any(axis=1)
    zero = (low == 0) & (np.count_nonzero(gaps > 0, axis=1) >= _MEASURED - 1)
    codes = np.isin(high, [*_HIGH_CODES, np.inf]) | np.isin(low, [*_LOW_CODES, -np.inf])
    inner = high >= _INNER_CODES[0]
    inner[inner] = np.isin(ordered[inner], _INNER_CODES).any(axis=1)
    return far | slipped | zero | codes | inner


def suspect_values(values: Floats, name: str = "") -> Suspects:
    """`name` is the column's key. It tells a change, which may be -1, and a time, which may be very short."""
    tally = _Tally(*np.unique(values[np.isfinite(values)], return_counts=True))
    if len(tally) < 2 or tally.total <= _ENOUGH:
        return Suspects()
    high = _high_codes(tally)
    tally = tally[: len(tally) - len(high)]
    low = _low_codes(tally, signed=bool(_SIGNED.search(name)))
    tally = tally[len(low) :]
    inner = _inner_codes(tally)
    if inner:
        tally = tally[~np.isin(tally.values, inner)]
    is_time = bool(_TIMES.search(name))
    zero = [0.0] if not is_time and _zero_is_a_code(tally) else []
    return Suspects((*low, *zero, *inner, *high), tuple(_slips(tally, is_time)))


def suspect_dates(days: Floats) -> Suspects:
    """Dates, as days from 1970, that lie decades from all the others: placeholders, and slips in the year."""
    dates = np.unique(days[np.isfinite(days)])
    if len(dates) < 3:
        return Suspects()
    placeholder = np.isin(dates, _PLACEHOLDERS) | (dates >= _FAR_FUTURE)
    real = dates[~placeholder]
    if not len(real):
        return Suspects()
    # Dates of birth spread over a lifetime, and those of a study over a few years.
    low, high = np.quantile(real, [0.05, 0.95], method="nearest")
    apart = np.maximum(low - dates, dates - high)
    codes = placeholder & (apart > max(5 * _YEAR, (high - low) / 2))
    slips = ~codes & (apart > max(50 * _YEAR, 2 * (high - low)))
    return Suspects(tuple(dates[codes].tolist()), tuple(dates[slips].tolist()))


def _high_codes(tally: _Tally) -> list[float]:
    for first in range(len(tally) - _run_of(tally.values[::-1], _HIGH_CODES), len(tally)):
        rest, code = tally[:first], tally.values[first]
        if rest.total < _ENOUGH or len(rest) < 2:
            continue
        if _is_rating(rest):
            # A count that thins out may well skip one number, and one with a long tail may skip two.
            gap, thins_out = code - rest.values[-1], rest.counts[-1] < 0.05 * rest.total
            long_tail = len(rest) >= 5 and rest.counts[0] > 0.4 * rest.total
            least_gap = 4 if long_tail else 3 if thins_out else 2
            stands_apart = gap >= least_gap and _chance(rest, code, tally.counts[first]) < 0.01
            if stands_apart or (len(rest) == 2 and gap >= 5):
                return tally.values[first:].tolist()
        elif code > max(9, rest.values[-1] + 2) and _chance(rest, code, tally.counts[first]) < _CHANCE:
            return tally.values[first:].tolist()
    return []


def _low_codes(tally: _Tally, signed: bool) -> list[float]:
    for first in range(_run_of(tally.values, _LOW_CODES), 0, -1):
        rest, code, count = tally[first:], tally.values[first - 1], tally.counts[first - 1]
        if rest.total < _ENOUGH or len(rest) < 2:
            continue
        lowest = rest.values[0]
        alone = lowest >= 0 and not signed
        if code == -1 and lowest == 0 and _is_whole(rest.values):
            # A count is common at 0 and stops there. A signed number thins out, or is as common on each side.
            zeros, next_up = rest.counts[:2]
            stops_at_zero = zeros >= max(_ENOUGH, next_up / 2) and count < next_up / 2
            found = alone and first == 1 and (stops_at_zero or (len(rest) == 2 and count < 0.1 * rest.total))
        elif alone or code < -9:
            chance = _chance(rest.mirrored(), -code, count, linear=True)
            found = chance < (_CHANCE_IF_NEGATIVE if alone else _CHANCE)
        else:
            found = False
        if found:
            return tally.values[:first].tolist()
    return []


def _inner_codes(tally: _Tally) -> list[float]:
    """Codes that are far commoner than the whole numbers around them. Percentages crowd below 100."""
    found = []
    common = np.flatnonzero(tally.counts >= 5)
    for index in common[np.isin(tally.values[common], _INNER_CODES)] if len(common) else ():
        code, count = float(tally.values[index]), tally.counts[index]
        # People round to tens, which says nothing about the numbers between.
        others = tally[(tally.values % 10 != 0) & ~np.isin(tally.values, _INNER_CODES)]
        near, around = (others[np.abs(others.values - code) <= share * code] for share in (0.1, 0.2))
        if not len(near) or len(tally) < 20 or tally.values[-1] == 100:
            continue
        # A patient's value may be repeated in each of their rows, which makes neighbouring counts uneven.
        uneven = np.var(np.diff(near.counts)) / 2 / near.counts.mean() if len(near) > 2 else 1
        repeats = max(np.quantile(tally.counts, 0.1, method="lower"), uneven)
        expected = near.total / (0.18 * code) / repeats
        # Real values heap too, most of all at two digits, where 99 may stand for a full 100%.
        towers = count >= (3 if code < 100 else 2) * around.counts.max()
        if towers and _at_least(count / repeats, expected) < _CHANCE**1.5:
            found.append(code)
    return found


def _zero_is_a_code(tally: _Tally) -> bool:
    """Whether it stands far below a measurement that varies as little as a blood pressure does."""
    if tally.values[0] != 0 or len(tally) < _MEASURED or tally.counts[0] > 0.2 * tally.total:
        return False
    rest = tally[1:]
    measured = _is_whole(rest.values * 100)  # A logarithm, for which 0 is ordinary, has more decimals.
    return measured and bool(rest.values[0] > 0.3 * rest.median and rest.values[-1] < 3 * rest.median)


def _slips(tally: _Tally, is_time: bool) -> list[float]:
    if tally.values[0] < 0:
        return _far_from_the_middle(tally)
    positive = tally[int(tally.values[0] == 0) :]
    if len(positive) < 2:
        return []
    ratios = positive.values[1:] / positive.values[:-1]
    for cut in np.flatnonzero(ratios >= SLIP_RATIO)[:10] + 1:
        lower, upper, ratio = positive[:cut], positive[cut:], ratios[cut - 1]
        few = max(2, 0.01 * tally.total)
        if upper.total <= few and _ends_before(tally[: len(tally) - len(upper)], lower, ratio):
            return upper.values.tolist()
        if lower.total <= few and not is_time and _starts_after(upper, ratio, _is_typed(lower.values)):
            return lower.values.tolist()
        if ratio >= 2 * SLIP_RATIO and all(map(_is_narrow, (lower, upper))):
            return min(lower, upper, key=lambda part: part.total).values.tolist()
    return []


def _ends_before(rest: _Tally, positive: _Tally, ratio: float) -> bool:
    """Whether the gap above these values is far wider than their whole upper half, in ratios."""
    if positive.total < _ENOUGH:
        return False
    if _is_rating(rest):
        return bool(rest.counts[-1] >= _ENOUGH and rest.values[-1] * ratio >= 10)
    width = positive.values[-1] / positive.median
    return len(positive) >= _ENOUGH and positive.total >= 30 and ratio >= width**1.5


def _starts_after(rest: _Tally, ratio: float, typed: bool) -> bool:
    """Likewise below. Only a measurement that is never near zero can be too small.

    A computed value may be a root or a logarithm, which draws out the lower tail.
    """
    width = rest.median / rest.values[0]
    return (
        rest.total >= 30 and len(rest) >= _ENOUGH and width < 4 and ratio >= max(4.5 if typed else 8, width**2)
    )


def _is_narrow(tally: _Tally) -> bool:
    return len(tally) >= 5 and tally.values[-1] < 4 * tally.values[0]


def _far_from_the_middle(tally: _Tally) -> list[float]:
    """In a column with both signs, the one or two typed values twenty times as far out as any other."""
    if len(tally) < _MEASURED or not _is_typed(tally.values):
        return []
    distance = np.abs(tally.values - tally.median)
    return tally.values[distance > 20 * np.partition(distance, -3)[-3]].tolist()


def _chance(rest: _Tally, code: float, count: int, linear: bool = False) -> float:
    """The chance that the tail of `rest` goes on to put `count` values on `code`, and none on the way.

    The tail falls exponentially in the logarithm or, if `linear`, in the value itself.
    """
    step = min(rest.step, _Tally(np.array([code]), np.ones(1, dtype=np.int64)).step)
    beyond = np.cumsum(rest.counts[::-1])
    size = min(int(np.searchsorted(beyond, max(_ENOUGH, math.sqrt(rest.total)))) + 1, len(rest) - 1)
    tail, origin = rest[-size:], min(rest.values[0], 0) - step
    start = max(rest.values[-size - 1] + step / 2, (rest.values[-size - 1] + tail.values[0]) / 2)

    def excess(value: float | Floats) -> float | Floats:
        return value - start if linear else np.log((value - origin) / (start - origin))

    spread = max(float(np.dot(excess(tail.values), tail.counts)), 1e-12)

    def expected_above(value: float) -> float:
        """Averaged over the rates of fall that so few values allow."""
        return tail.total * float(1 + max(excess(value), 0.0) / spread) ** -tail.total

    before, at, after = map(expected_above, (rest.values[-1] + step / 2, code - step / 2, code + step / 2))
    return math.exp(min(at - before, 0.0)) * _at_least(count, max(at - after, 0.0))


def _at_least(count: float, expected: float) -> float:
    """The chance of so high a Poisson count."""
    from scipy.special import gammainc  # `predict` never comes here, and should not wait for it.

    return float(gammainc(count, expected))


def _run_of(values: Floats, codes: frozenset[float]) -> int:
    """How many of the first values are codes."""
    return next((index for index, value in enumerate(values[:12].tolist()) if value not in codes), 0)


def _is_rating(tally: _Tally) -> bool:
    """Whether the values are a few whole numbers in a row from 0, 1 or 2, as those of a flag or a grade are."""
    values = tally.values
    return len(values) <= 8 and values[0] in (0, 1, 2) and bool((np.diff(values) == 1).all())


def _is_typed(values: Floats) -> bool:
    return _is_whole(values * 1000)


def _is_whole(values: Floats) -> bool:
    return bool((np.abs(values - np.round(values)) < 1e-6).all())
