"""The tables with a row for each patient. They go to `private/` and to the caller, and nowhere else."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from riskfold.core.prediction import Prediction
from riskfold.features.frames import as_frame
from riskfold.validation.findings import OutcomeFindings


def cohort_table(findings: OutcomeFindings) -> pd.DataFrame:
    records, outcome = findings.development.records, findings.development.outcome
    columns: dict[str, Any] = {"id": records.ids}
    if records.clusters is not None:
        columns["cluster"] = records.clusters
    columns |= outcome.columns
    for model in findings.models.values():
        columns |= {
            str(name): values.array for name, values in as_frame(model.cohort).items() if name not in columns
        }
    return pd.DataFrame(columns)


def all_predictions(outcomes: Sequence[OutcomeFindings]) -> pd.DataFrame:
    """Every outcome's held-out predictions, each beside what was observed."""
    tables = [held_out_table(findings, observed=True).assign(outcome=findings.name) for findings in outcomes]
    table = pd.concat(tables, ignore_index=True).rename(columns={"setting": "validation"})
    first = ["outcome", "model", "validation", "id"]
    return table.reindex(columns=[*first, *table.columns.drop(first, errors="ignore")])


def held_out_table(findings: OutcomeFindings, observed: bool = False) -> pd.DataFrame:
    """Predictions by models that had not seen the patient: cross-validated ones are averaged over repeats."""
    development = findings.development
    outcome, tables = development.outcome, []
    windows = outcome.reported_windows
    for name, model in findings.models.items():
        sets = [("left_out", development, model.left_out)]
        sets += [(f"external.{key}", findings.external[key], value) for key, value in model.external.items()]
        if repeats := model.folds.predictions:
            values = np.ma.masked_invalid([prediction.value for prediction in repeats]).mean(axis=0)
            sets.insert(0, ("cross_validated", development, Prediction(values.filled(np.nan))))
        for setting, sample, prediction in sets:
            if prediction is not None and not model.automatic:
                columns = outcome.prediction_columns(prediction, windows, outcome.levels)
                rows = np.arange(len(sample.outcome)).repeat(1 if windows is None else len(windows))
                table = pd.DataFrame({"id": sample.records.ids[rows], **columns})
                if observed:
                    for key, column in sample.outcome.columns.items():
                        table[key.replace("outcome", "observed")] = column[rows]
                tables.append(table.assign(model=name, setting=setting))
    return pd.concat(tables) if tables else pd.DataFrame(columns=["id"])
