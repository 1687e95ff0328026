"""Proportional hazards as an additive block, with one sum for each cause."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from riskfold.core.cohort import Cohort
from riskfold.core.privacy import SMALLEST_GROUP
from riskfold.core.types import Floats
from riskfold.features.curves import StoredCurve, stored_curve
from riskfold.features.design import learn_design
from riskfold.kernels.likelihood import STEP, Likelihood, cox_likelihood, fine_gray_likelihood, risk_set_means
from riskfold.kernels.newton import maximise
from riskfold.methods.families.fading import find_strengths
from riskfold.methods.families.family import learnable
from riskfold.metrics.censoring import RiskSets
from riskfold.modelfile.additive import Additive, Sum
from riskfold.modelfile.design import Design
from riskfold.modelfile.hazards import Hazard, Steps, Uncertainty
from riskfold.outcomes import Survival

#: Besides at the study's own times, the baseline's error is summed up at about so many.
_PERIODS = 8
#: Efron's baseline has a cause's tied events follow one another. Where ties are over this share of those at
#: risk, one step of the product-limit formula for them all would overstate the risk, so they are spread out.
_LARGE_TIE = 0.05


class Hazards:
    """The partial likelihood of each cause of an outcome, and the model that their sums make.

    The hazards are cause-specific, or with `subdistribution` those of Fine and Gray. Theirs for the event
    `alone` gives its risk from time zero, and nothing else.
    """

    def __init__(self, outcome: Survival, subdistribution: bool = False, alone: bool = False) -> None:
        self.outcome, self.subdistribution = outcome, subdistribution and outcome.competing is not None
        causes = outcome.causes[:1] if alone else outcome.causes
        self._all = [cox_likelihood(outcome.time, cause.event, outcome.entry) for cause in causes]
        if self.subdistribution:
            followed = self.sets.under_observation()[self.sets.exit]
            self._all = [
                fine_gray_likelihood(own, self.sets.ended & ~cause.event, followed)
                for own, cause in zip(self._all, causes, strict=True)
            ]
        #: One for each sum that is to be fitted.
        self.likelihoods = self._all[: len(outcome.modelled_causes)]

    @cached_property
    def sets(self) -> RiskSets:
        return RiskSets(self.outcome.time, self.outcome.follow_up.ended, self.outcome.entry)

    def block(self, design: Design, sums: Sequence[Sum], response: Hazard) -> Additive:
        """A competing event without a likelihood has the same hazard for every patient."""
        flat = Sum(intercept=0.0, slopes=np.zeros_like(sums[0].slopes))
        return Additive(design=design, sums=(*sums, flat)[: len(self._all)], response=response)

    def linear_block(self, design: Design, z: Floats, slopes: Floats, any_time: bool) -> Additive:
        """The model with these (sums, columns) slopes, for the patients in `z`."""
        sums = [Sum(intercept=0.0, slopes=own) for own in slopes]
        return self.block(design, sums, self.response(slopes @ z.T, any_time))

    def response(
        self,
        eta: Floats,
        any_time: bool,
        z: Floats | None = None,
        covariance: Floats | None = None,
        fading: bool = False,
    ) -> Hazard:
        """The baselines for these patients' (sums, patients) log hazard ratios `eta`.

        They are exact at the outcome's landmarks and horizons. A model that is shipped needs them right at
        `any_time`. With the design's matrix and the `covariance` of all the slopes, its risks have intervals.
        """
        every = np.zeros((len(self._all), len(self.outcome)))
        every[: len(eta)] = eta
        baselines = [_Baseline(self.outcome, one, own) for one, own in zip(self._all, every, strict=True)]
        changes, strengths = find_strengths(self.outcome, eta[0], any_time) if fading else ((), (1.0,))
        if changes:
            baselines[0].fade(
                changes, [_Baseline(self.outcome, self._all[0], one * eta[0]) for one in strengths]
            )
        coarse = [own.curve(any_time=False) for own in baselines]
        curves = [own.curve(any_time=True) for own in baselines] if any_time else coarse
        corners, times = (np.unique(np.concatenate([c.times for c in kind])) for kind in (coarse, curves))
        cumulative, *competing = (np.interp(times, *curve) for curve in curves)
        uncertainty = []
        if z is not None and covariance is not None and len(baselines[0].times) >= SMALLEST_GROUP:
            for k in range(1 if self.subdistribution else len(eta)):
                own = slice(k * z.shape[1], (k + 1) * z.shape[1])
                uncertainty.append(baselines[k].uncertainty(z, covariance[own, own], corners))
        return Hazard(
            times=times,
            cumulative=cumulative,
            competing=competing[0] if competing else None,
            subdistribution=self.subdistribution,
            steps=self._steps(baselines, corners) if competing and not self.subdistribution else None,
            uncertainty=tuple(uncertainty),
            changes=changes,
            strengths=strengths,
        )

    def _steps(self, baselines: list["_Baseline"], corners: Floats) -> Steps:
        sets, count = self.sets, len(corners) - 1
        rises = np.array([np.bincount(sets.reached(b.times), b.rises, len(sets.times)) for b in baselines])
        piece = np.searchsorted(corners, np.maximum(sets.times, 1e-300)) - 1
        earlier = np.cumsum(rises, axis=1) - rises
        earlier -= earlier[:, np.searchsorted(piece, piece)]
        large = (sets.events >= SMALLEST_GROUP) & (sets.events > _LARGE_TIE * sets.at_risk)
        pairs = rises[:, None] * (earlier + np.eye(2)[..., None] * rises / 2 * large)
        sums = np.array([np.bincount(piece, row, count)[:count] for row in (*rises, *pairs.reshape(4, -1))])
        totals, pairs = sums[:2], sums[2:].reshape(2, 2, count)
        products = totals[:, None] * totals
        order = np.divide(pairs, products, out=np.full_like(pairs, 0.5), where=products > 0)
        return Steps(times=corners, order=order.transpose(2, 0, 1).clip(0, 1).round(3))


def fit_cox(cohort: Cohort, subdistribution: bool = False, alone: bool = False) -> Additive:
    """A model without intervals, which is asked only about the outcome's own landmarks and horizons."""
    learnable(cohort.outcome)
    hazards, (design, z) = Hazards(cohort.outcome_as(Survival), subdistribution, alone), learn_design(cohort)
    slopes = np.array([maximise(likelihood, z).coefficients for likelihood in hazards.likelihoods])
    return hazards.linear_block(design, z, slopes, any_time=False)


class _Baseline:
    """Breslow's baseline hazard of one cause, with its likelihood's rule for ties."""

    def __init__(self, outcome: Survival, likelihood: Likelihood, eta: Floats) -> None:
        self._likelihood, self._top = likelihood, float(eta.max())
        self._parts, events = likelihood.at(eta[likelihood.order])[1], np.flatnonzero(likelihood.y)[::-1]
        self.times = outcome.time[likelihood.order[events]]
        self.rises = self._parts[STEP, events]
        self._stored = self.rises, self._top
        self._asked = np.append(outcome.windows[:, 0], outcome.windows.sum(axis=1))
        self._last = min(outcome.follow_up.end, float(max(outcome.time.max(), self._asked.max())))
        self._reported = np.append(outcome.landmarks, outcome.reported_windows.sum(axis=1))

    def fade(self, changes: Sequence[float], periods: Sequence["_Baseline"]) -> None:
        """Take the steps of each period from a baseline of its own."""
        top = max(one._top for one in periods)
        rises = [one.rises * math.exp(min(top - one._top, 100)) for one in periods]
        self._stored = np.choose(np.searchsorted(changes, self.times), rises), top

    def curve(self, any_time: bool) -> StoredCurve:
        rises, top = self._stored
        greatest = math.exp(min(top, 100)) if any_time else None
        return stored_curve(self.times, rises * math.exp(-top), self._last, self._asked, greatest)

    def uncertainty(self, z: Floats, covariance: Floats, corners: Floats) -> Uncertainty:
        """Tsiatis's (1981) variance, summed over periods that end at `corners`."""
        means = risk_set_means(self._likelihood, self._likelihood.arrange(z), self._parts)[:, ::-1]
        ends = self._periods(corners)
        starts = np.append(0, np.searchsorted(self.times, ends, side="right"))
        rise, squares, moments = (
            np.add.reduceat(self.rises * factor, starts, axis=-1) for factor in (1.0, self.rises, means)
        )
        return Uncertainty(
            covariance=covariance, ends=ends, variances=squares / rise**2, centres=(moments / rise).T
        )

    def _periods(self, corners: Floats) -> Floats:
        """The study's times and others, as far as each period keeps enough events to hide them."""
        evenly = np.quantile(self.times, np.arange(1, _PERIODS) / _PERIODS)
        others = corners[np.minimum(np.searchsorted(corners, evenly), len(corners) - 1)]
        ends = np.zeros(0)
        for end in (*self._reported[self._reported > 0].tolist(), *others.tolist()):
            trial = np.union1d(ends, [end])
            events = np.diff(
                np.searchsorted(self.times, trial, side="right"), prepend=0, append=len(self.times)
            )
            ends = trial if events.min() >= SMALLEST_GROUP else ends
        return ends
