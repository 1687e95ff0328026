"""From an additive block's sums to risks.

`predict` takes the (parameters, patients) sums, the design's matrix, and the windows of a time to event.
"""

from typing import ClassVar, Literal

import numpy as np

from riskfold.core.blocks import blocks
from riskfold.core.prediction import Prediction
from riskfold.core.types import Floats, Frozen, StoredArray
from riskfold.metrics.proportions import Z95


def expit(x: Floats) -> Floats:
    return 1 / (1 + np.exp(-np.maximum(x, -700.0)))


class Logistic(Frozen):
    kind: Literal["logistic"] = "logistic"
    parameters: ClassVar[int] = 1
    #: Of the slopes and then the intercept, where the fit has one.
    covariance: StoredArray | None = None

    def predict(self, sums: Floats, z: Floats, windows: Floats | None) -> Prediction:
        if self.covariance is None:
            return Prediction(expit(sums[0]))
        slopes, shared, own = self.covariance[:-1, :-1], self.covariance[-1, :-1], self.covariance[-1, -1]
        variance = z @ (2 * shared) + own
        for rows in blocks(len(z), min(len(slopes), 100)):
            variance[rows] += np.einsum("ji,ji->i", slopes @ z[rows].T, z[rows].T)
        margin = Z95 * np.sqrt(np.maximum(variance, 0))
        return Prediction(expit(sums[0]), lower=expit(sums[0] - margin), upper=expit(sums[0] + margin))
