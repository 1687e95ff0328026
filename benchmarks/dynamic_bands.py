"""Are the risks of models fitted to 196 patients right, on average, in each band of risk?

python -m benchmarks.dynamic_bands [SCENARIO | FILE] [COHORTS] [FIRST SEED]

In `paper` the joint model is true, with a marker as in Studerus et al. (2020). Its effect is half as large
again in `strong`, and a third smaller in `weak`. In `ratings`, scores fall fast and level off, and the event
is a response. FILE is that of `dynamic_simulation`, from whose trials the cohorts are drawn. The top band may
hold one prediction in 10,000, so where the patients' true risks are known, their mean is given too.
"""

import sys
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.dynamic_simulation import simulated_study, trials_study
from benchmarks.joint_simulation import BANDS, HORIZON, LANDMARK, simulate
from riskfold.core.cohort import Cohort, Visits
from riskfold.core.schema import Predictor, Schema
from riskfold.core.splits import Resampling
from riskfold.methods.contract import Method
from riskfold.methods.joint.method import JointMethod
from riskfold.methods.landmark.method import LandmarkMethod
from riskfold.metrics.events import Events
from riskfold.modelfile.model import Model
from riskfold.outcomes import Survival
from riskfold.study.plan import make_plan
from riskfold.study.settings import load_study

METHODS = {
    "joint": JointMethod(marker="y", association="value+integral"),
    "landmark": LandmarkMethod(markers="y"),
}
SCHEMA = Schema(
    predictors=(Predictor(name="education", expression="education"),),
    markers=(Predictor(name="y", expression="y"),),
)


SIZE, TESTED = 196, 1500


class Trial(NamedTuple):
    methods: dict[str, Method]
    train: Cohort
    test: Cohort
    window: tuple[float, float]
    true_risk: np.ndarray | float = np.nan


def cohort(patients: pd.DataFrame, visits: pd.DataFrame) -> Cohort:
    size = len(patients)
    outcome = Survival(
        patients.time.to_numpy(), patients.event.to_numpy(), (1.0, HORIZON), (0.0, LANDMARK, 2.0)
    )
    series = Visits(
        np.searchsorted(visits.id, np.arange(size + 1)), visits.time.to_numpy(), visits[["y"]].to_numpy()
    )
    return Cohort(SCHEMA, patients[["education"]].to_numpy(), np.arange(size), outcome, series)


def of_marker(seeds: range, value: float) -> Iterator[Trial]:
    for seed in seeds:
        patients, visits = simulate(1_000_000 + seed, TESTED, value, censored=False)
        train, truth = cohort(*simulate(seed, SIZE, value)), patients.true_risk.to_numpy()
        yield Trial(METHODS, train, cohort(patients, visits), (LANDMARK, HORIZON), truth)


def of_studies(seeds: range, path: str = "") -> Iterator[Trial]:
    for seed in seeds:
        study = trials_study(path) if path else simulated_study(seed, SIZE + TESTED)
        (plan,) = make_plan(load_study(study)).outcomes
        methods = {name: plan.models[name].job.candidates[0] for name in METHODS}
        patients = plan.models["joint"].job.cohort
        parts = np.split(np.random.default_rng(seed).permutation(len(patients)), [SIZE])
        yield Trial(methods, *map(patients.take, parts), (14.0, 28.0))


SCENARIOS = {
    "paper": partial(of_marker, value=3.0),
    "strong": partial(of_marker, value=4.5),
    "weak": partial(of_marker, value=2.0),
    "ratings": of_studies,
}


def new_patients(trial: Trial, seed: int) -> pd.DataFrame:
    """For those at risk: what happened, with time in horizons after the landmark, and each model's risk.

    A joint model is fitted as it is in the folds.
    """
    (landmark, horizon), outcome, schema = trial.window, trial.test.outcome, trial.train.schema
    time = (outcome.time - landmark) / horizon
    table = pd.DataFrame({"time": time, "event": outcome.event, "true": trial.true_risk})
    for name, method in trial.methods.items():
        fit = method.fit(trial.train, Resampling(seed=(seed,)))
        for label, correction in ((f"{name}, plain", None), (name, fit.correction)):
            model = Model(schema, fit.block, correction=correction)
            table[label] = model.unchecked(trial.test, np.array([trial.window])).value[:, 0]
    return table[outcome.at_risk(landmark)]


def events_of(patients: pd.DataFrame) -> Events:
    return Survival(patients.time.to_numpy(), patients.event.to_numpy()).follow_up.within(0.0, 1.0)


def by_band(found: pd.DataFrame, name: str) -> pd.DataFrame:
    """In percent. Those who do badly drop out sooner, so each band has a Kaplan-Meier estimate of its own."""
    rows = {}
    for band, own in found.groupby(pd.cut(found[name], BANDS), observed=True):
        events = events_of(own)
        rows[band] = own[name].mean(), events.case.sum() / len(own), own.true.mean(), len(own) / len(found)
    return 100 * pd.DataFrame(rows, ["predicted", "observed", "true", "share"]).T


if __name__ == "__main__":
    scenario, cohorts, first = [*sys.argv[1:], *("paper", "400", "0")[len(sys.argv) - 1 :]]
    seeds = range(int(first), int(first) + int(cohorts))
    trials = SCENARIOS[scenario](seeds) if scenario in SCENARIOS else of_studies(seeds, scenario)
    found = pd.concat(map(new_patients, trials, seeds), ignore_index=True)
    events = events_of(found)
    for name in found.columns[3:]:
        print(f"{name}: Brier score {np.average((found[name] - events.y) ** 2, weights=events.weight):.4f}")
        print(by_band(found, name).round(3))
