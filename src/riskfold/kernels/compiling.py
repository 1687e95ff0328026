"""The decorators for compiled code.

Python calls a `kernel`, an `inner_kernel` or an `exact_kernel`, and these are cached on disk. So is a routine,
which only kernels call. The other two serve compiled callers alone, and each is copied into its callers and
compiled again there, so they should be small. They may take batches (see `vectors`).
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

from riskfold.kernels.cache import Locator, cache_folder
from riskfold.kernels.linking import linked

F = TypeVar("F", bound=Callable[..., Any])

# Never `nnan` or `ninf`: they make isnan() false.
_FAST = {"contract", "reassoc", "arcp", "nsz"}
_FOR_PYTHON = {"no_cfunc_wrapper": True, "error_model": "numpy"}
_UNWRAPPED = {"no_cpython_wrapper": True, **_FOR_PYTHON}

#: Wraps a whole constant that is passed on. Numba would otherwise compile the callee anew for that very value.
any_int = cast(Callable[[int], int], np.int64)


def _cached(function: F, **options: Any) -> F:
    # Numba reads this setting as it decorates. Other libraries' functions keep their own.
    usual = numba.config.CACHE_LOCATOR_CLASSES
    numba.config.CACHE_LOCATOR_CLASSES = f"{Locator.__module__}.{Locator.__name__}"
    try:
        return numba.njit(function, cache=bool(cache_folder()), nogil=True, **_FOR_PYTHON | options)
    finally:
        numba.config.CACHE_LOCATOR_CLASSES = usual


def kernel(function: F) -> F:
    """Compile a loop whose sums may be reordered, so that they vectorise."""
    return _cached(function, fastmath=_FAST)


def inner_kernel(function: F) -> F:
    """Like `kernel`, for a hot helper that allocates and returns no array: it skips reference counting."""
    return _cached(function, fastmath=_FAST, _nrt=False)


def exact_kernel(function: F) -> F:
    """Compile a loop whose arithmetic must stay as written, as where ties decide."""
    return _cached(function, fastmath=False)


def routine(function: F) -> F:
    """A `linked` `kernel` that Python never calls: a large part of another, or one that is seldom reached."""
    return linked(_cached(function, fastmath=_FAST, **_UNWRAPPED))


def inner_routine(function: F) -> F:
    """Like `routine`, for one that allocates no array."""
    return linked(_cached(function, fastmath=_FAST, _nrt=False, **_UNWRAPPED))


def exact_routine(function: F) -> F:
    """Like `routine`, with the arithmetic of an `exact_kernel`."""
    return linked(_cached(function, fastmath=False, **_UNWRAPPED))


# Numba takes an option that is left out from whichever caller it compiles first, so these two state theirs.
def inline(function: F) -> F:
    """Compile a small function into its callers' loops. A product may fuse with a sum; nothing is reordered."""
    return numba.njit(function, _nrt=False, fastmath={"contract"}, forceinline=True, **_UNWRAPPED)


def part(function: F) -> F:
    """Like `inline`, with sums that may be reordered.

    For the parts of a kernel that share tuples of many arrays, which a call would copy word by word.
    """
    return numba.njit(function, _nrt=False, fastmath=_FAST, forceinline=True, **_UNWRAPPED)
