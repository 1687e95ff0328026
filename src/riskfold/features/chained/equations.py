"""The chained equations: each incomplete variable's regression on the other predictors, without the outcome.

They work on one matrix of working columns, whose first holds ones. A variable's `ties` are rows t for which
t @ coefficients must be zero, since no known value of it tells what that would be.
"""

from collections.abc import Sequence

import numpy as np

from riskfold.core.types import Floats, Ints
from riskfold.features.chained.variables import Classes
from riskfold.kernels.newton import PRIOR_SD
from riskfold.kernels.tracking import Slope, Tracker

#: Added to the cross-products, so that predictors which repeat each other do no harm.
_RIDGE = 0.01
#: The prior standard deviations of a class's log odds, and of the slope between two standard scores.
_LEVEL_SD, _SCORE_SD = 30.0, 5.0
#: An equation for classes has at most so many slopes, and one for so many patients outside the largest class.
_MOST_SLOPES, _PATIENTS_PER_SLOPE = 200, 3
_TIE_PRECISION = 1e6


def draw_normal(
    working: Floats, weight: Floats, columns: Ints, ties: Sequence[Floats], rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """For each of `columns`, coefficients and a residual standard deviation from their posterior.

    One inverse of the cross-products holds every regression: the residual sum of squares of column j is the
    reciprocal of its diagonal entry, and the rest of its row is in proportion to the coefficients.
    """
    patients, width = working.shape
    weighted = working * np.sqrt(weight)[:, None]
    gram = weighted.T @ weighted
    gram.flat[:: width + 1] += _RIDGE
    root = np.linalg.inv(np.linalg.cholesky(gram))
    rows, own = root[:, columns].T @ root, np.arange(len(columns))
    pivots = rows[own, columns]
    spread = (pivots * rng.chisquare(max(patients - width + 1, 3), len(columns))) ** -0.5
    noise = spread[:, None] * (rng.standard_normal((len(columns), width)) @ root)
    coefficients = noise - rows * ((1 + noise[own, columns]) / pivots)[:, None]
    coefficients[own, columns] = 0.0
    for v, tie in enumerate(ties):
        if len(tie):
            pull = tie @ root.T @ root - np.outer(tie @ rows[v], rows[v] / pivots[v])
            coefficients[v] -= np.linalg.lstsq(pull @ tie.T, tie @ coefficients[v], rcond=None)[0] @ pull
    return coefficients, spread


class ClassEquation:
    """The log odds of class k are level[k] + scores[k] @ slopes @ helpers.

    That is logistic regression for two classes, multinomial regression for unordered ones, and the
    adjacent-category model for ordered ones, which takes any shape of distribution through its levels.
    """

    def __init__(self, form: Classes, working: Floats, own: slice, weight: Floats, ties: Floats) -> None:
        self._form, self._weight = form, weight
        counts = np.diff(form.starts)
        room = min((counts.sum() - counts.max()) // _PATIENTS_PER_SLOPE, _MOST_SLOPES) // form.width
        self.helpers = _most_related(working, own, max(room, 1), ties)
        self._levels = len(counts) - 1
        ordered = form.width < self._levels
        tied = ties[:, self.helpers]
        prior = np.eye(len(self.helpers)) / (_SCORE_SD if ordered else PRIOR_SD) ** 2
        self._prior = np.eye(self._levels + form.width * len(self.helpers)) / _LEVEL_SD**2
        self._prior[self._levels :, self._levels :] = np.kron(
            np.eye(form.width), prior + _TIE_PRECISION * tied.T @ tied
        )
        start = np.zeros(len(self._prior))
        start[: self._levels] = np.log(counts[1:] / counts[0])
        self._tracker = Tracker(start)

    def draw(self, working: Floats, values: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Every class's level, and the (working columns, `helpers`) slopes."""
        x, classes, scores = working.take(self.helpers, axis=1), self._form.classes(values), self._form.scores
        observed = np.bincount(classes, self._weight, len(scores))
        observed_scores = (scores.take(classes, axis=0).T * self._weight) @ x

        def at(parameters: Floats) -> Slope:
            levels, slopes = self._split(parameters)
            odds = np.dot(scores, slopes @ x.T)
            odds += levels[:, None]
            top = odds.max(axis=0)
            chances = np.exp(odds - top)
            total = chances.sum(axis=0)
            chances /= total
            loss = (np.log(total) + top) @ self._weight - observed @ levels - np.vdot(observed_scores, slopes)
            by_level = observed - chances @ self._weight
            by_slope = observed_scores - ((scores.T @ chances) * self._weight) @ x
            pull = self._prior @ parameters
            return Slope(
                loss + float(parameters @ pull) / 2,
                np.concatenate([by_level[1:], by_slope.ravel()]) - pull,
                lambda: self._information(x, chances.T) + self._prior,
            )

        return self._split(self._tracker.draw(at, rng))

    def _split(self, parameters: Floats) -> tuple[Floats, Floats]:
        slopes = parameters[self._levels :].reshape(self._form.width, len(self.helpers))
        return np.concatenate([[0.0], parameters[: self._levels]]), slopes

    def _information(self, x: Floats, chances: Floats) -> Floats:
        """The covariance, over the classes, of what the parameters multiply."""
        scores, count, size = self._form.scores, self._levels, x.shape[1]
        expected, weighted = chances @ scores, chances * self._weight[:, None]
        means = np.hstack([chances[:, 1:], (expected[:, :, None] * x[:, None, :]).reshape(len(x), -1)])
        information = -(means.T * self._weight) @ means
        information[:count, :count] += np.diag(weighted[:, 1:].sum(axis=0))
        crossed = (scores[1:, :, None] * (weighted[:, 1:].T @ x)[:, None, :]).reshape(count, -1)
        information[:count, count:] += crossed
        information[count:, :count] += crossed.T
        # No class has two working columns that are not zero.
        for d, squares in enumerate((weighted @ scores**2).T):
            block = slice(count + d * size, count + (d + 1) * size)
            information[block, block] += (x.T * squares) @ x
        return information


def _most_related(working: Floats, own: slice, count: int, ties: Floats) -> Ints:
    """At most so many other working columns. Those of a tie are taken or left together."""
    target = working[:, own] - working[:, own].mean(axis=0)
    merit = ((target.T @ working) ** 2).sum(axis=0) / np.maximum(working.var(axis=0), 1e-12)
    others = np.r_[1 : own.start, own.stop : working.shape[1]]
    chosen = others[np.argsort(-merit[others], kind="stable")[:count]]
    touched = ties[:, chosen].any(axis=1)
    return np.union1d(chosen, np.flatnonzero(ties[touched].any(axis=0)))
