"""The risks that a model which follows markers gives to training patients whom it has not seen."""

from collections.abc import Callable
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from riskfold.core.cohort import Cohort
from riskfold.core.errors import FitError
from riskfold.core.splits import Resampling
from riskfold.core.types import Floats, Ints
from riskfold.methods.dynamic.landmarks import horizons_of, landmarks_of, spread_of
from riskfold.methods.inner import InnerFold, cross_validate
from riskfold.modelfile.model import Block
from riskfold.outcomes import Survival

FOLDS = 3
_STEPS_OF_FOLLOW_UP, _MOST_LANDMARKS, _MOST_PERIODS = 4, 10, 4
#: The weight of a patient where half of the others were censored.
_HEAVIEST = 2.0


class HeldOut(NamedTuple):
    outcome: Survival
    landmarks: Floats
    horizons: Floats
    #: (patients, landmarks, horizons); NaN where a fit failed.
    risks: Floats
    #: Which fit gave each patient's risks.
    folds: Ints

    def gains_over(self, other: "HeldOut") -> Floats:
        """Each patient's part in the fall of the Brier score, over the windows that both answer.

        Past the study's last landmark, a window is left out if a few patients must stand for many censored.
        """
        gains, last = np.zeros(len(self.risks)), max(self.outcome.landmarks)
        for (j, landmark), (k, horizon) in product(enumerate(self.landmarks), enumerate(self.horizons)):
            events = self.outcome.follow_up.within(float(landmark), float(horizon))
            if landmark <= last or events.weight.max() <= _HEAVIEST:
                fall = (other.risks[:, j, k] - events.y) ** 2 - (self.risks[:, j, k] - events.y) ** 2
                gains += events.weight * np.nan_to_num(fall)
        return gains


def held_out(fit: Callable[[Cohort, Resampling], Block], train: Cohort, inner: Resampling) -> HeldOut:
    """For the model that `fit` makes. The same `train` and `inner` give the same folds and windows."""
    outcome = train.outcome_as(Survival)
    landmarks = spread_of(landmarks_of(outcome, _STEPS_OF_FOLLOW_UP), _MOST_LANDMARKS)
    horizons = spread_of(horizons_of(outcome), _MOST_PERIODS)
    windows = np.array(list(product(landmarks, horizons)))

    def predict(fold: InnerFold) -> Floats | None:
        part = fold.train.for_training()
        try:
            block = fit(part, fold.inner)
        except (FitError, np.linalg.LinAlgError):
            return None
        return block.evaluate(fold.test.recoded(part.schema), windows).value

    risks, folds = np.full((len(train), len(windows)), np.nan), np.zeros(len(train), dtype=np.int64)
    for k, (split, own) in enumerate(next(cross_validate(train, replace(inner, folds=FOLDS), predict))):
        risks[split.test], folds[split.test] = own, k
    return HeldOut(outcome, landmarks, horizons, risks.reshape(-1, len(landmarks), len(horizons)), folds)
