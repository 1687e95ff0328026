"""How long a fold will take, from trials on parts of it that stay a small part of the run."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from riskfold.core.errors import RiskfoldError
from riskfold.core.splits import Resampling
from riskfold.validation.folds import Fold, FoldResult, Job, run_fold
from riskfold.validation.loop import cross_validation_folds

_FEWEST_PATIENTS, _FEWEST_PREDICTORS = 150, 50
#: Each trial has at least so many times the values of the one before.
_GROWTH = 3
#: A further trial is made if it should take under so many seconds, or under this share of the run.
_NO_WAIT, _SHARE = 0.15, 1 / 40
_SHORT = 0.5
#: The time is taken to grow as a power of the number of values, between these.
_POWERS = (0.5, 3.0)


class _Part(NamedTuple):
    patients: int
    predictors: int

    @property
    def values(self) -> int:
        return self.patients * max(self.predictors, 1)


def fold_seconds(job: Job, outer: Resampling, folds_in_turn: float) -> float:
    """The time of one outer fold, of which each core must fit `folds_in_turn`.

    The trials have a two-fold inner loop, whose fits see half the patients each.
    """
    quick = replace(job, inner=replace(job.inner, repeats=1, folds=2))
    fold = cross_validation_folds(replace(outer, repeats=1), job.cohort)[0]
    parts = _parts(len(job.cohort) - len(fold.test), job.cohort.x.shape[1])
    earlier: tuple[_Part, float] | None = None
    seconds = 0.0
    for part, following in zip(parts, [*parts[1:], parts[-1]], strict=True):
        result = _trial(quick, fold, part)
        if result.fit is None:
            if part == parts[-1]:
                return seconds or result.seconds
            continue
        tuning = 1 if result.fit.choice is None else (1 + job.inner.repeats * job.inner.folds) / 2.5
        # The first trial loads the kernels, and a short one may be held up too.
        if earlier:
            again = 2 * earlier[1] * part.values / earlier[0].values < result.seconds < _SHORT
        else:
            again = part == parts[0]
        if again:
            result = _trial(quick, fold, part)
        power = 1.0
        if earlier and result.seconds > earlier[1] > 0:
            growth = math.log(result.seconds / earlier[1], part.values / earlier[0].values)
            power = min(max(growth, _POWERS[0]), _POWERS[1])
        seconds = tuning * result.seconds * (parts[-1].values / part.values) ** power
        cost = result.seconds * (following.values / part.values) ** power
        if cost > max(_NO_WAIT, _SHARE * seconds * folds_in_turn):
            break
        earlier = part, result.seconds
    return seconds


def _parts(patients: int, predictors: int) -> list[_Part]:
    """From the smallest to the whole, in the same proportions as far as that leaves enough of each."""
    parts = [_Part(patients, predictors)]
    least = _Part(min(patients, _FEWEST_PATIENTS), min(predictors, _FEWEST_PREDICTORS))
    for halvings in range(1, max(patients, predictors).bit_length()):
        part = _Part(max(patients >> halvings, least.patients), max(predictors >> halvings, least.predictors))
        if _GROWTH * part.values <= parts[-1].values:
            parts.append(part)
    return parts[::-1]


def _trial(job: Job, fold: Fold, part: _Part) -> FoldResult:
    cohort, train = job.cohort, np.delete(np.arange(len(job.cohort)), fold.test)
    test = fold.test[:: len(train) // part.patients]
    train = train[np.linspace(0, len(train) - 1, part.patients).astype(np.int64)]
    if part.predictors == cohort.x.shape[1]:
        return run_fold(job, replace(fold, train=train, test=test))
    try:
        fewer = cohort.take(np.r_[train, test]).keeping(range(part.predictors))
        return run_fold(replace(job, cohort=fewer), replace(fold, test=np.arange(len(train), len(fewer))))
    except (RiskfoldError, LookupError, ValueError):  # The method needs a predictor that was left out.
        return FoldResult()
