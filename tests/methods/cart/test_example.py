"""The simulated trials give the pooled figures of Ruberg et al. (2011), and CART finds their rule."""

import numpy as np
import pytest

from riskfold.cohort.build import build_records
from riskfold.core.splits import Resampling
from riskfold.examples import write_example
from riskfold.study.settings import load_study

POSITIVE = ("P1", "P2", "P3", "P6", "G9")


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return load_study(write_example("early-response", tmp_path_factory.mktemp("example")))


def with_response(study, cohort):
    records = build_records(cohort.sources, cohort.recipe, cohort.eligibility)
    return records.with_outcome("response", study.settings.outcomes["response"], [])


@pytest.mark.parametrize(
    ("name", "patients", "percents"),
    [(None, 1494, [79, 75, 8, 24]), ("external_1", 438, [70, 77, 7, 25]), ("external_2", 415, [77, 68, 7, 29])],
)
def test_ppv_npv_not_predictable_and_misidentified(study, name, patients, percents):
    records, outcome = with_response(study, study.external.get(name, study.development))
    dropped = {item: records.column(f"baseline.{item} - week2.{item}") >= 2 for item in (*POSITIVE, "P4")}
    likely = sum(dropped[item] for item in POSITIVE) >= 2
    neither = ~likely & dropped["P4"]
    shares = outcome.y[likely], 1 - outcome.y[~likely & ~neither], neither, (outcome.y != likely)[~neither]
    assert len(records) == patients
    assert [round(100 * np.mean(share)) for share in shares] == percents


def test_the_learned_tree_starts_with_the_published_rule(study):
    records, outcome = with_response(study, study.development)
    model = study.models["tree"]
    method = model.candidates[0].model_copy(update={"stability_resamples": 0})
    fit = method.fit(
        records.cohort(records.schema(model.predictors), outcome).for_training(), Resampling(final=True)
    )
    assert fit.rules[-1].startswith("If at least 2 of P1, P2, P3, P6, G9 lower by 2 or more at week 2")
    assert fit.rules[-1].endswith("likely responder: 78.7% (74.6–82.2%), 350 of 445 patients.")
    assert "Items: P1 delusions; P2 conceptual disorganization;" in fit.exhibits[0].caption
