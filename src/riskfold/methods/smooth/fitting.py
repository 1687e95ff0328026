"""A cohort to a smooth model, whatever its outcome."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from riskfold.core.cohort import Cohort
from riskfold.core.errors import StudyError
from riskfold.core.privacy import SMALLEST_GROUP
from riskfold.core.types import Floats
from riskfold.features.shapes import Smooth, learn_shapes
from riskfold.methods.families import Family, Fitted, learnable
from riskfold.methods.smooth.loss import SmoothLoss, degrees_of
from riskfold.methods.smooth.pairs import find_pairs
from riskfold.methods.smooth.sums import SmoothSum
from riskfold.modelfile.additive import Additive

#: The updates of the variances in each round. More rounds change nothing that matters.
_FIRST, _MORE, _LAST = (0, 2, 2, 2), (2,), (2,)
_FADING_ROUNDS = 3
#: Of a prior variance.
_LOOSE = 36.0
#: A model with more coefficients keeps no covariance, which would make its file too large.
MOST_WITH_INTERVALS = 600


class SmoothModel(NamedTuple):
    block: Additive
    smooth: Smooth
    family: Family
    #: One for each of the family's sums.
    sums: list[SmoothSum]
    constants: Floats
    #: Whether some events came after the last horizon, and had less weight.
    aimed: bool


def fit_smooth(
    train: Cohort,
    final: bool,
    *,
    monotone: Mapping[int, int] | None = None,
    blanks: bool = True,
    pairs: bool = True,
    aimed: bool = True,
    information: float = 1.0,
    fewest: int = SMALLEST_GROUP,
    loose: Sequence[int] = (),
) -> SmoothModel:
    """`monotone` holds 1 or -1 for each predictor whose effect on the first sum may only rise or fall.

    Unless it is `aimed`, events after the horizon have full weight, and effects never fade.
    Where a patient has several rows,
    `information` scales the log likelihood, and `fewest` is the number of rows that five patients may have.
    The predictors in `loose` are hardly shrunk.
    """
    loss = SmoothLoss(learnable(train.outcome), aimed, information)
    if monotone:
        check_direction(loss.family)
    smooth = learn_shapes(train, loss.residual[0], blanks, fewest)
    if len(loose):
        smooth.room[np.flatnonzero(np.isin(smooth.owners, loose))] *= _LOOSE
    sums = [SmoothSum(smooth, loss.family.effect_size, None if k else monotone) for k in range(len(loss.eta))]

    def go_through(rounds: tuple[int, ...]) -> None:
        for updates in rounds * loss.passes:
            for k, one in enumerate(sums):
                one.step(loss.residual[k], loss.curvature[k], updates)
                loss.follow(sums)

    go_through(_FIRST)
    for _ in range(_FADING_ROUNDS):
        if aimed and loss.fade():
            go_through(_MORE)
    shapes = smooth.shapes
    if pairs and (found := find_pairs(smooth, sums[0], loss.residual[0], monotone or (), fewest)):
        shapes = shapes.model_copy(update={"pairs": tuple(found)})
        for one in sums:
            one.add_pairs(np.array([pair.of(smooth.z) for pair in found]))
        go_through(_MORE)
    go_through(_LAST)
    fitted = _fitted(loss, sums, final)._replace(fading=aimed)
    block = loss.family.additive(smooth.design, fitted).model_copy(update={"shapes": shapes})
    return SmoothModel(block, smooth, loss.family, sums, fitted.constants, loss.aimed)


def check_direction(family: Family) -> None:
    if family.sums[0]:
        raise StudyError("`monotone` needs an outcome with a direction. Leave it out for unordered categories.")


def _fitted(loss: SmoothLoss, sums: Sequence[SmoothSum], final: bool) -> Fitted:
    slopes, intercepts = np.array([one.slopes for one in sums]), np.array([one.intercept for one in sums])
    shifts, covariance = loss.family.shifts, None
    if final and slopes.size <= MOST_WITH_INTERVALS:
        # From each sum's slopes and intercept in turn, to all the slopes and then the constants.
        places = np.eye(slopes.size + len(sums)).reshape(len(sums), slopes.shape[1] + 1, -1)
        arranged = np.vstack([*places[:, :-1], shifts @ places[:, -1]])
        covariance = arranged @ block_diag(*(one.covariance() for one in sums)) @ arranged.T
    constants, eta = loss.constants + shifts @ intercepts, loss.eta - intercepts[:, None]
    return Fitted(slopes, constants, eta, degrees_of(sums), covariance, final, z=sums[0].columns)
