"""What the manuscript and the calculator say must be true of the study that was run."""

import io
import re

import docx
import numpy as np
import pandas as pd
import pytest
from docx.enum.section import WD_ORIENT

import riskfold
from riskfold.core.exhibits import Table
from riskfold.methods.trees.words import number
from riskfold.report.compose import compose
from riskfold.report.summary import summary
from riskfold.report.word import manuscript
from tests.report import made_up


def in_word(results):
    return docx.Document(io.BytesIO(manuscript(compose(results))))


def paragraph(word, start):
    return next(one.text for one in word.paragraphs if one.text.startswith(start)).replace("\xa0", " ")


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(3)
    x = rng.normal(size=400)
    onset, lost = rng.exponential(4 * np.exp(-x)), rng.uniform(0, 8, 400)
    return pd.DataFrame({"x": x, "years": np.minimum(onset, lost), "ill": 1 * (onset < lost)})


def run(table, outcome, method, out=None):
    study = {
        "predictors": ["rcs(x, 3)"],
        "data": {"patients": table},
        "outcomes": {"outcome": outcome},
        "validation": {"repeats": 1, "folds": 3, "inner_folds": 3},
        "models": {"m": {"method": method}},
    }
    return riskfold.run(study, out, jobs=1, progress=False)


@pytest.fixture(scope="module")
def followed(table, tmp_path_factory):
    outcome = {"type": "survival", "time": "years", "event": "ill", "horizons": [0.001, 2, 5]}
    return run(table, outcome, "cox", tmp_path_factory.mktemp("out"))


def test_patients_lost_before_the_horizon_are_counted(followed, table):
    early, late = (table.ill[table.years <= horizon].sum() for horizon in (2, 5))
    assert summary(followed.results)[0].patients == 400
    counts = f"on 400 patients, with {early} events within 2 years and {late} within 5 years."
    assert counts in paragraph(in_word(followed.results), "Results.")


def test_the_calculator_counts_only_the_periods_in_its_means(followed):
    assert "mean over 2 periods" in (followed.out / "calculators/outcome-m.html").read_text("utf-8")


def test_an_outcome_with_a_draft_s_name_is_called_by_its_column(table, tmp_path):
    done = run(table, {"type": "binary", "value": "ill"}, "logistic", tmp_path)
    assert "predict “ill”" in paragraph(in_word(done.results), "Objective.")
    assert "Chance: ill<" in (tmp_path / "calculators/outcome-m.html").read_text("utf-8")


def test_a_work_is_cited_for_the_method_and_the_full_model_is_placed(followed):
    word = in_word(followed.results)
    assert re.search(r"baseline hazard \[1\]\. .*Restricted cubic splines", paragraph(word, "Cox regression"))
    assert "is in its model file" in paragraph(word, "Performance is given in")


def test_a_tree_is_not_said_to_have_splines(table):
    results = run(table, {"type": "binary", "value": "ill"}, "cart").results
    assert "spline" not in paragraph(in_word(results), "Classification tree")


def test_a_paper_on_risks_made_elsewhere_tells_of_no_fitting(table):
    table = table.assign(t=table.years, risk=1 - np.exp(-np.exp(table.x) / 2))
    done = riskfold.validate(table, outcome="ill == 1", risk="risk", time="t", horizon=2, time_unit="years")
    text = " ".join(one.text for one in in_word(done.results).paragraphs)
    assert "predict “ill is 1” within 2 years" in text and "applied as they stand" in text
    assert not re.search("cross-validat|In development|fitted model|model of choice|paired differences", text)


def test_a_year_in_a_rule_has_no_comma():
    assert [number(value) for value in (1995, 12500.5)] == ["1995", "12,500.5"]


@pytest.mark.parametrize(("levels", "sideways"), [(2, False), (6, True)])
def test_a_table_too_wide_for_the_page_is_set_sideways(levels, sideways):
    wide = Table(
        title="Wide",
        role="specification",
        columns=("Characteristic", *(f"{k}_Considerable_improvement" for k in range(levels))),
        rows=(("Streptomycin", *["107 (48.6)"] * levels),),
    )
    pages = in_word(made_up.results(models={"m": made_up.model(exhibits=[wide])})).sections
    assert [page.orientation == WD_ORIENT.LANDSCAPE for page in pages] == [False, *[True, False] * sideways]
    assert pages[-1].page_width < pages[-1].page_height
