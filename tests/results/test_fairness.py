"""Discrimination and calibration by sex, age and named groups."""

import numpy as np
import pandas as pd
import pytest

import riskfold
from riskfold.report.verdicts import statements


def patients(seed, n=1200, women_more_at_risk=0.0, older_by=0):
    rng = np.random.default_rng(seed)
    x, female = rng.normal(size=n), rng.random(n) < 0.5
    return pd.DataFrame(
        {
            "x": x,
            "Sex": np.where(female, "F", "M"),
            "AGE": rng.integers(40, 81, n) + older_by,
            "y": 1 * (rng.logistic(size=n) < x - 0.5 + women_more_at_risk * female),
        }
    )


def model(table, **more):
    study = {
        "predictors": ["x"],
        "data": {"patients": table},
        "outcomes": {"y": {"type": "binary", "value": "y"}},
        "validation": {"repeats": 1, "folds": 3},
        "models": {"m": {"method": "logistic"}},
    }
    return riskfold.run(study | more, jobs=1, progress=False).results.outcomes["y"].models["m"]


def test_sex_and_age_are_assessed_unasked_in_any_letter_case():
    fitted = model(patients(1))
    assert [group.trait.lower() for group in fitted.performance.subgroups] == ["sex", "sex", "age", "age"]
    assert fitted.verdict.finds("alike_across_subgroups")
    (table,) = (exhibit for exhibit in fitted.exhibits if exhibit.role == "fairness")
    assert {"AUC", "Calibration-in-the-large", "Calibration slope"} <= set(table.columns)


def test_risks_that_are_too_low_for_women_reach_the_verdict():
    fitted = model(patients(2, women_more_at_risk=1.0))
    (found,) = (one for one in statements(fitted) if one.question == "fairness")
    assert found.finding == "Performance differs between subgroups" and "for “F”" in found.grounds
    women, men = (group.figures.calibration_in_the_large.estimate for group in fitted.performance.subgroups[:2])
    assert women - men == pytest.approx(1.0, abs=0.3)


def test_an_external_cohort_is_cut_at_the_same_age():
    groups = model(patients(3), external={"older": {"patients": patients(4, older_by=8)}}).performance.subgroups
    own, external = ([g.label for g in groups if g.evaluation.cohort == name] for name in ("", "older"))
    assert own == external


def test_it_can_be_turned_off():
    assert not model(patients(1), report={"fairness": False}).verdict.on("fairness")


@pytest.mark.parametrize(("label", "size"), [(None, 80), ("X", 14)])
def test_an_unrecorded_or_tiny_group_is_shown_but_raises_no_alarm(label, size):
    table = patients(1)
    table.loc[: size - 1, "Sex"] = label
    table.loc[: size - 1, "y"] = 1 * (table.x[:size] < 0)
    fitted = model(table)
    assert (label or "(missing)") in [group.label for group in fitted.performance.subgroups]
    (found,) = (one for one in statements(fitted) if one.question == "fairness")
    assert found.tone == "good" and "between 0.6" in found.grounds
