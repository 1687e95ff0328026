"""One smooth hazard model of the stacked landmarks."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from riskfold.core.cohort import Cohort
from riskfold.core.errors import FitError
from riskfold.core.privacy import SMALLEST_GROUP
from riskfold.methods.landmark.baseline import steadied
from riskfold.methods.landmark.markers import in_words, unusable_markers
from riskfold.methods.landmark.stacking import Stack, damping_for, stacked
from riskfold.methods.smooth.fitting import SmoothModel, fit_smooth
from riskfold.modelfile.hazards import Hazard
from riskfold.modelfile.landmark import Histories, Landmark
from riskfold.outcomes import Survival


class Supermodel(NamedTuple):
    block: Landmark
    stack: Stack
    smooth: SmoothModel


def fit_landmarks(train: Cohort) -> Supermodel:
    unusable = unusable_markers(train)
    markers = tuple(k for k in range(len(train.schema.markers)) if k not in unusable)
    if not markers:
        raise FitError(in_words(train.schema, unusable))
    histories = Histories(markers=markers, damping=damping_for(train))
    stack = stacked(train, histories)
    rows, dropped = _with_few_competing_once(stack)
    # A final fit's baseline would step at any time that five rows share, which may be one patient's own.
    smooth = fit_smooth(
        rows,
        final=False,
        blanks=False,
        aimed=False,
        information=1 / stack.repeats,
        fewest=SMALLEST_GROUP * stack.most_of_a_patient,
        # The landmark's effect makes up for what the markers cannot yet show, and keeps the mean risk right.
        loose=[rows.x.shape[1] - 1],
    )
    hazards, response = smooth.block, smooth.block.response
    assert isinstance(response, Hazard)
    outcome = train.outcome_as(Survival)
    response = steadied(response, outcome, rows.outcome_as(Survival), hazards.totals(smooth.sums[0].columns)[0])
    if dropped and response.competing is not None:
        response = response.model_copy(update={"competing": response.competing / (1 - dropped)})
    hazards = hazards.model_copy(update={"response": response})
    block = Landmark(predictors=len(train.schema.predictors), histories=histories, hazards=hazards)
    return Supermodel(block, stack, smooth)


def _with_few_competing_once(stack: Stack) -> tuple[Cohort, float]:
    """Under five competing events get no slopes, so their copies must not make them more. Also gives the share
    of the copies that was dropped."""
    outcome = stack.cohort.outcome_as(Survival)
    copies = np.flatnonzero(outcome.follow_up.ended & ~outcome.event)
    first = np.unique(stack.patient[copies], return_index=True)[1]
    if not 0 < len(first) < SMALLEST_GROUP:
        return stack.cohort, 0.0
    competing = np.isin(np.arange(len(outcome)), copies[first])
    return replace(stack.cohort, outcome=replace(outcome, competing=competing)), 1 - len(first) / len(copies)
