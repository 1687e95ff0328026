"""Row operations on eight numbers at a time, for rows too short for the compiler's own vector loops.

Those spend most of a 30-number row on their tests and their remainder. These have neither: they take `length`
up to the next multiple of eight, so every row must come from `memory.padded`. Compiled code only.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from riskfold.core.types import Floats
from riskfold.kernels.compiling import inner_routine
from riskfold.kernels.memory import LANES
from riskfold.kernels.vectors import BatchType, load, store, sum_lanes, zeros

#: Four vectors at once hide the wait for each addition.
_WIDE = 32

_ROW, _VECTOR = types.float64[::1], BatchType(types.float64, LANES)


@contextmanager
def _vectors(context: Any, builder: Any, length: Any, *rows: Any) -> Iterator[list[Any]]:
    """A loop that gives the address of each row's next vector. Unrolled, it would only be slower to compile."""
    starts = [context.make_array(_ROW)(context, builder, row).data for row in rows]
    pointer, module = context.get_value_type(_VECTOR).as_pointer(), builder.module
    with cgutils.for_range_slice(builder, length.type(0), length, length.type(LANES)) as (i, _):
        yield [builder.bitcast(builder.gep(start, [i]), pointer) for start in starts]
        last = builder.block
    # LLVM wants a loop's hints in a node that begins with itself.
    hints = ir.MDValue(module, [], name=str(len(module.metadata)))
    hints.operands = hints, module.add_metadata(["llvm.loop.unroll.disable"])
    last.terminator.set_metadata("llvm.loop", hints)


def _plus_product(builder: Any, total: Any, a: Any, b: Any) -> Any:
    return builder.fadd(total, builder.fmul(a, b, flags=["contract"]), flags=["contract"])


@intrinsic
def dot(context: Any, a: Any, b: Any, length: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        sums = cgutils.alloca_once_value(builder, context.get_value_type(_VECTOR)(None))
        with _vectors(context, builder, values[2], *values[:2]) as addresses:
            pair = (builder.load(address, align=8) for address in addresses)
            builder.store(_plus_product(builder, builder.load(sums), *pair), sums)
        return sum_lanes(builder, builder.load(sums))

    return types.float64(_ROW, _ROW, types.intp), generate


@intrinsic
def add_scaled(context: Any, target: Any, factor: Any, source: Any, length: Any) -> Any:
    """target += factor * source."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        factors = context.cast(builder, values[1], types.float64, _VECTOR)
        with _vectors(context, builder, values[3], values[0], values[2]) as addresses:
            old, added = (builder.load(address, align=8) for address in addresses)
            builder.store(_plus_product(builder, old, factors, added), addresses[0], align=8)

    return types.void(_ROW, types.float64, _ROW, types.intp), generate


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
