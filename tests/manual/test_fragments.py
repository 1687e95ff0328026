"""Each part of a study file that the manual shows is made into a whole study, and run on made-up patients."""

import tomllib
from pathlib import Path

import pytest

import riskfold
from tests.manual import files
from tests.manual.pages import PAGES, blocks, file_name

BINARY = {"ill": {"type": "binary", "value": "ill"}}
SURVIVAL = {"relapse": {"type": "survival", "time": "days", "event": "ill", "horizons": [365]}}
RATINGS = {"visits": "ratings.csv", "time": "day", "scales": ["panss"]}
TIMEPOINTS = {"baseline": {"at": 0}, "week1": {"at": 7}, "week2": {"at": 14}, "week8": {"at": 56}}

#: By a text that marks a fragment: what the prose around it takes for granted.
CONTEXT = {
    'method = "cox"': {"outcomes": SURVIVAL},
    "[data.drugs]": {"data": {"medications": "drugs.csv"}, "predictors": ["age", "antipsychotic_ddd"]},
    "zero_based": {"predictors": ["age", "panss_total"]},
    "[derived]\nbmi": {"predictors": ["bmi", "baseline.core"]},
    "day14": {"timepoints": {"day14": {"at": 14}, "endpoint": {"at": 56}}},
    'models = ["svm"]': {"models": {"svm": {"method": "svm", "C": 1}}},
    "adsl.xpt": {"predictors": ["AGE", "baseline.panss_total", "baseline.PLAT", "antipsychotic_ddd"]},
    'visits = "ratings.csv"': {"predictors": ["age", "baseline.panss_total"]},
}
#: The same, for files that are not the usual ones.
OWN_FILES = {
    "adsl.xpt": files.cdisc_datasets,
    "spans.csv": lambda: {"spans.csv": files.spans()},
    "prothrombin": lambda: {
        "patients.csv": files.with_status()[["id", "age", "sex", "years_followed", "status"]],
        "visits.csv": files.laboratory_visits(),
    },
    '"bilirubin", "stage"': lambda: {"cohort.xlsx": files.with_status()},
    "panss_positive": lambda: {"patients.csv": files.with_items()},
    "zero_based": lambda: {"patients.csv": files.with_items(shift=-1)},
    "phq2": lambda: {"patients.csv": files.with_items()},
}


def merged(first, second):
    tables = [key for key in first.keys() & second.keys() if isinstance(first[key], dict)]
    return first | second | {key: merged(first[key], second[key]) for key in tables}


def whole_study(text):
    study = tomllib.loads(text)
    if "items" in study:
        Path("scale.toml").write_text(text)
        study = {
            "data": {"scales": ["scale.toml"]},
            "predictors": ["age", *study["scores"], *study["criteria"]],
        }
    for mark, context in CONTEXT.items():
        if mark in text:
            study = merged(context, study)
    if not study.get("data", {}).keys() & {"patients", "visits"}:
        rated = any(word in text for word in ("baseline", "week2", "first_time", "P1"))
        usual = {"data": RATINGS, "timepoints": TIMEPOINTS} if rated else {}
        study = merged(merged(usual, {"data": {"patients": "patients.csv", "id": "id"}}), study)
    study = {"predictors": ["age", "albumin"], "outcomes": BINARY} | study
    # Only the counts of repetitions are cut.
    study["validation"] = study.get("validation", {}) | {"repeats": 1, "folds": 2, "inner_folds": 3}
    evidence = study.get("evidence", {})
    evidence |= dict.fromkeys(evidence.keys() & {"permutations", "optimism"}, 3)
    return study


def run(text):
    study = whole_study(text)
    own = next((tables() for mark, tables in OWN_FILES.items() if mark in text), {})
    files.write_files(study["data"], own)
    for table in study.get("external", {}).values():
        files.write_files({"id": study["data"]["id"]} | table, own, external=True)
    return study, riskfold.run(study, jobs=1, progress=False)


FRAGMENTS = {
    f"{page.stem}-{number}": text
    for page in PAGES
    for number, (language, text) in enumerate(blocks(page), 1)
    # tests/study/test_external_validation.py runs that page's study on the real patients.
    if language == "toml" and not file_name(text) and page.stem != "external-validation"
}


@pytest.mark.parametrize("name", FRAGMENTS)
def test_a_fragment_runs_and_each_of_its_models_is_validated(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = FRAGMENTS[name]
    for file in {model["file"] for model in tomllib.loads(text).get("models", {}).values() if "file" in model}:
        Path(file).parent.mkdir(parents=True)
        Path(file).write_text(run("")[1].models["ill", "gam"].file.model_dump_json())
    study, done = run(text)
    for outcome in study["outcomes"]:
        for model in study.get("models", ["gam"]):
            found = done.results.outcomes[outcome].models[model]
            assert not found.failed_folds
            assert found.performance.cross_validated.patients >= 20
