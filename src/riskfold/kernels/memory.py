"""New arrays for kernels. Each form of `np.zeros` takes a tenth of a second to compile, and these take none."""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

CACHE_LINE = 64
#: A cache line's worth of numbers.
LANES = 8


def _zeros(context: Any, builder: Any, kind: Any, shape: list[Any]) -> Any:
    item = size = cgutils.intp_t(context.get_abi_sizeof(context.get_data_type(kind.dtype)))
    strides: list[Any] = []
    for length in reversed(shape):
        strides.insert(0, size)
        size = builder.mul(size, length)
    memory = context.nrt.meminfo_alloc_aligned(builder, size, CACHE_LINE)
    data = context.nrt.meminfo_data(builder, memory)
    made = cgutils.alloca_once(builder, context.get_value_type(kind))
    array = context.make_array(kind)(context, builder, ref=made)
    cgutils.memset(builder, data, size, 0)
    populate_array(array, builder.bitcast(data, array.data.type), shape, strides, item, memory)
    return builder.load(made)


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
        width = builder.and_(builder.add(values[1], cgutils.intp_t(LANES - 1)), cgutils.intp_t(-LANES))
        return _zeros(context, builder, kind, [values[0], width])

    return kind(types.intp, types.intp), generate
