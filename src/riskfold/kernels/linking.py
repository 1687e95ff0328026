"""Calls from one kernel to another, by address.

Numba copies a callee into each caller, where it is optimised and made into machine code all over again, and it
compiles every callee, whether or not the call is ever reached. A `linked` kernel is compiled once, when first
reached, and is cached by itself. The price is a real call, of some nanoseconds, that is never inlined.
"""

from collections.abc import Callable
from functools import partial, wraps
from typing import Any, TypeVar, cast, get_args

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin

F = TypeVar("F", bound=Callable[..., Any])

#: The compiled type of each annotation that a linked kernel may return.
RESULTS: dict[Any, Any] = {None: types.none, bool: types.boolean, int: types.int64, float: types.float64}


def define(function: Callable[..., Any], signature: Callable[..., Any], generate: Callable[..., Any]) -> None:
    """Give a Python function a meaning in compiled code: a `signature` for given types, and instructions."""

    class Typing(AbstractTemplate):
        key = function

        def generic(self, arguments: Any, keywords: Any) -> Any:
            return None if keywords else signature(*map(types.unliteral, arguments))

    infer_global(function, types.Function(Typing))
    lower_builtin(function, types.VarArg(types.Any))(generate)


def linked(kernel: F) -> F:
    """Goes above any sort of `kernel`, whose result is annotated as one of `RESULTS` or a tuple of them."""

    @wraps(kernel, updated=())
    def call(*arguments: Any) -> Any:
        return kernel(*arguments)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        convention, kinds = context.call_conv, (signature.return_type, signature.args)
        address = _remembered(context, builder, partial(_address, call, signature.args))
        callee = builder.bitcast(address, convention.get_function_type(*kinds).as_pointer())
        status, result = convention.call_function(builder, callee, *kinds, values)
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return result

    define(call, lambda *arguments: _result(kernel)(*arguments), generate)
    return cast(F, call)


def _result(kernel: Any) -> Any:
    """Callers are typed by the annotation, since the kernel may never be compiled."""
    declared = kernel.py_func.__annotations__["return"]
    parts = [RESULTS[part] for part in get_args(declared)]
    return types.Tuple(parts) if parts else RESULTS[declared]


def _address(call: Any, arguments: tuple[Any, ...]) -> int:
    """Of a linked kernel's machine code, once that is compiled or loaded."""
    kernel = call.__wrapped__
    kernel.compile(arguments)
    compiled = kernel.overloads[arguments]
    if (found := types.unliteral(compiled.signature.return_type)) != _result(kernel):
        raise TypeError(f"`{call.__name__}` returns {found}, which is not what its annotation says.")
    return compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)


def _remembered(context: Any, builder: Any, find: Callable[[], int]) -> Any:
    """Code that asks Python for an address when it first runs. An error there, or Ctrl-C, ends the kernel."""
    slot = cgutils.add_global_variable(builder.module, cgutils.voidptr_t, "address")
    slot.linkage, slot.initializer = "internal", cgutils.voidptr_t(None)
    with cgutils.if_unlikely(builder, cgutils.is_null(builder, builder.load(slot))):
        pickled = context.get_python_api(builder).serialize_object(find)
        found = builder.call(_asker(context, builder.module, pickled.type), [pickled])
        with builder.if_then(cgutils.is_null(builder, found)):
            context.call_conv.return_exc(builder)
        builder.store(found, slot)
    return builder.load(slot)


def _asker(context: Any, module: Any, pickled: Any) -> Any:
    """The code that all of a module's calls share. It runs a pickled function, and gives null if that fails."""
    asker = cgutils.get_or_insert_function(module, ir.FunctionType(cgutils.voidptr_t, [pickled]), "ask_python")
    if asker.is_declaration:
        asker.linkage = "internal"
        asker.attributes.add("noinline")
        builder = ir.IRBuilder(asker.append_basic_block())
        python, address = context.get_python_api(builder), cgutils.alloca_once(builder, cgutils.voidptr_t)
        lock = python.gil_ensure()
        find = python.unserialize(asker.args[0])
        # A null function gives a null result, and leaves its error standing.
        found = python.call_function_objargs(find, [])
        with builder.if_then(cgutils.is_not_null(builder, found)):
            builder.store(python.long_as_voidptr(found), address)
        python.decref(find)
        python.decref(found)
        python.gil_release(lock)
        builder.ret(builder.load(address))
    return asker
