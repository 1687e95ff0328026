"""Likelihood-ratio tests of terms where values are missing."""

from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from benchmarks.imputation_coverage import SCENARIOS, pooled, simulate
from riskfold.features.design import learn_design
from riskfold.methods import method_class
from riskfold.methods.families import family_of
from riskfold.methods.regression.estimation import solve
from riskfold.methods.regression.pooled_ratios import PooledRatios
from riskfold.outcomes import Binary
from tests.methods.regression.cohorts import FINAL, reference

MITML = reference("pooled_ratios")


@pytest.mark.parametrize(("key", "tested"), [("without_b_c", [1, 2]), ("without_a", [0])])
def test_it_agrees_with_mitml(key, tested):
    family = family_of(Binary(np.array(MITML["y"], dtype=float)))
    found = PooledRatios([solve(family, np.array(x)) for x in MITML["x"]]).test(np.array(tested))
    ratio, degrees, _, p = MITML[key]
    assert found == approx((ratio * degrees, degrees, p), rel=1e-6)


@pytest.mark.parametrize("name", ["logistic", "cox_competing", "ordinal", "multinomial"])
def test_imputations_that_agree_give_the_complete_datas_test(name):
    cohort = simulate(SCENARIOS[name], np.random.default_rng(0))
    solution, tested = solve(family_of(cohort.outcome), learn_design(cohort)[1]), np.array([1, 2])
    assert PooledRatios([solution] * 3).test(tested) == approx(solution.inference().test(tested), rel=1e-6)


def test_it_is_near_the_pooled_wald_test_where_effects_are_slight():
    slight = replace(SCENARIOS["cox"], slopes={"x": 0.1, "w": 0.1, "v": 0.0})
    inference, tested = pooled(slight, 0, 10)[0], np.array([0, 1])
    assert inference.test(tested).statistic == approx(inference.pooled.test(tested)[0], rel=0.05)


@pytest.mark.parametrize(
    ("name", "shrinkage", "words"),
    [
        ("logistic_flag", "none", "Pooled likelihood-ratio tests (D4)."),
        ("logistic_flag", "uniform", "Pooled likelihood-ratio tests (D4) before shrinkage."),
        ("logistic_flag", "firth", "Pooled Wald tests (D1)."),
        ("linear_rating", "none", "Pooled Wald tests (D1)."),
        ("fine_gray", "none", "Pooled Wald tests (D1)."),
    ],
)
def test_the_report_names_the_test(name, shrinkage, words):
    scenario = SCENARIOS[name]
    method = method_class(scenario.method)(imputations=3, shrinkage=shrinkage)
    exhibits = method.fit(simulate(scenario, np.random.default_rng(0)), FINAL).exhibits
    table = next(one for one in exhibits if one.title == "Tests of whole terms")
    assert table.caption.startswith(words) and table.rows[0][3] < 0.05
