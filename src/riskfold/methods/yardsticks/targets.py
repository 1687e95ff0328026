"""Each kind of outcome as a weighted mean to be estimated, which is all that regression trees can do."""

from dataclasses import dataclass, replace
from typing import ClassVar, Protocol, Self

import numpy as np

from riskfold.core.cohort import Cohort
from riskfold.core.prediction import Prediction
from riskfold.core.types import Floats, Ints
from riskfold.kernels.newton import maximise
from riskfold.methods.families import learnable
from riskfold.methods.families.hazards import Hazards
from riskfold.metrics.censoring import RiskSets
from riskfold.modelfile.hazards import Hazard
from riskfold.outcomes import Binary, Score, Survival

#: No risk, or hazard relative to the average, is taken as less than this. A leaf without events says zero.
_LEAST = 1e-3


class FromMeans(Protocol):
    def __call__(self, means: Floats, windows: Floats | None) -> Prediction:
        """From the trees' (targets, patients) means to risks or scores."""


@dataclass(frozen=True)
class TreeTarget:
    """A score."""

    #: As scikit-learn's boosting names the loss, and in words.
    loss: ClassVar[str] = "squared_error"
    criterion: ClassVar[str] = "squared error"
    #: As in `Choice`.
    figure: ClassVar[str] = "loss"
    #: For a methods section.
    words: ClassVar[str] = ""

    y: Floats
    weight: Floats

    @classmethod
    def of(cls, train: Cohort) -> list[Self]:
        """Each gets trees of its own."""
        return [cls(train.outcome_as(Score).y, np.ones(len(train)))]

    @property
    def mean(self) -> float:
        return float(np.average(self.y, weights=self.weight))

    @property
    def varies(self) -> bool:
        return bool(self.weight.any() and np.ptp(self.y[self.weight > 0]) > 0)

    def take(self, rows: Ints) -> Self:
        return replace(self, y=self.y[rows], weight=self.weight[rows])

    def losses(self, means: Floats) -> Floats:
        """The mean loss of each column of (patients, candidates)."""
        return self.weight @ self._loss(self.y[:, None], means) / self.weight.sum()

    def _loss(self, y: Floats, means: Floats) -> Floats:
        return (y - means) ** 2

    def answer(self, train: Cohort, held_out: Floats) -> FromMeans:
        """`held_out` has the chosen candidates' (targets, patients) means from the inner folds."""
        score = train.outcome_as(Score)
        return _Within(score.low, score.high)


class RiskTarget(TreeTarget):
    loss = "log_loss"
    criterion = "log loss"

    @classmethod
    def of(cls, train: Cohort) -> list[Self]:
        learnable(train.outcome)
        return [cls(train.outcome_as(Binary).y, train.outcome_as(Binary).weight)]

    def _loss(self, y: Floats, means: Floats) -> Floats:
        return -np.log(np.where(y == 1, means, 1 - means).clip(_LEAST))

    def answer(self, train: Cohort, held_out: Floats) -> FromMeans:
        return _Within(_LEAST, 1 - _LEAST)


class HazardTarget(TreeTarget):
    """Events observed over those expected of an average patient in the same time: a relative hazard."""

    loss = "poisson"
    criterion = "Poisson loss"
    figure = ""
    words = (
        "The trees estimated each patient's hazard relative to the Nelson-Aalen estimate, and a Cox model of "
        "their inner held-out estimates turned these into risks."
    )

    @classmethod
    def of(cls, train: Cohort) -> list[Self]:
        """One for each cause."""
        learnable(train.outcome)
        targets = []
        for cause in train.outcome_as(Survival).modelled_causes:
            sets = RiskSets(cause.time, cause.event, cause.entry)
            expected = sets.while_at_risk(sets.events / np.maximum(sets.at_risk, 1))
            targets.append(cls(cause.event / np.where(cause.event, expected, 1.0), expected))
        return targets

    def _loss(self, y: Floats, means: Floats) -> Floats:
        return means - y * np.log(means.clip(_LEAST))

    def answer(self, train: Cohort, held_out: Floats) -> FromMeans:
        """The ratios understate strong effects, as the average patient of late times is a survivor. So a Cox
        model of the held-out ratios gives their scale, and the baseline hazard."""
        hazards, logs = Hazards(train.outcome_as(Survival)), np.log(held_out.clip(_LEAST))
        scales = logs.std(axis=1, keepdims=True) + 1e-12
        fits = map(
            maximise, hazards.likelihoods, ((logs - logs.mean(axis=1, keepdims=True)) / scales)[..., None]
        )
        powers = np.maximum([fit.coefficients for fit in fits], 0.0) / scales * (scales > 1e-9)
        return _Hazard(powers, hazards.response(powers * logs, any_time=False))


TARGETS = {"score": TreeTarget, "binary": RiskTarget, "survival": HazardTarget}


@dataclass(frozen=True)
class _Within:
    low: float
    high: float

    def __call__(self, means: Floats, windows: Floats | None) -> Prediction:
        return Prediction(means[0].clip(self.low, self.high))


@dataclass(frozen=True)
class _Hazard:
    #: (targets, 1): a hazard ratio is the trees' mean to this power.
    powers: Floats
    response: Hazard

    def __call__(self, means: Floats, windows: Floats | None) -> Prediction:
        sums = np.zeros((self.response.parameters, means.shape[1]))
        sums[: len(means)] = self.powers * np.log(means.clip(_LEAST))
        return self.response.predict(sums, sums.T, windows)
