"""With clusters, every model's figures are within them, and calibration is the mean over them."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import riskfold
from riskfold.report.results_text import abstract_section
from riskfold.report.summary import summary
from riskfold.report.verdicts import headline_text, statements
from riskfold.report.wording import figure_text


def trials(sizes, shifts, strength=1.0, seed=0):
    rng = np.random.default_rng(seed)
    trial = np.repeat(np.arange(len(sizes)), sizes)
    x, shift = rng.normal(size=len(trial)), np.array(shifts)[trial]
    odds = np.broadcast_to(strength, len(sizes))[trial] * x + shift
    onset = rng.exponential(np.exp(-odds))
    return pd.DataFrame(
        {
            "trial": trial,
            "x": x,
            "y": 1 * (rng.logistic(size=len(x)) < odds),
            "shift": shift,
            "onset": onset,
            "ended": 1,
        }
    )


def run(table, models, outcome=None):
    study = {
        "predictors": ["x"],
        "data": {"patients": table, "cluster": "trial"},
        "outcomes": {"y": outcome or {"type": "binary", "value": "y"}},
        "validation": {"repeats": 1, "folds": 3},
        "models": models,
    }
    return riskfold.run(study, jobs=1, progress=False).results


def test_calibration_does_not_follow_the_largest_trial():
    table = trials([3000, 200, 200, 200, 200], [-0.8, 0.6, 0.6, 0.6, 0.6])
    table["risk"] = 1 / (1 + np.exp(-table.x))
    model = run(table, {"m": {"method": "given", "risk": "risk"}}).outcomes["y"].models["m"]
    figures = model.performance.left_out_summary
    assert figures.pooled_calibration_in_the_large.estimate < -0.4
    assert figures.calibration_in_the_large.estimate == pytest.approx(0.32, abs=0.15)
    assert figures.calibration_in_the_large.sd == pytest.approx(0.63, abs=0.15)
    (said,) = (one for one in statements(model) if one.question == "calibration")
    assert f"{figures.calibration_in_the_large.estimate:.2f}" in said.grounds and "SD of" in said.grounds


def test_each_window_of_time_has_the_mean_over_trials_too():
    table = trials([1500, 150, 150, 150], [-0.5, 0.5, 0.5, 0.5])
    outcome = {"type": "survival", "time": "onset", "event": "ended", "horizons": [0.5, 1]}
    performance = run(table, {"m": {"method": "cox"}}, outcome).outcomes["y"].models["m"].performance
    for index, window in enumerate(performance.left_out_summary.at):
        own = [trial.at[index].calibration_in_the_large.estimate for trial in performance.left_out.values()]
        assert window.calibration_in_the_large.estimate == pytest.approx(np.mean(own), abs=0.08)
        assert window.pooled_calibration_in_the_large.estimate < np.mean(own) - 0.5


def test_a_rule_and_a_fitted_model_are_both_judged_within_trials():
    table = trials([300] * 4, [-2, -1, 1, 2], strength=0.5)
    table["risk"] = 1 / (1 + np.exp(-0.5 * table.x - table["shift"]))
    rows = summary(run(table, {"fitted": {"method": "logistic"}, "rule": {"method": "given", "risk": "risk"}}))
    assert rows[0].performance.split()[1] == rows[1].performance.split()[1]
    assert float(rows[1].performance.split()[1]) < roc_auc_score(table.y, table.risk) - 0.15


def test_a_weak_model_is_also_said_to_be_liable_to_fail_in_a_new_cluster():
    table = trials([600] * 5, [0] * 5, strength=[0, 0.1, 0.3, 0.5, 0.6])
    model = run(table, {"m": {"method": "logistic"}}).outcomes["y"].models["m"]
    assert model.performance.left_out_summary.auc.estimate < 0.6
    assert "May fail in a new cluster" in headline_text(model)


def test_with_two_trials_the_abstract_explains_its_intervals_and_gives_each_trial():
    results = run(trials([400, 400], [-0.3, 0.3]), {"m": {"method": "logistic"}})
    (text,) = ("".join(one.runs) for one in abstract_section(results).blocks if one.lead == "Results.")
    assert "Intervals are wide because only 2 clusters" in text
    for name, figures in results.outcomes["y"].models["m"].performance.left_out.items():
        assert f"{figure_text(figures.auc, 2)} in “{name}”" in text
