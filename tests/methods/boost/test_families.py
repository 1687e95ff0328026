"""The compiled likelihoods against SciPy and finite differences, far outside the usual parameters too."""

from itertools import product

import numpy as np
import pytest
from scipy import special

from riskfold.methods.boost.families.beta import start_at
from riskfold.methods.boost.families.family import BOTH, evaluate, rows_of
from riskfold.methods.boost.families.interval import start_interval
from riskfold.methods.boost.families.negative_binomial import start_negative_binomial
from riskfold.modelfile.distributions import Beta, NegativeBinomial
from tests.methods.boost import plain


def evaluated(family, eta):
    """Each row's loss and two negative gradients."""
    rows = rows_of(*eta)
    location, scale = np.zeros((2, family.terms(), rows.shape[1]))
    location[0], scale[0] = rows
    result = np.empty((3, rows.shape[1]))
    evaluate(family, location, scale, BOTH, result, 0, rows.shape[1])
    return result[[2, 0, 1], : eta.shape[1]]


def test_beta_density_over_twelve_orders_of_magnitude():
    eta = np.array(list(product(np.linspace(-9, 9, 19), np.linspace(-6, 9, 16)))).T
    y = np.random.default_rng(0).uniform(0.01, 0.99, eta.shape[1])
    found = evaluated(start_at(y, 1).family, eta)
    np.testing.assert_allclose(found, plain.beta(y)(eta), rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("cells", [2, 3, 7, 25, 181])
def test_interval_likelihood_in_every_cell_from_u_shaped_to_needle_sharp(cells):
    some = np.unique(np.r_[0, 1, np.linspace(0, cells - 1, 9).astype(int), cells - 2])
    cell, *eta = np.array(list(product(some, np.linspace(-7, 7, 21), np.linspace(-5, 6, 23)))).T
    found = evaluated(start_interval(cell, 1, Beta(low=0, high=cells - 1)).family, np.array(eta))
    with np.errstate(all="ignore"):
        expected = np.array(plain.interval(cell, cells)(eta))
    assert np.isfinite(found).all()
    # SciPy's probabilities underflow in far tails, and lose digits in the nearly empty middle of a U.
    usable = (expected[0] < 500) & ((eta[1] < 2) | (expected[0] < 8))
    assert usable.mean() > 0.5
    np.testing.assert_allclose(found[0, usable], expected[0, usable], rtol=1e-8, atol=1e-8)
    np.testing.assert_allclose(found[1:, usable], expected[1:, usable], rtol=1e-5, atol=1e-5)


def test_negative_binomial_and_its_gradients():
    y, *eta = np.array(list(product([0, 1, 7, 400], np.linspace(-4, 6, 6), np.linspace(-4, 8, 7)))).T
    family, eta = start_negative_binomial(y, len(y), NegativeBinomial()).family, np.array(eta)
    found = evaluated(family, eta)
    np.testing.assert_allclose(found, plain.negative_binomial(y)(eta), rtol=1e-9, atol=1e-8)
    for p, h in enumerate(1e-5 * np.eye(2)[:, :, None]):
        slope = (evaluated(family, eta - h)[0] - evaluated(family, eta + h)[0]) / 2e-5
        np.testing.assert_allclose(found[1 + p], slope, rtol=1e-5, atol=1e-5)


def test_a_uniform_beta_gives_every_score_the_same_probability():
    eta = np.outer([0, special.logit(3**-0.5)], np.ones(5))
    found = evaluated(start_interval(np.arange(5.0), 5, Beta(low=0, high=4)).family, eta)
    np.testing.assert_allclose(found[0], np.log(5), rtol=1e-11)
