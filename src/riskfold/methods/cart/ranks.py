"""Predictors as exact ranks, so that a node's splits come from histograms and no node sorts."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from riskfold.core.types import Bools, Floats, Ints
from riskfold.expressions.evaluator import TIE
from riskfold.kernels.compiling import inner_kernel

Codes = NDArray[np.uint32]

#: Whole numbers that span fewer values than this are ranked by subtraction.
_SHORT_SPAN = 256


class Ranks(NamedTuple):
    """Predictor j has the ascending `values[start[j]:start[j + 1]]`, and `codes[j]` indexes them.

    The code after the last stands for a missing value.
    """

    codes: Codes
    values: Floats
    start: Ints
    nominal: Bools

    def values_of(self, predictor: int) -> Floats:
        return self.values[self.start[predictor] : self.start[predictor + 1]]


def rank(x: Floats, nominal: Bools) -> Ranks:
    """Rank each column of `x`, which holds finite numbers and NaN."""
    columns = np.ascontiguousarray(x.T, np.float64).view()
    columns.flags.writeable = False  # As a DataFrame's are. The kernels then have one signature.
    codes = np.empty(columns.shape, dtype=np.uint32)
    lowest, spans = np.zeros(len(columns)), np.zeros(len(columns), dtype=np.int64)
    _rank_whole_numbers(columns, codes, lowest, spans)
    sorted_values = {}
    for j in np.flatnonzero(spans == 0).tolist():
        # Sorting is several times slower with NaN than with infinity in its place.
        order, distinct = np.fmin(columns[j], np.inf).argsort(), np.empty(len(x))
        spans[j] = size = _rank_sorted(columns[j], order, codes[j], distinct)
        sorted_values[j] = distinct[:size].copy()
    start = np.zeros(len(spans) + 1, np.int64)
    spans.cumsum(out=start[1:])
    values = (lowest - start[:-1]).repeat(spans) + np.arange(start[-1])
    for j, distinct in sorted_values.items():
        values[start[j] : start[j + 1]] = distinct
    return Ranks(codes, values, start, nominal)


@inner_kernel
def _rank_whole_numbers(columns: Floats, codes: Codes, lowest: Floats, spans: Ints) -> None:
    """Code the columns of whole numbers with a short span. The others' `spans` stay 0."""
    limit = 2.0**30
    for j in range(len(columns)):
        column, code = columns[j], codes[j]
        low, high, inexact = np.int32(limit), np.int32(-limit), 0
        for i in range(len(column)):
            value = column[i]
            whole = np.int32(value if math.fabs(value) < limit else 0.0)
            inexact += (value == value) & (whole != value)
            least, most = (whole, whole) if value == value else (np.int32(limit), np.int32(-limit))
            low, high = least if least < low else low, most if most > high else high
        span = np.int64(high) - np.int64(low) + 1
        if inexact == 0 and 0 < span <= _SHORT_SPAN:
            lowest[j], spans[j] = low, span
            for i in range(len(column)):
                code[i] = np.int32(column[i] - low if column[i] == column[i] else span)


@inner_kernel
def _rank_sorted(column: Floats, order: Ints, code: Codes, distinct: Floats) -> int:
    """Code a column given its `order`, with NaN last. Returns the number of distinct values.

    Values that differ only by rounding, as 0.1 + 0.2 and 0.3 do, count as one.
    """
    count = 0
    for i in order:
        if column[i] != column[i]:
            code[i] = count
            continue
        if count == 0 or column[i] - distinct[count - 1] > 10 * TIE * math.fabs(column[i]):
            distinct[count] = column[i]
            count += 1
        code[i] = count - 1
    return count
