"""A saved model with a new intercept or baseline hazard alone."""

import numpy as np
import pytest
from pytest import approx

import riskfold
from riskfold.core.errors import StudyError
from tests.studies import simulate, study

pytestmark = pytest.mark.filterwarnings("ignore::riskfold.core.errors.DataWarning")


def updated(case, folder, patients, recalibrate="intercept", **changes):
    """The saved model, and the run that updates it to these patients."""
    first = riskfold.run(study(case, validation={"repeats": 0}, comparator=[]), folder, jobs=1, progress=False)
    saved = {"method": "saved", "file": folder / "models/y-m.json", "recalibrate": recalibrate}
    content = study(case, patients, models={"m": saved}, comparator=[], **changes)
    return first.models["y", "m"], riskfold.run(content, jobs=1, progress=False)


def complete(count):
    return simulate(count, seed=1)[0].dropna().query("30 < age < 80 and 100 < ldh < 600")


def test_every_patients_odds_change_by_the_factor_that_fits_the_event_rate(tmp_path):
    patients = complete(400).query("relapsed == 1 or index % 3 == 0")
    saved, run = updated("logistic", tmp_path, patients)
    before, after = (model.predict(patients).risk for model in (saved, run.models["y", "m"]))
    results = run.results.outcomes["y"].models["m"]
    shift = results.parameters["recalibration.intercept"].estimate
    assert np.log(after / (1 - after) * (1 - before) / before).to_numpy() == approx(shift) and shift > 0.5
    assert after.mean() == approx(patients.relapsed.mean())
    assert "new intercept alone" in results.description and results.performance.cross_validated.auc.estimate


def test_the_baseline_is_breslows_with_the_saved_sum_as_an_offset(tmp_path):
    patients = complete(400)
    patients["years"] = patients.years**2 + 1e-9 * np.arange(len(patients))
    saved, run = updated("cox", tmp_path, patients)
    before, after = (
        -np.log1p(-np.column_stack([model.predict(patients, landmark=0, horizon=h).risk for h in (1, 2)]))
        for model in (saved, run.models["y", "m"])
    )
    ratio, time = before[:, 0], patients.years.to_numpy()
    steps = patients.died.to_numpy() / ((time >= time[:, None]) @ ratio)
    assert after == approx(np.outer(ratio, [steps[time <= end].sum() for end in (1, 2)]), rel=1e-3)
    assert "new baseline hazard alone" in run.results.outcomes["y"].models["m"].description


def test_a_competing_event_that_the_saved_model_lacks_gets_a_baseline_too(tmp_path):
    patients = complete(400)
    patients["moved"] = (patients.died == 0) & (patients.years < 3)
    outcome = {"type": "survival", "time": "years", "event": "died", "competing": "moved", "horizons": [2]}
    figures = updated("cox", tmp_path, patients, outcomes={"y": outcome})[1].results.outcomes["y"].models["m"]
    assert figures.performance.apparent.at[0].observed_over_expected.estimate == approx(1, abs=0.05)


@pytest.mark.parametrize("case", ["linear", "boost"])
def test_a_scores_mean_prediction_becomes_its_mean(case, tmp_path):
    patients = complete(200)
    patients["severity"] = (patients.severity + 3).clip(upper=20)
    run = updated(case, tmp_path, patients)[1]
    assert run.models["y", "m"].predict(patients)["mean"].mean() == approx(patients.severity.mean())


def test_a_score_cannot_have_a_new_slope(tmp_path):
    with pytest.raises(StudyError, match='`recalibrate = "intercept"`'):
        updated("linear", tmp_path, complete(100), recalibrate=True)


def test_levels_get_their_observed_shares(tmp_path):
    patients = complete(300)
    results = updated("ordinal", tmp_path, patients)[1].results.outcomes["y"].models["m"]
    assert results.parameters["recalibration.slope"].estimate == 1
    for level in results.performance.apparent.by_level:
        assert level.observed_over_expected.estimate == approx(1)


@pytest.mark.parametrize("competing", ["moved", False])
def test_a_competing_risk_outlives_recalibration_only_where_patients_can_have_that_event(competing, tmp_path):
    patients = complete(400)
    patients["moved"] = (patients.died == 0) & (patients.years < 3)
    outcome = {"type": "survival", "time": "years", "event": "died", "competing": "moved", "horizons": [2]}
    settings = {"validation": {"repeats": 0}, "comparator": []}
    riskfold.run(study("cox", patients, outcomes={"y": outcome}, **settings), tmp_path, jobs=1, progress=False)
    settings["models"] = {"m": {"method": "saved", "file": tmp_path / "models/y-m.json", "recalibrate": True}}
    content = study("cox", patients, outcomes={"y": outcome | {"competing": competing}}, **settings)
    model = riskfold.run(content, jobs=1, progress=False).models["y", "m"]
    assert ("competing_risk" in model.predict(patients)) == bool(competing)
