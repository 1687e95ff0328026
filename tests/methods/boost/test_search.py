"""The screen's bounds hold, and pooling rows changes no step."""

import numba
import numpy as np
import pytest
from scipy.special import expit, logit

from riskfold.methods.boost.engine import boost
from riskfold.methods.boost.families.beta import start_at
from riskfold.methods.boost.learners import Knots, make_learners
from riskfold.methods.boost.screen import follow
from tests.methods.boost import plain


@numba.njit
def followed(screen, old, new, projections, moved):
    return follow(screen, old, new, projections, moved)


@pytest.mark.parametrize("patients", [3, 101, 300_000])
def test_screened_projections_are_within_their_error(patients):
    rng = np.random.default_rng(patients)
    signs = rng.choice([-1.0, 1.0], patients)
    z = np.c_[signs, rng.lognormal(0, 2, patients), np.arange(patients) == 1, np.zeros(patients)]
    learners = make_learners(z, patients, [])
    lines, screen = learners.lines[:, :patients], learners.screen
    # Noise; a change in one patient; and the changes that give the largest products.
    for change in (rng.normal(size=(2, patients)), 1e9 * lines[[3, 2]], 1e-9 * lines[:2]):
        found, moved = np.zeros((2, len(screen.units))), np.zeros(2)
        assert followed(screen, np.zeros_like(change), change, found, moved)
        np.testing.assert_allclose(moved, np.linalg.norm(change, axis=1))
        assert (abs(found[:, :5] - change @ lines.T) <= np.outer(moved, screen.errors[:5])).all()
    assert screen.errors[:2].max() < 0.02


@pytest.mark.parametrize("seed", range(3))
def test_pooled_columns_and_held_out_rows_follow_the_plain_algorithm(seed):
    rng = np.random.default_rng(seed)
    patients, train = 1500, 1100 + 7 * seed
    counts = rng.negative_binomial(0.3, [0.4, 0.03], (patients, 2))
    z = np.c_[counts, rng.normal(size=(patients, 12)).round(1), rng.lognormal(0, 1, patients)]
    z = (z - z[:train].mean(axis=0)) / z[:train].std(axis=0)
    mu, phi = expit(0.3 * np.tanh(z[:, 1]) + 0.3 * np.cos(2 * z[:, 2])), 6 * np.exp(0.3 * z[:, 3])
    y = rng.beta(mu * phi, (1 - mu) * phi).clip(1e-4, 1 - 1e-4)
    knots = [Knots(j, z[:train, j].min(), z[:train, j].max()) for j in range(z.shape[1])]
    learners, start = make_learners(z, train, knots), start_at(y, train)
    assert (learners.splines.pools < patients / 2).tolist() == [True] * 14 + [False]

    path = boost(start.family, learners, patients, start.offsets, 200, 0.1)
    fitted = np.arange(patients) < train
    expected = plain.boost(plain.beta(y), z, knots, (logit(y[:train].mean()), 0), 200, fitted, shorten=True)
    assert (path.parameter.tolist(), path.learner.tolist()) == (expected.parameter, expected.learner)
    np.testing.assert_allclose(path.loss, expected.loss, rtol=0, atol=1e-7)
    np.testing.assert_allclose(path.held_out_loss, expected.losses[:, train:].sum(axis=1), rtol=0, atol=1e-7)
