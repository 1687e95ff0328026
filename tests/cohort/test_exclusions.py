import numpy as np
import pandas as pd
import pytest

from riskfold.core.errors import DataError
from riskfold.reading.event_words import likely_event
from tests.cohort.making import outcome, records

ROW = np.arange(200)
PATIENTS = pd.DataFrame({"id": ROW, "time": 1.0 + ROW % 50, "died": (ROW < 80) * 1.0})
DEATH = {"type": "survival", "time": "time", "event": "died", "horizons": 5}
EARLY = {"type": "binary", "value": "event_within(time, died, 20)"}


def blank(column, where):
    return PATIENTS.assign(**{column: PATIENTS[column].mask(where)})


@pytest.mark.parametrize("settings", [DEATH, EARLY])
@pytest.mark.parametrize(
    ("where", "words"),
    [
        (ROW >= 80, "120 of 120 patients without the event .* too high"),
        (ROW < 80, "80 of 80 patients with it.* too low"),
        (ROW < 20, "20 of 80 patients with it"),
    ],
)
def test_blank_times_must_not_depend_on_the_event(settings, where, words):
    with pytest.raises(DataError, match=words):
        outcome(records(blank("time", where)), **settings)


def test_blank_times_in_both_groups_or_left_out_on_purpose_are_excluded():
    assert len(outcome(records(blank("time", ROW % 5 == 0)), **DEATH)[0]) == 160
    assert len(outcome(records(blank("time", ROW < 2)), **DEATH)[0]) == 198
    assert len(outcome(records(blank("time", ROW < 20), include=["not missing(time)"]), **DEATH)[0]) == 180


@pytest.mark.parametrize("settings", [DEATH, EARLY, {"type": "binary", "value": "died"}])
def test_an_event_recorded_only_where_it_happened(settings):
    with pytest.raises(DataError, match=r"first\(died, 0\)"):
        outcome(records(blank("died", ROW >= 80)), **settings)


def test_the_advice_for_blank_events_works():
    kept, survival = outcome(records(blank("died", ROW >= 80)), **DEATH | {"event": "first(died, 0)"})
    assert (len(kept), survival.events) == (200, 80)


def test_a_text_outcome_is_offered_its_likely_event():
    with pytest.raises(DataError, match="status == 'Dead'"):
        outcome(records("id,status / 1,Alive / 2,Dead"), type="binary", value="status")


@pytest.mark.parametrize(
    "categories",
    [("No relapse", "Relapse"), ("Disease-free", "Recurred"), ("Censored", "Stroke"), ("Home", "Died")],
)
def test_likely_events(categories):
    assert likely_event(categories) == likely_event(categories[::-1]) == categories[1]


def test_a_criterion_that_is_unknown_without_the_event():
    patients = PATIENTS.assign(death_day=PATIENTS.time.where(PATIENTS.died == 1))
    with pytest.raises(DataError, match=r"unknown for 120 of 120 .*first\(death_day > 2, 1\)"):
        outcome(records(patients, include=["death_day > 2"]), **DEATH)
    assert len(outcome(records(patients, include=["first(death_day > 2, 1)"]), **DEATH)[0]) == 196


def test_an_outcome_that_compares_the_time_of_an_event():
    patients = PATIENTS.assign(days_to_death=PATIENTS.time.where(PATIENTS.died == 1))
    with pytest.raises(DataError, match="120 patients whose `days_to_death` is blank"):
        outcome(records(patients), type="binary", value="days_to_death <= 30")
