"""New arrays for kernels. Each form of `np.zeros` takes a tenth of a second to compile, and these take none."""

from functools import reduce
from itertools import accumulate
from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

CACHE_LINE = 64
#: A cache line's worth of numbers.
LANES = 8


def make_array(context: Any, builder: Any, kind: Any, shape: list[Any], data: Any, memory: Any) -> Any:
    """The instructions for an array in C's order. Without `memory`, it does not own its `data`."""
    item = cgutils.intp_t(context.get_abi_sizeof(context.get_data_type(kind.dtype)))
    strides = list(accumulate(reversed(shape[1:]), builder.mul, initial=item))[::-1]
    made = cgutils.alloca_once(builder, context.get_value_type(kind))
    array = context.make_array(kind)(context, builder, ref=made)
    populate_array(array, builder.bitcast(data, array.data.type), shape, strides, item, memory)
    return builder.load(made)


def _zeros(context: Any, builder: Any, kind: Any, shape: list[Any]) -> Any:
    size = reduce(builder.mul, shape, cgutils.intp_t(context.get_abi_sizeof(context.get_data_type(kind.dtype))))
    memory = context.nrt.meminfo_alloc_aligned(builder, size, CACHE_LINE)
    data = context.nrt.meminfo_data(builder, memory)
    cgutils.memset(builder, data, size, 0)
    return make_array(context, builder, kind, shape, data, memory)


def _whole_vectors(builder: Any, length: Any) -> Any:
    return builder.and_(builder.add(length, cgutils.intp_t(LANES - 1)), cgutils.intp_t(-LANES))


def zeros_of(dtype: Any) -> Any:
    """A compiled function from lengths, none of them negative, to zeros that start on a cache line."""

    @intrinsic
    def allocate(context: Any, *lengths: Any) -> Any:
        kind = types.Array(dtype, len(lengths), "C")

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            given = zip(cgutils.unpack_tuple(builder, values[0]), lengths, strict=True)
            return _zeros(context, builder, kind, [context.cast(builder, *pair, types.intp) for pair in given])

        return kind(types.StarArgTuple.from_types(lengths)), generate

    return allocate


floats, ints = zeros_of(types.float64), zeros_of(types.int64)


@intrinsic
def padded(context: Any, rows: Any, length: Any) -> Any:
    """A matrix of zeros whose rows start on a cache line, with room for `length` numbers in whole vectors."""
    kind = types.Array(types.float64, 2, "C")

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return _zeros(context, builder, kind, [values[0], _whole_vectors(builder, values[1])])

    return kind(types.intp, types.intp), generate


@intrinsic
def padded_within(context: Any, room: Any, start: Any, rows: Any, length: Any) -> Any:
    """The numbers of `room` from `start` on, shaped as by `padded`. It is only good while `room` lives."""
    kind = types.Array(types.float64, 2, "C")

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        data = builder.gep(context.make_array(room)(context, builder, values[0]).data, [values[1]])
        return make_array(context, builder, kind, [values[2], _whole_vectors(builder, values[3])], data, None)

    return kind(types.float64[::1], types.intp, types.intp, types.intp), generate
