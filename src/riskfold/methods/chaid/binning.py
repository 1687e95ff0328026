"""Predictors as categories, made once before a tree is grown."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from riskfold.core.types import Floats, Ints
from riskfold.expressions.evaluator import TIE
from riskfold.kernels.compiling import exact_kernel, exact_routine
from riskfold.kernels.memory import floats, ints

Codes = NDArray[np.uint16]

#: Whole numbers from -_SHIFT up to _SLOTS - _SHIFT - 2 are tallied without sorting. The last slot is for NaN.
_SHIFT, _SLOTS = 256, 1024


class Bins(NamedTuple):
    """The least and the greatest value in each category of a predictor, in rising order."""

    lowest: Floats
    highest: Floats


def bin_column(column: Floats, bins: int, most_kept: int, codes: Codes) -> Bins:
    """Write each patient's category into `codes`. Missing values get the code after the last category.

    With up to `most_kept` distinct values, each is a category. More are put into at most `bins` by rank.
    """
    if _as_slots(column, codes):
        return Bins(*_bin_slots(codes, bins, most_kept))
    lowest, highest = _bin_sorted(column, np.sort(column), codes, bins, most_kept)
    # As views, they would keep arrays of the column's length alive.
    return Bins(lowest.copy(), highest.copy())


@exact_kernel
def _as_slots(column: Floats, codes: Codes) -> bool:
    """Write each value's slot, and say whether all were small whole numbers or missing."""
    for start in range(0, len(column), 1024):
        values, slots = column[start : start + 1024], codes[start : start + 1024]
        misfits = 0
        for i in range(len(values)):
            value = values[i]
            fits = (value >= -_SHIFT) & (value < _SLOTS - _SHIFT - 1) & (np.floor(value) == value)
            slots[i] = np.int32(value + _SHIFT if fits else _SLOTS - 1.0)
            misfits += (not fits) & (value == value)
        if misfits:
            return False
    return True


@exact_kernel
def _bin_slots(codes: Codes, bins: int, most_kept: int) -> tuple[Floats, Floats]:
    tally = ints(_SLOTS)
    for slot in codes:
        tally[slot] += 1
    size = 0
    for slot in range(_SLOTS - 1):
        size += tally[slot] > 0
    lowest, highest, counts, distinct = floats(size), floats(size), ints(size), 0
    for slot in range(_SLOTS - 1):
        if tally[slot]:
            lowest[distinct] = highest[distinct] = slot - _SHIFT
            counts[distinct] = tally[slot]
            distinct += 1
    made, code_of = _by_midrank(lowest, highest, counts, distinct, bins, most_kept), tally
    for code in range(made):
        for slot in range(int(lowest[code]) + _SHIFT, int(highest[code]) + _SHIFT + 1):
            code_of[slot] = code
    code_of[_SLOTS - 1] = made
    for i in range(len(codes)):
        codes[i] = code_of[codes[i]]
    return lowest[:made], highest[:made]


@exact_kernel
def _bin_sorted(
    column: Floats, ordered: Floats, codes: Codes, bins: int, most_kept: int
) -> tuple[Floats, Floats]:
    """`ordered` is the column sorted, with NaN last. Values that differ only by rounding error are one."""
    first, last, counts = floats(len(column)), floats(len(column)), ints(len(column))
    distinct = 0
    for value in ordered:
        if math.isnan(value):
            break
        if distinct == 0 or value - last[distinct - 1] > 4 * TIE * abs(value):
            first[distinct], counts[distinct] = value, 0
            distinct += 1
        last[distinct - 1] = value
        counts[distinct - 1] += 1
    made = _by_midrank(first, last, counts, distinct, bins, most_kept)
    for i in range(len(column)):
        codes[i] = made if math.isnan(column[i]) else 0
    for code in range(made - 1):
        cut = last[code]
        for i in range(len(column)):
            codes[i] += column[i] > cut
    return first[:made], last[:made]


@exact_routine
def _by_midrank(first: Floats, last: Floats, counts: Ints, runs: int, bins: int, most_kept: int) -> int:
    """Runs of tied values, from `first` to `last`, into bins: floor(R bins / (N + 1)) for mid-rank R of N.

    The bins take the place of the runs, and their number is returned.
    """
    if runs <= most_kept:
        return runs
    total = 0
    for run in range(runs):
        total += counts[run]
    made, before, next_start = 0, 0, 0
    for run in range(runs):
        # Twice the mid-rank, times `bins`: whole numbers, so that a rank on a bin's edge falls as it should.
        position = (2 * before + counts[run] + 1) * bins
        if position >= next_start:
            first[made] = first[run]
            made += 1
            next_start = (position // (2 * total + 2) + 1) * (2 * total + 2)
        last[made - 1] = last[run]
        before += counts[run]
    return made
