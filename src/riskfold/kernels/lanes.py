"""Row operations on eight numbers at a time, for rows too short for the compiler's own vector loops.

Those spend most of a 30-number row on their tests and their remainder. These have neither: they take `length`
up to the next multiple of eight, so every row must come from `memory.padded`. Compiled code only.
"""

import numpy as np

from riskfold.core.types import Floats
from riskfold.kernels.compiling import inline, inner_routine
from riskfold.kernels.memory import LANES
from riskfold.kernels.vectors import load, store, total, zeros

#: Four vectors at once hide the wait for each addition.
_WIDE = 32


@inline
def dot(a: Floats, b: Floats, length: int) -> float:
    sums, i = load(a, 0, LANES) * load(b, 0, LANES), LANES
    while i < length:
        sums += load(a, i, LANES) * load(b, i, LANES)
        i += LANES
    return total(sums)


@inline
def add_scaled(target: Floats, factor: float, source: Floats, length: int) -> None:
    """target += factor * source."""
    i = 0
    while i < length:
        store(target, i, load(target, i, LANES) + factor * load(source, i, LANES))
        i += LANES


@inner_routine
def combine(target: Floats, factors: Floats, matrix: Floats, first: int, stop: int, length: int) -> None:
    """target = factors[first:stop] @ matrix[first:stop]."""
    i, width = 0, matrix.shape[1]
    while i + _WIDE - LANES < length:
        wide = zeros(target, _WIDE)
        for r in range(first, stop):
            wide += factors[np.uintp(r)] * load(matrix, r * width + i, _WIDE)
        store(target, i, wide)
        i += _WIDE
    while i < length:
        narrow = zeros(target, LANES)
        for r in range(first, stop):
            narrow += factors[np.uintp(r)] * load(matrix, r * width + i, LANES)
        store(target, i, narrow)
        i += LANES


@inner_routine
def sweep(system: Floats, a: int, size: int) -> None:
    """Gauss-Jordan elimination in place on pivot a. Sweeping a block inverts it, and sweeping again undoes."""
    pivot, factor = system[a], 1 / system[a, a]
    for b in range(size):
        pivot[b] *= factor
    # With this in the pivot's place, whole-row updates also put the inverse's entries into column a.
    pivot[a] = 1 + factor
    for b in range(size):
        if b != a:
            add_scaled(system[b], -system[b, a], pivot, size)
    pivot[a] = factor
