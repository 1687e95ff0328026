"""What a study declares about its codes reaches the reader, and the codes do not."""

import numpy as np
import pandas as pd
import pytest

import riskfold
from riskfold.calculator.page import calculator_page
from riskfold.core.recipe import DataSettings, Recipe
from riskfold.scales.glossary import Glossary


def study(arm, **outcome):
    rng, n = np.random.default_rng(2), 240
    patients = pd.DataFrame(
        {
            "id": range(n),
            "trt": np.arange(n) // 120 + 1,
            "age": rng.integers(20, 70, n),
            "days": rng.integers(1, 900, n),
            "relstat": rng.integers(0, 3, n),
        }
    )
    relapse = {"type": "survival", "time": "days", "event": "relstat == 1", "competing": "relstat == 2"}
    return {
        "predictors": ["trt", "age"],
        # The first file has only one arm.
        "data": {"patients": [patients[120:], patients[:120]], "id": "id", "time_unit": "days"},
        "variables": {"trt": arm, "age": {"label": "Age", "unit": "years"}},
        "outcomes": {"y": relapse | {"label": "Relapse", "horizons": [365]} | outcome},
        "models": {"m": {"method": "cox"}},
        "validation": {"repeats": 1, "folds": 3},
        "report": {"subgroups": ["age >= 40"]},
    }


@pytest.mark.parametrize(
    ("arm", "levels"),
    [
        ({"labels": {1: "placebo", 2: "auranofin", 3: "unused"}}, ("placebo", "auranofin")),
        ({"type": "nominal", "levels": ["2", "1"]}, ("2", "1")),
    ],
)
def test_labels_and_their_order_reach_the_outputs(arm, levels, tmp_path):
    run = riskfold.run(study(arm, competing_label="Death in remission"), out=tmp_path, jobs=1, progress=False)
    file = riskfold.load_model(tmp_path / "models" / "y-m.json").file
    assert (file.variables.predictors[0].type, file.variables.predictors[0].levels) == ("nominal", levels)
    assert run.results.outcomes["y"].subgroups[0] == "Age ≥ 40 years"
    report = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert f"{levels[1]} against {levels[0]}" in report
    for page in report, calculator_page(file):
        assert "competing event (Death in remission)" in page
        assert "relstat is" not in page


def test_a_code_is_told_by_its_label():
    recipe = Recipe(data=DataSettings(), variables={"fate": {"label": "Fate", "labels": {2: "died"}}})
    assert Glossary(recipe).words("fate == 2") == "Fate is recorded as “died”"
