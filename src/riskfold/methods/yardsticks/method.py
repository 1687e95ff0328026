"""What the yardsticks share: their columns, their inner validation and their block."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from riskfold.core.cohort import Cohort
from riskfold.core.errors import FitError
from riskfold.core.prediction import Prediction
from riskfold.core.recipe import Kind
from riskfold.core.splits import Resampling
from riskfold.core.types import Floats, Ints
from riskfold.features.frames import as_numbers
from riskfold.methods.contract import Choice, Fit, Method
from riskfold.methods.families import FAMILIES
from riskfold.methods.inner import InnerFold, pooled_predictions
from riskfold.methods.yardsticks.targets import TARGETS, FromMeans, TreeTarget

#: Trees are slow to fit, so their inner validation has one repeat of at most this many folds.
INNER_FOLDS = 5

Means = Callable[[Floats], Floats]


class Yardstick(Method):
    outcomes: ClassVar[tuple[Kind, ...]] = ("binary", "score", "survival")
    not_shipped: ClassVar[str] = (
        "This model is a yardstick: it shows whether a flexible method predicts better than the others. Its "
        "trees could give away single patients, so it has no model file or calculator."
    )

    @abstractmethod
    def candidates(self) -> list[dict[str, Any]]:
        """The settings to choose from, the simplest first."""

    @abstractmethod
    def path(self, x: Floats, target: TreeTarget, held_x: Floats, held: TreeTarget, seed: int) -> Floats:
        """(held-out patients, candidates) means."""

    @abstractmethod
    def learn(self, x: Floats, target: TreeTarget, settings: dict[str, Any], seed: int) -> Means:
        """The model with the chosen settings."""

    def fit(self, train: Cohort, inner: Resampling) -> Fit:
        assert train.outcome is not None
        targets, x = TARGETS[train.outcome.kind].of(train), as_numbers(train).to_numpy(dtype=np.float64)
        means, held_out, choices = zip(*(self._grow(train, x, one, inner) for one in targets), strict=True)
        return Fit(_Block(_varying(x), means, targets[0].answer(train, np.array(held_out))), choices[0])

    def _grow(
        self, train: Cohort, x: Floats, target: TreeTarget, inner: Resampling
    ) -> tuple[Means, Floats, Choice]:
        """The trees for one target, with their inner held-out means."""
        candidates = self.candidates()

        def predict(fold: InnerFold) -> dict[str, Prediction]:
            (known, unseen), part = fold.split, target.take(fold.split.train)
            columns = _varying(x[known])
            means = np.full((len(unseen), len(candidates)), part.mean if part.weight.any() else target.mean)
            if part.varies and len(columns):
                known_x, unseen_x = x[np.ix_(known, columns)], x[np.ix_(unseen, columns)]
                means = self.path(known_x, part, unseen_x, target.take(unseen), _seed(fold.inner))
            return {"path": Prediction(means)}

        plan = replace(inner, repeats=1, folds=min(inner.folds, INNER_FOLDS))
        pooled, columns = dict(pooled_predictions(train, plan, predict)), _varying(x)
        if not (pooled and target.varies and len(columns)):
            raise FitError("Trees need an outcome that varies, and a predictor that does.")
        held_out = pooled["path"].prediction.value
        losses = target.losses(held_out)
        best = int(losses.round(12).argmin())
        means = self.learn(x[:, columns], target, candidates[best], _seed(inner))
        return (
            means,
            held_out[:, best],
            Choice(candidates[best], target.criterion, float(losses[best]), target.figure),
        )

    def description(self) -> str:
        blanks = "Each split sent patients with a missing value to the side that fitted them better."
        competing = FAMILIES[self._kind].on_competing * self._competing
        return f"{blanks} {TARGETS[self._kind].words}".strip() + competing


@dataclass(frozen=True)
class _Block:
    columns: Ints
    means: tuple[Means, ...]
    answer: FromMeans

    def evaluate(self, cohort: Cohort, windows: Floats | None) -> Prediction:
        x = as_numbers(cohort).to_numpy(dtype=np.float64)[:, self.columns]
        return self.answer(np.array([means(x) for means in self.means]), windows)


def _varying(x: Floats) -> Ints:
    return np.flatnonzero(np.fmax.reduce(x) > np.fmin.reduce(x))


def _seed(inner: Resampling) -> int:
    return int(inner.rng(1).integers(2**31))
