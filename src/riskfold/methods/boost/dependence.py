"""Partial dependence: the prediction, averaged over patients, with one predictor set to each of some values."""

import math
from typing import NamedTuple

import numpy as np

from riskfold.core.cohort import Cohort
from riskfold.core.privacy import round_outward
from riskfold.core.rounding import round_step
from riskfold.core.schema import Predictor
from riskfold.core.types import Floats
from riskfold.modelfile.additive import Additive
from riskfold.modelfile.distributions import Distribution

_MOST_POINTS = 30
#: Parameters are averaged over this many evenly spaced ranks, and probabilities over this many patients.
_RANKS = 40
_PATIENTS = 500


class Dependence(NamedTuple):
    """The location and the scale, as (2, values), at each value of one predictor."""

    values: Floats
    parameters: Floats


def grid(predictor: Predictor, column: Floats) -> Floats:
    """Every level of a predictor that has few; otherwise round, evenly spaced values over its range."""
    if predictor.levels:
        return np.arange(float(len(predictor.levels)))
    known = column[~np.isnan(column)]
    if not len(known):
        return np.zeros(1)
    low, high = predictor.observed or round_outward(known.min(), known.max())
    if low == high:
        return np.array([low])
    step = round_step((high - low) / _MOST_POINTS)
    if predictor.flag or predictor.whole:
        step = max(step, 1.0)
    return step * np.arange(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1, dtype=np.float64)


class Effects:
    """A model's sums for some patients, taken apart by predictor."""

    def __init__(self, block: Additive, cohort: Cohort) -> None:
        assert isinstance(block.response, Distribution)
        self._block, self._cohort, self.response = block, cohort, block.response
        self._z = block.design.matrix(cohort.sources)
        self.sums = block.totals(self._z)
        self._ranks = ((np.arange(_RANKS) + 0.5) * len(self._z) / _RANKS).astype(np.int64)

    def _without_and_with(self, j: int, values: Floats) -> tuple[Floats, Floats]:
        """The (2, patients) sums without predictor j, and its (2, values) effects."""
        design, patients = self._block.design, len(self._z)
        effects = np.zeros((2, patients + len(values)))
        for c, set_to in design.profile(j, values).items():
            z = np.concatenate([self._z[:, c], set_to])
            for effect, part in zip(effects, self._block.sums, strict=True):
                effect += sum((s.value(z) for s in part.splines if s.column == c), part.slopes[c] * z)
        return self.sums - effects[:, :patients], effects[:, patients:]

    def on_parameters(self, j: int) -> Dependence:
        values = grid(self._cohort.schema.predictors[j], self._cohort.x[:, j])
        others, effects = self._without_and_with(j, values)
        sums = effects[:, :, None] + np.sort(others).take(self._ranks, axis=1)[:, None]
        natural = self.response.natural(sums.reshape(2, -1)).reshape(sums.shape)
        return Dependence(values, natural.sum(axis=2) / _RANKS)

    def on_probabilities(self, j: int, values: Floats) -> Floats:
        """The (values, scores) probabilities, for a response that lists its scores."""
        others, effects = self._without_and_with(j, values)
        others = others[:, np.argsort(others[0])[:: 1 + len(self._z) // _PATIENTS]]
        found = self.response.predict((effects[:, :, None] + others[:, None]).reshape(2, -1)).probabilities
        assert found is not None
        return found.reshape(len(values), others.shape[1], -1).mean(axis=1)
