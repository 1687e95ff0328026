import numpy as np
import pandas as pd
import pytest

from riskfold import CartClassifier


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
