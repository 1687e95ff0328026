"""The normal density, with the mean and the log of the SD as its sums.

Scores are divided by their SD. Otherwise the mean's steps would shrink with the square of the score's unit.
"""

import math
from typing import Any, NamedTuple

from riskfold.core.errors import FitError
from riskfold.core.types import Floats
from riskfold.kernels.compiling import inner_kernel
from riskfold.kernels.elementary import exp
from riskfold.kernels.formulas import at_least
from riskfold.kernels.linking import linked
from riskfold.kernels.vectors import WIDTH, load, store
from riskfold.methods.boost.families.family import LOCATION, LOSS, SCALE, Start, rows_of
from riskfold.modelfile.distributions import Distribution

#: The least log SD, against the scores' own. It keeps the loss finite where the scores can be fitted exactly.
_LEAST_SCALE = -15.0


class Gaussian(NamedTuple):
    y: Floats
    #: Makes the loss that of the scores in points.
    constant: float

    @staticmethod
    def terms() -> int:
        return 2

    @staticmethod
    def kernel() -> Any:
        return _evaluate


def start_gaussian(scores: Floats, train: int, response: Distribution) -> Start:
    if scores[:train].min() == scores[:train].max():
        raise FitError("Every patient has the same score, so a Gaussian has no spread to fit.")
    sd = float(scores[:train].std(ddof=1))
    family = Gaussian(rows_of(scores / sd)[0], math.log(sd * math.sqrt(2 * math.pi)))
    return Start(family, (scores[:train].mean() / sd, 0.0), sd)


@linked
@inner_kernel
def _evaluate(
    family: Gaussian, location: Floats, scale: Floats, new: int, result: Floats, first: int, stop: int
) -> None:
    rows = result.shape[1]
    for i in range(first, stop, WIDTH):
        log_sd = at_least(load(scale, i, WIDTH), _LEAST_SCALE)
        if new != LOCATION:
            store(scale, rows + i, exp(-2.0 * log_sd))
        residual = load(family.y, i, WIDTH) - load(location, i, WIDTH)
        gradient = residual * load(scale, rows + i, WIDTH)
        store(result, LOCATION * rows + i, gradient)
        store(result, SCALE * rows + i, residual * gradient - 1.0)
        store(result, LOSS * rows + i, family.constant + log_sd + 0.5 * residual * gradient)
