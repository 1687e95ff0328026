"""The log-gamma and digamma functions together, for a batch, by Lanczos's approximation.

Gamma(x) = z^(x - 1/2) e^-z P(x) / Q(x), with z = x + g - 1/2 and Q(x) = x (x + 1) ... (x + 4). P has degree
five, and makes this exact at x = 1, ..., 6. Elsewhere the error is about 1e-11.
"""

import math

import numpy as np

from riskfold.kernels.elementary import log
from riskfold.kernels.formulas import formula
from riskfold.kernels.vectors import Batch

_G = 5.5802
_X = np.arange(1.0, 7.0)
_Z = _X + _G - 0.5
_SOLVED = np.linalg.solve(
    np.vander(_X, increasing=True), [math.gamma(x + 5) for x in _X] * np.exp(_Z) / _Z ** (_X - 0.5)
)
#: P over its leading coefficient, whose logarithm joins G.
_P, _LEAD = tuple((_SOLVED / _SOLVED[5]).tolist()), math.log(_SOLVED[5])


@formula
def gamma_parts(x: Batch) -> tuple[Batch, Batch, Batch]:
    """(G, R, psi(x)) for x > 0, where ln Gamma(x) = G + ln R; several R can then share one logarithm."""
    z = x + (_G - 0.5)
    log_z = log(z)
    p = _P[0] + x * (_P[1] + x * (_P[2] + x * (_P[3] + x * (_P[4] + x))))
    p_slope = _P[1] + x * (2 * _P[2] + x * (3 * _P[3] + x * (4 * _P[4] + 5.0 * x)))
    t = x * (x + 4.0)
    q, q_slope = t * (t + 3.0) * (x + 2.0), 24.0 + t * (25.0 + 5.0 * t)
    zp = z * p
    inverse = 1.0 / (zp * q)
    digamma = log_z + (q * (z * p_slope - _G * p) - zp * q_slope) * inverse
    return (x - 0.5) * log_z - (z - _LEAD), p * zp * inverse, digamma
