import numpy as np
import pandas as pd
import pytest

import riskfold
from riskfold.core.errors import FitError
from riskfold.methods.regression.logistic import LogisticMethod
from riskfold.validation.clusters import left_out_sets
from tests.studies import simulate, study


def run(content, **options):
    return riskfold.run(content, **{"jobs": 1, "progress": False} | options)


def test_clusters_and_external_cohorts_are_assessed():
    content = study("logistic", external={"abroad": {"patients": simulate(90, seed=5)[0]}})
    content["data"]["cluster"] = "site"
    performance = run(content).results.outcomes["y"].models["m"].performance
    assert {site: figures["patients"] for site, figures in performance.left_out.items()} == dict(
        simulate()[0].site.value_counts()
    )
    assert performance.external["abroad"]["patients"] == 90


def test_small_clusters_are_bundled_and_lose_their_names():
    sets = left_out_sets(pd.Categorical(["big"] * 9 + ["large"] * 5 + ["x"] * 3 + ["y"] * 2 + [None]))
    assert sets.value_counts().to_dict() == {"big": 9, "large": 5, "(small clusters)": 6}
    many = left_out_sets(pd.Categorical(np.repeat(np.arange(200), 6).astype(str)))
    assert len(many.categories) == 30
    assert left_out_sets(pd.Categorical(["only"] * 20)) is None


def test_a_failed_fold_is_counted_and_its_patients_are_unanswered(monkeypatch):
    fit = LogisticMethod.fit

    def failing(self, train, inner):
        if train.x.shape[1] and inner.seed[-1] == 0:
            raise FitError("No luck.")
        return fit(self, train, inner)

    monkeypatch.setattr(LogisticMethod, "fit", failing)
    model = run(study("logistic")).results.outcomes["y"].models["m"]
    assert (model.folds, model.failed_folds) == (3, {"No luck.": 1})
    assert model.performance.cross_validated["unanswered"] == 80


def test_a_list_for_any_setting_is_chosen_by_inner_validation():
    model = {"method": "chaid", "min_parent": [1000, 30], "min_child": 10}
    assert len(run(study("chaid", models={"m": model})).results.outcomes["y"].models["m"].rules) > 1


def test_noise_with_selection_and_tuning_gives_chance():
    aucs = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        table = (
            pd.DataFrame(rng.normal(size=(100, 40))).add_prefix("x").assign(id=range(100), relapsed=[0, 1] * 50)
        )
        content = study("svm", table, predictors=[f"x{j}" for j in range(40)])
        aucs.append(run(content).results.outcomes["y"].models["m"].performance.cross_validated["auc"].estimate)
    assert np.mean(aucs) == pytest.approx(0.5, abs=0.06)


def test_any_number_of_workers_gives_the_same_results():
    content = study("svm", evidence={"optimism": 4})
    content["models"]["tree"] = {"method": "cart"}
    assert run(content, jobs=2).results.model_dump_json() == run(content).results.model_dump_json()


def test_given_risks_alone_give_figures_with_intervals():
    patients = simulate()[0].assign(risk=lambda table: 1 / (1 + np.exp((58 - table.age) / 8)))
    content = study("logistic", patients, predictors=[], models={"m": {"method": "given", "risk": "risk"}})
    figures = run(content).results.outcomes["y"].models["m"].performance.apparent
    assert figures["brier"].estimate == pytest.approx(((patients.risk - patients.relapsed) ** 2).mean())
    assert figures["auc"].lower < figures["auc"].estimate < figures["auc"].upper


@pytest.mark.parametrize("case", ["logistic", "cox"])
def test_a_saved_model_is_validated_and_recalibrated_at_a_new_site(case, tmp_path):
    there = simulate(600, seed=9)[0].assign(age=lambda table: table.age + 15)
    first = run(study(case, external={"there": {"patients": there}}), out=tmp_path / "first")
    saved = {"method": "saved", "file": tmp_path / "first/models/y-m.json"}
    second = run(study(case, there, predictors=[], models={"old": saved, "new": saved | {"recalibrate": True}}))
    old, new = (second.results.outcomes["y"].models[name].performance for name in ("old", "new"))
    assert (
        old.apparent["brier"] == first.results.outcomes["y"].models["m"].performance.external["there"]["brier"]
    )
    assert new.cross_validated["brier"].estimate < old.apparent["brier"].estimate - 0.01
    assert len(second.models["y", "new"].file.recalibrations) == 1


def test_a_log_score_is_never_held_against_a_squared_error():
    """On a short scale a squared error is always the smaller number."""
    patients = simulate()[0].assign(severity=lambda table: 1 + (table.severity > 6) + (table.severity > 12))
    content = study("boost", patients, outcomes={"y": {"type": "score", "value": "severity", "range": [0, 4]}})
    content["models"]["m"] = {"method": "boost", "iterations": 50, "likelihood": ["interval", "continuous"]}
    inner = run(content).results.outcomes["y"].models["m"].evidence["inner"]
    assert inner["criterion"] == "mean squared error"
    assert inner["final"].estimate < patients.severity.var()


def test_a_joint_model_is_applied_to_an_external_cohort_without_events():
    patients, visits = simulate(30, seed=4)
    content = study("joint", validation={"repeats": 0})
    content["external"] = {"there": {"patients": patients.assign(died=0), "visits": visits}}
    found = run(content).results.outcomes["y"].models["m"].performance.external["there"]
    assert (found["patients"], found["auc"].reason) == (30, "there are no events")


@pytest.mark.parametrize(("repeats", "described"), [(1, 1), (0, 2)])
def test_another_definition_is_fitted_in_full_only_where_that_fit_gives_its_figures(
    monkeypatch, repeats, described
):
    fit, finals = LogisticMethod.fit, []

    def counting(self, train, inner):
        finals.append(inner.final and train.x.shape[1] > 0)
        return fit(self, train, inner)

    monkeypatch.setattr(LogisticMethod, "fit", counting)
    content = study("logistic", comparator=[], variables={"severity": {"range": [-9, 30]}})
    content["data"]["patients"] = simulate()[0].assign(before=lambda table: 20 - table.index % 7)
    content["variables"]["before"] = content["variables"]["severity"]
    content["outcomes"] = {"y": {"type": "binary", "value": "reduction(before, severity) >= 35"}}
    content["validation"]["repeats"] = repeats
    exhibits = run(content).results.outcomes["y"].exhibits
    (table,) = (exhibit for exhibit in exhibits if exhibit.title == "Other reasonable definitions")
    assert (len(table.rows), sum(finals)) == (2, described)
