"""Gaussian quadrature rules. The arrays are shared between callers, who must not change them."""

from functools import cache
from itertools import product

import numpy as np

from riskfold.core.types import Floats


@cache
def legendre(nodes: int) -> tuple[Floats, Floats]:
    """Gauss-Legendre nodes and weights on (0, 1)."""
    x, weight = np.polynomial.legendre.leggauss(nodes)
    return (x + 1) / 2, weight / 2


@cache
def radau(nodes: int) -> tuple[Floats, Floats]:
    """Gauss-Radau nodes and weights on (0, 1]: the last node is 1."""
    x = np.sort(np.polynomial.Legendre([0] * (nodes - 1) + [1, -1]).roots().real)
    weight = (1 + x) / (nodes * np.polynomial.Legendre.basis(nodes - 1)(x)) ** 2
    return np.append((x[:-1] + 1) / 2, 1.0), weight / 2


@cache
def hermite(nodes: tuple[int, ...]) -> tuple[Floats, Floats]:
    """For a standard normal: a Gauss-Hermite grid with so many nodes on each axis, and its weights."""
    rules = [np.polynomial.hermite_e.hermegauss(count) for count in nodes]
    points, weights = (np.array(list(product(*(rule[part] for rule in rules)))) for part in (0, 1))
    weights = weights.prod(axis=1)
    return points, weights / weights.sum()
