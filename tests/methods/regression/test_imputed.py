"""Multiple imputation for the reported associations."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.stats import ks_2samp

import riskfold
from benchmarks.imputation_coverage import SCENARIOS, estimates, simulate
from riskfold.core.splits import Resampling
from riskfold.features.design import learn_design
from riskfold.methods import method_class
from riskfold.methods.families import family_of
from riskfold.methods.regression.imputed import completed_matrices
from riskfold.methods.regression.linear import LinearMethod
from riskfold.methods.regression.logistic import LogisticMethod
from riskfold.outcomes import Score
from tests import studies
from tests.methods.regression.cohorts import FINAL, binary, cohort_of

pytestmark = pytest.mark.filterwarnings("ignore::riskfold.core.errors.DataWarning")


def completed(cohort, count=3):
    """(imputations, patients, columns), in the columns' own units."""
    design, family = learn_design(cohort)[0], family_of(cohort.outcome)
    matrices = completed_matrices(family, design, cohort, count, np.random.default_rng(0))
    return np.array(list(matrices)) * design.scale + design.centre


def titled(fit):
    return {exhibit.title: exhibit for exhibit in fit.exhibits}


@pytest.mark.parametrize("name", SCENARIOS)
def test_a_large_cohort_gives_the_true_slopes(name):
    scenario = replace(SCENARIOS[name], patients=4000)
    value, lower, upper = estimates(scenario, 1, imputations=5)[0].T
    assert (np.abs(value - list(scenario.slopes.values())) < 0.8 * (upper - lower)).all()


def test_fine_and_grays_model_of_the_competing_event_has_imputations_of_its_own():
    cohort = simulate(replace(SCENARIOS["fine_gray"], patients=4000), np.random.default_rng(1))
    swapped = replace(cohort, outcome=cohort.outcome.causes[1])
    fitted = method_class("fine_gray")(imputations=5).fit(swapped, FINAL).parameters
    assert [fitted[f"Competing event: {name}"].estimate for name in ("x", "x * v")] == approx(
        [0.7, 0.5], abs=0.1
    )


@pytest.mark.parametrize("shrinkage", ["firth", "ridge", "uniform"])
def test_shrunk_fits_are_pooled_too(shrinkage):
    cohort = simulate(SCENARIOS["logistic"], np.random.default_rng(0))
    plain, shrunk = (
        LogisticMethod(imputations=3, shrinkage=how).fit(cohort, FINAL) for how in ("none", shrinkage)
    )
    assert 0.9 < shrunk.parameters["x"].estimate / plain.parameters["x"].estimate < 1


def test_intervals_cover_where_filling_once_fails():
    scenario = SCENARIOS["logistic"]
    pooled, once = (estimates(scenario, 25, count)[:, 0] for count in (5, 0))
    covered = [np.mean((found[:, 1] < 1.5) & (found[:, 2] > 1.5)) for found in (pooled, once)]
    assert covered[0] >= 0.8 > 0.75 > covered[1]
    assert pooled[:, 0].mean() == approx(1.5, abs=0.1)


def test_predictions_are_those_of_the_model_without_imputations():
    cohort = simulate(SCENARIOS["logistic_interaction"], np.random.default_rng(0))
    pooled, again, once = (LogisticMethod(imputations=count).fit(cohort, FINAL) for count in (4, 4, 0))
    assert pooled.block.model_dump_json() == once.block.model_dump_json()
    assert pooled.equation == once.equation
    assert pooled.parameters == again.parameters != once.parameters
    assert "Which coefficients to quote" in titled(pooled).keys() - titled(once).keys()
    assert not LogisticMethod().fit(cohort, Resampling()).parameters


def test_complete_data_are_not_imputed():
    rng = np.random.default_rng(0)
    fit = LogisticMethod(imputations=9).fit(binary(rng.normal(size=(80, 2)), rng.random(80) < 0.5), FINAL)
    assert "Multiple imputation" not in titled(fit) and not fit.on_missing


def test_each_type_has_its_own_equation_and_only_possible_values():
    rng = np.random.default_rng(1)
    table = pd.DataFrame(
        {
            "age": rng.normal(60, 10, 400).round(),
            "crp": rng.lognormal(1, 1, 400),
            "nodes": rng.negative_binomial(0.5, 0.1, 400),
            "rating": rng.integers(1, 8, 400),
            "smoker": rng.integers(0, 2, 400),
            "ward": rng.choice(list("abc"), 400),
        }
    )
    gaps = rng.random(table.shape) < 0.25
    cohort = binary(table.mask(gaps), rng.logistic(size=400) < table.smoker)
    values = completed(cohort)
    assert values[:, :, :5][:, ~gaps[:, :5]] == approx(np.tile(cohort.x[:, :5][~gaps[:, :5]], (3, 1)))
    age, crp, nodes, rating, smoker, b, c = values.round(9).T
    assert (age == age.round()).all() and crp.min() > 0
    assert (nodes == nodes.round()).all() and nodes.min() == 0
    assert np.mean(nodes[gaps[:, 2]] == 0) == approx(0.32, abs=0.1)
    assert set(rating.ravel()) == set(range(1, 8))
    assert set(smoker.ravel()) == set((b + c).ravel()) == {0, 1}
    rows = titled(LogisticMethod(imputations=2).fit(cohort, FINAL))["Multiple imputation"].rows
    assert [row[1].split()[0] for row in rows] == [
        "Linear",
        "Linear",
        "Linear",
        "Ordinal",
        "Logistic",
        "Multinomial",
    ]


SHAPES = {
    "log-normal": np.exp,
    "two humps": lambda u: u + 2 * np.tanh(4 * u),
    "skewed to the left": lambda u: 5 - np.exp(-0.7 * u),
    "a floor": lambda u: np.maximum(u + 0.4, 0) ** 2,
    "a ceiling": lambda u: np.minimum(u, 0.8),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_imputed_numbers_have_the_shape_of_those_that_went_missing(shape):
    """The high ones go missing more often, by way of `w`."""
    rng = np.random.default_rng(4)
    w = rng.normal(size=4000)
    x, gaps = SHAPES[shape](0.7 * w + 0.7 * rng.normal(size=4000)), rng.logistic(size=4000) < 1.5 * w - 1
    cohort = binary(pd.DataFrame({"x": np.where(gaps, np.nan, x), "w": w}), rng.logistic(size=4000) < w)
    imputed = completed(cohort, 4)[:, gaps, 0].round(9)
    assert ks_2samp(imputed.ravel(), x[gaps].round(9)).statistic < 0.06


@pytest.mark.parametrize("absent", "AC")
@pytest.mark.parametrize("kind", ["number", "flag"])
def test_a_column_missing_in_a_whole_site_is_imputed_as_for_an_average_one(absent, kind):
    rng = np.random.default_rng(2)
    site, w = np.repeat(list("ABC"), 400), rng.normal(size=1200)
    x = 0.5 * w + rng.normal(size=1200) + (site == "B") * 0.5 - (site == "AC".replace(absent, "")) * 0.5
    x = x if kind == "number" else 1.0 * (x > 0)
    table = pd.DataFrame({"x": np.where(site == absent, np.nan, x), "w": w, "site": site})
    cohort = cohort_of(table, Score(x + w + 2.0 * (site == absent) + rng.normal(size=1200)))
    means = completed(cohort, 8)[:, site == absent, 0].mean(axis=1)
    assert np.abs(means - x[site == absent].mean()).max() < 0.2
    fit = LinearMethod(imputations=5).fit(cohort, FINAL)
    assert fit.parameters["x"].estimate == approx(1, abs=0.2)
    note = titled(fit)["1 variable missing in a whole group"]
    assert note.warning and "x is missing for every patient in 1 of the 3 categories of site" in note.caption


def test_with_random_clusters_the_sites_are_in_the_equations():
    rng = np.random.default_rng(3)
    site, shift = np.repeat(np.arange(12), 100), rng.normal(size=(2, 12))
    x = 1.5 * shift[0, site] + rng.normal(size=1200)
    y = x + 2 * shift[1, site] + rng.normal(size=1200)
    gaps = (rng.random(1200) < 0.4) | (site == 3)
    cohort = replace(cohort_of(pd.DataFrame({"x": np.where(gaps, np.nan, x)}), Score(y)), clusters=site)
    fit = LinearMethod(imputations=5, clusters="random").fit(cohort, FINAL)
    assert fit.parameters["x"].estimate == approx(1, abs=0.1)
    assert "1 of the 12 clusters" in titled(fit)["1 variable missing in a whole group"].caption


@pytest.mark.parametrize("seed", range(18))
def test_awkward_small_cohorts_get_finite_intervals(seed):
    rng = np.random.default_rng(seed)
    scenario = SCENARIOS[("logistic", "linear", "cox", "fine_gray", "ordinal", "multinomial")[seed % 6]]
    size = int(rng.integers(40, 120))
    x = rng.normal(size=size)
    table = pd.DataFrame(
        {
            "x": x,
            "twice": 2 * x,
            "rare": 1.0 * (np.arange(size) < 8),
            "heaped": np.maximum(rng.normal(size=size), 0) ** 3,
            "level": rng.choice(list("abcdef"), size),
            "huge": 1e9 + 1e6 * rng.standard_cauchy(size),
        }
    ).mask(rng.random((size, 6)) < rng.choice([0.02, 0.3, 0.8], 6))
    cohort = cohort_of(table, scenario.outcome(2 * x, rng)[0]).for_training()
    fit = method_class(scenario.method)(imputations=2).fit(cohort, FINAL)
    assert "Multiple imputation" in titled(fit)
    assert all(one.reason or one.lower < one.estimate < one.upper for one in fit.parameters.values())


def test_a_study_imputes_the_inputs_of_its_formulas_and_says_so():
    patients, _ = studies.simulate()
    patients.loc[::9, "age"] = np.nan
    predictors = ["rcs(age, 3) * smoker", "ldh / age", "log(ldh)", "ward == 'south'"]
    outcome = {"type": "binary", "value": "event_within(years, died, 2)"}
    content = studies.study("logistic", patients, predictors=predictors, outcomes={"y": outcome})
    model = riskfold.run(content, jobs=1, progress=False).results.outcomes["y"].models["m"]
    (table,) = (exhibit for exhibit in model.exhibits if exhibit.title == "Multiple imputation")
    assert {row[0] for row in table.rows} == {"age", "ldh", "ward == 'south'"}
    assert all(0 < row[2] < 1 for row in table.rows) and "Rubin’s rules" in model.on_imputations
