"""What a stranger reads: on the first screen, in the answer, on a phone and on paper."""

import re

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.calculator.bedside import answer, enter, field, fitted_file, open_patient, paste, rule
from tests.studies import study

ITEMS = [f"{letter}{k}" for letter, count in (("P", 7), ("N", 7), ("G", 16)) for k in range(1, count + 1)]
UNVALIDATED = {"repeats": 0, "inner_folds": 3}


@pytest.fixture(scope="module")
def unlabelled():
    """A study of PANSS ratings that labels nothing."""
    rng = np.random.default_rng(0)
    ratings = pd.DataFrame(rng.integers(1, 8, (400, 30)), columns=ITEMS)
    content = {
        "predictors": ["baseline.wallwork_positive", "mRS"],
        "population": "Adults in an acute ward",
        "data": {
            "id": "id",
            "time": "day",
            "scales": ["panss"],
            "patients": pd.DataFrame(
                {"id": range(200), "mRS": rng.integers(0, 6, 200), "age": rng.integers(12, 70, 200)}
            ),
            "visits": ratings.assign(id=np.repeat(range(200), 2), day=np.tile([0, 56], 200)),
        },
        "timepoints": {"baseline": {"at": 0}, "week8": {"at": 56}},
        "cohort": {"include": ["age >= 18", "mRS < 5"]},
        "outcomes": {
            "y": {"type": "binary", "value": "reduction(baseline.panss_total, week8.panss_total, floor=0) >= 5"}
        },
        "validation": {"repeats": 1, "folds": 3},
        "models": {"m": {"method": "logistic"}},
    }
    return fitted_file(content)


def test_the_first_screen_of_a_phone_says_what_when_for_whom_from_what_and_how_well(open_page, unlabelled):
    page = open_page(unlabelled)
    page.set_viewport_size({"width": 360, "height": 640})
    expect(page.locator("h1")).to_have_text("a fall of at least 5% in PANSS total from baseline to week 8")
    expect(page.locator("#summary")).to_be_in_viewport(ratio=1)
    for text in (
        "At week 8: 56 days after the start",
        "Adults in an acute ward",
        "PANSS items at baseline (rated 1 to 7, higher is worse); mRS",
        unlabelled.context.verdict,
        "not tested on another cohort",
    ):
        assert text and text in page.inner_text("#summary")


def test_a_factor_says_which_item_it_lacks(open_page, unlabelled):
    page = open_page(unlabelled)
    enter(page, {"mRS": 2, "baseline.P1": 4, "baseline.P3": 4, "baseline.G9": 4})
    expect(page.locator("#explanation")).to_contain_text("(Wallwork) at baseline lacks P5 grandiosity.")
    enter(page, {"baseline.P5": 2})
    expect(page.locator("#explanation")).not_to_contain_text("lacks")
    expect(page.locator("#explanation")).to_contain_text("(Wallwork) at baseline: 14")


def test_entry_criteria_are_asked_or_worked_out(open_page, unlabelled):
    page = open_page(unlabelled)
    enter(page, {"mRS": 2, "baseline.P1": 4, "baseline.P3": 4, "baseline.P5": 4, "baseline.G9": 4})
    expect(page.locator("#explanation")).to_contain_text("Entry criteria not confirmed: age is at least 18.")
    enter(page, {"mRS": 5})
    expect(page.locator("#explanation")).to_contain_text("does not meet its entry criteria: mRS is under 5.")
    page.get_by_label("age is at least 18").select_option(label="No")
    expect(page.locator("#headline")).to_have_text("Not meant for this patient")
    assert answer(page) == "NaN"


def criteria(page):
    return [row.locator("th, td").all_inner_texts() for row in page.locator(".criteria tbody tr").all()]


def test_a_published_rule_shows_each_criterion_with_the_patients_value(open_page):
    page = open_page(rule("royal_marsden"))
    enter(page, {"albumin": 3.2, "metastatic_sites": 3})
    assert criteria(page) == [
        ["Albumin is under 35 g/L", "3.2 g/dL (32 g/L)", "yes"],
        ["LDH is over Upper limit of normal for LDH", "blank and blank", "not known"],
        ["Number of metastatic sites is over 2", "3", "yes"],
    ]
    page.get_by_label("An adult with advanced solid cancer").select_option(label="No")
    assert answer(page) == "NaN"

    page = open_page(rule("ruberg2011"))
    enter(
        page, {f"{when}.{item}": 3 for when in ("baseline", "week2") for item in ("P1", "P2", "P3", "P6", "G9")}
    )
    enter(page, {"baseline.P4": 5, "week2.P4": 3})
    expect(page.locator("#headline")).to_have_text("53% at week 8 · not predictable")
    assert criteria(page)[-1] == [
        "a fall of at least 2 in P4 excitement from baseline to week 2",
        "5 and 3",
        "yes",
    ]
    expect(page.locator(".grave")).to_contain_text("At least 4 on two of P2, P3, P6 and G9")


def test_a_period_that_was_not_validated_has_a_notice(open_page):
    page = open_patient(open_page, "cox")
    notice = page.locator("#explanation .notice", has_text="This period was not validated")
    expect(notice).to_have_count(0)
    enter(page, {"(landmark)": 0.25})
    expect(notice).to_have_count(1)
    enter(page, {"(landmark)": 0, "(horizon)": 0.7})
    expect(notice).to_have_count(1)


def test_a_risk_over_time_has_its_period(open_page):
    page = open_patient(open_page, "cox")
    enter(page, {"(horizon)": 2})
    expect(page.locator("#headline")).to_have_text(f"{float(answer(page)):.0%} within 2 years")
    enter(page, {"(horizon)": 1, "(landmark)": 1})
    expect(page.locator("#explanation")).to_contain_text(
        re.compile("event-free at 1 year, .* within 1 year of then")
    )
    within = {"y": {"type": "binary", "value": "event_within(years, died, 2)"}}
    page = open_page(
        fitted_file(study("logistic", predictors=["age"], outcomes=within, validation=UNVALIDATED))
    )
    enter(page, {"age": 60})
    expect(page.locator("#headline")).to_have_text(f"{float(answer(page)):.0%} within 2 years")


def test_a_score_has_its_range_and_direction_and_its_label_keeps_its_case(open_page):
    outcomes = {
        "y": {"type": "score", "label": "mRS", "value": "severity", "range": [0, 20], "higher": "worse"}
    }
    page = open_page(
        fitted_file(study("linear", predictors=["age"], outcomes=outcomes, validation=UNVALIDATED))
    )
    enter(page, {"age": 60})
    for place in ("#summary", "#explanation"):
        expect(page.locator(place)).to_contain_text("It runs from 0 to 20. Higher is worse.")
    assert (page.inner_text("h1"), page.inner_text("#result-title")) == ("mRS", "Prediction: mRS")


def test_the_page_gives_its_context_as_plain_text(open_page):
    page = open_patient(open_page, "svm")
    expect(page.locator(".simulated")).to_be_in_viewport()
    for text in (
        "</script><img src=x>",
        "240 simulated patients",
        "AUC 0.",
        "not an approved",
        "held-out patients with a risk",
    ):
        expect(page.locator("body")).to_contain_text(text)


@pytest.mark.parametrize("case", ["cart", "linear", "joint"])
def test_it_fits_a_phone_and_one_printed_page(open_page, case):
    page = open_patient(open_page, case)
    if case == "joint":
        paste(page, "0\t1\n1\t2")
    assert answer(page) != "NaN"
    page.set_viewport_size({"width": 320, "height": 640})
    assert page.evaluate("document.documentElement.scrollWidth") <= 320
    assert len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) == 1


def test_visits_are_entered_by_keyboard_alone(open_page):
    page = open_patient(open_page, "joint")
    field(page, "(time)").focus()
    for key in ("Tab", "2", "Tab", "Tab", "Enter", "1", "Tab", "3"):
        page.keyboard.press(key)
    expect(page.locator("#explanation")).to_contain_text("Since the visit before")
    for key in ("Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".visits tbody tr")).to_have_count(1)
    expect(page.locator("#add-visit")).to_be_focused()


def test_a_model_that_uses_nothing_says_so_and_shows_its_verdict(open_page):
    file = fitted_file(study("cart", models={"m": {"method": "cart", "cp": 0.9}}))
    page = open_page(file)
    expect(page.locator("form")).to_contain_text("everyone gets the same answer")
    expect(page.locator("form [name]")).to_have_count(0)
    expect(page.locator("#verdict")).to_contain_text("No better than chance")
    assert answer(page) != "NaN"
