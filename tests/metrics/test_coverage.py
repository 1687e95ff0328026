"""Intervals against simulated truth, and their parts by hand. `benchmarks.coverage` is the long version."""

from dataclasses import replace

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from benchmarks.coverage import coverage, table
from benchmarks.coverage_fits import statistics_of, validation_of
from benchmarks.coverage_scenarios import STUMP, Scenario
from riskfold import metrics
from riskfold.core.prediction import Prediction
from riskfold.metrics.accuracy import auc_estimate
from riskfold.metrics.assessment import Assessment
from riskfold.metrics.events import Events
from riskfold.metrics.pooling import for_new_clusters, pooled_as
from riskfold.metrics.statistic import mean_of
from riskfold.outcomes import Binary
from tests.metrics.test_figures import cohort


def test_a_trees_classification_is_covered_with_few_repeats():
    found = coverage({"tree": Scenario("binary", 200, 4, 0.4, -0.5, folds=5, methods=STUMP)}, 50)
    shares = found[(found.method == "stump") & found.figure.isin(["sensitivity", "specificity"])]
    assert shares.groupby("validation").covered.mean().min() >= 0.92
    assert found.groupby("figure").covered.mean().min() >= 0.92
    assert table(found).loc[(False, "auc"), "10"].endswith("%)")


def test_unequal_clusters_cover_the_final_model_in_new_ones():
    scenario = Scenario("survival", 150, 4, 0.8, competing=0.3, clusters=(5, 3, 2, 1), methods=("cox",))
    covered = coverage({"clusters": scenario}, 25).groupby("figure").covered.mean()
    assert covered[["auc", "uno_c", "brier", "observed", "observed_over_expected"]].mean() >= 0.92


def test_equal_clusters_give_the_t_interval_of_their_means():
    rng, clusters = np.random.default_rng(0), np.arange(4).repeat(500)
    errors = rng.normal(size=2000) + np.array([-1.0, 0.2, 0.5, 2.0])[clusters]
    found = for_new_clusters({"calibration_in_the_large": mean_of(errors, np.ones(2000))}, clusters)
    figure, means = found["calibration_in_the_large"].figure(4), errors.reshape(4, -1).mean(axis=1)
    assert figure.upper - figure.estimate == approx(stats.t.ppf(0.975, 3) * stats.sem(means), rel=1e-3)


def test_a_clusters_influence_on_the_auc_within_clusters_is_its_departure():
    y, risk, clusters = np.tile([0.0, 1.0], 20), np.tile([0.2, 0.8], 20), np.arange(2).repeat(20)
    risk[20:] = 0.5
    auc = auc_estimate(Events.known(y).within(clusters), risk)
    assert auc.value == 0.75
    assert np.bincount(clusters, auc.influence) == approx([0.125, -0.125])


def test_models_that_agree_on_a_few_cases_may_yet_differ():
    y, risk = np.repeat([1, 0], [10, 90]), np.tile([0.2, 0.6], 50)
    gap = metrics.compare(y, risk, risk + 0.01, threshold=0.4).sensitivity
    assert (gap.estimate, gap.upper) == approx((0, 1.96 * np.sqrt(2) / 10), abs=1e-4)


def test_small_samples_of_skewed_scores_are_covered():
    rng = np.random.default_rng(1)
    means = rng.normal(20, 2, size=(601, 60))
    scores = np.clip(np.round(means + 2.5 * (rng.gamma(4, size=means.shape) - 4)), 0, 60)
    truth = metrics.assess(metrics.score(scores.ravel(), 0, 60), means.ravel())
    found = [metrics.assess(metrics.score(y, 0, 60), mean) for y, mean in zip(scores, means, strict=True)]
    for key in ("r2", "rmse", "pseudo_r2", "rmse_logit"):
        assert np.mean([one[key].lower <= truth[key].estimate <= one[key].upper for one in found]) >= 0.92


@pytest.mark.parametrize("clusters", [6, 15])
def test_a_new_cluster_is_covered_where_the_spread_is_often_estimated_as_zero(clusters):
    rng, errors = np.random.default_rng(0), np.geomspace(0.6, 1.6, clusters)
    found = [
        metrics.random_effects(rng.normal(0, np.hypot(errors, 0.8)), errors).prediction for _ in range(300)
    ]
    assert np.mean([np.diff(stats.norm.cdf([one.lower, one.upper], 0, 0.8)) for one in found]) >= 0.92


def test_the_log_score_of_a_fitted_spread_is_covered():
    """The model is a normal distribution, fitted to 80 skewed values of mean 0 and variance 1."""
    rng, covered = np.random.default_rng(0), []
    for y in (rng.gamma(4, size=(600, 80)) - 4) / 2:
        means = (y.sum() - y) / 79
        variances = (y @ y - y**2 - 79 * means**2) / 78
        left_out = mean_of((np.log(variances) + (y - means) ** 2 / variances) / 2, np.ones(80), "density")
        figure = replace(left_out, long_tailed=True, repeats=10).figure(10)
        truth = (np.log(y.var(ddof=1)) + (1 + y.mean() ** 2) / y.var(ddof=1)) / 2
        covered.append(figure.lower < truth < figure.upper)
    assert np.mean(covered) >= 0.93


def _figures(y, prediction, **how):
    validation = validation_of(Binary(y), {"model": [prediction]}, folds=4, **how)
    return Assessment.of(statistics_of(validation)["model"], 4)


@pytest.fixture
def held_out():
    y, risk = cohort(400)
    return 1.0 * y, Prediction(risk, predicted=1.0 * (risk > risk.mean()))


def test_a_constant_final_model_has_no_interval_for_what_other_fits_classified(held_out):
    figures = _figures(*held_out, constant={"model"})
    assert figures.sensitivity.estimate and figures.sensitivity.lower is None and figures.auc.lower


def test_nor_for_how_other_fits_ranked_left_out_clusters(held_out):
    clusters = np.arange(400) % 4
    figures = _figures(*held_out, constant={"model"}, clusters=clusters, parts={"model": clusters})
    assert figures.discrimination_slope.lower is None and figures.brier.lower


def test_the_calibration_slope_across_left_out_clusters_has_no_interval(held_out):
    clusters = np.arange(400) % 4
    figures = _figures(*held_out, clusters=clusters, parts={"model": clusters})
    assert figures.pooled_calibration_slope.lower is None and figures.calibration_slope.lower


def test_the_share_that_other_fits_could_predict_has_no_interval(held_out):
    y, prediction = held_out
    abstaining = replace(prediction, predicted=np.where(np.arange(400) % 5, prediction.predicted, np.nan))
    figures = _figures(y, abstaining)
    assert (figures.coverage.estimate, figures.coverage.lower) == (approx(0.8), None)
    assert Assessment.of(Binary(y).statistics([abstaining])).coverage.lower < 0.8


@pytest.mark.parametrize(
    ("count", "empty", "reported"), [(4, 0, True), (4, 1, False), (25, 6, True), (25, 7, False)]
)
def test_clusters_that_met_fits_without_predictors_leave_no_interval(held_out, count, empty, reported):
    (y, prediction), clusters = held_out, np.arange(400) % count
    flat = replace(prediction, value=np.where(clusters < empty, 0.3, prediction.value))
    auc = _figures(y, flat, clusters=clusters, parts={"model": clusters}).auc
    each = [auc_estimate(Events.known(y[k::count]), flat.value[k::count]) for k in range(count)]
    for figure in auc, pooled_as(auc, each, "bounded").mean:
        assert figure.estimate > 0.5 and (figure.lower is not None) == reported
