"""The search for pairs of predictors whose effects multiply."""

from collections.abc import Collection
from itertools import combinations

import numpy as np

from riskfold.core.types import Floats
from riskfold.features.shapes import Smooth
from riskfold.methods.smooth.sums import SmoothSum
from riskfold.modelfile.shapes import Effect, Pair

#: Pairs are sought among so many of the strongest predictors. So many at most are kept, each on a score test
#: with a chi-square above this.
STRONGEST, MOST_PAIRS, _EVIDENCE = 5, 3, 14.0


def find_pairs(
    smooth: Smooth, total: SmoothSum, residual: Floats, spared: Collection[int], fewest: int
) -> list[Pair]:
    """None holds a predictor in `spared`, or rests on so few rows that its coefficient would describe them."""
    owners, slopes = smooth.owners, total.slopes
    strength = np.bincount(owners + 1, slopes[: len(owners)] ** 2, 1)[1:]
    strength[[j for j in spared if j < len(strength)]] = 0.0
    strongest = [j for j in np.argsort(-strength, kind="stable")[:STRONGEST].tolist() if strength[j] > 0]
    if len(strongest) < 2:
        return []
    own = [(owners == j).nonzero()[0] for j in strongest]
    effects = np.array([slopes[columns] @ smooth.z.T[columns] for columns in own])
    sizes = np.sqrt(np.vecdot(effects, effects) / len(residual))
    effects /= sizes[:, None]
    tried = np.array(list(combinations(range(len(own)), 2)))
    products = effects[tried[:, 0]] * effects[tried[:, 1]]
    products -= (centres := products.sum(axis=1) / len(residual))[:, None]
    squares = products * products
    spread = squares.sum(axis=1) ** 2 > 2 * fewest * np.vecdot(squares, squares)
    evidence = total.evidence_for(products, residual) * spread

    def effect(k: int) -> Effect:
        return Effect(columns=tuple(own[k].tolist()), weights=slopes[own[k]] / sizes[k])

    return [
        Pair(effects=(effect(tried[k, 0]), effect(tried[k, 1])), centre=centres[k])
        for k in np.argsort(-evidence, kind="stable")[:MOST_PAIRS]
        if evidence[k] > _EVIDENCE
    ]
