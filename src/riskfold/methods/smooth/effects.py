"""Each predictor's effect in a smooth model, at values that give away no patient's own."""

from typing import NamedTuple

import numpy as np

from riskfold.core.cohort import Cohort
from riskfold.core.privacy import SMALLEST_GROUP
from riskfold.core.schema import Predictor
from riskfold.core.types import Floats, Ints
from riskfold.methods.smooth.fitting import SmoothModel
from riskfold.metrics.proportions import Z95
from riskfold.modelfile.filling import expand


class EffectCurve(NamedTuple):
    predictor: Predictor
    #: The values at which it is given, and their labels if it is a category.
    at: Floats
    labels: tuple[str, ...]
    #: The model's columns that hold it, and the (values, columns) rows for them.
    columns: Ints
    rows: Floats
    #: Of the variance of the first sum.
    share: float

    def band(self, slopes: Floats, covariance: Floats) -> Floats:
        """(3, values): the effect on a sum, and the ends of its 95% band."""
        own = covariance[np.ix_(self.columns, self.columns)]
        sd = np.sqrt(np.maximum(np.einsum("ij,ij->i", self.rows @ own, self.rows), 0))
        return self.rows @ slopes[self.columns] + np.outer([0, -Z95, Z95], sd)


def effects_of(model: SmoothModel, train: Cohort) -> list[EffectCurve]:
    """Those that matter most come first."""
    design, shapes, owners = model.block.design, model.smooth.shapes, model.smooth.owners
    shares, tables = model.block.shares(train.schema), {c: k for k, c in enumerate(shapes.numbers)}
    curves = []
    for j, predictor in enumerate(train.schema.predictors):
        if not len(own := np.flatnonzero(owners == j)):
            continue
        labels = predictor.levels or (("No", "Yes") if predictor.flag else ())
        at = np.arange(float(len(labels)))
        if (k := tables.get(own[0])) is not None:
            at = at if labels else shapes.knots[k]
            bends = [shapes.curves[c - len(design.source)] for c in own[1:]]
            rows = np.column_stack([np.interp(at, shapes.knots[k], one) for one in (shapes.lines[k], *bends)])
        else:
            at = at if labels else _two_values(train.x[:, j], design.centre[own[0]], design.scale[own[0]])
            raw = expand(at[:, None], [0] * len(own), [design.level[c] for c in own])
            rows = (raw - design.centre[own]) / design.scale[own]
        curves.append(EffectCurve(predictor, at, labels, own, rows, shares[j]))
    return sorted(curves, key=lambda curve: -curve.share)


def _two_values(values: Floats, centre: float, scale: float) -> Floats:
    """Two points on a straight line: the ends, if enough patients share each."""
    ends = np.array([np.nanmin(values), np.nanmax(values)])
    shared = min(np.count_nonzero(values == end) for end in ends) >= SMALLEST_GROUP
    return ends if shared else np.array([centre, centre + scale])
