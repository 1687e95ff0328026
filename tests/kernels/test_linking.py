"""A linked kernel gives what a copied one would, and is compiled only once it is reached."""

import numba
import pytest

from riskfold.kernels.linking import linked
from riskfold.kernels.memory import CACHE_LINE, floats, ints, padded


@linked
@numba.njit
def divide(whole: int, by: int) -> tuple[float, int]:
    if by == 0:
        raise ValueError("By zero")
    return whole / by, whole % by


@linked
@numba.njit
def mislabelled(whole: int) -> int:
    return whole / 2


@numba.njit(nogil=True)
def caller(case, by):
    if case == 0:
        return 0.0
    if case == 1:
        return float(mislabelled(by))
    quotient, remainder = divide(7, by)
    return quotient + remainder + divide(case, by)[0]


def test_a_callee_is_compiled_when_reached_and_once_for_any_constant():
    assert caller(0, 2) == 0
    assert not divide.__wrapped__.signatures
    assert caller(4, 2) == 3.5 + 1 + 2
    assert divide(9, 2) == (4.5, 1)
    assert len(divide.__wrapped__.signatures) == 1
    with pytest.raises(ValueError, match="By zero"):
        caller(4, 0)


def test_an_error_in_linking_ends_the_caller_each_time():
    for _ in range(2):
        with pytest.raises(TypeError, match="`mislabelled` returns float64"):
            caller(1, 2)


def test_new_arrays_are_zeros_on_a_cache_line():
    made = numba.njit(lambda n: (floats(n), ints(2, n, 0), ints(n, 2), padded(n, 9)))(3)
    assert [(array.shape, array.dtype.kind) for array in made] == [
        ((3,), "f"),
        ((2, 3, 0), "i"),
        ((3, 2), "i"),
        ((3, 16), "f"),
    ]
    assert all(array.flags.c_contiguous and not array.any() for array in made)
    assert all(array.ctypes.data % CACHE_LINE == 0 for array in made if array.size)
