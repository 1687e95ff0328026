"""Rough projections of both gradients on many projectors at once, with a bound on their error.

The projectors are rounded to 8 bits, which fit in the processor's cache and multiply fast. That is enough
because they meet only the change in a gradient from one iteration to the next, which is small.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba.extending import intrinsic
from numpy.typing import NDArray

from riskfold.core.types import Floats
from riskfold.kernels.compiling import inner_routine
from riskfold.kernels.vectors import WIDTH, aligned_zeros, load, store, zeros

#: Projectors are taken so many at a time.
_BLOCK, _PAIRS = 32, 64
#: The norms to which a change and a projector are scaled at most. Their product fits in 32 bits.
_CHANGE_NORM, _PROJECTOR_NORM = 32767.0, 50000.0


class Screen(NamedTuple):
    train: int
    #: (blocks, pairs of rows, 2 * _BLOCK): each projector's two numbers, side by side.
    table: NDArray[np.int8]
    #: For each projector, with padding: what 1 in the table stands for, and its error per unit of change.
    units: Floats
    errors: Floats
    #: Working space: the two rounded changes, and minus a block's products with them.
    changes: NDArray[np.int16]
    products: NDArray[np.int32]


def empty_screen(projectors: int, train: int) -> Screen:
    blocks, pairs = -(-projectors // _BLOCK), -(-train // 2)
    table, changes = aligned_zeros(blocks, pairs, _PAIRS, dtype=np.int8), np.zeros((2, 2 * pairs), np.int16)
    units, errors = np.zeros((2, blocks * _BLOCK + WIDTH))
    return Screen(train, table, units, errors, changes, np.zeros((2, _BLOCK), np.int32))


@inner_routine
def enter(screen: Screen, k: int, projector: Floats) -> None:
    """Make this the projector k. Its norm over the training rows must not exceed one."""
    table, unit, squares = screen.table[k // _BLOCK], 1 / _PROJECTOR_NORM, 0.0
    for i in range(screen.train):
        needed = math.fabs(projector[i]) * (1 / 127)
        unit = needed if needed > unit else unit
    for i in range(screen.train):
        rounded = np.rint(projector[i] / unit)
        table[i >> 1, 2 * (k % _BLOCK) + (i & 1)] = rounded
        squares += (projector[i] - unit * rounded) * (projector[i] - unit * rounded)
    error = math.sqrt(squares)
    screen.units[k], screen.errors[k] = unit, error + (1 + error) * 0.5 * math.sqrt(screen.train) / _CHANGE_NORM


@inner_routine
def follow(screen: Screen, old: Floats, new: Floats, projections: Floats, moved: Floats) -> bool:
    """Move the (2, projectors) projections with the two gradients, and note the norms of their changes.

    False if either is not finite.
    """
    train, table, units, _, changes, products = screen
    for p in range(2):
        before, after, change, squares = old[p], new[p], changes[p], 1e-200
        for i in range(train):
            squares += (after[i] - before[i]) * (after[i] - before[i])
        if not squares < 1e36:
            return False
        moved[p] = math.sqrt(squares)
        factor = _CHANGE_NORM / moved[p]
        for i in range(train):
            change[i] = np.int32(np.rint(factor * (after[i] - before[i])))
    pairs = table.shape[1]
    for block in range(len(table)):
        location = scale = zeros(products, _BLOCK)
        for i in range(pairs):
            numbers = load(table, _PAIRS * (block * pairs + i), _PAIRS)
            location = _less_products(location, numbers, load(changes, 2 * i, 2))
            scale = _less_products(scale, numbers, load(changes, 2 * (pairs + i), 2))
        store(products, 0, location)
        store(products, _BLOCK, scale)
        for p in range(2):
            factor = moved[p] / _CHANGE_NORM
            for k in range(_BLOCK):
                at = np.uintp(_BLOCK * block + k)
                projections[p, at] -= factor * units[at] * products[p, k]
    return True


@intrinsic
def _less_products(context: Any, sums: Any, numbers: Any, pair: Any) -> Any:
    """sums[k] - numbers[2k] pair[0] - numbers[2k + 1] pair[1].

    Processors multiply such pairs in one instruction. An addition would be fused with it, and have to wait.
    """

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        def lanes(vector: Any, indices: Any) -> Any:
            return builder.shuffle_vector(
                vector, vector, ir.VectorType(ir.IntType(32), len(indices))(list(indices))
            )

        wide = ir.VectorType(ir.IntType(32), _PAIRS)
        both = builder.mul(builder.sext(values[1], wide), builder.sext(lanes(values[2], [0, 1] * _BLOCK), wide))
        return builder.sub(values[0], builder.add(*(lanes(both, range(k, _PAIRS, 2)) for k in (0, 1))))

    return sums(sums, numbers, pair), generate
