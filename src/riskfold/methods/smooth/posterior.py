"""The covariance of coefficients with independent normal priors, under a weighted least-squares loss."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np
from scipy.linalg import blas, lapack

from riskfold.core.errors import FitError
from riskfold.core.types import Floats


class SmoothPosterior(ABC):
    """The inverse of `root @ root.T + diag(1 / prior)`, for a (columns, patients) matrix `root`."""

    @abstractmethod
    def occam(self) -> float:
        """The log of the prior's volume over the posterior's."""

    @abstractmethod
    def times(self, matrix: Floats) -> Floats:
        """Its product with a vector, or with a (columns, any) matrix."""

    @abstractmethod
    def learnt(self) -> Floats:
        """For each coefficient, the share of its prior variance that the data remove."""


def posteriors(root: Floats) -> Callable[[Floats], SmoothPosterior]:
    """Gives the posterior for any prior variances. It solves among the columns or the patients: the fewer."""
    if len(root) > 1.3 * root.shape[1]:
        return lambda prior: _AmongPatients(root, prior)
    information = blas.dsyrk(1.0, root.T, trans=1, lower=1)
    return lambda prior: _AmongColumns(information, prior)


class _AmongColumns(SmoothPosterior):
    def __init__(self, information: Floats, prior: Floats) -> None:
        self._prior, self._factor = prior, _factor(information.copy(order="F"), 1 / prior)

    def occam(self) -> float:
        return float(np.log(self._factor.diagonal() * np.sqrt(self._prior)).sum())

    def times(self, matrix: Floats) -> Floats:
        return lapack.dpotrs(self._factor, matrix, lower=1)[0]

    def learnt(self) -> Floats:
        inverse = lapack.dtrtri(self._factor, lower=1)[0].T
        return 1 - np.vecdot(inverse, inverse) / self._prior


class _AmongPatients(SmoothPosterior):
    """By Woodbury's identity."""

    def __init__(self, root: Floats, prior: Floats) -> None:
        self._sd = np.sqrt(prior)
        scaled = (root * self._sd[:, None]).T
        self._factor = factor = _factor(blas.dsyrk(1.0, scaled, lower=1), 1.0)
        self._whitened = blas.dtrmm(1.0, lapack.dtrtri(factor, lower=1)[0], scaled, lower=1, overwrite_b=1)

    def occam(self) -> float:
        return float(np.log(self._factor.diagonal()).sum())

    def times(self, matrix: Floats) -> Floats:
        scaled = matrix.T * self._sd
        return ((scaled - scaled @ self._whitened.T @ self._whitened) * self._sd).T

    def learnt(self) -> Floats:
        return np.einsum("ij,ij->j", self._whitened, self._whitened)


def _factor(lower: Floats, diagonal: Floats | float) -> Floats:
    """The Cholesky factor of a lower triangle with this added to its diagonal. It overwrites the triangle."""
    lower.reshape(-1, order="A")[:: len(lower) + 1] += diagonal
    factor, failed = lapack.dpotrf(lower, lower=1, overwrite_a=1)
    if failed:
        raise FitError("The smooth model could not be solved. Look for extreme values among the predictors.")
    return factor
