"""With clusters, the plots and net benefit rest on the same basis as the headline figure."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

import riskfold
from riskfold.core.prediction import Prediction
from riskfold.metrics.assessment import Assessment
from riskfold.metrics.cluster_curves import WithinClusters
from riskfold.metrics.clusters import benefit_by_cluster
from riskfold.outcomes.binary import Binary
from riskfold.report.answer import answer

OUTCOMES = {
    "binary": {"type": "binary", "value": "y"},
    "survival": {"type": "survival", "time": "time", "event": "ended", "horizons": [0.7]},
    "ordinal": {"type": "ordinal", "value": "grade"},
    "nominal": {"type": "nominal", "value": "grade"},
    "score": {"type": "score", "value": "score"},
}


def sites(strength, size=400):
    """Eight sites, whose risks run from 10% to 90%. `x` gives the site away, and adds `strength` within it."""
    rng = np.random.default_rng(1)
    site = np.repeat(np.arange(8), size)
    level, noise = np.linspace(-2.2, 2.2, 8)[site], rng.normal(0, 0.5, len(site))
    odds = level + strength * noise
    score, onset = odds + rng.logistic(size=len(site)), rng.exponential(np.exp(-0.7 * odds))
    lost = rng.exponential(3, len(site))
    columns = {"site": site, "x": level + noise, "y": 1 * (score > 0), "score": score}
    columns |= {"grade": np.digitize(score, [-1, 1]), "time": np.minimum(onset, lost), "ended": onset < lost}
    return pd.DataFrame(columns)


def run(table, outcome, model=None):
    method = {"binary": "logistic", "survival": "cox", "nominal": "multinomial", "score": "linear"}
    study = {
        "predictors": ["x"],
        "comparator": [],
        "data": {"patients": table, "cluster": "site"},
        "outcomes": {"y": outcome},
        "validation": {"repeats": 1, "folds": 2},
        "models": {"m": model or {"method": method.get(outcome["type"], "ordinal")}},
    }
    return riskfold.run(study, jobs=1, progress=False).results.outcomes["y"]


def panels(outcome, role):
    return next((one.panels for one in outcome.exhibits if one.role == role), ())


def line(panel, label="m"):
    series = next(one for one in panel.series if one.label == label)
    return np.array(series.x), np.array(series.y)


def area(x, y):
    return np.diff(x) @ (y[1:] + y[:-1]) / 2


@pytest.mark.parametrize("kind", OUTCOMES)
def test_a_model_that_only_tells_sites_apart_is_useless_in_every_plot(kind):
    outcome = run(sites(0), OUTCOMES[kind])
    whole = outcome.models["m"].performance.left_out_summary
    parts = whole.at or whole.by_level or [whole]
    assert outcome.advice.model is None
    assert len(panels(outcome, "calibration")) == len(parts)
    for part, panel in zip(parts, panels(outcome, "calibration"), strict=True):
        tenths = panel.series[1]
        for y in (tenths.y, np.interp(tenths.x, *line(panel))):
            assert np.polyfit(tenths.x, y, 1)[0] == pytest.approx(part.calibration_slope.estimate, abs=0.2)
    assert whole.calibration_slope.lower < 0 < whole.calibration_slope.upper < 0.7
    if kind == "score":
        return
    assert parts[0].pooled_auc.estimate > 0.72
    for part, roc, decision in zip(
        parts, *(panels(outcome, r) for r in ("discrimination", "decision")), strict=True
    ):
        assert area(*line(roc)) == pytest.approx(part.auc.estimate, abs=0.003) == pytest.approx(0.5, abs=0.04)
        assert (line(decision)[1] < line(decision, "Act by cluster")[1] + 0.015).all()
        assert part.net_benefit.estimate < part.net_benefit_by_cluster.estimate + 0.005
        assert part.scaled_brier.estimate < 0
        for label, figure in (("m", part.net_benefit), ("Act by cluster", part.net_benefit_by_cluster)):
            assert np.interp(part.threshold, *line(decision, label)) == pytest.approx(
                figure.estimate, abs=0.005
            )
    if kind == "nominal":
        assert whole.pdi.estimate == pytest.approx(1 / 3, abs=0.03)
    if kind == "binary":
        assert whole.balanced_accuracy.estimate == pytest.approx(0.5, abs=0.02)
        gain = f"{100 * whole.net_benefit_by_cluster.estimate:.1f} for acting on everyone or nobody"
        assert gain in answer(outcome).benefit[0] and " to " not in answer(outcome).benefit[0]


def test_a_true_model_lies_on_the_diagonal_with_the_area_and_distance_of_its_table():
    outcome = run(sites(1, 1500), OUTCOMES["binary"])
    whole = outcome.models["m"].performance.left_out_summary
    assert area(*line(panels(outcome, "discrimination")[0])) == pytest.approx(whole.auc.estimate, abs=0.002)
    x, y = line(panels(outcome, "calibration")[0])
    assert np.abs(y - x).max() < 0.025
    (chart,) = (one for one in outcome.exhibits if one.role == "calibration")
    assert f"m {whole.ici.estimate:.3f}" in chart.caption


def unequal_sites(shifts):
    rng = np.random.default_rng(2)
    site = np.repeat(np.arange(5), [6000, 600, 600, 600, 600])
    x = rng.normal(size=len(site))
    y = 1.0 * (rng.logistic(size=len(x)) < x + np.array(shifts)[site])
    female = rng.random(len(x)) < np.where(site == 0, 0.8, 0.3)
    return pd.DataFrame({"site": site, "x": x, "y": y, "risk": expit(x), "female": 1 * female})


def test_calibration_is_the_mean_over_sites_in_the_plot_and_in_each_subgroup():
    outcome = run(unequal_sites([-0.8, *[0.6] * 4]), OUTCOMES["binary"], {"method": "given", "risk": "risk"})
    smooth = panels(outcome, "calibration")[0].series[0]
    middle, lower, upper = (np.interp(0.5, smooth.x, part) for part in (smooth.y, smooth.lower, smooth.upper))
    assert logit(middle) == pytest.approx(0.32, abs=0.1)
    true = expit(np.array([-0.8, *[0.6] * 4]))
    assert (upper - lower) / 2 == pytest.approx(1.96 * true.std(ddof=1), rel=0.3)
    # Pooled, the women would follow the large site, and the model would seem unfair.
    levels = [
        one.figures.calibration_in_the_large.estimate for one in outcome.models["m"].performance.subgroups
    ]
    assert levels == pytest.approx([0.32, 0.32], abs=0.15)
    assert outcome.models["m"].verdict.finds("alike_across_subgroups")


def within(y, risk, site):
    return WithinClusters(Binary(np.asarray(y, float)).ranked([Prediction(np.asarray(risk, float))]), site)


def test_the_band_is_narrow_where_sites_agree():
    table = unequal_sites([0] * 5)
    curve = within(table.y, table.risk, table.site.to_numpy()).smooth()
    assert (curve.upper - curve.lower).max() < 0.12


@pytest.mark.parametrize("groups", [None, 3])
def test_the_area_is_the_auc_with_many_small_sites_too(groups):
    rng = np.random.default_rng(3)
    site = np.repeat(np.arange(30), rng.integers(5, 20, 30))
    x = rng.normal(size=len(site)) + rng.normal(size=30)[site]
    y = 1.0 * (rng.logistic(size=len(x)) < x + rng.normal(size=30)[site])
    risk = expit(np.digitize(x, [-0.5, 0.5]) - 1.0 if groups else x)
    auc = Binary(y).statistics([Prediction(risk)], site)["auc"].value
    assert area(*within(y, risk, site).roc()[:2]) == pytest.approx(auc, abs=0.005)


def test_a_small_group_of_one_site_leaves_no_trace_beyond_its_figures():
    """Two sets of outcomes with the same events and AUC in each site, but not in the group of three."""
    risk, site = np.repeat([0.1, 0.3, 0.5] * 2, [20, 3, 20, 30, 30, 30]), np.repeat([0, 1], [43, 90])

    def roc(events):
        sizes = [20, 3, 20, 30, 30, 30]
        y = np.concatenate([np.arange(n) < k for n, k in zip(sizes, [*events, 3, 9, 15], strict=True)])
        return np.array(within(y, risk, site).roc()[:2])

    np.testing.assert_allclose(roc([4, 0, 12]), roc([3, 2, 11]))


def test_the_luck_of_small_sites_is_not_taken_for_knowledge_of_them():
    rng = np.random.default_rng(4)
    y, site = 1.0 * (rng.random(600) < 0.3), np.arange(600) // 10
    assert benefit_by_cluster(y, np.ones(600), site, np.array([y.mean()]))[0] < 0.02


def test_a_site_s_hidden_net_benefit_does_not_follow_from_the_others():
    table = sites(1, 100)
    table["risk"] = np.where(
        table.site == 0, np.where(table.index < 2, 0.6, 0.1), expit(table.x - table.x.mean())
    )
    outcome = run(table, OUTCOMES["survival"] | {"threshold": 0.5}, {"method": "given", "risk": "risk"})
    performance = outcome.models["m"].performance
    assert performance.left_out_summary.at[0].defined("net_benefit")
    assert not any(site.at[0].defined("net_benefit") for site in performance.left_out.values())


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(60))
def test_any_sites_give_finite_figures_and_curves_that_stay_in_range(seed):
    rng = np.random.default_rng(seed)
    site = np.repeat(np.arange(4), rng.choice([1, 3, 6, 40], 4))
    y = 1.0 * (rng.random(len(site)) < rng.choice([0, 0.05, 0.5, 1], 4)[site])
    risk = rng.choice(rng.choice([0, 1, *rng.random(50)], rng.choice([1, 2, 200])), len(site))
    risk[rng.random(len(site)) < rng.choice([0, 0, 0.5, 1])] = np.nan
    figures = Assessment.of(Binary(y).statistics([Prediction(risk)], site))
    assert abs(figures.calibration_in_the_large.estimate or 0) < 50
    curves = within(y, risk, site)
    for curve in (curves.roc(), curves.binned(), curves.smooth()):
        assert all(((part > -1e-9) & (part < 1 + 1e-9)).all() for part in curve)
    assert (np.diff(curves.roc().y) > -1e-9).all()
