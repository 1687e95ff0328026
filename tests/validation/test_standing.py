"""Pooling folds must not break a model's ties."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import riskfold
from riskfold.core.prediction import Prediction
from riskfold.outcomes.binary import Binary
from riskfold.validation.standing import completed

OUTCOMES = {
    "logistic": ({"type": "binary", "value": "event"}, ["auc"]),
    "cart": ({"type": "binary", "value": "event"}, ["auc"]),
    "cox": ({"type": "survival", "time": "time", "event": "event", "horizons": [1]}, ["auc", "harrell_c"]),
    "ordinal": ({"type": "ordinal", "value": "grade", "levels": ["a", "b", "c"]}, ["ordinal_c"]),
    "multinomial": ({"type": "nominal", "value": "grade"}, ["pairwise_auc", "pdi"]),
}


@pytest.fixture(scope="module")
def table():
    """So strong an effect that every fold puts the two stages in the same order."""
    rng = np.random.default_rng(0)
    late = rng.integers(0, 2, 300)
    return pd.DataFrame(
        {
            "late": late,
            "event": 1 * (rng.random(300) < 0.2 + 0.55 * late),
            "time": rng.exponential(2 - 1.2 * late),
            "grade": np.array(["a", "b", "c"])[np.digitize(2 * late + rng.normal(size=300), [0, 1.3])],
        }
    )


def performance(table, method, predictors):
    content = {
        "predictors": predictors,
        "comparator": [],
        "data": {"patients": table},
        "outcomes": {"y": OUTCOMES[method][0]},
        "validation": {"repeats": 2, "inner_folds": 3},
        "models": {"m": {"method": method}},
    }
    return riskfold.run(content, jobs=1, progress=False)


@pytest.mark.parametrize("method", OUTCOMES)
def test_folds_that_rank_alike_discriminate_as_the_final_model_does(table, method):
    found = performance(table, method, ["late"]).results.outcomes["y"].models["m"].performance
    for name in OUTCOMES[method][1]:
        apparent, held_out = (getattr(own, name).estimate for own in (found.apparent, found.cross_validated))
        assert 0.45 < held_out == pytest.approx(apparent, abs=1e-9)


def test_a_few_groups_that_tell_nothing_do_not_beat_chance():
    rng, found = np.random.default_rng(1), []
    for _ in range(12):
        table = pd.DataFrame({"ward": rng.choice(list("abcd"), 400), "event": rng.integers(0, 2, 400)})
        run = performance(table, "logistic", ["ward"])
        found.append(run.results.outcomes["y"].models["m"].performance.cross_validated.auc.estimate)
    assert 0.45 < np.mean(found) < 0.52


def test_the_roc_curve_has_the_auc_as_its_area():
    """Two groups of twenty in two folds. Within each group, the risks rank the patients backwards."""
    y = np.repeat([0.0, 1, 0, 1], [15, 5, 5, 15])
    prediction = Prediction(
        np.repeat([0.3, 0.2, 0.8, 0.7], [15, 5, 5, 15]), standing=np.repeat([0.25, 0.75], 20)
    )
    outcome = Binary(y)
    curve = outcome.ranked([prediction]).roc()
    assert np.diff(curve.x) @ (curve.y[1:] + curve.y[:-1]) / 2 == pytest.approx(0.75)
    assert outcome.statistics([prediction])["auc"].value == outcome.headline([prediction])["auc"] == 0.75
    assert outcome.headline([Prediction(prediction.value)])["auc"] == 0.5625


def test_folds_without_ties_stand_among_the_pooled_predictions():
    nan = np.nan
    pooled = Prediction(np.array([0.3, 0.3, 0.1, 0.6, nan]), standing=np.array([0.5, 0.5, nan, nan, nan]))
    found = completed(pooled, SimpleNamespace(outcome=Binary(np.zeros(5))))
    assert found.standing == pytest.approx([0.5, 0.5, 0.125, 0.875, nan], nan_ok=True)
