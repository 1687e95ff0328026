"""Dynamic prediction of a response that the ratings define, where courses are not the joint model's.

python -m benchmarks.dynamic_simulation [PATIENTS | FILE] [SEEDS]

FILE is `Schizo_PANSS` of the R package Surrogate as CSV: changes in the PANSS total in five trials.
Each seed draws new folds, and new patients if they are simulated.
"""

import sys
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from riskfold.core.cohort import Cohort
from riskfold.core.prediction import Prediction, pool
from riskfold.core.splits import Split
from riskfold.modelfile.histories import summaries
from riskfold.study.plan import make_plan
from riskfold.study.settings import load_study
from riskfold.validation.folds import Fold, run_fold

DAYS = np.array([0, 7, 14, 21, 28, 42, 56])
FIGURES = ("auc", "calibration_slope", "calibration_in_the_large", "brier")


def simulate(seed: int, size: int) -> pd.DataFrame:
    """PANSS totals that fall fast and level off. Those who do badly drop out sooner."""
    rng = np.random.default_rng(seed)
    start = np.clip(rng.normal(62, 16, size), 25, None)
    gain, days = np.clip(rng.normal(0.3, 0.27, size), -0.4, 0.95), rng.lognormal(np.log(14), 0.5, size)
    drift = np.cumsum(rng.normal(0, 0.9, (size, len(DAYS))) * np.sqrt(np.diff(DAYS, prepend=0)), axis=1)
    level = start[:, None] * (1 + gain[:, None] * np.expm1(-DAYS / days[:, None])) + drift
    total = np.clip(30 + level + rng.normal(0, 4, level.shape), 30, 210).round()
    leaves = rng.random(level.shape) < 0.04 + 0.08 * (total > total[:, :1])
    stays = np.cumsum(leaves, axis=1) - leaves == 0
    who, visit = np.nonzero(stays & ((rng.random(level.shape) < 0.95) | (DAYS == 0)))
    return pd.DataFrame({"id": who, "day": DAYS[visit], "total": total[who, visit]})


def response_study(visits: pd.DataFrame, marker: str, response: str, predictors: list[str]) -> dict[str, Any]:
    joint = {"method": "joint", "marker": marker}
    return {
        "predictors": predictors,
        "data": {"visits": visits, "id": "id", "time": "day", "time_unit": "days"},
        "timepoints": {"baseline": {"at": 0}},
        "outcomes": {
            "response": {
                "type": "survival",
                "time": f"first(first_time({response}), last_time())",
                "event": f"not missing(first_time({response}))",
                "landmarks": [14, 28],
                "horizons": [28],
            }
        },
        "validation": {"repeats": 1, "folds": 5},
        "models": {
            "landmark": {"method": "landmark", "markers": [marker]},
            "joint": joint,
            "straight_joint": joint | {"trajectory": "linear"},
            "plain_joint": joint | {"recalibrate": False},
        },
    }


def simulated_study(seed: int, size: int) -> dict[str, Any]:
    response = "reduction(baseline.total, total, floor=30) >= 40"
    return response_study(simulate(seed, size), "total", response, ["baseline.total"]) | {"simulated": True}


def trials_study(path: str) -> dict[str, Any]:
    """The file has no baseline totals, only the changes from them and whether each was a fall of a fifth."""
    wide = pd.read_csv(path).rename_axis("id").reset_index().assign(Week0=0, Week0_bin=0)
    visits = pd.concat(
        pd.DataFrame({"id": wide.id, "day": 7 * w, "change": wide[f"Week{w}"], "fell": wide[f"Week{w}_bin"]})
        for w in (0, 1, 2, 4, 6, 8)
    )
    return response_study(visits.dropna(), "change", "fell == 1", [])


def compare(content: dict[str, Any]) -> pd.DataFrame:
    """Cross-validated figures for each model and landmark."""
    (plan,) = make_plan(load_study(content)).outcomes
    cohort = plan.models["landmark"].job.cohort
    (splits,) = plan.outer.splits(cohort)
    predictions = {"regression": _regressions(cohort, splits)}
    for name in content["models"]:
        results = [run_fold(plan.models[name].job, Fold((k,), split.test)) for k, split in enumerate(splits)]
        parts = [(split.test, result.prediction) for split, result in zip(splits, results, strict=True)]
        predictions[name] = pool(parts, len(cohort))
    rows = {
        (name, window["landmark"], window["horizon"]): [window[key].value for key in FIGURES]
        for name, prediction in predictions.items()
        for window in cohort.outcome.statistics([prediction])["at"]
    }
    return pd.DataFrame(rows, FIGURES).T


def _regressions(cohort: Cohort, splits: list[Split]) -> Prediction:
    """At each landmark, a logistic regression on the baseline and last values, weighted for censoring."""
    risks = np.full(cohort.outcome.prediction_shape, np.nan)
    for column, ((landmark, _), events) in enumerate(cohort.outcome.in_windows.items()):
        x = np.hstack(
            [summaries(cohort.visits, k, landmark, 1.0)[:, :2] for k in range(len(cohort.schema.markers))]
        )
        x = np.where(np.isnan(x), np.nanmean(x, axis=0), x)
        for train, test in splits:
            model = make_pipeline(StandardScaler(), LogisticRegression(C=1e4))
            model.fit(x[train], events.y[train], logisticregression__sample_weight=events.weight[train])
            risks[test, column] = model.predict_proba(x[test])[:, 1]
    return Prediction(risks)


if __name__ == "__main__":
    given, seeds = sys.argv[1] if len(sys.argv) > 1 else "2000", int(sys.argv[2]) if len(sys.argv) > 2 else 5
    found = pd.concat(
        compare(
            (simulated_study(seed, int(given)) if given.isdigit() else trials_study(given)) | {"seed": seed}
        )
        for seed in range(1, seeds + 1)
    )
    print(found.groupby(level=[0, 1], sort=False).agg(["mean", "min", "max"]).round(3).to_string())
