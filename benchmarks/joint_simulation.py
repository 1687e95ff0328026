"""Do a joint model's 95% intervals cover the truth, and are its risks calibrated?

python -m benchmarks.joint_simulation [COHORTS]
"""

import sys

import numpy as np
import pandas as pd

from riskfold import JointModel
from riskfold.examples.high_risk import SCHEDULE

TRUTH = {
    "education": -0.22,
    "association.value": 3.0,
    "association.integral": -0.5,
    "marker.intercept": 0.40,
    "marker.time": -0.10,
    "marker.residual_sd": 0.22,
    "marker.sd.intercept": 0.30,
    "marker.sd.time": 0.12,
    "marker.correlation.intercept.time": -0.1,
}
LANDMARK, HORIZON = 1.0, 2.0
BANDS = (0, 0.02, 0.05, 0.1, 0.2, 0.4, 1)


def simulate(
    seed: int, size: int = 196, value: float = 3.0, integral: float = -0.5, censored: bool = True
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Patients and visits from `TRUTH`, followed for up to five years; about a fifth have the event.

    Unless they are `censored`, patients have their `true_risk` within `HORIZON` after `LANDMARK`.
    """
    rng = np.random.default_rng(seed)
    education, (first, second) = rng.normal(11.7, 2.8, size).round(), rng.standard_normal((2, size))
    level, slope = 0.40 + 0.30 * first, -0.10 + 0.12 * (-0.1 * first + 0.99**0.5 * second)
    step, left, time = 0.01, rng.exponential(size=size), np.full(size, np.inf)
    in_window = np.zeros(size)
    for t in np.arange(step / 2, 5, step):
        marker = value * (level + slope * t) + integral * (level * t + slope * t**2 / 2)
        hazard = np.exp(-3.45 - 0.35 * np.log(t + 0.1) - 0.22 * (education - 11.7) + marker)
        time = np.where((left > 0) & (left <= hazard * step), t - step / 2 + left / hazard, time)
        left -= hazard * step
        in_window += hazard * (step if LANDMARK < t < LANDMARK + HORIZON else 0)
    lost = np.minimum(rng.uniform(0.02, 5.9, size), 5) if censored else np.full(size, 5.0)
    patients = pd.DataFrame(
        {"id": np.arange(size), "education": education, "time": np.minimum(time, lost), "event": time <= lost}
    )
    if not censored:
        patients["true_risk"] = -np.expm1(-in_window)
    attended = (rng.random((size, len(SCHEDULE))) < 0.8) | (SCHEDULE == 0)
    who, visit = np.nonzero(attended & (np.minimum(time, lost)[:, None] > SCHEDULE))
    y = level[who] + slope[who] * SCHEDULE[visit] + rng.normal(0, 0.22, len(who))
    return patients, pd.DataFrame({"id": who, "time": SCHEDULE[visit], "y": y})


def study(
    cohorts: int, size: int = 196, inference: str = "mcmc", tested: int = 500
) -> tuple[pd.Series, pd.DataFrame]:
    """Each parameter's coverage; and, by band of risk, the risks and events of new patients."""
    covered, outcomes, truth = [], [], pd.Series(TRUTH)
    for seed in range(cohorts):
        model = JointModel(
            "y", ["education"], association="value+integral", inference=inference, recalibrate=False
        )
        limits = model.fit(*simulate(seed, size)).parameters_.loc[truth.index]
        covered.append((limits["lower"] <= truth) & (truth <= limits["upper"]))
        patients, visits = simulate(1_000_000 + seed, tested, censored=False)
        patients = patients[patients["time"] > LANDMARK]
        risk = model.predict(patients, visits, LANDMARK, HORIZON)["risk"].to_numpy()
        outcomes.append(pd.DataFrame({"risk": risk, "event": patients["time"] <= LANDMARK + HORIZON}))
    pooled = pd.concat(outcomes, ignore_index=True)
    bands = pooled.groupby(pd.cut(pooled["risk"], BANDS))
    calibration = bands.agg(patients=("risk", "size"), predicted=("risk", "mean"), observed=("event", "mean"))
    return pd.DataFrame(covered).mean(), calibration


if __name__ == "__main__":
    cohorts = int(sys.argv[1]) if len(sys.argv) > 1 else 500
    for size, inference in ((196, "mcmc"), (196, "laplace"), (2000, "laplace")):
        coverage, calibration = study(cohorts, size, inference)
        print(f"{size} patients, {inference}: coverage {coverage.mean():.3f}", coverage, calibration, sep="\n")
