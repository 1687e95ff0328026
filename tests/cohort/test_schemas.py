import numpy as np
import pandas as pd
import pytest

from riskfold.core.errors import DataError, LimitError, StudyError
from riskfold.core.schema import OTHER, Predictor, Schema
from riskfold.expressions.evaluator import evaluate
from riskfold.expressions.syntax import parse
from riskfold.scales.units import analyte
from tests.cohort.making import PANSS, SCHEDULE, listed, noted, records, trial

SETTINGS = {"timepoints": SCHEDULE, "scales": ["panss"], "derived": {"core": "count(P2 >= 4, P3 >= 4)"}}
PREDICTORS = [
    "sex",
    "baseline.core",
    "reduction(baseline.panss_total, week2.panss_total)",
    "week2.andreasen_severity",
]


def test_a_whole_scale_gives_a_predictor_for_each_item():
    schema = records(visits=trial(), **SETTINGS).schema(["baseline.panss - week2.panss"])
    assert [predictor.item for predictor in schema.predictors] == PANSS
    first = schema.predictors[0]
    assert (first.name, first.family) == ("baseline.P1 - week2.P1", "baseline.panss - week2.panss")
    assert (first.label, first.timepoint) == ("Drop in P1 delusions from baseline to week 2", "week2")


def test_the_schema_alone_computes_the_predictors_from_the_inputs():
    cohort = records(visits=trial(), **SETTINGS)
    schema = cohort.schema(PREDICTORS[1:])
    known = {variable.name: cohort.column(variable.name) for variable in schema.inputs}
    for variable in (*schema.derived, *schema.predictors):
        known[variable.name] = evaluate(parse(variable.expression), known.__getitem__, len(cohort))
    np.testing.assert_array_equal(cohort.cohort(schema).x.T, [known[p.name] for p in schema.predictors])
    assert {(variable.range, variable.whole) for variable in schema.inputs} == {((1, 7), True)}


@pytest.mark.parametrize("pattern", ["{visit}.{item}", "{item}_{visit}"])
def test_new_patients_may_come_side_by_side_without_outcome_or_cluster(pattern):
    visits = trial()
    cohort = records(visits=visits, cluster="site", **SETTINGS)
    schema = cohort.schema(PREDICTORS)
    new = {"id": cohort.ids, "SEX": np.asarray(cohort.column("sex"))} | {
        pattern.format(visit=visit, item=item.lower()): visits[item][visits.day == day].to_numpy()
        for visit, day in (("baseline", 0), ("week2", 14))
        for item in PANSS
    }
    again = records(pd.DataFrame(new), schema=schema, cluster="site", time="day", **SETTINGS)
    np.testing.assert_array_equal(again.cohort(schema).x, cohort.cohort(schema).x)


def test_a_stored_total_stands_in_for_its_items_in_new_data():
    schema = records(visits=trial(), **SETTINGS).schema(["baseline.panss_total"])
    new = records(visits="id,day,panss_total / 1,0,88", schema=schema, **SETTINGS)
    assert new.cohort(schema).x.tolist() == [[88]]


def test_absent_inputs_are_all_named_unless_optional():
    schema = records("id,a,b,c / 1,2,3,4").schema(["a", "b", "c"])
    with pytest.raises(DataError, match=r"(?s)no column `b`.*no column `c`"):
        records("id,a / 1,5", schema=schema).cohort(schema)
    x = records("id,a / 1,5", schema=schema, optional=["b", "c"]).cohort(schema).x
    np.testing.assert_array_equal(x, [[5, np.nan, np.nan]])
    with pytest.raises(DataError, match="`high` is not a number"):
        records("id,a,b,c / 1,high,3,4", schema=schema).cohort(schema)


def test_an_input_at_one_timepoint_may_be_given_without_it():
    schema = records(visits="id,day,crp / 1,0,3 / 1,14,4", timepoints=SCHEDULE).schema(["baseline.crp"])
    assert records("id,crp / 1,7", schema=schema, timepoints=SCHEDULE).cohort(schema).x.tolist() == [[7]]


def test_a_marker_is_not_copied_to_visits_that_lack_it():
    schema = records(visits="id,day,x / 1,0,3 / 1,14,4").schema([], ["x"])
    new = records(visits="id,day,x / 1,0,5 / 1,9,", schema=schema)
    assert new.cohort(schema).visits.time.tolist() == [0]


def test_rare_categories_are_not_listed_and_unseen_ones_are_counted():
    patients = pd.DataFrame({"id": range(14), "site": ["a"] * 5 + ["B"] * 4 + ["b"] + ["rare"] * 4})
    schema = records(patients).schema(["site"])
    assert schema.inputs[0].levels == schema.predictors[0].levels == ("a", "B", OTHER)
    new = records("id,site / 1,b / 2,never seen", schema=schema)
    assert new.cohort(schema).x.tolist() == [[1], [2]]
    assert noted(new, "rare or unknown category for 1 patient")


def test_ids_and_too_many_categories_are_refused():
    index = np.arange(6000)
    patients = pd.DataFrame(
        {"id": index, "name": [f"n{i}" for i in index], "gp": [f"g{i // 5}" for i in index]}
    )
    for predictor, error in (("id", DataError), ("name", DataError), ("gp", LimitError)):
        with pytest.raises(error, match=f"`{predictor}`"):
            records(patients).schema([predictor])


def test_comparisons_follow_the_columns_type():
    cohort = records(
        "id,smoker,arm,grade / 1,Yes,1,mild / 2,no,2,Severe / 3,,3,moderate",
        variables={"arm": {"type": "nominal"}, "grade": {"levels": ["mild", "moderate", "severe"]}},
    )
    assert listed(cohort, "smoker == 'yes'") == [1, 0, None]
    assert listed(cohort, "arm in (1, 3)") == [1, 0, 1]
    assert listed(cohort, "grade >= 'moderate'") == [0, 1, 1]
    assert cohort.cohort(cohort.schema(["grade"])).x.tolist() == [[0], [2], [1]]


def test_a_value_computed_from_dates_is_an_input():
    derived = {"age": "(admitted - born) / 365.25"}
    cohort = records("id,born,admitted / 1,1980-01-01,2020-01-01", derived=derived)
    schema = cohort.schema(["age"])
    assert [variable.name for variable in schema.inputs] == ["age"]
    assert cohort.cohort(schema).x.tolist() == [[40]]
    assert records("id,age / 1,51", derived=derived, schema=schema).cohort(schema).x.tolist() == [[51]]
    with pytest.raises(StudyError, match=r"under \[derived\]"):
        cohort.schema(["admitted - born"])


def test_a_circular_definition_is_refused():
    with pytest.raises(StudyError, match="in terms of itself"):
        records("id,x / 1,2", derived={"a": "b + x", "b": "a"}).schema(["a"])


ALBUMIN = Schema(inputs=[analyte("albumin")], predictors=[Predictor(name="albumin", expression="albumin")])


@pytest.mark.parametrize(
    ("patients", "variables"),
    [
        ("id,albumin / 1,33", {}),
        ("id,albumin / 1,3.3", {"albumin": {"unit": "g/dl"}}),
        ("id,Albumin (g/dL) / 1,3.3", {}),
        ("id,albumin,albumin_unit / 1,3.3,g/dL", {"albumin": {"unit": "g/L"}}),
    ],
)
def test_a_stated_unit_is_converted_exactly(patients, variables):
    assert records(patients, variables=variables, schema=ALBUMIN).cohort(ALBUMIN).x.tolist() == [[33]]


def test_a_value_in_the_wrong_unit_is_refused():
    with pytest.raises(DataError, match=r"row 2, column `albumin`: `3.4` is outside .* g/dL"):
        records("id,albumin / 1,35 / 2,3.4", schema=ALBUMIN).cohort(ALBUMIN)
    with pytest.raises(DataError, match=r"`250000` is outside .* /mm3"):
        records("id,platelets / 1,250000", variables={"platelets": {"unit": "x10⁹/L"}})


def test_a_transformed_value_takes_its_label():
    cohort = records("id,nodes,age / 1,1,30 / 2,4,50", variables={"nodes": {"label": "Positive nodes"}})
    found = [(p.name, p.title) for p in cohort.schema(["log(nodes)", "sqrt(age)"]).predictors]
    assert found == [("log(nodes)", "log(Positive nodes)"), ("sqrt(age)", "sqrt(age)")]


def test_an_unlisted_level_is_named_with_those_listed():
    cohort = records("id,grade / 1,mild / 2,severe", variables={"grade": {"levels": ["mild", "severe"]}})
    with pytest.raises(StudyError, match=r"`grade` has no level `bad`.*mild, severe"):
        cohort.column("grade >= 'bad'")


def test_the_scores_and_criteria_in_use_are_defined():
    derived = {"change": "baseline.panss6 - week2.panss6"}
    cohort = records(visits=trial(), scales=["panss"], timepoints=SCHEDULE, derived=derived)
    found = cohort.scale_definitions(
        ["change", "baseline.panss", "week8.andreasen_severity", "week8.panss_total"]
    )
    assert found.pop("andreasen_severity")[1].startswith("P1 <= 3 and P2 <= 3")
    assert found == {
        "panss6": ("PANSS-6", "the sum of P1, P2, P3, N1, N4 and N6"),
        "panss_total": ("PANSS total", "the sum of all 30 items"),
    }
