"""`riskfold check` on wide data, against the run whose time it estimates. Both are whole commands."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.elastic_net import simulate
from benchmarks.harness import Row, measured

CASES = (("elastic_net", 200, 5000), ("gam", 200, 5000), ("logistic", 200, 1000), ("forest", 200, 300))
STUDY = """
predictors = {predictors}
data.patients = "patients.csv"
outcomes.y = {{ type = "binary", value = "y" }}
validation = {{ repeats = 1, folds = 10 }}
models.m.method = "{method}"
"""


def run() -> Iterator[Row]:
    for method, patients, predictors in CASES:
        with tempfile.TemporaryDirectory() as folder:
            table, study = simulate(patients, predictors), Path(folder, "study.toml")
            table.to_csv(Path(folder, "patients.csv"), index=False)
            study.write_text(STUDY.format(predictors=json.dumps(list(table.filter(like="x"))), method=method))
            whole = measured("-m", "riskfold", "run", study, "--out", Path(folder, "out"), "--jobs", 1).cpu
            check = min(measured("-m", "riskfold", "check", study).cpu for _ in range(2))
        work = f"`check`, `{method}`, {patients:,} patients, {predictors:,} predictors"
        yield Row(work, check, goal=max(2, whole / 10), note=f"The run takes {whole:.0f} s")
