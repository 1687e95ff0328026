"""Keeping ties when the folds of a cross-validation are pooled.

A model of few distinct predictions, such as a tree or a regression on stage alone, gives one group a slightly
different risk in each fold: the lowest where most of the group's events were held out. Pooled risks would thus
break the group's ties the wrong way, and take 0.03 from an AUC of 500 patients. Where such a fold's patients
are ranked, it is by their standing: the share of the whole cohort that the fold's model puts below them.
"""

from dataclasses import replace

import numpy as np

from riskfold.core.cohort import Cohort
from riskfold.core.prediction import Prediction
from riskfold.core.types import Floats
from riskfold.modelfile.model import Model

#: Where a smaller share of a fold's pairs of patients are tied, pooling costs an AUC under 0.003.
MANY_TIES = 0.02
#: The whole cohort is stood for by at most so many of its patients, the same in every fold.
MOST_COMPARED = 1000
_ROUNDING = 1e-10


def with_standing(prediction: Prediction, model: Model, cohort: Cohort) -> Prediction:
    """A fold's `prediction`, with its patients' standing in `cohort` if many of them are tied."""
    assert cohort.outcome is not None
    ranked_by = cohort.outcome.ranked_by
    if not (cohort.x.size and _has_many_ties(prediction.value)) or (own := ranked_by(prediction.value)) is None:
        return prediction
    compared = cohort.take(np.arange(0, len(cohort), -(-len(cohort) // MOST_COMPARED)))
    others = ranked_by(model.unchecked(compared, cohort.windows).value)
    assert others is not None
    return replace(prediction, standing=_standing(own, others))


def completed(pooled: Prediction, cohort: Cohort) -> Prediction:
    """If only some folds had many ties, the other folds' patients stand among the pooled predictions."""
    assert cohort.outcome is not None
    if pooled.standing is None or (own := cohort.outcome.ranked_by(pooled.value)) is None:
        return pooled
    lacking = np.isnan(pooled.standing) & ~np.isnan(own)
    if not lacking.any():
        return pooled
    return replace(pooled, standing=np.where(lacking, _standing(own, own), pooled.standing))


def _has_many_ties(value: Floats) -> bool:
    squares = value.reshape(len(value), -1)[:MOST_COMPARED] ** 2
    totals = np.nansum(squares[~np.isnan(squares).all(axis=1)], axis=1)
    sizes = np.unique(totals.astype(np.float32), return_counts=True)[1]
    return bool(sizes @ (sizes - 1) > MANY_TIES * sizes.sum() * (sizes.sum() - 1))


def _standing(own: Floats, others: Floats) -> Floats:
    """Column by column, the share of `others` that lie lower. Ties count half."""
    columns = []
    for mine, theirs in zip(own.reshape(len(own), -1).T, others.reshape(len(others), -1).T, strict=True):
        ordered = np.sort(theirs[~np.isnan(theirs)])
        below = np.searchsorted(ordered, mine * (1 - _ROUNDING))
        through = np.searchsorted(ordered, mine * (1 + _ROUNDING), side="right")
        columns.append(np.where(np.isnan(mine), np.nan, (below + through) / (2 * len(ordered) or 1)))
    return np.column_stack(columns).reshape(own.shape)
