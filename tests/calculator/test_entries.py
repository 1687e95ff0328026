"""Numbers, units, and who gets an answer."""

import re

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from riskfold.calculator.checks import self_checks
from riskfold.predicting import FittedModel
from tests.calculator.bedside import (
    PATIENT,
    answer,
    enter,
    field,
    file_of,
    fitted_file,
    load,
    open_patient,
    paste,
    predicted,
    rule,
    save,
)
from tests.studies import simulate, study


def units(page):
    return [unit.input_value() for unit in page.locator("select.unit").all()]


def test_entries_are_read_with_care(open_page):
    page = open_patient(open_page, "logistic")
    age = field(page, "age")
    age.fill("55.5")
    with_point = answer(page)
    age.fill(" 55,5")
    assert answer(page) == with_point != "NaN"
    for text, message in (("201", "from 18 to 200"), ("5o", "Enter a number"), ("1,055", "could mean either")):
        age.fill(text)
        expect(age).to_have_attribute("aria-invalid", "true")
        expect(age).to_have_accessible_description(re.compile(message))
        assert answer(page) == "NaN"


def test_a_value_and_its_limit_have_one_unit_which_clear_resets(open_page):
    page = open_page(rule("royal_marsden"))
    enter(page, {"albumin": 30, "metastatic_sites": 1, "ldh": 5, "ldh_uln": 250})
    expect(page.locator("#headline")).to_have_text("Choose the unit")
    page.get_by_label("Unit of LDH").select_option("µkat/L")
    assert units(page) == ["", "µkat/L", "µkat/L"]
    expect(field(page, "ldh_uln")).to_have_accessible_description(re.compile("Is it in U/L?"))
    assert answer(page) == "NaN"
    enter(page, {"ldh_uln": 4.2})
    expect(page.locator("#headline")).to_have_text("31% within 90 days · high risk")
    saved = save(page)
    page.click("#clear")
    assert units(page) == ["", "", ""]
    load(page, saved)
    assert units(page) == ["", "µkat/L", "µkat/L"]


def test_a_unit_is_assumed_only_where_no_other_is_possible(open_page):
    page = open_page(rule("ploquin2012"))
    for albumin, unit, headline in (
        ("3.3", "g/dL", "More values are needed"),
        ("3,2", "g/dL", "33% within 90 days · high risk"),
        ("32", "g/L", "33% within 90 days · high risk"),
    ):
        enter(page, {"albumin": albumin})
        expect(page.locator("#headline")).to_have_text(headline)
        expect(page.get_by_label("Unit of Albumin").locator(":checked")).to_have_text(f"{unit} (assumed)")
    page.get_by_label("Unit of Albumin").select_option("g/dL")
    expect(page.locator("#headline")).to_have_text("Check the marked entry")


def test_bilirubin_has_no_answer_until_its_unit_is_chosen_and_is_charted_in_it(open_page):
    file = file_of("joint")
    page = open_patient(open_page, "joint")
    unit = page.get_by_label("Unit of bilirubin")
    unit.select_option("")
    paste(page, "0\t17.1")
    expect(page.locator("#headline")).to_have_text("Choose the unit")
    expect(unit).to_have_attribute("aria-invalid", "true")
    unit.select_option("mg/dL")
    expect(field(page, "bilirubin")).to_have_accessible_description(re.compile("Is it in µmol/L?"))
    paste(page, "year\tbilirubin (umol/l)\n0\t17.1\n1\t51.3")
    assert unit.input_value() == "µmol/L"
    assert float(answer(page)) == pytest.approx(predicted(file, [0, 1], [1, 3]), abs=0.002)

    chart = page.locator("figure", has_text="bilirubin (µmol/L): visits")
    ticks = [
        (float(tick.get_attribute("y")) - 4, float(tick.text_content()))
        for tick in chart.locator("[text-anchor=end]").all()
    ]
    value_at = np.poly1d(np.polyfit(*np.transpose(ticks), 1))
    assert [value_at(float(dot.get_attribute("cy"))) for dot in chart.locator("circle").all()] == pytest.approx(
        [17.1, 51.3]
    )


def test_far_beyond_the_study_there_is_no_answer_and_a_little_beyond_a_caution(open_page):
    page = open_patient(open_page, "logistic")
    oldest = next(
        variable for variable in file_of("logistic").variables.inputs if variable.name == "age"
    ).observed[1]
    enter(page, {"age": oldest + 1})
    expect(page.locator("#explanation")).to_contain_text(
        "Outside what the model has seen, so less reliable: age."
    )
    expect(page.locator("#strip")).to_contain_text("cautions")
    assert answer(page) != "NaN"
    for name, text in (("age", 150), ("ldh", 0)):
        enter(page, PATIENT | {name: text})
        expect(field(page, name)).to_have_attribute("aria-invalid", "true")
        assert answer(page) == "NaN"


def test_a_calendar_year_long_after_the_study_gets_no_answer(open_page):
    patients = simulate()[0].assign(surgery=1978 + np.arange(240) % 16)
    page = open_page(fitted_file(study("logistic", patients, predictors=["age", "surgery"])))
    enter(page, {"age": 60, "surgery": 1990})
    assert answer(page) != "NaN"
    enter(page, {"surgery": 2027})
    expect(field(page, "surgery")).to_have_attribute("aria-invalid", "true")
    assert answer(page) == "NaN"


def test_too_little_known_says_what_would_help_and_a_blank_shows_its_cost(open_page):
    page = open_page(file_of("logistic"))
    enter(page, {"smoker": 1})
    expect(page.locator("#headline")).to_have_text("More values are needed")
    expect(page.locator("#explanation li").first).to_have_text("age")
    page.get_by_label("Unit of ldh").select_option("U/L")
    risks = []
    for ward in ("north", "south", "west"):
        enter(page, PATIENT | {"ward": ward})
        risks.append(float(answer(page)))
    enter(page, {"ward": ""})
    expect(page.locator("#blanks")).to_contain_text(f"could be {min(risks):.0%} to {max(risks):.0%}.ward")


def test_the_pages_own_cases_are_not_taken_for_another_unit():
    rng = np.random.default_rng(0)
    bilirubin = np.r_[rng.lognormal(0, 0.3, 195).round(1), 20, 25, 28, 30, 35]
    patients = pd.DataFrame({"bilirubin": bilirubin, "y": rng.integers(0, 2, 200)})
    content = {
        "predictors": ["log(bilirubin)"],
        "data": {"patients": patients},
        "outcomes": {"y": {"type": "binary", "value": "y"}},
        "validation": {"repeats": 0},
        "models": {"m": {"method": "logistic"}},
    }
    assert all(0 < case["expected"] < 1 for case in self_checks(fitted_file(content)))


def test_a_page_that_fails_its_own_check_gives_no_answer(open_page):
    page = open_page(file_of("logistic"), lambda text: text.replace('"intercept":', '"intercept":3,"was":'))
    expect(page.locator("#headline")).to_have_text("This calculator cannot be used")
    assert page.locator("input").count() == 0


def test_a_tree_answers_ordinary_patients_who_lack_all_that_their_path_asks(open_page):
    """`second` matters only where `first` is high, and one patient in twenty lacks `first`."""
    rng = np.random.default_rng(2)
    first, second = rng.integers(0, 2, (2, 2000))
    table = pd.DataFrame({"id": range(2000), "first": first, "second": second})
    table["y"] = rng.random(2000) < 0.1 + first * (0.3 + 0.4 * second)
    table["first"] = table["first"].mask((table.id % 10 == 0) & (first == 0))
    outcomes = {"y": {"type": "binary", "value": "y"}}
    file = fitted_file(
        study("chaid", table, predictors=["first", "second"], outcomes=outcomes, validation={"repeats": 0})
    )
    found = FittedModel(file).predict(pd.DataFrame({"id": [1, 2], "first": np.nan, "second": [1, np.nan]}))
    assert found.risk[0] == pytest.approx(0.1, abs=0.03) and found.if_known_high[0] > 0.7
    assert "Too little" in found.reason[1]

    page = open_page(file)
    assert answer(page) == "NaN"
    enter(page, {"second": 1})
    assert float(answer(page)) == pytest.approx(found.risk[0])
