"""The elastic net through `riskfold.run`, five outer folds and the final fit, against six of cv.glmnet."""

from functools import partial
from statistics import geometric_mean

import numpy as np
import pandas as pd

import riskfold
from benchmarks.harness import Row, cpu_seconds, run_r

SHAPES = ((500, 30), (5000, 100), (200, 1000), (200, 5000))
OUTCOMES = {
    "logistic": {"type": "binary", "value": "y"},
    "Cox": {"type": "survival", "time": "time", "event": "event", "horizons": [1]},
}
#: The peer is timed on one outer fold, which is less work than the final fit.
PEER = """
x <- model.matrix(~ ., d[startsWith(names(d), "x")])[, -1]; rows <- seq_len(nrow(d)) %% 5 > 0
y <- if ({cox}) survival::Surv(d$time, d$event) else d$y
family <- if ({cox}) "cox" else "binomial"; if ({sparse}) x <- Matrix::Matrix(x, sparse = TRUE)
set.seed(1); 6 * cpu(cv.glmnet(x[rows, ], y[rows], family = family, alpha = 0.5, nlambda = 30), {repeats})
"""


def simulate(patients: int, predictors: int, levels: int = 0) -> pd.DataFrame:
    """Predictors correlated 0.2, ten of which matter. With `levels`, one more is a category."""
    rng = np.random.default_rng(0)
    x = 0.2**0.5 * rng.normal(size=(patients, 1)) + 0.8**0.5 * rng.normal(size=(patients, predictors))
    eta = x[:, :10] @ np.resize([0.6, -0.5, 0.4, -0.3, 0.3], 10)
    table = pd.DataFrame(x.round(4)).add_prefix("x")
    if levels:
        level = rng.permutation(patients) % levels
        table["xward"], eta = [f"ward{k}" for k in level], eta + rng.normal(0, 0.3, levels)[level]
    due, lost = rng.exponential(2 * np.exp(-eta)), rng.exponential(3, patients)
    outcomes = {"y": rng.logistic(size=patients) < eta - 0.7, "event": due < lost}
    return pd.concat([table, pd.DataFrame(outcomes).astype(int).assign(time=np.minimum(due, lost))], axis=1)


def study(table: pd.DataFrame, outcome: str = "logistic", method: str = "elastic_net", **more: object) -> dict:
    return {
        "predictors": [name for name in table if name.startswith("x")],
        "comparator": [],
        "data": {"patients": table},
        "outcomes": {"y": OUTCOMES[outcome]},
        "validation": {"repeats": 1, "folds": 5},
        "models": {"m": {"method": method}},
    } | more


def seconds(content: dict, repeats: int = 3) -> float:
    return cpu_seconds(partial(riskfold.run, content, jobs=1, progress=False), repeats)


def run() -> list[Row]:
    rows = []
    for patients, predictors, levels in (*((*shape, 0) for shape in SHAPES), (10_000, 10, 1000)):
        table = simulate(patients, predictors, levels)
        for outcome in ("logistic",) if levels else OUTCOMES:
            flags = {"cox": outcome == "Cox", "sparse": bool(levels)}
            code = PEER.format(
                repeats=3 if predictors == 30 else 1, **{k: str(v).upper() for k, v in flags.items()}
            )
            work = f"Elastic net, {outcome}, {patients:,} patients, {predictors:,} predictors"
            work += f" and one of {levels:,} levels" * bool(levels)
            ours = seconds(study(table, outcome))
            if flags["cox"] and predictors > 1000:
                rows.append(Row(work, ours, note="One call of glmnet takes minutes, and is not timed"))
            else:
                peer = run_r("glmnet", code, d=table)
                rows.append(Row(work, ours, "glmnet", peer[0] if peer else None, 2))
    # glmnet is so slow for a wide Cox model that its ratio would hide the others.
    usual = [row for row in rows if row.peer_seconds and not row.work.startswith("Elastic net, Cox, 200 ")]
    if usual:
        means = (
            geometric_mean(times) for times in zip(*((r.seconds, r.peer_seconds) for r in usual), strict=True)
        )
        work = "Elastic net, geometric mean of the shapes above but the wide Cox models"
        rows.append(Row(work, next(means), "glmnet", next(means), 4))
    wide = simulate(150, 1500)
    alone, compared = (seconds(study(wide, comparator=comparator)) for comparator in ([], None))
    work = "The automatic comparator, 150 patients, 1,500 predictors"
    rows.append(
        Row(work, max(compared - alone, 1e-3), goal=alone, note="The goal is the elastic net's own time")
    )
    narrow, broad = (seconds(study(simulate(200, count), method="svm"), 1) for count in (100, 1000))
    return [
        *rows,
        Row("SVM, 200 patients, 1,000 predictors", broad, goal=10 * narrow, note="The goal is ten times 100"),
    ]
