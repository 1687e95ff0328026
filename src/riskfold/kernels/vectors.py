"""Arithmetic on many patients at once, for kernels whose work on one patient is too small to vectorise.

A value of type `Batch` holds one number for each of `WIDTH` patients, and compiles to vector registers. A
kernel reads like the code for one patient: `+ - * /` work lane by lane, and a plain number stands for itself
in every lane. `pack` lays patients out in blocks, and `batches` lets a kernel index them. Compiled code only.

`load`, `store` and `zeros` give batches of any width and precision, with the same operators and `total`.
"""

import ctypes
import math
import operator
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typeconv import Conversion
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.extending import intrinsic, lower_builtin, lower_cast, models, register_model

from riskfold.core.types import Floats
from riskfold.kernels.linking import RESULTS
from riskfold.kernels.memory import CACHE_LINE, make_array

WIDTH = 16
#: In annotations: a value of the compiled type, or an array of them.
Batch = Any


class BatchType(types.Type):
    def __init__(self, dtype: Any = types.float64, width: int = WIDTH) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(name=f"Batch({dtype}, {width})")

    def can_convert_from(self, context: Any, other: Any) -> Any:
        return Conversion.safe if isinstance(other, types.Float | types.Integer) else None

    def unify(self, context: Any, other: Any) -> Any:
        return self if self.can_convert_from(context, other) else None


BATCH = RESULTS[Batch] = BatchType()


@register_model(BatchType)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, ir.VectorType(manager.lookup(kind.dtype).get_value_type(), kind.width))


@lower_cast(types.Float, BatchType)
@lower_cast(types.Integer, BatchType)
def _broadcast(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    number = context.cast(builder, value, source, target.dtype)
    first = builder.insert_element(context.get_value_type(target)(ir.Undefined), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), target.width)(None))


def _define_operator(function: Callable[..., Any], instruction: str, operands: int = 2) -> None:
    @infer_global(function)
    class Typing(AbstractTemplate):
        # Numba tries the rules for a particular target first. Its own are many, and slow to refuse a batch.
        metadata: ClassVar = {"target": "cpu"}

        def generic(self, arguments: Any, keywords: Any) -> Any:
            kind = next((argument for argument in arguments if isinstance(argument, BatchType)), None)
            return None if kind is None else signature(kind, *[kind] * operands)

    @lower_builtin(function, *[BatchType] * operands)
    def lower(context: Any, builder: Any, _: Any, values: Any) -> Any:
        result = getattr(builder, instruction)(*values)
        result.flags.append("contract")
        return result


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define_operator(getattr(operator, _name), _instruction)
    _define_operator(getattr(operator, f"i{_name}"), _instruction)
_define_operator(operator.neg, "fneg", operands=1)


def sum_lanes(builder: Any, x: Any, add: Any = ir.IRBuilder.fadd) -> Any:
    """The instructions of `total`, or of its like with another way to `add`."""
    width = x.type.count
    while width := width // 2:
        halves = (ir.VectorType(ir.IntType(32), width)(list(range(k, k + width))) for k in (0, width))
        x = add(builder, *[builder.shuffle_vector(x, x, half) for half in halves])
    return builder.extract_element(x, ir.IntType(32)(0))


@intrinsic
def total(context: Any, batch: Any) -> Any:
    """The sum over a power of two of lanes, as a plain number."""
    # A sum that starts from a plain zero is typed as a number before it is known to be a batch.
    batch = batch if isinstance(batch, BatchType) else BATCH
    return batch.dtype(batch), lambda context, builder, _, values: sum_lanes(builder, values[0])


@intrinsic
def highest(context: Any, batch: Any) -> Any:
    """The greatest of a power of two of lanes."""

    def greater(builder: Any, x: Any, y: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", x, y), x, y)

    return types.float64(BATCH), lambda context, builder, _, values: sum_lanes(builder, values[0], greater)


@intrinsic
def lane(context: Any, batch: Any, index: Any) -> Any:
    """One number of a batch."""
    return batch.dtype(batch, types.intp), lambda context, builder, _, values: builder.extract_element(*values)


def _address(context: Any, builder: Any, array: Any, values: Any, batch: BatchType) -> Any:
    data = context.make_array(array)(context, builder, values[0]).data
    return builder.bitcast(builder.gep(data, [values[1]]), context.get_value_type(batch).as_pointer())


@intrinsic(prefer_literal=True)
def load(context: Any, array: Any, start: Any, width: Any) -> Any:
    """`array.flat[start : start + width]`, where `width` is a constant. No index is checked."""
    batch = BatchType(array.dtype, width.literal_value)

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, values, batch), align=4)

    return (batch(array, types.intp, width), generate) if array.layout == "C" else None


@intrinsic
def store(context: Any, array: Any, start: Any, batch: Any) -> Any:
    """Write a batch to `array.flat`, from `start` on. No index is checked."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, values, batch), align=4)

    fits = array.layout == "C" and array.dtype == batch.dtype
    return (types.void(array, types.intp, batch), generate) if fits else None


@intrinsic(prefer_literal=True)
def zeros(context: Any, array: Any, width: Any) -> Any:
    """A batch of zeros, of the array's precision and a constant `width`."""
    batch = BatchType(array.dtype, width.literal_value)
    return batch(array, width), lambda context, *_: context.get_value_type(batch)(None)


@intrinsic
def batches(context: Any, array: Any) -> Any:
    """An array whose last axis has length `WIDTH`, as an array of batches with one axis fewer.

    It is only good while `array` lives.
    """
    result = types.Array(BATCH, array.ndim - 1, "C", aligned=False)

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        source = context.make_array(array)(context, builder, values[0])
        shape = cgutils.unpack_tuple(builder, source.shape)[:-1]
        return make_array(context, builder, result, shape, source.data, None)

    return (result(array), generate) if array.layout == "C" and array.dtype == types.float64 else None


def aligned_zeros(*shape: int, dtype: type = np.float64) -> Any:
    """An array that starts on a cache line."""
    memory = np.zeros(math.prod(shape) * np.dtype(dtype).itemsize + CACHE_LINE, np.uint8)
    # Several times quicker than `memory.ctypes.data`.
    address = ctypes.addressof(ctypes.c_char.from_buffer(memory.data))
    return np.ndarray(shape, dtype, memory, -address % CACHE_LINE)


def pack(values: Floats) -> Floats:
    """(patients, ...) as (blocks, ..., `WIDTH`). The lanes left over in the last block hold zeros."""
    (patients, *shape), whole = values.shape, len(values) // WIDTH
    blocks = -(-patients // WIDTH)
    packed = aligned_zeros(blocks, *shape, WIDTH)
    by_patient = packed.transpose(0, packed.ndim - 1, *range(1, packed.ndim - 1))
    by_patient[:whole] = values[: whole * WIDTH].reshape(whole, WIDTH, *shape)
    by_patient[whole:, : patients - whole * WIDTH] = values[whole * WIDTH :]
    return packed


def unpack(packed: Floats, patients: int) -> Floats:
    """The inverse of `pack`."""
    by_patient = packed.transpose(0, packed.ndim - 1, *range(1, packed.ndim - 1))
    return by_patient.reshape(len(packed) * WIDTH, *packed.shape[1:-1])[:patients]
