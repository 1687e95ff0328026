"""The trials behind `riskfold check`, with a made-up clock."""

import numpy as np
import pytest

from riskfold.core.splits import Resampling
from riskfold.methods.contract import Fit
from riskfold.study import timing
from riskfold.validation.folds import FoldResult, Job
from tests.methods.regression.cohorts import binary


def estimate(monkeypatch, patients, predictors, cost, needs=0, folds=3):
    """The estimate of a fold, and each trial's time. A trial with fewer patients than it `needs` fails."""
    trials = []

    def run_fold(job, fold):
        rows = len(job.cohort) - len(fold.test) if fold.train is None else len(fold.train)
        trials.append(cost(rows, job.cohort.x.shape[1]))
        return FoldResult(fit=Fit(None) if rows >= needs else None, seconds=trials[-1])

    monkeypatch.setattr(timing, "run_fold", run_fold)
    cohort = binary(np.zeros((patients, predictors)), np.arange(patients) % 2)
    return timing.fold_seconds(Job((), cohort, Resampling()), Resampling(1, 5), folds), trials


@pytest.mark.parametrize(
    ("patients", "predictors", "cost"),
    [
        (200, 5000, lambda n, p: 50 * (p / 5000) ** 3),
        (200, 5000, lambda n, p: 50 * n * p / 800_000),
        (50_000, 10, lambda n, p: 50 * n / 40_000),
        (2000, 500, lambda n, p: 50 * (n / 1600) * (p / 500) ** 2),
    ],
)
def test_the_trials_take_under_a_tenth_of_the_run(monkeypatch, patients, predictors, cost):
    seconds, trials = estimate(monkeypatch, patients, predictors, cost)
    assert 25 < seconds < 100
    assert sum(trials) < 3 * 50 / 10


def test_parts_that_cannot_be_fitted_lead_to_one_whole_fold(monkeypatch):
    for needs in (4000, 5000):
        seconds, trials = estimate(monkeypatch, 5000, 10, lambda n, p: n / 4000, needs)
        assert seconds == 1 and trials.count(1) == 1
