import pandas as pd
import pytest

from riskfold.core.errors import DataError, StudyError
from riskfold.scales.catalogue import find_columns, load_scale, ranges
from tests.cohort.making import PANSS, SCHEDULE, listed, noted, rating, records


def rated(*ratings, **settings):
    return records(pd.DataFrame(ratings), scales=["panss"], **settings)


@pytest.mark.parametrize(
    ("scale", "score", "limits"),
    [
        ("panss", "panss_total", (30, 210)),
        ("panss", "panss_general", (16, 112)),
        ("panss", "panss6", (6, 42)),
        ("BPRS-E", "bprs_total", (24, 168)),
        ("BPRS-18", "bprs18_total", (18, 126)),
        ("HAM-D-17", "hamd_total", (0, 52)),
        ("ymrs", "ymrs_total", (0, 60)),
        ("cgi", "cgi_s", (1, 7)),
        ("gaf", "gaf", (1, 100)),
        ("psp", "psp", (1, 100)),
    ],
)
def test_published_ranges(scale, score, limits):
    assert ranges(load_scale(scale))[score] == limits


@pytest.mark.parametrize(("model", "items"), [("marder", 30), ("wallwork", 20)])
def test_no_item_is_in_two_factors(model, items):
    used = [item for name, score in load_scale("panss").scores.items() if model in name for item in score.items]
    assert len(used) == len(set(used)) == items


@pytest.mark.parametrize(
    "pattern", ["panss{number}", "PANSS_{number:02}", "panss_{code}", "{code}", "PANSS1{number:02}"]
)
def test_items_are_found_under_their_usual_names(pattern):
    headings = [pattern.format(number=number, code=code) for number, code in enumerate(PANSS, 1)]
    assert find_columns([load_scale("panss")], headings) == dict(zip(headings, PANSS, strict=True))


def test_names_that_differ_only_in_punctuation_are_told_apart():
    assert find_columns([load_scale("panss")], ["panss_1", "panss1"]) == {"panss1": "P1"}
    hamd = [load_scale("hamd")]
    assert find_columns(hamd, ["hamilton17", "hamd_17"]) == {"hamilton17": "hamd17", "hamd_17": "hamd_total"}
    assert find_columns(hamd, [f"hamd_{number}" for number in range(1, 18)])["hamd_17"] == "hamd17"


def test_only_the_higher_of_two_ways_to_rate_an_item_counts():
    cohort = records("id,hamilton16a,hamilton16b / 1,1,2 / 2,1,", scales=["hamd"])
    assert listed(cohort, "hamd16") == [2, 1]


def test_totals_are_recomputed_and_a_missing_item_is_never_zero():
    cohort = rated(
        rating(1, 0, 60, panss_total=61),
        rating(2, 0, 60, P1=None, panss_total=58),
        {"id": 3, "panss_total": 75},
    )
    assert listed(cohort, "panss_total") == [60, None, 75]
    assert noted(cohort, "differs from the sum of its items in 1 rating")
    assert noted(cohort, "stored for 1 rating with missing items")


def test_totals_alone_are_enough():
    cohort = records(visits="id,day,PANSS / 1,0,90 / 1,56,72", scales=["panss"], timepoints=SCHEDULE)
    assert listed(cohort, "reduction(baseline.panss_total, week8.panss)") == [30]
    with pytest.raises(DataError, match="no column holds its items P1, P2"):
        cohort.column("baseline.panss_positive")


def test_prorating_on_request_and_only_up_to_the_stated_share():
    three, four = dict.fromkeys(PANSS[:3]), dict.fromkeys(PANSS[:4])
    cohort = rated(
        rating(1, 0, 90, **three), rating(2, 0, 90, **four), rating(3, 0, 77), prorate={"panss": 0.1}
    )
    assert listed(cohort, "panss_total") == [90, None, 77]


def test_a_value_out_of_range_says_how_to_declare_it():
    with pytest.raises(DataError, match=r"row 1, column `P2`: `999` .* panss = \[999\]"):
        rated(rating(1, 0, P2=999))
    cohort = rated(rating(1, 0, P2=999, P3="999"), missing={"panss": [999]})
    assert listed(cohort, "P2") == listed(cohort, "P3") == [None]
    assert noted(cohort, "missing code: 2 in PANSS")


def test_coding_from_zero_must_be_declared():
    with pytest.raises(DataError, match="zero_based"):
        rated(rating(1, 0, 20))
    cohort = rated(rating(1, 0, 20, panss_total=20), zero_based=["panss"])
    assert listed(cohort, "panss_total") == [50]
    assert not noted(cohort, "differs")
    with pytest.raises(DataError, match="coded 1 to 7, take the scale out of `zero_based`"):
        rated(rating(1, 0, 90, P2=7), zero_based=["panss"])


def test_a_criterion_with_missing_items_is_unknown_unless_the_rest_settle_it():
    cohort = rated(rating(1, 0, 90), rating(2, 0, 90, P1=None), rating(3, 0, 90, P1=None, G9=4))
    assert listed(cohort, "andreasen_severity") == [1, None, 0]
    assert listed(cohort, "count(P1 >= 3, P2 >= 3, G9 >= 4) >= 2") == [1, None, 1]
    bprs = "id,bprs9,bprs10,bprs11,bprs15 / 1,4,3,4,4 / 2,,4,1,1 / 3,5,1,1,1 / 4,,3,1,1"
    assert listed(records(bprs, scales=["bprs"]), "yung_severity") == [0, 1, 1, None]


def test_doubtful_ratings_are_reported_and_kept():
    visits = [rating(1, 0, rater="a", audit_flag=0), rating(1, 14, rater="b", audit_flag=1)]
    cohort = records(visits=pd.DataFrame(visits), scales=["panss"], timepoints=SCHEDULE)
    assert listed(cohort, "week2.panss_total") == [60]
    for words in ("Every item repeats", "rater changed for 1 patient", "marks 1 rating"):
        assert noted(cohort, words)


def test_a_users_scale_travels_inside_the_recipe(tmp_path):
    file = tmp_path / "mood.toml"
    file.write_text(
        'name = "mood"\nrange = [0, 3]\nitems = [{code = "m1"}, {code = "m2"}]\n[scores.mood_total]'
    )
    cohort = records("id,M1,M2 / 1,1,3", scales=[str(file)])
    assert listed(cohort, "mood_total") == [4]
    assert str(tmp_path) not in cohort.recipe.model_dump_json()
    file.write_text(file.read_text() + '\nitems = ["m3"]')
    with pytest.raises(StudyError, match="`m3`, which is not an item"):
        records("id,M1,M2 / 1,1,3", scales=[str(file)])


def test_a_scale_that_is_unknown_or_absent_is_refused():
    with pytest.raises(StudyError, match="Did you mean `panss`"):
        records("id,x / 1,2", scales=["pans"])
    with pytest.raises(DataError, match="No column holds an item"):
        records("id,x / 1,2", scales=["panss"])


def hamd(patient, **items):
    return {"id": patient} | {f"hamd{number}": 1 for number in range(1, 18)} | items


@pytest.mark.parametrize("missing", [{}, {"hamd": [3]}])
def test_the_weight_item_may_be_not_assessed_and_every_other_three_is_a_rating(missing):
    ratings = pd.DataFrame([hamd(1, hamd1=3, hamd16=3), hamd(2, hamd1=3)])
    cohort = records(ratings, scales=["hamd"], missing=missing)
    assert [listed(cohort, name) for name in ("hamd1", "hamd16", "hamd_total")] == [
        [3, 3],
        [None, 1],
        [None, 19],
    ]


def test_cdisc_codes_of_the_hamd_give_its_items_and_total():
    codes = {f"HAMD1{number:02}": 1 for number in (*range(1, 16), 17)}
    ratings = [{"id": 1, **codes, "HAMD116A": 3, "HAMD116B": 2}, {"id": 2, "HAMD118": 25}]
    cohort = records(pd.DataFrame(ratings), scales=["hamd"])
    assert listed(cohort, "hamd_total") == [18, 25]
    assert noted(cohort, '"not assessed" is in 1 cell')


def test_zero_is_not_assessed_on_the_cgi_unless_it_is_coded_from_zero():
    assert listed(records("id,cgi_s / 1,0 / 2,4", scales=["cgi"]), "cgi_s") == [None, 4]
    assert listed(records("id,cgi_s / 1,0 / 2,4", scales=["cgi"], zero_based=["cgi"]), "cgi_s") == [1, 5]


@pytest.mark.parametrize(
    ("scale", "ratings", "advice"),
    [
        ("hamd", [hamd(1, hamd4=3, hamd5=-9)], "hamd4 = [3], hamd = [-9]"),
        ("panss", [rating(1, 0, P1=99)], "P1 = [99]"),
    ],
)
def test_advice_never_blanks_a_value_that_is_possible_elsewhere(scale, ratings, advice):
    with pytest.raises(DataError) as error:
        records(pd.DataFrame(ratings), scales=[scale])
    assert f"missing = {{ {advice} }}" in str(error.value)


@pytest.mark.parametrize("pattern", ["bprs{}", "BPRS01{:02}", "BPRSA1{:02}"])
def test_the_bprs_of_18_items_is_a_scale_of_its_own(pattern):
    ratings = pd.DataFrame([{"id": 1} | {pattern.format(number): 1 + number % 3 for number in range(1, 19)}])
    cohort = records(ratings, scales=["bprs18"])
    assert (listed(cohort, "bprs18_total"), listed(cohort, "bprs18_17")) == ([36], [3])


def test_the_bprs_of_18_items_is_not_taken_for_the_longer_one():
    ratings = pd.DataFrame([{"id": 1} | {f"bprs{number}": 2 for number in range(1, 19)}])
    with pytest.raises(DataError, match=r'scales = \["bprs18"\]'):
        records(ratings, scales=["bprs"])
    assert listed(records(ratings.assign(bprs24=None), scales=["bprs"]), "bprs_negative") == [6]
