"""A model's inputs, as another hospital or a single new patient would write them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from riskfold.core.errors import DataError, DataWarning
from riskfold.predicting import load_model
from tests.cohort.making import noted, records, table

OWN = pd.DataFrame(
    {"id": range(20), "age": range(40, 60), "sex": ["Male", "Female"] * 10, "arm": [1, 2] * 10}
).assign(albumin=np.linspace(2.5, 4.8, 20))


def schema_of(*predictors):
    return records(OWN, variables={"arm": {"type": "nominal"}}).schema(predictors)


def test_an_external_cohort_that_spells_a_category_differently_is_told_so():
    external = records("id,sex / 1,M / 2,male")
    np.testing.assert_equal(external.cohort(schema_of("sex == 'Male'")).x, [[np.nan], [1]])
    assert noted(
        external, "rare or unknown category for 1 patient. It counts as missing. Those known are Female, Male."
    )


def test_a_code_written_with_a_decimal_zero_is_the_same_category():
    schema = schema_of("arm")
    assert records("id,arm / 1,2.0 / 2,1", schema=schema).cohort(schema).x.tolist() == [[1], [0]]


@pytest.mark.parametrize("cell", ["1970-03-02", "yes"])
def test_a_date_or_a_yes_is_no_measurement(cell):
    schema = schema_of("age")
    with pytest.raises(DataError, match=f"row 1, column `age`: `{cell}` is not a number"):
        records(f"id,age / 1,{cell}", schema=schema).cohort(schema)


def test_a_number_beyond_the_models_patients_is_counted():
    schema = schema_of("age")
    new = records("id,age / 1,999 / 2,50", schema=schema)
    assert new.cohort(schema).x.tolist() == [[999], [50]]
    assert noted(new, "for 1 patient. Check its unit and missing codes")


def test_a_model_keeps_the_unit_that_its_patients_evidently_had():
    schema = schema_of("albumin")
    for text in ("id,albumin / 1,3.5", "id,albumin (g/dL) / 1,3.5", "id,albumin (g/L) / 1,35"):
        assert records(text, schema=schema).cohort(schema).x.tolist() == [[3.5]]
    with pytest.raises(DataError, match="`35` is outside the possible range"):
        records("id,albumin / 1,35", schema=schema).cohort(schema)


def test_an_absent_item_is_named_once():
    timepoints = {"baseline": {"at": 0}, "week2": {"at": 14}}
    cohort = records(visits="id,day,P1 / 1,0,4 / 1,14,3", scales=["panss"], timepoints=timepoints)
    with pytest.raises(DataError, match=r"^There is no column `P4` in .* `rename`\.$"):
        cohort.schema(["baseline.P4", "week2.P4"])


def test_a_yes_is_no_count_for_a_published_rule():
    patient = table("id,albumin,ldh,ldh_uln,metastatic_sites / 1,34,200,250,yes")
    with pytest.raises(DataError, match="`yes` is not a number"):
        load_model("royal_marsden").predict(patient)


def test_a_rating_among_the_patients_keeps_its_own_time():
    settings = {"time": "month", "timepoints": {"month1": {"at": 1}, "month5": {"at": 5}}}
    schema = records(visits="id,month,score / 1,1,2 / 1,5,4 / 2,1,5", **settings).schema(["month1.score"])
    for text, expected in (("id,month,score / 1,5,4 / 2,1,3", [np.nan, 3]), ("id,score / 1,4 / 2,3", [4, 3])):
        np.testing.assert_equal(records(text, schema=schema, **settings).cohort(schema).x[:, 0], expected)


def test_a_word_among_yes_and_no_is_the_cell_named():
    schema = records("id,smoker / 1,yes / 2,no").schema(["smoker"])
    with pytest.raises(DataError, match="row 3, column `smoker`: `unknown` is not yes or no"):
        records("id,smoker / 1,yes / 2,N / 3,unknown", schema=schema).cohort(schema)


def test_an_absent_column_is_asked_for_without_a_study_file():
    schema = schema_of("age")
    with pytest.raises(DataError, match="Add the column, even if it is blank"):
        records("id,height / 1,170", schema=schema).cohort(schema)
    with pytest.raises(DataError, match="`--id`"):
        records("age / 50", schema=schema)


@pytest.mark.parametrize("kind", [{}, {"type": "ordinal"}])
def test_labelled_codes_are_given_as_the_code_or_the_label(kind):
    variables = {"arm": {"labels": {1: "low", 2: "high"}} | kind}
    own = records(OWN, variables=variables)
    schema = own.schema(["arm", "arm == 2"])
    assert schema.inputs[0].levels == ("low", "high")
    new = records("id,arm / 1,1 / 2,High", variables=variables, schema=schema)
    np.testing.assert_equal(new.cohort(schema).x, own.cohort(schema).x[:2])
    assert new.cohort(schema).x[:, 1].tolist() == [0, 1]


def test_a_joint_model_says_what_is_odd_or_absent_in_the_marker():
    model = load_model(Path(__file__).parents[1] / "modelfile/stored/format-1/death-joint.json")
    patients = table("id,age,ldh,ward,smoker / a,50,250,north,no / b,50,250,north,no / c,50,250,north,no")
    visits = table("id,year,bilirubin / a,0,9000 / c,1,1.2")
    with pytest.warns(DataWarning, match="`bilirubin` is outside the range .* for 1 visit"):
        found = model.predict(patients, visits, landmark=0.5, horizon=1)
    assert found["missing"].tolist() == ["", "log(bilirubin)", "log(bilirubin)"]
    with pytest.raises(DataError, match="`--visits`"):
        model.predict(patients)
