"""One sum of a smooth model: Newton steps on its coefficients, and updates of its prior variances.

Term j has the prior N(0, v_j). The updates are MacKay's (1992), which climb the marginal likelihood, with each
variance drawn to that of its role, and each role's to a guess. So nothing is tuned by cross-validation.
"""

from collections.abc import Mapping

import numpy as np

from riskfold.core.types import Floats
from riskfold.features.shapes import Role, Smooth
from riskfold.methods.smooth.posterior import SmoothPosterior, posteriors

#: By role: the guess at the variance of a log odds ratio, where there are ten predictors, and the degrees of
#: freedom that draw a term's variance to its role's.
_GUESS = np.array([0.045, 0.007, 0.015, 0.01])
_POOLING = np.array([2.0, 4.0, 3.0, 2.0])
#: The degrees of freedom that draw a role's variance to its guess.
_TRUST = 4.0
#: The variance of a lone large effect, and the least share of the guesses that doubt leaves.
_LARGE, _LEAST = 0.5, 0.01
_INTERCEPT_VARIANCE = 1e4
#: A step moves no patient's sum by more than this.
_REACH = 5.0


class SmoothSum:
    """Its own columns are the intercept, each category's first level, and then those of the `Smooth`. With a
    column for every level, all levels are shrunk alike."""

    def __init__(self, smooth: Smooth, guess: float, monotone: Mapping[int, int] | None = None) -> None:
        """`guess` scales the prior variances. `monotone` is as for `fit_smooth`."""
        self._categories, self._scale = smooth.categories, smooth.design.scale
        firsts = [own[0] for own in smooth.categories]
        self._hidden = 1 + len(firsts)
        self._zt = np.empty((self._hidden + smooth.z.shape[1], len(smooth.z)))
        self._zt[0], self._zt[self._hidden :] = 1.0, smooth.z.T
        for row, own in enumerate(smooth.categories, 1):
            self._zt[row] = -self._scale[own] @ smooth.z.T[own]
        self._term = np.concatenate([smooth.term[firsts], smooth.term])
        self._room = np.concatenate([smooth.room[firsts] / self._scale[firsts] ** 2, smooth.room])
        self._role, self._unit = smooth.role, guess
        self._rising = _rising(smooth, monotone) if monotone else None
        self._guess = _GUESS * guess * np.sqrt(10 / max(smooth.role.tolist().count(Role.MAIN), 1))
        self._shared, self._variance = self._guess, self._guess[smooth.role]
        self._coefficients = np.zeros(len(self._zt))
        #: The effective number of parameters in each term.
        self.degrees: np.ndarray = np.zeros(len(smooth.role))
        self._posterior: SmoothPosterior
        self._root: Floats
        #: Each training patient's value.
        self.eta = np.zeros(len(smooth.z))

    @property
    def intercept(self) -> float:
        return float(self._coefficients[0])

    @property
    def slopes(self) -> Floats:
        return self._without_hidden(self._coefficients)[:-1]

    @property
    def columns(self) -> Floats:
        """The (patients, columns) training matrix that the slopes multiply."""
        return self._zt[self._hidden :].T

    def covariance(self) -> Floats:
        """Of the slopes and then the intercept, given the variances."""
        covariance = self._posterior.times(np.eye(len(self._zt)))
        return self._without_hidden(self._without_hidden(covariance).T)

    def step(self, residual: Floats, curvature: Floats, updates: int) -> None:
        """One Newton step, with so many updates of the variances on its quadratic."""
        self._root = np.sqrt(np.maximum(curvature, 0.0))
        root, gradient = self._zt * self._root, self._zt @ residual
        posterior_for = posteriors(root)
        for _ in range(max(updates, 1)):
            prior = np.empty(len(gradient))
            prior[0], prior[1:] = _INTERCEPT_VARIANCE * self._unit, self._variance[self._term] * self._room
            self._posterior = posterior_for(prior)
            mode = self._coefficients + self._posterior.times(gradient - self._coefficients / prior)
            if updates:
                self._update(mode)
        if not np.count_nonzero(self._coefficients):
            self._doubt(gradient, mode, prior, np.vecdot(root, root))
        change = (mode if self._rising is None else self._monotone(mode, self._rising)) - self._coefficients
        moved = change @ self._zt
        excess = max(np.abs(moved).max() / (_REACH * self._unit**0.5), 1.0)
        self._coefficients, self.eta = self._coefficients + change / excess, self.eta + moved / excess

    def evidence_for(self, columns: Floats, residual: Floats) -> Floats:
        """The score test's chi-square for adding each of these (any, patients) columns."""
        weighted = columns * self._root**2
        shared = self._zt @ weighted.T
        left = np.vecdot(weighted, columns)
        left -= np.einsum("ij,ij->j", shared, self._posterior.times(shared))
        return (columns @ residual) ** 2 / np.maximum(left, 1e-9)

    def add_pairs(self, columns: Floats) -> None:
        count = len(columns)
        self._zt = np.vstack([self._zt, columns])
        self._term = np.append(self._term, len(self._role) + np.arange(count))
        self._room = np.append(self._room, np.ones(count))
        self._role = np.append(self._role, np.full(count, Role.PAIR))
        self._variance = np.append(self._variance, np.full(count, self._shared[Role.PAIR]))
        self._coefficients = np.append(self._coefficients, np.zeros(count))

    def _doubt(self, gradient: Floats, mode: Floats, prior: Floats, information: Floats) -> None:
        """Before any effect is fitted, scale the guessed sizes by the chance that there is anything to find.

        Even odds stand on no effects at all. The rest is split between many effects of the size guessed, and
        one large effect.
        """
        many = gradient @ mode / 2 - self._posterior.occam() + np.log1p(prior[0] * information[0]) / 2
        large = self._room * (_LARGE * self._unit)
        ratio = information[1:] * large
        single = (gradient[1:] ** 2 * large / (1 + ratio) - np.log1p(ratio)) / 2
        one = np.logaddexp.reduce(single) - np.log(max(len(single), 1))
        chance = np.exp(-np.logaddexp(0.0, -np.logaddexp(many, one) + np.log(2)))
        self._shared = self._guess = self._guess * max(chance**2, _LEAST)
        self._variance = self._guess[self._role]

    def _update(self, mode: Floats) -> None:
        role, roles = self._role, len(self._guess)
        self.degrees = used = np.bincount(self._term, self._posterior.learnt()[1:], len(role))
        squares = np.bincount(self._term, mode[1:] ** 2 / self._room, len(role))
        shared = self._shared * np.bincount(role, squares / self._variance, roles) + _TRUST * self._guess
        self._shared = shared / (np.bincount(role, used, roles) + _TRUST)
        self._variance = (squares + (_POOLING * self._shared)[role]) / (used + _POOLING[role])

    def _monotone(self, mode: Floats, rising: Floats) -> Floats:
        """The likeliest coefficients that obey the constraints, from the dual of that quadratic program."""
        from scipy.optimize import nnls

        rows = np.zeros((len(rising), len(mode)))
        rows[:, self._hidden : self._hidden + rising.shape[1]] = rising
        if ((slack := rows @ mode) >= 0).all():
            return mode
        moves = self._posterior.times(rows.T)
        sizes, axes = np.linalg.eigh(rows @ moves)
        roots, axes = np.sqrt(sizes[kept := sizes > 1e-12 * sizes[-1]]), axes[:, kept]
        return mode + moves @ nnls((axes * roots).T, -(slack @ axes) / roots, maxiter=30 * len(rows))[0]

    def _without_hidden(self, coefficients: Floats) -> Floats:
        """Along the first axis: the slopes on the `Smooth`'s columns, and then the intercept."""
        shown = np.concatenate([coefficients[self._hidden :], coefficients[:1]])
        for row, own in enumerate(self._categories, 1):
            shown[own] -= np.multiply.outer(self._scale[own], coefficients[row])
        return shown


def _rising(smooth: Smooth, monotone: Mapping[int, int]) -> Floats | None:
    """Rows whose products with the slopes may not be negative: one for each step between two knots, or for the
    one slope of a predictor without a table."""
    shapes, owners, blocks = smooth.shapes, smooth.owners, []
    for j, direction in monotone.items():
        if not len(own := np.flatnonzero(owners == j)):
            continue
        steps = np.ones((1, 1))
        if own[0] in shapes.numbers:
            line = shapes.lines[shapes.numbers.index(own[0])]
            steps = np.diff([line, *(shapes.curves[c - len(smooth.design.source)] for c in own[1:])]).T
        blocks.append(np.zeros((len(steps), smooth.z.shape[1])))
        blocks[-1][:, own] = direction * steps
    return np.vstack(blocks) if blocks else None
