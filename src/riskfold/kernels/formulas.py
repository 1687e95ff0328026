"""Arithmetic without branches or loops, on numbers or batches, that needs no compiling of its own.

Where a kernel calls a `formula`, Python runs it once, on stand-ins that write its instructions in that place.
A product may fuse with a sum, and nothing is reordered. Compiled code only.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar, get_args

from llvmlite import ir
from numba import types
from numba.core import cgutils

from riskfold.kernels.linking import define
from riskfold.kernels.vectors import BATCH, WIDTH

F = TypeVar("F", bound=Callable[..., Any])


def formula(function: F) -> F:
    """If any argument is a batch, all are taken as batches. A result that is a tuple is annotated as one."""
    results = len(get_args(function.__annotations__.get("return")))

    def signature(*arguments: Any) -> Any:
        kind = BATCH if BATCH in arguments else types.float64
        return (types.UniTuple(kind, results) if results else kind)(*[kind] * len(arguments))

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        found = function(*(_StandIn(builder, value) for value in values))
        return cgutils.pack_array(builder, [part.value for part in found]) if results else found.value

    define(function, signature, generate)
    return function


def _applied(build: Callable[..., Any], *operands: Any) -> "_StandIn":
    like = next(operand for operand in operands if isinstance(operand, _StandIn))
    values = (x.value if isinstance(x, _StandIn) else like.value.type(float(x)) for x in operands)
    return _StandIn(like.builder, build(like.builder, *values))


def primitive(build: Callable[..., Any]) -> Any:
    """A formula, from what builds its instructions."""
    return formula(lambda *operands: _applied(build, *operands))


def _operator(instruction: str, swapped: bool = False) -> Any:
    def build(builder: Any, *values: Any) -> Any:
        return getattr(builder, instruction)(*(values[::-1] if swapped else values), flags=["contract"])

    return lambda *operands: _applied(build, *operands)


@dataclass
class _StandIn:
    builder: Any
    value: Any

    __add__, __radd__ = _operator("fadd"), _operator("fadd", swapped=True)
    __sub__, __rsub__ = _operator("fsub"), _operator("fsub", swapped=True)
    __mul__, __rmul__ = _operator("fmul"), _operator("fmul", swapped=True)
    __truediv__, __rtruediv__ = _operator("fdiv"), _operator("fdiv", swapped=True)
    __neg__ = _operator("fneg")


def _square_root(builder: Any, x: Any) -> Any:
    name = f"llvm.sqrt.v{WIDTH}f64" if isinstance(x.type, ir.VectorType) else "llvm.sqrt.f64"
    kind = ir.FunctionType(x.type, [x.type])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [x])


sqrt = primitive(_square_root)
#: These two keep a NaN in their first argument.
at_most = primitive(lambda b, x, limit: b.select(b.fcmp_ordered(">", x, limit), limit, x))
at_least = primitive(lambda b, x, limit: b.select(b.fcmp_ordered("<", x, limit), limit, x))
#: 1 where the first is greater, and otherwise 0.
above = primitive(lambda b, x, limit: b.uitofp(b.fcmp_ordered(">", x, limit), x.type))
