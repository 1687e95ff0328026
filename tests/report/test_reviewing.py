"""What a journal's reviewer looks for in a manuscript."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import riskfold
from riskfold.core.estimate import Estimate
from riskfold.core.exhibits import Table
from riskfold.core.privacy import WITHHELD
from riskfold.examples import example_files
from riskfold.report.answer import answer
from riskfold.report.compose import compose
from riskfold.report.drawing.text import text_width
from riskfold.report.tables import table_view
from riskfold.report.verdicts import statements
from riskfold.report.wording import with_signs_kept
from tests.report import made_up
from tests.report.test_manuscript import all_text
from tests.report.test_prose import in_word, paragraph
from tests.studies import PREDICTORS, simulate, study


def results_of(case, **changes):
    return riskfold.run(study(case, **changes), jobs=1, progress=False).results


@pytest.fixture(scope="module")
def competing():
    external = {"abroad": {"patients": simulate(200, 1)[0]}}
    changes = {"variables": {"age": {"label": "Age at referral"}}, "external": external}
    content = study("cause_specific", **changes)
    content["models"]["rival"] = {"method": "fine_gray"}
    return riskfold.run(content, jobs=1, progress=False).results


def test_follow_up_is_told_with_its_own_cohort_and_has_its_numbers_at_risk(competing):
    word = in_word(competing)
    abstract = paragraph(word, "Results.")
    assert abstract.index("Median follow-up") < abstract.index("External validation")
    assert "numbers at risk" in paragraph(word, "Table 2.")


def test_the_competing_event_is_named_and_its_parameters_have_labels(competing):
    text = all_text(in_word(competing))
    assert "a competing event (transplanted)" in text and "Competing event: Age at referral" in text


def test_the_checklist_points_to_the_model_of_the_paper_and_to_no_rival(competing):
    document, advice = compose(competing), competing.outcomes["y"].advice
    about = {entry.anchor: entry.about for entry in document.entries}
    (item,) = (one for one in document.checklist if one.number == "22")
    assert {about[link.anchor] for link in item.links} == {advice.subject, advice.featured}
    assert any("The full equation" in link.text for link in item.links)


def test_a_note_on_the_parameters_does_not_take_the_place_of_their_table():
    exhibits = results_of("boost").outcomes["y"].models["m"].exhibits
    assert sorted(one.kind for one in exhibits if one.role == "parameters") == ["note", "table"]


def test_an_advised_simple_regression_is_set_out():
    results = results_of(
        "logistic",
        patients=simulate(600)[0].assign(noise=lambda table: table.index * 7 % 13),
        comparator=PREDICTORS,
        models={"m": {"method": "logistic", "predictors": ["noise"]}},
    )
    assert results.outcomes["y"].advice.model == "simple_regression"
    text = all_text(in_word(results))
    appendix = text[text.index("Parameters (simple regression)") : text.index("An aid to writing")]
    assert "The full equation" in appendix and "model file" not in appendix


def test_a_withheld_figure_is_not_called_undefined():
    view = table_view(
        Table(title="T", columns=("Group", "AUC"), rows=(("male", Estimate.undefined(WITHHELD)),))
    )
    assert view.rows[0].cells[1].text == "withheld" and view.notes == [f"Withheld: {WITHHELD}."]


def test_a_coefficient_never_parts_from_its_sign():
    assert with_signs_kept("x = 2 × a − 0.5 × b").endswith("−\xa00.5 × b")


@pytest.mark.parametrize(("columns", "stacked"), [(3, False), (6, True)])
def test_intervals_are_all_beside_their_estimates_or_all_under_them(columns, stacked):
    cells = [Estimate.of(-0.55, -0.95, -0.15), "1.45 (0.85 to 3.45)"] * 3
    table = Table(
        title="T",
        role="specification",
        columns=("Subgroup", *"ABCDEF"[:columns]),
        rows=(("Age at diagnosis: 72 or less", *cells[:columns]),),
    )
    word = in_word(made_up.results(models={"m": made_up.model(exhibits=[table])}))
    (shown,) = (one for one in word.tables if one.cell(0, 1).text == "A")
    too_wide = [text_width(cell.text, 7.6) + 7 > cell.width.pt for cell in shown.rows[1].cells[1:]]
    assert too_wide == [stacked] * columns
    assert all(cell.text.count(" ") == 1 for cell in shown.rows[1].cells[1:]) == stacked


@pytest.mark.parametrize(
    ("example", "page", "in_study", "in_docs"),
    [
        ("high-risk", "joint", "which are not the shipped", "subscales are not the ones that come with"),
        ("early-response", "rules", "used a fall of 40%", "weeks 12 and 24 they report a fall of 40%"),
    ],
)
def test_where_an_example_departs_from_its_paper_is_said(example, page, in_study, in_docs):
    assert in_study in example_files(example)["study.toml"].decode()
    assert in_docs in " ".join(
        (Path(__file__).parents[2] / f"docs/methods/{page}.md").read_text("utf-8").split()
    )


def test_the_featured_model_comes_first_in_every_chart_and_so_keeps_its_colour():
    models = {"weak": {"method": "logistic", "predictors": ["smoker"]}, "m": {"method": "logistic"}}
    outcome = results_of("logistic", patients=simulate(600)[0], models=models).outcomes["y"]
    charts = [one for one in outcome.exhibits if one.kind == "chart" and one.panels[0].series[0].label]
    assert outcome.advice.featured == "m" and len(charts) >= 4
    assert {chart.panels[0].series[0].label for chart in charts} == {"m"}


def test_a_required_rating_is_among_the_criteria():
    results = made_up.results()
    results.study["cohort"] = {"require": ["week2"]}
    text = all_text(in_word(results))
    assert "Patients needed a rating at week 2." in text and "other than by the criteria above" in text


@pytest.mark.parametrize("blanks", [0, 60])
def test_a_difference_says_when_it_is_of_fewer_patients_than_the_figures_beside_it(blanks):
    table = simulate(300)[0].assign(risk=lambda table: (table.age / 100).where(table.index >= blanks))
    models = {"m": {"method": "given", "risk": "risk"}}
    model = (
        results_of("logistic", patients=table, comparator=["smoker"], models=models).outcomes["y"].models["m"]
    )
    said = [one.grounds for one in statements(model) if one.question == "comparison"]
    assert ("60 more got no prediction" in statements(model)[0].grounds) == bool(blanks)
    assert said and all(("whom both answered" in text) == bool(blanks) for text in said)


def test_a_few_who_lack_a_category_are_counted_once_and_the_methods_tell_only_what_was_done():
    table = simulate(300)[0].assign(sex=["F", "M"] * 150)
    table.loc[0, "sex"] = None
    report = {"table_one": ["sex"], "subgroups": ["sex"], "fairness": False}
    results = results_of("logistic", patients=table, report=report)
    (shown,) = (one for one in results.outcomes["y"].exhibits if one.role == "table_one")
    assert sum(int(row[1].split()[0]) for row in shown.rows[1:]) == 300
    assert "counted in the largest" in shown.caption and "with a value" not in shown.caption
    methods = paragraph(in_word(results), "Discrimination and calibration were also")
    assert "joined its largest group" in methods and "median" not in methods


def test_a_model_that_beats_chance_by_too_little_is_not_said_to_be_no_better():
    rng = np.random.default_rng(0)
    x = rng.normal(size=4000)
    table = pd.DataFrame({"id": range(4000), "x": x, "relapsed": 1 * (rng.logistic(size=4000) < 0.2 * x)})
    models = {"m": {"method": "logistic"}, "n": {"method": "logistic", "predictors": ["rcs(x, 3)"]}}
    reasons = answer(
        results_of("logistic", patients=table, predictors=["x"], models=models).outcomes["y"]
    ).reasons
    assert reasons[0].startswith("The best beat chance, but by less") and "winner" not in " ".join(reasons)
