"""The priors, on standardised time, markers and covariates."""

import numpy as np

from riskfold.methods.joint.tables import SPLINE_TERMS

#: Of the normal priors: on the hazard's coefficients; and, only to keep the posterior proper, on the rest.
EFFECT_SD, VAGUE_SD = 2.0, 30.0
_SECOND_DIFFERENCES = np.diff(np.eye(SPLINE_TERMS), 2, axis=0)
ROUGHNESS = _SECOND_DIFFERENCES.T @ _SECOND_DIFFERENCES
#: The precision of a spline's second differences is gamma, with this shape and rate.
SMOOTHING_SHAPE, SMOOTHING_RATE = 5.0, 0.5
#: The freedom that the second differences have.
RANK = SPLINE_TERMS - 2
#: Each standard deviation is gamma with this shape, and a rough estimate as its mean.
SD_SHAPE = 5.0


def correlation_power(markers: int, effects: int) -> float:
    """The prior density of the correlations' parameters is their Cholesky factor's determinant to this power.

    One marker's are LKJ(3). Several markers' are uniform, LKJ(1), which with many effects shrinks them enough.
    """
    return effects + 2 * (3.0 if markers == 1 else 1.0) - 1
