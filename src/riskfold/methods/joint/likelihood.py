"""The marginal likelihood of a joint model, and the expectations of which its gradient is made.

A patient has normal effects c, and for each cause at time node j the log hazard

    basis[j] . spline + offset + sum over markers k and links l of association[k, l] (links[l, j] . c[k])

c is integrated out as `kernels.latent` describes. The first axes of x get a Gauss-Hermite grid. On the others x
is taken as normal with unit variance, and with the mean at which the log density's expected gradient is zero.
The likelihood's gradient is the expected score of the complete data (Louis, 1982).
"""

from typing import NamedTuple

from riskfold.core.types import Floats
from riskfold.kernels import vectors
from riskfold.kernels.compiling import inner_kernel, inner_routine
from riskfold.kernels.elementary import log, rough_exp
from riskfold.kernels.formulas import at_least, at_most
from riskfold.kernels.latent import (
    LOG_RATE,
    MEAN,
    MODE,
    RATE,
    SHIFT,
    SPARE,
    WORK,
    Normal,
    Work,
    condition,
    find_mode,
    turn,
)
from riskfold.kernels.vectors import Batch


class Data(NamedTuple):
    """All are packed, and here given for one block. The last node is at the time of exit."""

    #: 1 for a patient, -1 for the chance of surviving to a late entry, and 0 for a lane left over.
    present: Floats
    #: (causes)
    event: Floats
    #: (nodes): of the quadrature over time.
    log_weight: Floats
    #: (nodes, spline terms)
    basis: Floats
    #: (links, nodes, terms of a trajectory)
    links: Floats
    #: (columns), of which the last is 1.
    z: Floats
    #: As `visit_products` gives them, for one period.
    products: Floats


class Rule(NamedTuple):
    """A grid over the first axes of x, and the `directions` of `turn`."""

    points: Floats
    weights: Floats
    directions: Floats


@inner_kernel
def add_expectations(
    data: Data,
    rule: Rule,
    spline: Floats,
    association: Floats,
    normal: Normal,
    work: Work,
    room_for_moments: Floats,
    packed_sums: Floats,
    packed_kept: Floats,
) -> None:
    """For each draw of the parameters, add the patients' terms to its row of the sums.

    A row has: each cause's gradient in `spline` and `association`; each marker's expected sum of squared
    residuals, less that of its values; the effects' scatter about their mean; the gradient in `normal.linear`;
    and the log likelihood, less what is the same for any effects.

    Unless it is empty, the last array gets (nodes + effects, effects + 1, blocks): each node's and effect's
    loadings on x, and then its rate or value at the mode.
    """
    sums, kept = vectors.batches(packed_sums), vectors.batches(packed_kept)
    causes, effects = spline.shape[1], normal.precision.shape[1]
    nodes = causes * data.basis.shape[1]
    state, moments = vectors.batches(work.state), vectors.batches(room_for_moments)
    precision, root = vectors.batches(work.precision), vectors.batches(work.root)
    loading, v = vectors.batches(work.loading), vectors.batches(work.v)
    for block in range(len(data.present)):
        present, event = vectors.batches(data.present)[block], vectors.batches(data.event)[block]
        basis, links = vectors.batches(data.basis)[block], vectors.batches(data.links)[block]
        z, products = vectors.batches(data.z)[block], vectors.batches(data.products)[block]
        log_weight = vectors.batches(data.log_weight)[block]
        for draw in range(len(spline)):
            prior, total = normal.precision[draw], sums[draw]
            value = condition(state, precision, products, z, normal.linear[draw], normal.weight[draw], prior)
            value += _set_hazard(
                state, loading, event, log_weight, basis, links, spline[draw], association[draw]
            )
            value += find_mode(state, precision, loading, root, nodes, 1e-3)
            turn(state, loading, root, rule.directions, rule.points.shape[1], v)
            mass = _integrate(state, v, rule.points, rule.weights, moments)
            for a in range(effects):
                mass *= root[a, a]
            total[-1] += present * (value + log(mass))
            _add_scores(state, v, moments, present, event, basis, links, z, products, prior, total)
        for f in range(len(kept)):
            for a in range(effects):
                kept[f, a, block] = v[f, a]
            kept[f, effects, block] = state[RATE, f] if f < nodes else state[MODE, f - nodes]


@inner_routine
def _set_hazard(
    state: Batch,
    loading: Batch,
    event: Batch,
    log_weight: Batch,
    basis: Batch,
    links: Batch,
    spline: Floats,
    association: Floats,
) -> Batch:
    """Put the hazards' terms into the density, and return the part of an event's that is free of c."""
    effects, terms, node, value = loading.shape[1], links.shape[2], 0, 0.0
    for cause in range(len(event)):
        log_rate = 0.0
        for j in range(len(basis)):
            log_rate = state[MEAN, effects + cause]
            for m in range(basis.shape[1]):
                log_rate += spline[cause, m] * basis[j, m]
            state[LOG_RATE, node] = log_rate + log_weight[j]
            for k in range(association.shape[1]):
                for a in range(terms):
                    entry = 0.0
                    for link in range(len(links)):
                        entry += association[cause, k, link] * links[link, j, a]
                    loading[node, k * terms + a] = entry
            node += 1
        value += event[cause] * log_rate
        for a in range(effects):
            state[SHIFT, a] += event[cause] * loading[node - 1, a]
    return value


@inner_routine
def _integrate(state: Batch, v: Batch, points: Floats, weights: Floats, moments: Batch) -> Batch:
    """Return the density's integral over that of its normal approximation.

    Row f of `moments` gets E[f x] and then E[f], where f is each node's rate, each effect less its mode, and 1.
    """
    rows, effects, axes = len(v), v.shape[1], points.shape[1]
    nodes = rows - effects - 1
    for f in range(rows):
        for i in range(effects + 1):
            moments[f, i] = 0.0
    for k in range(len(weights)):
        exponent, s = 0.0, 0.0
        for f in range(rows):
            s = 0.0
            for i in range(axes):
                s += points[k, i] * v[f, i]
            if f < nodes:
                growth = rough_exp(at_most(s + state[SPARE, f], 60.0))
                exponent += state[RATE, f] * (1 + state[SPARE, f] + s * (1 + 0.5 * s) - growth)
                s = state[RATE, f] * growth
            state[WORK, f] = s
        # The last s is the gradient's term. The floor keeps out subnormal numbers, which are slow.
        weight = weights[k] * rough_exp(at_least(exponent + s, -200.0))
        state[WORK, rows - 1] = 1.0
        for f in range(rows):
            term = weight * state[WORK, f]
            moments[f, effects] += term
            for i in range(axes):
                moments[f, i] += points[k, i] * term
    mass = moments[rows - 1, effects]
    share = 1 / mass
    for f in range(rows):
        for i in range(effects + 1):
            moments[f, i] *= share
    for i in range(axes, effects):
        mean = v[rows - 1, i]
        for j in range(nodes):
            linear = 1.0
            for other in range(axes):
                linear += v[j, other] * moments[rows - 1, other]
            mean += v[j, i] * (state[RATE, j] * linear - moments[j, effects])
        for f in range(rows - 1):
            scale = moments[f, effects] if f < nodes else 1.0
            moments[f, i] = scale * v[f, i] + moments[f, effects] * mean
            moments[f, effects] += scale * v[f, i] * mean
    return mass


@inner_routine
def _add_scores(
    state: Batch,
    v: Batch,
    moments: Batch,
    present: Batch,
    event: Batch,
    basis: Batch,
    links: Batch,
    z: Batch,
    products: Batch,
    prior: Floats,
    total: Batch,
) -> None:
    effects, times, terms = len(prior), len(basis), links.shape[2]
    nodes, markers, p = len(event) * times, effects // terms, 0
    # From here on a row of `moments` is E[f c] and then E[f], with the effects themselves as f.
    for f in range(nodes + effects):
        for b in range(effects):
            entry = moments[f, effects] * state[MODE, b]
            for i in range(effects):
                entry += moments[f, i] * v[nodes + b, i]
            state[WORK, b] = entry
        for b in range(effects):
            moments[f, b] = state[WORK, b]
    for b in range(effects):
        moments[nodes + b, effects] += state[MODE, b]
    for cause in range(len(event)):
        first, residual = cause * times, 0.0
        for m in range(basis.shape[1]):
            score = event[cause] * basis[times - 1, m]
            for j in range(times):
                score -= moments[first + j, effects] * basis[j, m]
            total[p] += present * score
            p += 1
            # The spline's terms sum to one.
            residual += score
        state[WORK, effects + cause] = residual
        for k in range(markers):
            for link in range(len(links)):
                score = 0.0
                for a in range(terms):
                    score += event[cause] * links[link, times - 1, a] * moments[nodes + k * terms + a, effects]
                    for j in range(times):
                        score -= links[link, j, a] * moments[first + j, k * terms + a]
                total[p] += present * score
                p += 1
    scatter = p + markers
    for k in range(markers):
        for a in range(k * terms, (k + 1) * terms):
            own, pull = moments[nodes + a, effects], 0.0
            squares = -2 * products[a, terms] * own
            for b in range(effects):
                other = moments[nodes + b, effects]
                second, gap = moments[nodes + a, b] + state[MODE, a] * other, other - state[MEAN, b]
                total[scatter] += present * (second - own * state[MEAN, b] - state[MEAN, a] * gap)
                scatter += 1
                pull += prior[a, b] * gap
                if 0 <= b - k * terms < terms:
                    squares += products[a, b - k * terms] * second
            total[p + k] += present * squares
            state[WORK, a] = pull
    for row in range(effects + len(event)):
        for column in range(len(z)):
            total[scatter] += present * state[WORK, row] * z[column]
            scatter += 1
