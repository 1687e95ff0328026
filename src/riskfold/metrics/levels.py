"""The figures of an outcome in categories.

Everywhere here, `y` is each patient's level, counted from 0, and `chances` is (patients, levels), with NaN for
a patient without an answer.
"""

from dataclasses import replace
from itertools import combinations

import numpy as np

from riskfold.core.errors import FitError
from riskfold.core.types import Floats, Ints
from riskfold.metrics.accuracy import auc_estimate, dense_ranks
from riskfold.metrics.clusters import Weighed, mean_within
from riskfold.metrics.events import NO_ANSWER, Events
from riskfold.metrics.links import SURE, softmax
from riskfold.metrics.statistic import Scale, Statistic, mean_of

ONE_LEVEL = "every patient is at the same level"


def at_or_above(chances: Floats) -> Floats:
    """(patients, levels - 1): the chance of each level from the second, or of any higher one."""
    return np.minimum(np.cumsum(chances[:, :0:-1], axis=1, dtype=np.float64)[:, ::-1], 1.0)


def expected_level(chances: Floats) -> Floats:
    # Not a matrix product, whose rounding may differ between rows that are equal.
    return (chances * np.arange(chances.shape[1])).sum(axis=1)


def level_log_losses(y: Ints, chances: Floats) -> Floats:
    return -np.log(np.maximum(chances[np.arange(len(y)), y], SURE))


def ranked_scores(y: Ints, chances: Floats) -> Floats:
    """Each patient's ranked probability score: the sum of the squared errors at the thresholds."""
    gap = np.cumsum(chances, axis=1, dtype=np.float64)
    gap -= np.arange(chances.shape[1]) >= y[:, None]
    return np.einsum("ij,ij->i", gap, gap)


def squared_errors(y: Ints, chances: Floats) -> Floats:
    """Each patient's part in Brier's own score, which sums over the levels and so runs from 0 to 2."""
    return ((chances - (np.arange(chances.shape[1]) == y[:, None])) ** 2).sum(axis=1)


def mean_where_answered(values: Floats, scale: Scale) -> Statistic:
    known = ~np.isnan(values)
    if not known.any():
        return Statistic.undefined(NO_ANSWER)
    return replace(mean_of(np.nan_to_num(values), 1.0 * known, scale), long_tailed=True)


def recalibrating_line(y: Ints, chances: Floats, free_slope: bool = True) -> tuple[Floats, float]:
    """The intercepts, of which the first is 0, and the one slope that best turn the logarithms of the chances
    into new log odds between the levels. Raises FitError if there are none."""
    known, levels = ~np.isnan(chances[:, 0]), chances.shape[1]
    logs, happened = np.log(np.maximum(chances[known], SURE)), np.eye(levels)[y[known]]
    if not happened.any(axis=0).all():
        raise FitError("The chances cannot be recalibrated: no patient is at one of the levels.")
    free = np.append(np.arange(levels) > 0, free_slope and np.ptp(logs, axis=0).max() > 1e-9)
    line = np.append(np.zeros(levels), 0.0 if free[-1] else 1.0)
    for _ in range(100):
        fitted = softmax(line[:-1] + line[-1] * logs)
        centred = logs - (fitted * logs).sum(axis=1, keepdims=True)
        across = (fitted * centred).sum(axis=0)
        information = np.diag(np.append(fitted.sum(axis=0), (fitted * centred**2).sum()))
        information[:-1, :-1] -= fitted.T @ fitted
        information[-1, :-1] = information[:-1, -1] = across
        score = np.append((happened - fitted).sum(axis=0), (happened * centred).sum())
        step = np.linalg.solve(information[np.ix_(free, free)], score[free])
        line[free] += step / max(1.0, np.abs(step).max())
        if np.abs(step).max() < 1e-8:
            return line[:-1], float(line[-1])
    raise FitError("The chances cannot be recalibrated: the calibration line does not converge.")


def _members(y: Ints, chances: Floats) -> dict[int, Ints]:
    """By level: the rows of its patients who have an answer, if any."""
    known = ~np.isnan(chances[:, 0])
    return {k: rows for k in range(y.max(initial=0) + 1) if len(rows := np.flatnonzero(known & (y == k)))}


def pair_scores(chances: Floats, ordered: bool) -> Floats:
    """What tells two levels apart. If `ordered`, it is one column, the expected level. If not, each pair of
    levels has a column, with the chance of the later level given that it is one of the two."""
    if ordered:
        return expected_level(chances)[:, None]
    high, low = np.tril_indices(chances.shape[1], -1)
    return (chances[:, high] + SURE) / (chances[:, high] + chances[:, low] + 2 * SURE)


def mean_of_pairs(y: Ints, scores: Floats, clusters: Ints | None = None) -> Statistic:
    """The mean, over all pairs of levels, of the AUC with which `pair_scores` tell the two apart.

    For ordered levels, this is the ordinal C of Van Calster et al. (2012).
    """
    members = _members(y, scores)
    influence, pairs, reason = np.zeros(len(y)), [], ONE_LEVEL if members else NO_ANSWER
    for low, high in combinations(members, 2):
        rows = np.concatenate([members[low], members[high]])
        score = scores[rows, 0 if scores.shape[1] == 1 else high * (high - 1) // 2 + low]
        events = Events.known(1.0 * (y[rows] == high)).within(None if clusters is None else clusters[rows])
        pair = auc_estimate(events, score)
        if pair.influence is None:
            reason = "no cluster has patients at two levels"
            continue
        influence[rows] += pair.influence
        pairs.append(pair)
    if not pairs:
        return Statistic.undefined(reason)
    value = float(np.mean([pair.value for pair in pairs]))
    return Statistic(value, influence / len(pairs), "bounded", min(pair.size for pair in pairs))


def polytomous_index(y: Ints, chances: Floats, clusters: Ints | None = None) -> Statistic:
    """The polytomous discrimination index (Van Calster et al., 2012).

    Among one patient from each level, it is how often the patient of a level has the highest chance of it.
    Ties are broken at random.
    """
    members = _members(y, chances)
    if len(members) < chances.shape[1]:
        return Statistic.undefined("no patient is at one of the levels" if members else NO_ANSWER)
    groups = list(members.values())
    if clusters is not None:
        if (found := mean_within(clusters, lambda rows: _weighed_index(y[rows], chances[rows]))) is None:
            return Statistic.undefined("no cluster has patients at every level")
        return Statistic(min(found[0], 1.0), found[1], "bounded", min(map(len, groups)))
    influence = np.zeros(len(y))
    value = 0.0
    for level in members:
        ranks = dense_ranks(np.nan_to_num(chances[:, level]))
        wins = _wins(ranks[groups[level]], [ranks[rows] for k, rows in members.items() if k != level])
        index = float(wins[0].mean())
        value += index / len(groups)
        for rows, own in zip([groups[level], *groups[:level], *groups[level + 1 :]], wins, strict=True):
            influence[rows] += (own - index) / np.sqrt(len(rows) * max(len(rows) - 1, 1)) / len(groups)
    return Statistic(min(value, 1.0), influence, "bounded", min(map(len, groups)))


def _weighed_index(y: Ints, chances: Floats) -> Weighed | None:
    """One cluster's. With two levels, its weight is that of the AUC."""
    index = polytomous_index(y, chances)
    if index.influence is None:
        return None
    return 1 / sum(1 / len(rows) for rows in _members(y, chances).values()), index.value, index.influence


def _wins(own: Ints, rivals: list[Ints]) -> list[Floats]:
    """How often a patient of `own` outranks one from each group of `rivals`, in the sets that hold a given
    patient: first for those of `own`, then for those of each group.

    A tie is won with the chance u, which is uniform. The result is a polynomial in u, which Gauss's rule
    integrates exactly.
    """
    nodes, weights = np.polynomial.legendre.leggauss(len(rivals) // 2 + 1)
    u, weights = (nodes[:, None] + 1) / 2, weights / 2
    size = int(max(ranks.max() for ranks in (own, *rivals))) + 1
    beaten = np.empty((len(rivals), len(u), len(own)))
    for j, ranks in enumerate(rivals):
        tied = np.bincount(ranks, minlength=size) / len(ranks)
        beaten[j] = (np.cumsum(tied) - tied)[own] + u * tied[own]
    wins = [weights @ beaten.prod(axis=0)]
    for j, ranks in enumerate(rivals):
        rest = np.delete(beaten, j, axis=0).prod(axis=0) / len(own)
        whole, on_tie = (np.bincount(own, weights @ part, size) for part in (rest, u * rest))
        wins.append((whole.sum() - np.cumsum(whole) + on_tie)[ranks])
    return wins
