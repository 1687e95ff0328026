"""Harrell's and Uno's C: how often, of two patients, the one who had the event first had the higher risk.

A patient with the event is compared with all who were then at risk and did not have it at that very time. As in
Wolbers et al. (2014), those with an earlier competing event are compared too, since they never will have it.
Uno's weights are the inverse of the chance that a pair was seen, so his C does not depend on the censoring.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from riskfold.core.types import Bools, Floats, Ints
from riskfold.metrics.accuracy import dense_ranks
from riskfold.metrics.censoring import RiskSets
from riskfold.metrics.clusters import members
from riskfold.metrics.events import NO_ANSWER, Events
from riskfold.metrics.follow_up import FollowUp
from riskfold.metrics.statistic import Statistic, average_each

KEYS = ("harrell_c", "uno_c")


class _Side(NamedTuple):
    """Some patients in the order of their times. One may stand in it twice."""

    patient: Ints
    time: Ints
    weight: Floats

    @classmethod
    def of(cls, patient: Ints, time: Ints, weight: Floats) -> "_Side":
        order = np.argsort(time, kind="stable")
        return cls(patient[order], time[order], weight[order])


class _Pairs:
    """Each of the `cases` with each of the `others` whose time is no later, weighted by their product.

    A patient who is at risk for a while is one of the others twice: on entry, and negatively on leaving.
    """

    def __init__(self, cases: _Side, others: _Side, patients: int) -> None:
        self._cases, self._others = cases, others
        self._earlier = np.searchsorted(others.time, cases.time, side="right")
        self._later = (len(cases.time) - np.searchsorted(cases.time, others.time))[::-1].copy()
        self._patients = patients
        #: The weight of the pairs that each patient is in.
        self.weight = self._by_patient(
            np.append(0.0, np.cumsum(others.weight))[self._earlier],
            np.append(0.0, np.cumsum(cases.weight[::-1]))[self._later],
        )

    def concordant(self, ranks: Ints) -> Floats:
        """The same, of the pairs in which the case ranks higher."""
        from riskfold.kernels.ranks import weight_below

        cases, others, size = self._cases, self._others, len(ranks)
        own, their = ranks[cases.patient], ranks[others.patient]
        backwards = size - 1 - own[::-1], cases.weight[::-1].copy(), self._later, size - 1 - their[::-1]
        return self._by_patient(
            weight_below(their, others.weight, self._earlier, own, size), weight_below(*backwards, size)
        )

    def _by_patient(self, of_cases: Floats, of_others_backwards: Floats) -> Floats:
        cases, others = self._cases, self._others
        as_case = np.bincount(cases.patient, cases.weight * of_cases, self._patients)
        as_other = np.bincount(others.patient, others.weight * of_others_backwards[::-1], self._patients)
        return np.add(as_case, as_other, dtype=np.float64)


def _pairs(follow_up: FollowUp, end: float) -> dict[str, list[_Pairs]]:
    ended, patients = follow_up.ended, len(follow_up.time)
    sets = RiskSets(follow_up.time, ended, follow_up.entry)
    case = np.flatnonzero(follow_up.event & (follow_up.time <= end))
    rival = np.flatnonzero(ended & ~follow_up.event)
    at_risk = _Side.of(
        np.tile(np.arange(patients), 2),
        np.concatenate([sets.entry + 1, sets.exit + ~ended]),
        np.repeat([1.0, -1.0], patients),
    )

    def side(rows: Ints, weight: Floats) -> _Side:
        return _Side.of(rows, sets.exit[rows], weight[rows])

    found = {}
    for key, weight in zip(KEYS, (np.ones(patients), patients * sets.share[sets.exit]), strict=True):
        found[key] = [_Pairs(side(case, weight**2), at_risk, patients)]
        if len(rival):
            found[key].append(_Pairs(side(case, weight), side(rival, weight), patients))
    return found


class _Sample:
    """The pairs among some patients, for any number of their predictions."""

    def __init__(self, follow_up: FollowUp, end: float, counted: Bools, clusters: Ints | None) -> None:
        self.counted, rows = counted, np.flatnonzero(counted)
        self._groups = [rows] if len(rows) else []
        if clusters is not None and len(rows):
            self._groups = [rows[own] for own in members(clusters[rows])]
        self._pairs = [_pairs(follow_up.take(group), end) for group in self._groups]
        self._events = int((follow_up.event & counted & (follow_up.time <= end)).sum())

    def statistics(self, risk: Floats) -> dict[str, Statistic]:
        """The variance is the infinitesimal jackknife's, with the weights taken as known."""
        concordant, weight = np.zeros((2, len(KEYS), len(risk)))
        for group, pairs in zip(self._groups, self._pairs, strict=True):
            ranks = dense_ranks(risk[group])
            for k, key in enumerate(KEYS):
                # As for the AUC, a cluster counts by its pairs for each patient.
                concordant[k, group] = sum(part.concordant(ranks) for part in pairs[key]) / len(group)
                weight[k, group] = sum(part.weight for part in pairs[key]) / len(group)
        return {key: self._statistic(concordant[k], weight[k]) for k, key in enumerate(KEYS)}

    def _statistic(self, concordant: Floats, weight: Floats) -> Statistic:
        if not (total := float(weight.sum())) > 1e-9:
            reason = "no two patients can be compared" if self._events else "there are no events"
            return Statistic.undefined(reason if self._groups else NO_ANSWER)
        value = min(max(float(concordant.sum()) / total, 0.0), 1.0)
        influence = (concordant - value * weight) / (total / 2)
        for group in self._groups:
            # A pair counts for both of its patients, but only once for their cluster.
            influence[group] -= influence[group].mean() / 2
        return Statistic(value, influence, "bounded", self._events)


def concordances(
    follow_up: FollowUp, end: float, window: Events, risks: Sequence[Floats]
) -> dict[str, Statistic]:
    """Of the events up to `end` among the `window`'s patients, averaged over `risks`: one for each repeat."""
    sample = _Sample(follow_up, end, window.at_risk & ~np.isnan(risks[0]), window.clusters)

    def one_repeat(risk: Floats) -> dict[str, Statistic]:
        counted = window.at_risk & ~np.isnan(risk)
        same = np.array_equal(counted, sample.counted)
        return (sample if same else _Sample(follow_up, end, counted, window.clusters)).statistics(risk)

    return average_each(map(one_repeat, risks))
