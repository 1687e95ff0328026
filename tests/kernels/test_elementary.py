import numpy as np
import pytest
from numba import njit

from riskfold.kernels.elementary import exp, log, rough_exp
from riskfold.kernels.formulas import at_most, formula
from riskfold.kernels.vectors import WIDTH, batches, load, pack, store, unpack


@pytest.fixture(params=["numbers", "batches"])
def applied(request):
    """Applies a compiled function to each value, one at a time or a batch at a time."""

    def apply(function, values):
        @njit
        def to_numbers(x):
            for i in range(x.size):
                x.flat[i] = function(x.flat[i])

        @njit
        def to_batches(x):
            blocks = batches(x)
            for i in range(len(blocks)):
                blocks[i] = function(blocks[i])

        packed = pack(np.asarray(values))
        (to_numbers if request.param == "numbers" else to_batches)(packed)
        return unpack(packed, len(values))

    return apply


@pytest.mark.parametrize(("function", "error"), [(exp, 1e-15), (rough_exp, 1e-11)])
def test_exp(applied, function, error):
    x = np.random.default_rng(0).uniform(-699, 699, 5000) / np.geomspace(1, 1e6, 5000)
    zero, gap, least, most, *found = applied(function, np.r_[0, np.nan, -np.inf, np.inf, x])
    np.testing.assert_allclose(found, np.exp(x), rtol=error)
    assert zero == 1 and np.isnan(gap) and 0 < least < 1e-300 < 1e300 < most < np.inf


def test_log(applied):
    x = np.exp(np.random.default_rng(0).uniform(-699, 699, 5000) / np.geomspace(1, 1e6, 5000))
    x = np.r_[x, 1e-307, 1, 2**0.5, 0.5**0.5, 1e307]
    gap, infinite, *found = applied(log, np.r_[np.nan, np.inf, x])
    np.testing.assert_allclose(found, np.log(x), rtol=1e-15)
    assert np.isnan([gap, infinite]).all()


@formula
def _mixed(x, y) -> tuple[float, float]:
    return 2 / (1 - x) + at_most(-y, 0.5), 3 * x / 4 - (y + 1)


def test_a_formula_takes_numbers_and_batches_in_any_mixture():
    @njit
    def both(x, out):
        first, second = _mixed(load(x, 0, WIDTH), 2)
        store(out, 0, first)
        store(out, WIDTH, second)
        return _mixed(3.0, -1)

    x, out = np.arange(2.0, 2 + WIDTH), np.zeros(2 * WIDTH)
    assert both(x, out) == (-0.5, 2.25)
    np.testing.assert_allclose(out, np.append(2 / (1 - x) - 2, 0.75 * x - 3), rtol=1e-15)
