"""How many of a node's patients have each value, for all the predictors with few values at once.

A patient's codes lie side by side, a byte each, so one comparison looks for a value among 64 predictors.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba.extending import intrinsic
from numpy.typing import NDArray

from riskfold.core.types import Ints
from riskfold.kernels.compiling import inner_kernel, inner_routine
from riskfold.kernels.vectors import aligned_zeros, load, store, zeros
from riskfold.methods.cart.ranks import Codes, Ranks

FEW_VALUES = 64
_BLOCK = 64
#: A byte counts to this.
_RUN = 255


class Counter(NamedTuple):
    #: (blocks, patients, _BLOCK): the codes; and for each block, the most values that a predictor has.
    table: NDArray[np.uint8]
    values: Ints
    #: Each predictor's place in the blocks; -1 for one with many values.
    places: Ints
    #: (sides, codes, places): the answer.
    counts: NDArray[np.int32]


def make_counter(ranks: Ranks) -> Counter:
    sizes = ranks.start[1:] - ranks.start[:-1]
    # Predictors with as many values share a block.
    few = sizes.argsort()[: np.count_nonzero(sizes <= FEW_VALUES)]
    blocks, places = -(-len(few) // _BLOCK), np.full(len(sizes), -1)
    places[few] = np.arange(len(few))
    table = aligned_zeros(blocks, ranks.codes.shape[1], _BLOCK, dtype=np.uint8)
    _transpose(ranks.codes, few.take(np.arange(-(-len(few) // 4) * 4), mode="clip"), table.view("<u4"))
    values = sizes.take(few.take(np.arange(1, blocks + 1) * _BLOCK - 1, mode="clip"))
    rounded = -(-max(values.tolist(), default=0) // 4) * 4
    return Counter(table, values, places, np.empty((3, rounded, blocks * _BLOCK), np.int32))


@inner_kernel
def _transpose(codes: Codes, few: Ints, table: Codes) -> None:
    """Fill the table, seen as words, four predictors at a time."""
    patients = codes.shape[1]
    for first in range(0, patients, _RUN):
        stop = first + _RUN if first + _RUN < patients else patients
        for k in range(len(few) // 4):
            a, b, c, d = codes[few[4 * k]], codes[few[4 * k + 1]], codes[few[4 * k + 2]], codes[few[4 * k + 3]]
            block, word = table[4 * k // _BLOCK], np.uintp(k % (_BLOCK // 4))
            for i in range(np.uintp(first), np.uintp(stop)):
                block[i, word] = a[i] | b[i] << 8 | c[i] << 16 | d[i] << 24


@inner_routine
def count(table: NDArray[np.uint8], values: Ints, rows: Ints, counts: NDArray[np.int32]) -> None:
    """Set the (codes, places) counts for these rows, four codes at a time."""
    width = counts.shape[1]
    for block in range(len(table)):
        codes = table[block]
        for code in range(0, values[block], 4):
            for k in range(4):
                store(counts, (code + k) * width + block * _BLOCK, zeros(counts, _BLOCK))
        for first in range(0, len(rows), _RUN):
            run = rows[first : first + _RUN]
            for code in range(0, values[block], 4):
                a = b = c = d = zeros(table, _BLOCK)
                for i in range(len(run)):
                    own = load(codes, _BLOCK * run[i], _BLOCK)
                    a, b = _tick(a, own, code), _tick(b, own, code + 1)
                    c, d = _tick(c, own, code + 2), _tick(d, own, code + 3)
                at = code * width + block * _BLOCK
                for ticks in (a, b, c, d):
                    store(counts, at, _carry(load(counts, at, _BLOCK), ticks))
                    at += width


@intrinsic
def _tick(context: Any, ticks: Any, codes: Any, code: Any) -> Any:
    """One more in each lane that holds `code`."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        kind = values[0].type
        first = builder.insert_element(kind(None), builder.trunc(values[2], kind.element), ir.IntType(32)(0))
        wanted = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), _BLOCK)(None))
        return builder.add(values[0], builder.zext(builder.icmp_unsigned("==", values[1], wanted), kind))

    return ticks(ticks, codes, code), generate


@intrinsic
def _carry(context: Any, counts: Any, ticks: Any) -> Any:
    """The sum of a batch of counts and one of bytes."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.add(values[0], builder.zext(values[1], values[0].type))

    return counts(counts, ticks), generate
