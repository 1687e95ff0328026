"""Hamiltonian Monte Carlo on the posterior, with the patients' effects and the smoothing integrated out.

Motion under the normal approximation is a rotation, and is taken exactly; only the departure from it is taken
in steps (split HMC). So the larger the cohort, the fewer steps a draw needs. The chains move
together.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from riskfold.core.types import Floats
from riskfold.methods.joint.laplace import Laplace
from riskfold.methods.joint.priors import RANK

CHAINS = 4
#: What every parameter must reach (Vehtari et al., 2021), and the draws per chain at which sampling gives up.
MAX_RHAT, MIN_ESS, MAX_DRAWS = 1.01, 400, 16_000
#: It also gives up rather than double a run that took more quadrature points per patient than this.
_MAX_POINTS = 2_000_000
_WARM_UP = 40
#: The share of moves to accept: with several leaps; and with one, where a second would double a draw's cost.
_ACCEPTANCE, _ACCEPTANCE_OF_ONE = 0.93, 0.7
#: A third of a normal's orbit: a little past independence, which makes up for the moves that are refused.
_LENGTH, _MAX_LEAPS = 2.2, 24
#: A step this long is a whole draw by itself.
_LONG_STEP = 1.75


@dataclass
class Chains:
    """The sampler's whole state. It holds no patient's data, and can be run on."""

    #: (chains, draws, parameters), after warm-up.
    draws: Floats
    positions: Floats
    #: The posterior's mean and a root of its covariance, as far as they are known.
    centre: Floats
    metric: np.ndarray
    step: float
    rng: np.random.Generator

    @classmethod
    def warmed_up(cls, fit: Laplace, rng: np.random.Generator) -> Self:
        starts, metric = fit.draws(CHAINS, rng), np.linalg.cholesky(fit.covariance)
        with np.errstate(all="ignore"):
            starts[~np.isfinite(_density(fit, starts)[0])] = fit.mode
        chains = cls(np.zeros((CHAINS, 0, len(fit.mode))), starts, fit.mode, metric, _LENGTH, rng)
        chains._run(fit, _WARM_UP, adapt=True)
        return chains

    @property
    def pooled(self) -> Floats:
        return self.draws.reshape(-1, self.draws.shape[2])

    @property
    def leaps(self) -> int:
        return 1 if self.step >= _LONG_STEP else min(math.ceil(_LENGTH / self.step), _MAX_LEAPS)

    def extend(self, fit: Laplace, count: int) -> None:
        """Add `count` draws to each chain. Those so far first improve the metric."""
        if len(self.pooled) > 10 * len(self.metric):
            self.centre = self.pooled.mean(axis=0)
            self.metric = np.linalg.cholesky(0.9 * np.cov(self.pooled.T) + 0.1 * fit.covariance)
            self._run(fit, _WARM_UP, adapt=True)
        self.draws = np.concatenate([self.draws, self._run(fit, count, adapt=False)], axis=1)

    @np.errstate(all="ignore")
    def _run(self, fit: Laplace, count: int, adapt: bool) -> Floats:
        def at(x: Floats) -> tuple[Floats, Floats]:
            """The log density over that of the normal approximation, and its gradient."""
            value, gradient = _density(fit, self.centre + x @ self.metric.T)
            return value + (x * x).sum(axis=1) / 2, gradient @ self.metric + x

        x = np.linalg.solve(self.metric, (self.positions - self.centre).T).T
        (value, force), draws = at(x), np.empty((CHAINS, count, x.shape[1]))
        for draw in range(count):
            leaps = self.leaps
            momentum = np.asarray(self.rng.standard_normal(x.shape))
            jitter = np.asarray(self.rng.uniform(0.7, 1.3, (CHAINS, 1)))
            angle = min(self.step, _LENGTH / leaps, _LONG_STEP) * jitter
            ahead, new_value, new_force, cos, sin = x, value, force, np.cos(angle), np.sin(angle)
            energy = (momentum * momentum + x * x).sum(axis=1) / 2 - value
            for number in range(leaps):
                momentum = momentum + new_force * (angle if number else angle / 2)
                ahead, momentum = cos * ahead + sin * momentum, cos * momentum - sin * ahead
                new_value, new_force = at(ahead)
            momentum += new_force * (angle / 2)
            gain = energy + new_value - (momentum * momentum + ahead * ahead).sum(axis=1) / 2
            acceptance = np.where(np.isfinite(gain), np.exp(np.minimum(gain, 0)), 0)
            moved = self.rng.random(CHAINS) < acceptance
            x[moved], value[moved], force[moved] = ahead[moved], new_value[moved], new_force[moved]
            if adapt:
                rate, aim = 4 / (draw + 3) ** 0.75, _ACCEPTANCE if leaps > 1 else _ACCEPTANCE_OF_ONE
                self.step = min(self.step * math.exp(rate * (acceptance.mean() - aim)), _LENGTH)
            draws[:, draw] = x
        self.positions = self.centre + x @ self.metric.T
        return self.centre + draws @ self.metric.T


def _density(fit: Laplace, draws: Floats) -> tuple[Floats, Floats]:
    return fit.posterior.at(draws, fit.rule, np.full(len(fit.freedom), float(RANK)))


@dataclass(frozen=True)
class Diagnostics:
    """By quantity: the rank-normalised split R-hat, and the effective sample sizes of bulk and tails."""

    rhat: dict[str, float]
    ess: dict[str, float]
    tail_ess: dict[str, float]

    @classmethod
    def of(cls, quantities: dict[str, Floats]) -> Self:
        from arviz_stats.base import array_stats

        draws = np.array(list(quantities.values())).reshape(len(quantities), CHAINS, -1)
        with np.errstate(all="ignore"):
            tails = array_stats.ess(draws, method="tail", prob=(0.05, 0.95))
            figures = array_stats.rhat(draws), array_stats.ess(draws, method="bulk"), tails
        return cls(*(dict(zip(quantities, figure.tolist(), strict=True)) for figure in figures))

    @property
    def good(self) -> bool:
        sizes = *self.ess.values(), *self.tail_ess.values()
        return all(r < MAX_RHAT for r in self.rhat.values()) and all(n >= MIN_ESS for n in sizes)


def sample(
    fit: Laplace, chains: Chains, count: int, quantities: Callable[[Floats], dict[str, Floats]]
) -> Diagnostics:
    """Add `count` draws to each chain, then double them until all `quantities` of the draws have converged."""
    while True:
        chains.extend(fit, count)
        diagnostics, count = Diagnostics.of(quantities(chains.pooled)), chains.draws.shape[1]
        points = CHAINS * count * chains.leaps * len(fit.rule.weights) * len(fit.posterior.markers)
        if diagnostics.good or 2 * count > MAX_DRAWS or points > _MAX_POINTS:
            return diagnostics
