"""Times and their statuses, as found by `init` and by the guard against undeclared competing events."""

import numpy as np
import pandas as pd
import pytest

from riskfold.cohort.endings import UnexplainedEndingError
from riskfold.cohort.pairs import pairs_in
from tests.cohort.making import outcome, records

HEADINGS = [
    "rel relstat srv srvstat",
    "rel rel.s srv srv.s",
    "gvhd_time gvhd_status graft_time graft_status",
    "TimeToCmv CmvEvent TimeToLoss LossEvent",
    "tr dr tx dx",
    "v1 v2 v3 v4",
]


def illness_and_death(headings, n=400):
    rng = np.random.default_rng(3)
    ill, dead, lost = rng.exponential(900, n), rng.exponential(900, n), rng.uniform(500, 2500, n)
    last = np.minimum(dead, lost)
    columns = np.minimum(ill, last), ill < last, last, dead < lost
    return {name: np.ceil(values * 1.0) for name, values in zip(headings.split(), columns, strict=True)}


def survival(columns, time, event, **more):
    patients = pd.DataFrame(columns).rename_axis("id").reset_index()
    settings = {"type": "survival", "time": time, "event": f"`{event}` == 1", "horizons": [365]}
    return outcome(records(patients), **settings | more)[1]


@pytest.mark.parametrize("headings", HEADINGS)
def test_both_pairs_are_found_and_only_the_final_event_competes(headings):
    columns, (time, ill, last, dead) = illness_and_death(headings), headings.split()
    assert set(pairs_in(columns)) == {(time, ill), (last, dead)}
    with pytest.raises(UnexplainedEndingError) as asked:
        survival(columns, time, ill)
    found = survival(columns, time, ill, competing=asked.value.condition)
    assert found.competing.tolist() == ((columns[dead] == 1) & (columns[ill] == 0)).tolist()
    assert survival(columns, last, dead).competing is None


def test_a_status_that_marks_censoring_is_read_the_other_way_round():
    columns = illness_and_death("rel relstat srv srvcens")
    columns["srvcens"] = 1 - columns["srvcens"]
    with pytest.raises(UnexplainedEndingError, match="srvcens == 0"):
        survival(columns, "rel", "relstat")


def test_a_trait_beside_the_later_time_is_not_its_status():
    columns = illness_and_death("v1 v2 v3 v4") | {"v4": np.arange(400.0) % 2}
    assert pairs_in(columns) == [("v1", "v2")]
    assert survival(columns, "v1", "v2").competing is None


@pytest.mark.parametrize("is_flagged", [lambda x: x > 10, lambda x: x < 10])
def test_a_measurement_and_its_grade_are_no_pair(is_flagged):
    level = np.random.default_rng(1).exponential(20, 300)
    assert not pairs_in({"er": level, "er_status": is_flagged(level) * 1.0})


def test_a_cost_and_its_total_are_no_pair():
    rng = np.random.default_rng(1)
    clinic, ward = (rng.exponential(100, 300) * (rng.random(300) < 0.8) for _ in range(2))
    assert not pairs_in({"clinic": clinic, "total": clinic + ward, "spent": (clinic + ward > 0) * 1.0})
