"""Figures worked by hand, and their properties."""

import math

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from riskfold import RiskfoldError, metrics
from riskfold.core.errors import DataError, FitError
from riskfold.core.estimate import Estimate
from riskfold.core.prediction import Prediction
from riskfold.metrics.links import linked_for_fitting
from riskfold.metrics.proportions import Z95
from riskfold.metrics.scores import pit_histogram
from riskfold.outcomes import Binary

nan = math.nan


def cohort(n, seed=0):
    rng = np.random.default_rng(seed)
    risk = 1 / (1 + np.exp(0.5 - rng.normal(size=n)))
    return 1.0 * (rng.random(n) < risk), risk


def test_censoring_weights_by_hand():
    # One of four is lost at 2, so those followed longer weigh 4/3. An event at the horizon is a case.
    outcome = metrics.survival([5, 2, 1, 4, 6], [0, 0, 1, 1, 1], horizons=4)
    (found,) = metrics.assess(outcome, [0.5, 0.9, 0.8, 0.5, 0.1])["at"]
    assert (found["patients"], found["events"], found["lost"]) == (5, 2, 1)
    assert found["observed"].estimate == approx(1 - 4 / 5 * 2 / 3)
    assert found["auc"].estimate == approx((1 * 1 + 4 / 3 * 0.75) / (1 + 4 / 3))
    assert found["brier"].estimate == approx((0.2**2 + 4 / 3 * (0.5**2 + 0.5**2 + 0.1**2)) / 5)


def test_an_event_within_a_horizon_is_the_same_as_a_window():
    rng = np.random.default_rng(1)
    time, event, risk = rng.integers(1, 9, 80).astype(float), rng.random(80) < 0.6, rng.random(80)
    y = np.where(event & (time <= 5), 1.0, np.where(time >= 5, 0.0, nan))
    (window,) = metrics.assess(metrics.survival(time, event, 5), risk)["at"]
    binary = metrics.assess(Binary(y, time, 5.0), risk)
    assert binary == {key: window[key] for key in binary}


def test_an_event_at_the_landmark_is_before_the_window():
    outcome = metrics.survival([1, 2, 3, 3, 4, 5], [1, 1, 1, 0, 1, 0], horizons=2, landmarks=1)
    (found,) = metrics.assess(outcome, [nan, 0.6, 0.3, 0.3, 0.2, 0.4])["at"]
    assert (found["patients"], found["events"], found["unanswered"]) == (5, 2, 0)
    assert found["auc"].estimate == approx((3 + 1.5) / 6)


def test_a_horizon_past_follow_up_says_so():
    outcome = metrics.survival([1, 2, 3, 4], [1, 0, 1, 0], horizons=[4, 4.5])
    found = metrics.assess(outcome, np.tile([[0.9], [0.5], [0.6], [0.1]], 2))
    assert found["at"][0]["auc"].estimate == found["auc"].estimate == 1
    assert found["at"][1]["brier"] == Estimate.undefined("no patient was followed to the horizon")


def test_the_variance_under_censoring_is_the_jackknife_s():
    rng = np.random.default_rng(2)
    x = rng.normal(size=300)
    onset, leaving = np.ceil(10 * rng.exponential(np.exp(-x))), np.ceil(rng.exponential(12, 300))
    outcome, risk = metrics.survival(np.minimum(onset, leaving), onset <= leaving, 10), 1 - np.exp(-np.exp(x))
    whole = metrics.assess(outcome, risk)
    others = [np.delete(np.arange(300), i) for i in range(300)]
    jackknife = [metrics.headline(outcome.take(rows), [Prediction(risk[rows, None])]) for rows in others]
    for name in ("auc", "brier"):
        error = np.std([figures[name] for figures in jackknife]) * math.sqrt(299)
        assert (whole[name].upper - whole[name].lower) / 2 / Z95 == approx(error, rel=0.03)


@pytest.mark.parametrize(
    ("y", "risk", "name", "reason"),
    [
        ([0, 0, 0], [0.1, 0.2, 0.3], "auc", "there are no events"),
        ([1, 1, 1], [0.1, 0.2, 0.3], "calibration_in_the_large", "every patient had the event"),
        ([0, 1, 0], [0.2, 0.2, 0.2], "calibration_slope", "the same prediction"),
        ([0, 1, 1], [0.1, 0.2, 0.3], "calibration_slope", "separate"),
        ([0, 1, 1], [0.1, 0.2, 0.3], "ppv", "no patient is predicted to have the event"),
        ([0, 1, 1], [0.1, 0.6, 0.3], "positive_likelihood_ratio", "no false positives"),
        ([0, 1, 1], [nan, nan, nan], "brier", "no answer"),
    ],
)
def test_an_undefined_figure_says_why(y, risk, name, reason):
    figure = metrics.assess(y, risk, threshold=0.5)[name]
    assert figure.estimate is None and reason in figure.reason


def test_a_perfect_auc_of_few_patients_keeps_a_wide_interval():
    assert metrics.auc([0, 0, 0, 1, 1, 1], [1, 2, 3, 4, 5, 6]).lower < 0.5


def test_patients_without_an_answer_are_counted():
    y, risk = cohort(60)
    found = metrics.assess(y, np.r_[[nan] * 10, risk[10:]], threshold=0.4)
    rest = metrics.assess(y[10:], risk[10:], threshold=0.4)
    found, rest = dict(found), dict(rest)
    assert (found.pop("unanswered"), rest.pop("unanswered")) == (10, 0)
    for name, figure in rest.items():
        assert found[name] == figure or found[name].model_dump() == approx(figure.model_dump())


def test_censoring_is_weighted_among_the_patients_with_an_answer():
    time, y = np.array([1.0, 2, 3, 5, 5, 5, 5]), np.array([1, nan, 1, 0, 0, 0, 0])
    group = np.array([0, 0, 0, 0, nan, nan, nan])
    found = metrics.assess(
        Binary(y, time, 4.0), Prediction(group + 0.5, predicted=group + 1, group=group, groups=("a",))
    )
    for figure in (found["observed"], found["ppv"], found["groups"]["a"]["rate"]):
        assert figure.estimate == approx(1 - 3 / 4 * 1 / 2)


def test_a_rule_without_risks_still_has_its_calls():
    call = np.array([1, 1, 0, 0, nan])
    found = metrics.assess(
        [1, 0, 0, 0, 1], Prediction(np.full(5, nan), predicted=call, group=call, groups=("a", "b"))
    )
    assert (found["patients"], found["unanswered"], found["ppv"].estimate) == (4, 1, 0.5)
    assert found["auc"].estimate is None


def test_repeats_are_averaged_and_count_each_patient_once():
    y, risk = cohort(200)
    assert metrics.auc(y, [risk] * 50).model_dump() == approx(metrics.auc(y, risk).model_dump())
    repeats = risk + np.random.default_rng(0).normal(0, 0.05, (10, 200))
    fixed, validated = metrics.auc(y, repeats), metrics.auc(y, repeats, folds=10)
    assert validated.estimate == approx(np.mean([metrics.auc(y, row).estimate for row in repeats]))
    assert validated.upper - validated.lower > 1.1 * (fixed.upper - fixed.lower)


def test_models_that_move_together_between_repeats_differ_by_nothing():
    y, risk = cohort(200)
    repeats = risk ** np.random.default_rng(0).uniform(0.5, 2, (10, 200))
    assert metrics.compare(y, repeats, repeats, folds=10)["brier"] == Estimate(estimate=0, lower=0, upper=0)


def test_models_are_compared_on_the_patients_whom_both_answer():
    y, risk = cohort(100)
    other = np.r_[[nan] * 30, risk[30:] ** 2]
    gain = metrics.compare(y, risk, other)
    assert (gain["patients"], gain["auc"].estimate, gain["auc"].p) == (70, 0, None)
    briers = [metrics.brier(y[30:], model[30:]).estimate for model in (risk, other)]
    assert gain["brier"].estimate == approx(briers[0] - briers[1])


def test_within_clusters_their_levels_do_not_matter():
    y, risk = cohort(300)
    clusters = np.arange(300) % 3
    shifted = np.log(risk / (1 - risk)) + np.array([-2.0, 0, 1])[clusters]
    found = Binary(y).statistics([Prediction(1 / (1 + np.exp(-shifted)))], clusters)
    aucs = [metrics.auc(y[clusters == k], risk[clusters == k]).estimate for k in range(3)]
    assert found["auc"].value == approx(np.average(aucs, weights=[y[clusters == k].var() for k in range(3)]))
    assert found["pooled_auc"].value == approx(metrics.auc(y, shifted).estimate)
    design = np.column_stack([shifted, np.eye(3)[clusters]])
    fit, slope = sm.Logit(y, design).fit(disp=0), found["calibration_slope"]
    assert (slope.value, slope.variance()) == approx((fit.params[0], fit.bse[0] ** 2), rel=1e-5)
    of_score = metrics.score(y).statistics([Prediction(shifted)], clusters)["calibration_slope"]
    assert of_score.value == approx(sm.OLS(y, design).fit().params[0])


def test_the_ratios_have_the_textbook_intervals():
    y, call = np.repeat([1, 0, 1, 0], [23, 33, 8, 37]), np.repeat([1, 1, 0, 0], [23, 33, 8, 37])
    found = metrics.assess(y, call, threshold=0.5)
    variances = {
        "positive_likelihood_ratio": 1 / 23 - 1 / 31 + 1 / 33 - 1 / 70,
        "negative_likelihood_ratio": 1 / 8 - 1 / 31 + 1 / 37 - 1 / 70,
        "diagnostic_odds_ratio": 1 / 23 + 1 / 33 + 1 / 8 + 1 / 37,
    }
    for name, variance in variances.items():
        assert found[name].upper / found[name].estimate == approx(math.exp(Z95 * math.sqrt(variance)))


@pytest.mark.parametrize("link", ["logit", "cloglog"])
def test_the_calibration_line_is_a_regression(link):
    y, risk = cohort(300)
    function = {"logit": sm.families.links.Logit, "cloglog": sm.families.links.CLogLog}[link]()
    fit = sm.GLM(y, sm.add_constant(function(risk**2)), sm.families.Binomial(function)).fit(tol=1e-13)
    assert metrics.calibration_line(Binary(y), Prediction(risk**2), link) == approx(fit.params, abs=1e-6)
    with pytest.raises(FitError, match="no events"):
        metrics.calibration_line(Binary(0 * y), Prediction(risk), link)


def test_calibration_copes_with_risks_of_zero_and_one():
    y, risk = np.repeat([1, 0, 1, 0], [9, 1, 2, 18]), np.repeat([1, 1, 0, 0], [9, 1, 2, 18])
    found = metrics.assess(y, risk)
    assert found["calibration_intercept"].estimate == approx(0, abs=1e-4)
    assert found["calibration_slope"].estimate == approx(math.log(9) / math.log(0.995 / 0.005), rel=1e-4)


def test_the_figures_of_a_score_by_hand():
    chances = np.array([[0.5, 0.5, 0], [0.25, 0.5, 0.25], [0, 0.5, 0.5], [0, 0.2, 0.8]])
    outcome, mean = metrics.score([1, 2, 2, 3], 1, 3), chances @ [1, 2, 3]
    prediction = Prediction(mean, lower=np.array([1.0, 1, 3, 2]), upper=np.full(4, 3.0), probabilities=chances)
    found = {name: getattr(f, "estimate", f) for name, f in metrics.assess(outcome, prediction).items()}
    observed, predicted = (np.log((v - 0.5) / (3.5 - v)) for v in (outcome.y, mean))
    expected = {
        "rmse": math.sqrt(0.54 / 4),
        "mae": 1.2 / 4,
        "r2": 1 - 0.54 / 2,
        "calibration_in_the_large": -0.8 / 4,
        "calibration_slope": np.polyfit(mean, outcome.y, 1)[0],
        "pseudo_r2": np.corrcoef(observed, predicted)[0, 1] ** 2,
        "rmse_logit": math.sqrt(np.mean((observed - predicted) ** 2)),
        "log_score": -math.log(0.5**3 * 0.8) / 4,
        "ranked_probability_score": (0.25 + 0.125 + 0.25 + 0.04) / 4,
        "interval_coverage": 3 / 4,
    }
    assert {name: found[name] for name in expected} == approx(expected)
    assert metrics.loss(outcome, prediction) == approx(expected["log_score"])
    assert metrics.loss(outcome, Prediction(mean)) == approx(0.54 / 4)
    assert pit_histogram(outcome, chances, 2) == approx([(1 + 0.5 + 1 + 0.3 / 0.8) / 4, (0.5 + 0.5 / 0.8) / 4])


def test_the_loss_is_the_log_loss():
    outcome = Binary(np.array([1.0, 0, 1]))
    assert metrics.loss(outcome, Prediction(np.array([0.5, 0.2, nan]))) == approx(-math.log(0.5 * 0.8) / 2)
    assert metrics.loss([1, 0, 1], [0.5, 0.2, nan]) == approx(-math.log(0.5 * 0.8) / 2)
    assert metrics.headline([1, 0, 1], [0.5, 0.2, 0.1])["auc"] == 0.5
    assert metrics.loss(outcome, Prediction(np.full(3, nan))) == math.inf


patients = st.lists(
    st.tuples(st.integers(0, 6), st.booleans(), st.sampled_from([0.0, 1e-4, 0.2, 0.5, 0.7, 1.0, nan])),
    min_size=1,
    max_size=25,
)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(patients, st.sampled_from(["binary", "score", "survival"]))
@pytest.mark.filterwarnings("error", "default::hypothesis.errors.HypothesisWarning")
def test_any_small_cohort_gives_ordered_intervals_that_the_headline_matches(rows, kind):
    time, event, risk = np.array(rows, dtype=float).T
    outcome = {
        "binary": Binary(event),
        "score": metrics.score(time, 0, 6),
        "survival": metrics.survival(time, event, 3),
    }[kind]
    prediction = Prediction(risk[:, None] if kind == "survival" else risk)
    found = metrics.assess(outcome, [prediction] * 2, threshold=0.5 if kind == "binary" else None, folds=5)
    found = found.get("at", [found])[0]
    for name, figure in found.items():
        assert name in metrics.NAMES
        if isinstance(figure, Estimate) and figure.lower is not None:
            assert figure.lower - 1e-9 <= figure.estimate <= figure.upper + 1e-9
    for name, value in metrics.headline(outcome, [prediction]).items():
        if name in found and found[name].estimate is not None:
            assert value == approx(found[name].estimate)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(patients)
def test_the_auc_counts_pairs_whatever_the_scale(rows):
    _, y, risk = np.nan_to_num(np.array([*rows, (0, 0, 0.2), (0, 1, 0.5)], dtype=float)).T
    pairs = np.sign(risk[y == 1, None] - risk[y == 0]).mean() / 2 + 0.5
    assert metrics.auc(y, risk).estimate == metrics.auc(y, risk**3 / 1000).estimate == approx(pairs)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: metrics.assess([0, 1], [20, 80]), r"`predicted\[0\]`, which is 20, is not a risk"),
        (lambda: metrics.assess([0, 1, 1], [0.2, 0.8]), "one value for each patient"),
        (lambda: metrics.assess(["no", "yes"], [0.2, 0.8]), "must hold numbers"),
        (lambda: metrics.assess(pd.Series([0, None, 1]), [0.2, 0.5, 0.8]), r"`observed\[1\]`.* is missing"),
        (lambda: metrics.assess([], []), "single column"),
        (lambda: metrics.assess([0, 1], [0.2, 0.8], threshold=50), "between 0 and 1"),
        (lambda: metrics.assess([0, 1], [0.2, 0.8], folds=1), "at least 2"),
        (lambda: metrics.auc([1, 2], [0.2, 0.8]), "Recode it as 0 and 1"),
        (lambda: metrics.survival([1, 2], [1, 2], 1), "neither 1"),
        (lambda: metrics.survival([-1, 2], [1, 0], 1), "negative"),
        (lambda: metrics.score([1, 9], 1, 7), "outside 1 to 7"),
        (lambda: metrics.wilson(10, 3), "not a share"),
        (lambda: metrics.predictive_values(55, 65, 0.5), "not percentages"),
        (lambda: metrics.sample_size_binary(5, 0.05, r2=0.6), "lies between 0 and 0.328"),
        (lambda: metrics.roc_curve(metrics.survival([1, 2], [1, 0], 1), [0.1, 0.2], window=1), "no window 1"),
    ],
)
def test_bad_input_gets_a_clear_message(call, message):
    with pytest.raises(RiskfoldError, match=message):
        call()


def test_a_window_with_few_events_is_left_out_of_the_means():
    outcome = metrics.survival([0.5, *[1.5] * 5, *[3] * 6], [1] * 6 + [0] * 6, horizons=[1, 2])
    risk = np.array([0.1, *[0.6] * 5, *[0.3] * 5, 0.7])[:, None] * [0.5, 1]
    found = metrics.assess(outcome, risk)
    early, late = found["at"]
    assert (early["auc"].estimate, found["auc"], found["brier"]) == (0, late["auc"], late["brier"])
    assert metrics.auc(outcome, risk) == late["auc"]
    assert metrics.headline(outcome, [Prediction(risk)])["auc"] == approx(late["auc"].estimate)
    # Where no window has enough, all count.
    rows = np.r_[0, 3:12]
    few = metrics.assess(outcome.take(rows), risk[rows])
    assert few["auc"].estimate == approx(few["at"][1]["auc"].estimate / 2)


def test_one_prorated_score_rules_out_probabilities_but_keeps_the_cells():
    y = np.tile([0.0, 1, 2, 3], 5)
    prediction = Prediction(1 + y / 3, probabilities=np.full((20, 4), 0.25))
    prorated = metrics.score(np.r_[y[:-1], 2.9], 0, 3)
    whole, found = (metrics.assess(outcome, prediction) for outcome in (metrics.score(y, 0, 3), prorated))
    assert whole.keys() - found.keys() == {"log_score", "ranked_probability_score"}
    assert found["rmse_logit"].estimate == approx(whole["rmse_logit"].estimate, rel=0.02)
    assert metrics.loss(prorated, prediction) == approx(found["rmse"].estimate ** 2)


@pytest.mark.parametrize("sure", [0.0, 1e-15, 1.0, 1 - 1e-15])
@pytest.mark.parametrize("rounded", [True, False])
def test_one_certainty_that_proved_wrong_does_not_decide_the_slope(sure, rounded):
    rng = np.random.default_rng(5)
    risk = rng.beta(2, 3, 1000)
    risk = risk.round(2).clip(0.01, 0.99) if rounded else risk
    event, clusters = 1.0 * (rng.random(1000) < risk), np.arange(1000) % 4

    def slopes(risk):
        outcome, prediction = Binary(event), Prediction(risk)
        return [
            metrics.assess(event, risk).calibration_slope.estimate,
            metrics.headline(outcome, [prediction])["calibration_slope"],
            metrics.calibration_line(outcome, prediction)[1],
            outcome.statistics([prediction], clusters)["calibration_slope"].value,
        ]

    wrong = np.argmin(np.where(event != round(sure), np.abs(risk - sure), 1))
    assert slopes(np.where(np.arange(1000) == wrong, sure, risk)) == pytest.approx(slopes(risk), abs=0.05)


def test_a_risk_of_zero_stays_among_the_lowest_where_the_event_is_rare():
    risk = np.r_[0, np.linspace(1e-4, 1e-3, 50)]
    assert np.argmin(linked_for_fitting(risk)) == 0


def test_a_model_that_is_often_certain_and_wrong_still_has_a_poor_slope():
    rng = np.random.default_rng(2)
    log_odds = rng.normal(size=1000)
    event = rng.logistic(size=1000) < log_odds
    slope = metrics.assess(event, 1 / (1 + np.exp(-20 * log_odds))).calibration_slope
    assert slope.estimate == pytest.approx(0.05, abs=0.02)


@pytest.mark.parametrize("codes", [(1, 2), (-1, 1), (0, 2), (0, 1, 9), (0, 1, 2)])
@pytest.mark.parametrize(
    "function",
    [metrics.assess, metrics.auc, metrics.calibration_curve, metrics.permutation_test, metrics.bootstrap],
)
def test_the_codes_of_an_event_are_not_taken_for_a_score(codes, function):
    with pytest.raises(DataError, match="Recode it as 0 and 1"):
        function(np.resize(codes, 30), np.linspace(0.1, 0.9, 30))


def test_a_score_of_few_values_is_still_a_score():
    y = np.resize([1, 2], 30)
    assert metrics.assess(metrics.score(y), y).r2.estimate == 1
    assert metrics.assess(10 * y, 10 * y).r2.estimate == 1


def test_net_benefit_by_hand():
    """At odds of one in four, two true positives and two false ones in every five patients are worth 1.5."""
    events, risks = [1, 1, 0, 0, 0] * 5, [0.9, 0.2, 0.5, 0.3, 0.1] * 5
    found = metrics.assess(events, risks, threshold=0.2)
    assert (found.threshold, found.net_benefit.estimate) == (0.2, pytest.approx(1.5 / 5))
    assert found.net_benefit_of_all.estimate == pytest.approx((2 - 3 / 4) / 5)
    assert metrics.assess(events, risks).net_benefit.estimate == pytest.approx(1 / 15)


def test_telling_clusters_apart_earns_no_r2_within_them():
    clusters = np.repeat([0, 1], 4)
    y = 10.0 * clusters + np.tile([-1, 1], 4)
    found = metrics.score(y).statistics([Prediction(10.0 * clusters)], clusters)
    assert (found["r2"].value, found["pooled_r2"].value) == pytest.approx((0, 25 / 26))
