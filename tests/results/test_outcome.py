"""The analysis of an outcome, through whole runs."""

import json

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import riskfold
from riskfold import metrics
from riskfold.core.errors import FitError
from riskfold.methods.regression.logistic import LogisticMethod
from riskfold.report.verdicts import headline_text
from tests.studies import study


def patients(n, seed):
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, n))
    risk, onset, leaving = 1 / (1 + np.exp(0.5 - x)), rng.exponential(np.exp(-x)), rng.exponential(3, n)
    return pd.DataFrame({
        "id": np.arange(n), "x": x, "z": z, "risk": risk, "y": 1 * (rng.random(n) < risk),
        "points": np.clip(np.round(10 + 2 * x + rng.normal(size=n)), 0, 20),
        "time": np.minimum(onset, leaving), "died": 1 * (onset <= leaving),
        "site": np.resize(["a", "b", "c", "d"], n), "sex": rng.choice(["f", "m"], n),
    })  # fmt: skip


def run(table, outcome, models, **more):
    study = {
        "predictors": ["x", "z"],
        "data": {"patients": table, "id": "id", "cluster": "site"},
        "outcomes": {"o": outcome},
        "validation": {"repeats": 2, "folds": 5, "inner_folds": 3},
        "models": models,
    }
    return riskfold.run(study | more, jobs=1, progress=False).results.outcomes["o"]


def exhibit(holder, title):
    (found,) = (exhibit for exhibit in holder.exhibits if exhibit.title == title)
    return found


BINARY = {"type": "binary", "value": "y"}


@pytest.fixture(scope="module")
def table():
    table = patients(240, 1)
    table.loc[table.site == "d", "y"] = 0
    table.loc[:2, "sex"] = "rare category"
    table.loc[200:, "risk"] = np.nan
    return table


@pytest.fixture(scope="module")
def binary(table):
    models = {
        "fitted": {"method": "logistic"},
        "net": {"method": "elastic_net"},
        "elsewhere": {"method": "given", "risk": "risk"},
    }
    more = {"external": {"abroad": {"patients": patients(100, 2)}}, "report": {"subgroups": ["sex", "x > 0"]}}
    return run(table, BINARY, models, **more)


def test_a_given_risk_has_the_figures_of_the_plain_arrays(binary, table):
    found, expected = binary.models["elsewhere"].performance.apparent, metrics.assess(table.y, table.risk)
    assert (found["patients"], found["unanswered"]) == (200, 40)
    assert found["auc"].model_dump() == approx(expected["auc"].model_dump())
    assert "Without a prediction" in exhibit(binary, "Discrimination and calibration").columns


def test_differences_are_on_shared_patients_and_mirror_each_other(binary):
    ours = binary.models["fitted"].differences["elsewhere"].cross_validated
    theirs = binary.models["elsewhere"].differences["fitted"].cross_validated
    assert ours["patients"] == 200
    assert (ours["auc"].lower, ours["auc"].p) == approx((-theirs["auc"].upper, theirs["auc"].p))
    assert binary.models["fitted"].differences["no_predictors"].external["abroad"]["auc"].lower > 0


def test_the_model_without_predictors_is_at_chance(binary):
    performance = binary.models["no_predictors"].performance
    for found in (performance.cross_validated, performance.left_out_summary):
        assert found["auc"].estimate == 0.5 and found["calibration_slope"].estimate is None
    assert not binary.models["no_predictors"].exhibits


def test_a_cluster_without_events_shows_its_counts(binary):
    performance = binary.models["fitted"].performance
    empty = performance.left_out["d"]
    assert (empty["patients"], empty["events"], empty["auc"].reason) == (60, 0, "there are no events")
    pooled = performance.left_out_summary["random_effects"]["auc"]
    assert pooled["clusters"] == 3 and pooled["prediction"].lower < pooled["mean"].lower
    assert exhibit(binary, "Performance in left-out clusters").panels[0].categories[:4] == ("a", "b", "c", "d")


def test_base_rates_do_not_lower_the_left_out_auc(binary):
    summary = binary.models["fitted"].performance.left_out_summary
    assert summary["auc"].estimate == approx(summary["random_effects"]["auc"]["mean"].estimate, abs=0.02)
    assert summary["pooled_auc"].estimate < summary["auc"].estimate - 0.1
    gain = binary.models["fitted"].differences["no_predictors"].left_out_summary["auc"]
    assert gain.estimate == approx(summary["auc"].estimate - 0.5)


def test_a_subgroup_of_three_is_not_described(binary):
    rows = exhibit(binary.models["fitted"], "Performance by subgroup, in other tests").rows
    assert [row[1].partition(": ")[2] for row in rows if row[0] == "Left-out clusters"] == [
        "f or other",
        "m",
        "No",
        "Yes",
    ]
    assert "rare category" not in json.dumps(
        [e.model_dump() for e in binary.exhibits if e.topic == "transport"]
    )


def test_decision_curves_use_held_out_predictions(binary):
    assert [panel.title for panel in exhibit(binary, "Decision curves").panels] == ["External: abroad"]
    assert exhibit(binary, "Decision curves, in other tests").panels[0].title == "Left-out clusters"


def test_the_evidence_that_needs_no_fits(binary):
    evidence = binary.models["net"].evidence
    test, abroad = (
        evidence["permutation_external"]["abroad"],
        binary.models["net"].performance.external["abroad"],
    )
    null_variance = 101 / (12 * abroad["events"] * (100 - abroad["events"]))
    assert test.estimate == abroad["auc"].estimate
    assert test.p == approx(stats.norm.sf(test.estimate, 0.5, np.sqrt(null_variance)), abs=0.001)
    assert evidence["selection"]["x"] == 1
    assert evidence["inner"]["outer"].estimate == approx(evidence["inner"]["inner"].estimate, rel=0.1)
    assert evidence["sample_size"]["required"] > 240 and exhibit(binary, "Too few patients").warning


def test_predictive_values_at_the_cohort_s_own_prevalence_are_the_observed(binary):
    model = binary.models["fitted"]
    rows = {row[0]: row for row in exhibit(model, "PPV and NPV at other prevalences").rows}
    _, ppv, npv, *_ = rows[f"{100 * binary.events / binary.patients:.0f}%"]
    observed = model.performance.left_out_summary
    assert (ppv.estimate, npv.estimate) == approx(
        (observed["ppv"].estimate, observed["npv"].estimate), abs=0.01
    )
    assert ppv.lower < ppv.estimate < ppv.upper and npv.lower < npv.estimate < npv.upper


def test_no_patient_s_risk_is_in_the_results(binary, table):
    numbers = []
    json.loads(binary.model_dump_json(), parse_float=lambda text: numbers.append(float(text)))
    assert not np.isin(np.round(numbers, 10), table.risk.round(10)).any()


def test_a_score():
    outcome = {"type": "score", "value": "points", "range": [0, 20]}
    results = run(patients(200, 3), outcome, {"line": {"method": "linear"}})
    found = results.models["line"].performance.cross_validated
    assert found["rmse"].lower < 1.04 < found["rmse"].upper and found["interval_coverage"].estimate >= 0.88
    assert exhibit(results, "PIT histograms").panels[0].series[0].y == approx([1] * 10, abs=0.5)
    assert results.models["line"].differences["no_predictors"].cross_validated["rmse"].upper < 0


def test_a_time_to_event():
    outcome = {"type": "survival", "time": "time", "event": "died", "horizons": 0.5, "landmarks": [0, 0.5, 1]}
    table = patients(300, 4)
    results = run(table, outcome, {"cox": {"method": "cox"}})
    windows = results.models["cox"].performance.left_out_summary["at"]
    assert [w["patients"] for w in windows] == [(table.time > t).sum() for t in (0, 0.5, 1)]
    line = exhibit(results, "AUC and prediction error over time").panels[0].series[0]
    assert line.y == tuple(w["auc"].estimate for w in windows)


def test_failed_folds_are_counted_and_shown(monkeypatch):
    fit = LogisticMethod.fit

    def failing(self, train, inner):
        if train.x.shape[1] == 2 and len(train) == 64 and 0 not in train.keys:
            raise FitError("It did not converge.")
        return fit(self, train, inner)

    monkeypatch.setattr(LogisticMethod, "fit", failing)
    results = run(
        patients(80, 5), BINARY, {"fitted": {"method": "logistic"}}, validation={"repeats": 1, "folds": 5}
    )
    model = results.models["fitted"]
    assert model.failed_folds == {"It did not converge.": 1} and exhibit(model, "Failed folds").warning
    assert model.performance.cross_validated["unanswered"] == 16
    assert model.differences["no_predictors"].cross_validated["patients"] == 64


def test_without_validation_everything_is_labelled_apparent():
    results = run(patients(80, 5), BINARY, {"fitted": {"method": "logistic"}}, validation={"repeats": 0})
    assert results.models["fitted"].performance.cross_validated is None
    assert exhibit(results, "ROC curves").panels[0].title == "Apparent (optimistic)"


def test_a_tiny_external_cohort_gives_only_its_size():
    tiny = patients(4, 6).assign(y=[0, 1, 0, 1])
    results = run(
        patients(80, 5), BINARY, {"fitted": {"method": "logistic"}}, external={"e": {"patients": tiny}}
    )
    assert not results.models["fitted"].performance.external
    assert (results.external["e"].patients, results.external["e"].events) == (4, None)
    assert exhibit(results, "An external cohort is too small to assess").warning


def test_a_model_that_uses_no_predictor_says_so_and_classifies_nobody():
    results = run(patients(200, 5), BINARY, {"stump": {"method": "cart", "cp": 0.9}})
    assert headline_text(results.models["stump"]).startswith(
        "No better than chance: the final model uses no predictor."
    )
    assert {row[0] for row in exhibit(results, "Classification").rows} == {"simple_regression"}


def test_a_predictor_that_gives_the_outcome_away_is_in_the_headline():
    table = patients(200, 5)
    results = run(table.assign(z=table.z + 5 * table.y), BINARY, {"fitted": {"method": "logistic"}})
    assert "may give the outcome away" in headline_text(results.models["fitted"])


def test_a_fixed_model_alone_is_never_called_cross_validated(table):
    results = run(table, BINARY, {"m": {"method": "given", "risk": "risk"}}, report={"subgroups": ["sex"]})
    for title in ("Performance by subgroup", "PPV and NPV by prevalence"):
        assert exhibit(results, title).caption.startswith("This study, not fitted here")


def test_unequal_base_rates_widen_the_left_out_brier_score(binary, table):
    found = binary.models["no_predictors"].performance
    clusters = [found.left_out[site]["brier"].estimate for site in "abcd"]
    margin = stats.t.ppf(0.975, 3) * stats.sem(clusters)
    brier = found.left_out_summary["brier"]
    assert (brier.upper - brier.lower) / 2 == approx(margin, rel=0.1)
    assert margin > 2 * (found.cross_validated["brier"].upper - found.cross_validated["brier"].estimate)


def test_a_tree_held_out_once_gets_the_jumps_between_its_parts(monkeypatch):
    def widths():
        table, validation = patients(1200, 1), {"repeats": 1, "folds": 5, "inner_folds": 3}
        models = {"tree": {"method": "cart"}, "fitted": {"method": "logistic"}}
        found = run(table, BINARY, models, validation=validation).models
        validations = [
            (m.performance.cross_validated, m.performance.left_out_summary) for m in map(found.get, models)
        ]
        return np.array(
            [[f["specificity"].upper - f["specificity"].lower for f in pair] for pair in validations]
        )

    tree, fitted = widths()
    monkeypatch.setattr("riskfold.results.outcome.validations.with_jumps", lambda estimates, *_: estimates)
    bare_tree, bare_fitted = widths()
    assert tree[0] > 1.5 * bare_tree[0]
    # Left-out clusters are the sample in any case, which shows most of the jumps already.
    assert tree[1] > bare_tree[1] > 1.5 * bare_tree[0]
    assert (fitted < 1.5 * bare_fitted).all()


def test_the_minimum_sample_size_counts_each_piece_of_a_spline_and_each_cell_of_a_crossing():
    content = study("logistic", predictors=["rcs(age, 4) * ward", "ldh"], validation={"repeats": 0})
    model = riskfold.run(content, jobs=1, progress=False).results.outcomes["y"].models["m"]
    assert model.evidence.sample_size.parameters == len(model.parameters) - 1 == 3 + 2 + 3 * 2 + 1
