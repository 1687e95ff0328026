"""A fitted model. Held-out predictions and `predict` both come from `Model.evaluate`."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, Protocol, cast

import numpy as np

from riskfold.core.cohort import Cohort
from riskfold.core.prediction import Prediction
from riskfold.core.schema import Schema
from riskfold.core.types import Floats, Frozen
from riskfold.metrics.links import SURE, Link, linked, softmax
from riskfold.modelfile.correction import Correction
from riskfold.modelfile.coverage import MOST_UNKNOWN, Accountable, Coverage, coverage
from riskfold.modelfile.responses import expit


class Block(Protocol):
    def evaluate(self, cohort: Cohort, windows: Floats | None) -> Prediction:
        """Predict for every patient. `windows` holds (landmark, horizon) rows for a time to event, and a
        window's risk may depend only on the visits up to its landmark."""


class Recalibration(Frozen):
    """A straight line on the scale of `link`, from a model's risks to those at a new site."""

    #: "log" is for the chances of levels, which are then scaled to add up to 1 again.
    link: Link | Literal["log"]
    intercept: float
    slope: float
    #: For those: an intercept for each level.
    by_level: tuple[float, ...] = ()

    def apply(self, risk: Floats) -> Floats:
        if self.link == "log":
            return softmax(np.array(self.by_level) + self.slope * np.log(np.maximum(risk, SURE)))
        line = self.intercept + self.slope * linked(risk, self.link)
        return expit(line) if self.link == "logit" else -np.expm1(-np.exp(line))


@dataclass(frozen=True)
class Model:
    schema: Schema
    block: Block
    #: The risk from which the event is predicted, unless the block makes the call itself.
    threshold: float | None = None
    recalibrations: tuple[Recalibration, ...] = ()
    most_unknown: float = MOST_UNKNOWN
    #: Of a block that follows markers. It comes before the `recalibrations`.
    correction: Correction | None = None
    #: False where the `recalibrations` were for patients who can have no competing event. Its risk then goes.
    competes: bool = True

    def evaluate(
        self, cohort: Cohort, windows: Floats | None = None, known: Coverage | None = None
    ) -> Prediction:
        """NaN for those who get no answer. A block that no model file can hold answers for all."""
        prediction = self.unchecked(cohort, windows)
        if not hasattr(self.block, "unknown_share"):
            return prediction
        refused = (known or self.coverage(cohort, windows)).refused
        return prediction.without(refused) if refused.any() else prediction

    def coverage(self, cohort: Cohort, windows: Floats | None) -> Coverage:
        return coverage(cast(Accountable, self.block), cohort.recoded(self.schema), windows, self.most_unknown)

    def unchecked(self, cohort: Cohort, windows: Floats | None) -> Prediction:
        """The prediction before anyone is refused an answer."""
        plain = partial(self.block.evaluate, replace(cohort.recoded(self.schema), outcome=None))
        if self.correction is None or windows is None:
            prediction = plain(windows)
        else:
            prediction = self.correction.applied(plain, windows)
        for line in self.recalibrations:
            risk, other = line.apply(prediction.value), prediction.competing
            other = np.minimum(other, 1 - risk) if other is not None and self.competes else None
            prediction = replace(prediction, value=risk, lower=None, upper=None, competing=other)
        if prediction.predicted is None and self.threshold is not None:
            prediction = replace(
                prediction, predicted=(prediction.value >= self.threshold) + 0 * prediction.value
            )
        return prediction
