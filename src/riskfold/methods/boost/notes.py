"""What is kept of each fold's fit, for the exhibits that compare the refitted models."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from riskfold.core.cohort import Cohort
from riskfold.core.types import Bools, Floats
from riskfold.methods.boost.dependence import Effects
from riskfold.methods.boost.fitting import Boosted
from riskfold.modelfile.additive import Additive
from riskfold.outcomes import Score


def selected_by_parameter(block: Additive, predictors: int) -> Bools:
    """(2, predictors): whether any of a predictor's learners updated the location, and the scale."""
    selected = np.zeros((2, predictors), np.bool_)
    for chosen, part in zip(selected, block.sums, strict=True):
        columns = np.flatnonzero(part.slopes).tolist() + [spline.column for spline in part.splines]
        chosen[list(block.design.predictors_in(columns))] = True
    return selected


@dataclass(frozen=True)
class FoldNotes:
    capped: bool
    selected: Bools
    #: The headline figures on the fold's own training patients.
    training: dict[str, float]
    #: Each predictor's partial dependence, end to end: its index, its value, the location and the scale.
    curves: NDArray[np.float32]
    #: The names of each nominal predictor's levels, which differ between folds where rare ones are pooled.
    levels: dict[int, tuple[str, ...]]

    @classmethod
    def of(cls, boosted: Boosted, train: Cohort) -> Self:
        predictors, effects = train.schema.predictors, Effects(boosted.block, train)
        curves = [np.zeros((4, 0))]
        for j in range(len(predictors)):
            values, parameters = effects.on_parameters(j)
            curves.append(np.vstack([np.full(len(values), j), values, parameters]))
        return cls(
            boosted.capped,
            selected_by_parameter(boosted.block, len(predictors)),
            train.outcome_as(Score).headline([effects.response.predict(effects.sums)]),
            np.hstack(curves, dtype=np.float32),
            {j: predictor.levels for j, predictor in enumerate(predictors) if predictor.type == "nominal"},
        )

    def curve(self, j: int, values: Floats, levels: tuple[str, ...]) -> Floats:
        """Predictor j's (2, values) partial dependence; NaN for a level that this fold did not know."""
        first, last = self.curves[0].searchsorted(np.array([j, j + 1], np.float32))
        own, parameters = self.curves[1, first:last], self.curves[2:, first:last]
        if j in self.levels:
            places = [self.levels[j].index(level) if level in self.levels[j] else -1 for level in levels]
            return np.column_stack([parameters, [np.nan, np.nan]])[:, places]
        return np.array([np.interp(values, own, parameter) for parameter in parameters])
