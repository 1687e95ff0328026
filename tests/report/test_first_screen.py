"""Every number on the first screen is in the assessment that its verdict names. So are the plots."""

import re
from functools import cache

import numpy as np
import pytest

import riskfold
from riskfold.core.estimate import Estimate
from riskfold.report import summary
from riskfold.report.compose import compose
from tests.studies import CASES, simulate, study

NUMBER = re.compile(r"(?<![\w.])−?\d[\d,]*(?:\.\d+)?")
#: Counts of windows and models, what chance gives, and the events that are advised.
CONSTANTS = {0, 0.5, 1, 2, 3, 4, 100}
SETTINGS = {"cv": "cross_validated", "clusters": "left_out_summary", "external": "external"}


@cache
def results_of(case, test):
    content = study(case, *simulate(400))
    content["models"]["again"] = content["models"]["m"] | {"predictors": ["age", "ward"]}
    content["comparator"] = ["smoker"]
    if test != "cv":
        content["data"]["cluster"] = "site"
    if test == "external":
        content["external"] = {name: {"patients": simulate(300, seed)[0]} for seed, name in enumerate("ab", 1)}
    return riskfold.run(content, jobs=1, progress=False).results


def values_in(part):
    if isinstance(part, dict | list | tuple):
        for inner in part.values() if isinstance(part, dict) else part:
            yield from values_in(inner)
    elif isinstance(part, int | float):
        yield from (part, 100 * part)


def assert_found(text, *sources):
    known = np.array([*CONSTANTS, *values_in(sources)])
    for shown in NUMBER.findall(re.sub("“.*?”", "", text)):
        plain = shown.rstrip(",").replace(",", "").replace("−", "-")
        half_a_digit = 0.5 * 10.0 ** -len(plain.partition(".")[2])
        assert np.abs(known - float(plain)).min() <= half_a_digit + 1e-9, f"{shown} in: {text}"


def behind(model, check, basis):
    """What a check names, and no more: other tests' figures must not excuse a number."""
    if check.question == "fairness":
        groups = (group.figures for group in model.performance.subgroups if group.evaluation in basis)
        return [figures[check.figure].model_dump() for figures in groups]
    if check.evaluation is None:
        return model.evidence.sample_size.model_dump()
    if check.finding == "few_clusters":
        return [figures[model.verdict.measure].model_dump() for figures in model.performance.left_out.values()]
    if check.rival:
        return model.gain_over(check.rival, check.evaluation)[model.verdict.measure].model_dump()
    figures = model.performance.of(check.evaluation)
    return [figures.model_dump(exclude={"at", "lost"}), [[one.patients, one.events] for one in figures.at]]


STUDIES = [
    *((case, test) for case in ("logistic", "linear", "cox") for test in SETTINGS),
    *((case, "cv") for case in ("fine_gray", "ordinal", "multinomial")),
]


@pytest.fixture(scope="module")
def page(browser):
    return browser.new_page()


@pytest.mark.parametrize(("case", "test"), STUDIES)
def test_the_first_screen_s_numbers_are_those_of_its_basis(page, case, test):
    results = results_of(case, test)
    outcome = results.outcomes["y"]
    assert {evaluation.setting for evaluation in outcome.basis} == {SETTINGS[test]}
    page.set_content(summary.html(results))
    model = outcome.models[outcome.advice.subject]
    for question in ("discrimination", "calibration", "comparison", "fairness", "caution"):
        texts = page.locator(f'.checks li[data-question="{question}"]').all_inner_texts()
        assert texts or question in ("caution", "comparison", "fairness")
        assert_found(
            " ".join(texts), [behind(model, check, outcome.basis) for check in model.verdict.on(question)]
        )
    windows = [w for e in outcome.basis for w in model.performance.of(e).at or [model.performance.of(e)]]
    keys = {"threshold", "net_benefit", "net_benefit_of_all", "net_benefit_by_cluster"}
    benefits = [window.model_dump(include=keys) for window in windows]
    assert_found(" ".join(page.locator(".checks li.plain").all_inner_texts()), benefits)
    for name in ("m", "again", "simple_regression"):
        lines = page.locator(f'tbody[data-model="{name}"] .figure').all_inner_texts()
        figures = [outcome.models[name].performance.of(one)[outcome.measure] for one in outcome.basis]
        for line, figure in zip(lines, figures, strict=True):
            shown = [float(text.replace("−", "-")) for text in NUMBER.findall(line)]
            assert shown == pytest.approx([figure.estimate, figure.lower, figure.upper], abs=0.00501)


def test_a_number_from_another_test_would_be_caught():
    with pytest.raises(AssertionError):
        assert_found("The AUC was 0.74", Estimate.of(0.71, 0.66, 0.76).model_dump())


@pytest.mark.parametrize(("case", "test"), STUDIES)
def test_the_main_part_s_plots_and_tables_are_of_the_basis(case, test):
    results = results_of(case, test)
    word = {"cv": "Cross-validated", "clusters": "Left-out clusters", "external": "External"}[test]
    main = {entry.exhibit.role: entry.exhibit for part in compose(results).body for entry in part.entries[::-1]}
    assert all(word in panel.title for panel in main["calibration"].panels)
    assert all(word in row[0] for role in ("comparison", "fairness") for row in main[role].rows)
    outcome = results.outcomes["y"]
    assert outcome.models["m"].performance.of(outcome.basis[0])[outcome.measure] in main["performance"].rows[0]
    assert main["specification"] and CASES[case][0] == outcome.type


def test_the_counts_are_of_all_at_risk_and_of_the_events_by_the_horizon(page):
    table, _ = simulate(400)
    content = study(
        "cox", table, outcomes={"y": {"type": "survival", "time": "years", "event": "died", "horizons": 3}}
    )
    page.set_content(summary.html(riskfold.run(content, jobs=1, progress=False).results))
    events = ((table.years <= 3) & (table.died == 1)).sum()
    known = events + (table.years > 3).sum()
    assert known < len(table) and events < table.died.sum()
    assert page.locator('tbody[data-model="m"] .line td').all_inner_texts()[1:3] == ["400", str(events)]
