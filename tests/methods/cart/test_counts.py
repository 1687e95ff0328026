import numba
import numpy as np
import pandas as pd
import pytest

from riskfold import CartClassifier
from riskfold.methods.cart.counts import count, make_counter
from riskfold.methods.cart.ranks import rank


@pytest.mark.parametrize("columns", [3, 63, 70])
def test_counting_many_predictors_at_once_gives_the_same_tree(columns, monkeypatch):
    rng = np.random.default_rng(columns)
    z = rng.normal(size=(3000, 1)) + rng.normal(size=(3000, columns))
    y = rng.logistic(size=3000) < z[:, 0] + z[:, 1]
    x = pd.DataFrame(z.round()).add_prefix("x").assign(measure=z[:, 0] + rng.normal(size=3000))
    x = x.assign(ward=rng.choice(list("abcd"), 3000)).mask(rng.random((3000, columns + 2)) < 0.1)
    counted = CartClassifier(cp=0, max_depth=5).fit(x, y).tree_
    monkeypatch.setattr("riskfold.methods.cart.counts.FEW_VALUES", -1)
    assert len(counted.nodes) > 30
    assert CartClassifier(cp=0, max_depth=5).fit(x, y).tree_ == counted


@pytest.mark.parametrize(("patients", "columns"), [(1, 1), (700, 5), (300, 130)])
def test_counts_are_right_past_a_byte_and_across_blocks(patients, columns):
    rng = np.random.default_rng(columns)
    x = rng.integers(0, rng.choice([1, 2, 9, 64, 65], columns), (patients, columns)).astype(float)
    x[1:][rng.random((patients - 1, columns)) < 0.1] = np.nan
    ranks, rows = rank(x, np.zeros(columns, bool)), rng.integers(patients, size=900)
    counter = make_counter(ranks)
    numba.njit(lambda *given: count(*given))(counter.table, counter.values, rows, counter.counts[0])
    for j, place in enumerate(counter.places):
        values = ranks.values_of(j)
        assert (place >= 0) == (len(values) <= 64)
        if place >= 0:
            expected = (x[rows, j][:, None] == values).sum(axis=0)
            np.testing.assert_array_equal(counter.counts[0, : len(values), place], expected)
