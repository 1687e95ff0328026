"""The default shape of a course: a straight line, unless a curve clearly predicts better.

Ratings that fall fast and then level off are not on a line. A line takes the bend for measurement error, so it
trusts the latest rating too little, and it carries the early fall on for ever. No recalibration can mend that,
because the patients are then in the wrong order.
"""

import numpy as np

from riskfold.core.exhibits import Note
from riskfold.methods.contract import CrossValidation, Fit
from riskfold.methods.dynamic.held_out import FOLDS, HeldOut
from riskfold.methods.joint.posterior import Posterior
from riskfold.modelfile.dynamic import MAX_EFFECTS

#: A curve is tried if it leaves at most this share of some marker's residual SD. Straight courses leave 0.99.
_NOISE_LEFT = 0.95
#: The key, among a fit's notes, of whether it took the curve.
CURVED = "curved"
CHOICE_OF_COURSE = (
    f"A natural cubic spline replaced the line if it cut a marker's residual SD by {1 - _NOISE_LEFT:.0%} and "
    f"lowered the Brier score by more than its standard error, in {FOLDS} folds within the training set. "
)


def may_bend(line: Posterior) -> bool:
    """Whether the markers, taken by themselves, suggest a curve; and a model has room for it."""
    space, indices = line.workspace, line.candidate.markers
    if len(indices) * space.tables("spline")["value"].shape[1] > MAX_EFFECTS:
        return False
    curves = space.markers(indices, "spline")
    return any(curve.noise < _NOISE_LEFT * own.noise for curve, own in zip(curves, line.markers, strict=True))


def clearly_better(curve: HeldOut, line: HeldOut) -> bool:
    """By more than a standard error of the Brier score. A curve that failed in some fold is not."""
    gains = curve.gains_over(line)
    answers = np.isnan(curve.risks).sum() <= np.isnan(line.risks).sum()
    return bool(answers and gains.mean() > gains.std() / len(gains) ** 0.5)


def course_notes(final: Fit, folds: CrossValidation) -> list[Note]:
    count = sum(refit.notes[CURVED] for refit in folds.refits)
    if not (final.notes[CURVED] or count):
        return []
    caption = (
        "Each patient's course is a smooth curve, which predicted clearly better than a straight line."
        if final.notes[CURVED]
        else "Each patient's course is a straight line, because a smooth curve did not predict clearly better."
    )
    if folds.refits:
        caption += f" The choice was made anew in each fold, and {count} of {len(folds.refits)} took the curve."
    return [Note(title="The shape of a course", caption=f"{caption} Set `trajectory` to choose it yourself.")]
