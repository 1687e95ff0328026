"""The quadrature behind a dynamic block's risks. For each patient, landmark and draw:

1. For each cause, put 8 Gauss-Legendre nodes on the past, up to the landmark. At node j, the hazard times the
   node's weight is exp(log_rate[j] + loading[j] . c).
2. Find the mode of c, given the measurements and the survival so far, by Newton's method (`kernels.latent`).
   Let L L' be the curvature there, so that c = mode + inv(L') x for a roughly standard normal x.

Then for each horizon:

3. For each cause, put 8 more nodes on the window. For them all, let rate[j] be the exponential at the mode, and
   v[j] = inv(L) loading[j].
4. The risk changes sharply along d, the sum of rate[j] v[j] over the event's window, and gently across it.
   Reflect every v[j] so that d lies on the first axis: with d of length 1 and h = d + sign(d[0]) e0, v[j]
   becomes v[j] - 2 h (h . v[j]) / (h . h). Do the same on the remaining axes for the further `directions` of
   `risk_rule`.
5. Let x run over a grid. Its first coordinate is -4.2, -3.6, ..., 4.2, with weights exp(-x ** 2 / 2); the next
   few have Gauss-Hermite nodes. With s[j] = v[j] . x on those axes, and u[j] half of v[j]'s square on any
   others, the hazard is rate[j] exp(s[j] + u[j]). Multiply a point's weight by
   exp(sum over the past of rate[j] (1 + u[j] + s[j] + s[j] ** 2 / 2) - the hazard).
6. The risk of any event is the weighted mean of 1 - exp(-sum of the hazards over the window). Two causes share
   it as they would if each node were a step, with hazards h in all, that 1 / (1 + h + h ** 2 / 2) survive.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from riskfold.core.types import Floats, Ints
from riskfold.kernels import vectors
from riskfold.kernels.compiling import inner_kernel, inner_routine
from riskfold.kernels.elementary import rough_exp
from riskfold.kernels.formulas import at_least, at_most
from riskfold.kernels.latent import (
    LOG_RATE,
    MEAN,
    MODE,
    RATE,
    SPARE,
    WORK,
    Normal,
    Work,
    condition,
    find_mode,
    turn,
)
from riskfold.kernels.quadrature import hermite
from riskfold.kernels.vectors import Batch

NODES = 8
_ALONG, _SPACING = 15, 0.6
_FIRST = -_SPACING * (_ALONG - 1) / 2


class RiskRule(NamedTuple):
    """The grid across the first axis; and each reflection's weights on the past's nodes, then the window's."""

    points: Floats
    weights: Floats
    directions: Floats


@cache
def risk_rule(markers: int, causes: int, effects: int) -> RiskRule:
    """The grid has three axes: the event's hazard, how late in the window it falls, and either the competing
    hazard or the past's. With one marker and one cause, it spans all the axes."""
    own, rise = np.kron(np.eye(2 * causes), np.ones(NODES)), np.tile(np.linspace(-1, 1, NODES), 2 * causes)
    event, late = own[causes], own[causes] * rise
    directions, axes = [event, own[-1], late] if causes > 1 else [event, late, own[0]], min(effects, 3)
    if markers == causes == 1:
        directions, axes = [event], effects
    # A competing hazard may be far less certain than the event's.
    nodes = (5 if causes > 1 else 3, *[3] * axes)[: axes - 1]
    return RiskRule(*hermite(nodes), np.array(directions)[: effects - 1].copy())


@inner_kernel
def fill_risks(
    normal: Normal,
    rule: RiskRule,
    work: Work,
    terms: Floats,
    ends: Ints,
    packed_z: Floats,
    packed_products: Floats,
    packed_risks: Floats,
    packed_modes: Floats,
) -> None:
    """`terms`, (draws, spans, causes, nodes, effects + 1), has each node's loadings and then its log rate. The
    spans are each landmark's past, and then the windows, of which those of landmark l come before `ends[l]`.

    Fills the risks, (causes, windows, draws, blocks). Unless they are empty, fills the modes too,
    (effects + 1, effects, draws, blocks), with L as `find_mode` leaves it and then the last landmark's mode.
    """
    z, products = vectors.batches(packed_z), vectors.batches(packed_products)
    risks, modes = vectors.batches(packed_risks), vectors.batches(packed_modes)
    causes, effects = terms.shape[2], normal.precision.shape[1]
    past = causes * NODES
    precision, root = vectors.batches(work.precision), vectors.batches(work.root)
    state, loading, v = vectors.batches(work.state), vectors.batches(work.loading), vectors.batches(work.v)
    for block in range(len(z)):
        for draw in range(len(terms)):
            window, linear, weight, prior = 0, normal.linear[draw], normal.weight[draw], normal.precision[draw]
            for landmark in range(len(ends)):
                condition(state, precision, products[block, landmark], z[block], linear, weight, prior)
                _place_nodes(state, loading, terms[draw, landmark], 0)
                find_mode(state, precision, loading, root, past, 1e-10)
                while window < ends[landmark]:
                    _place_nodes(state, loading, terms[draw, len(ends) + window], past)
                    turn(state, loading, root, rule.directions, rule.points.shape[1] + 1, v)
                    ended, own = _risks(state, v, rule.points, rule.weights)
                    risks[causes - 1, window, draw, block] = ended - own
                    risks[0, window, draw, block] = own
                    window += 1
            for a in range(len(modes)):
                for b in range(effects):
                    modes[a, b, draw, block] = root[a, b] if a < effects else state[MODE, b]


@inner_routine
def _place_nodes(state: Batch, loading: Batch, terms: Floats, node: int) -> None:
    """Steps 1 and 3, from this node on. The past's nodes get their rates from `find_mode`."""
    effects = loading.shape[1]
    for cause in range(len(terms)):
        for j in range(NODES):
            state[LOG_RATE, node] = exponent = state[MEAN, effects + cause] + terms[cause, j, effects]
            for a in range(effects):
                loading[node, a] = terms[cause, j, a]
                exponent += terms[cause, j, a] * state[MODE, a]
            if node >= len(terms) * NODES:
                state[RATE, node] = rough_exp(at_most(at_least(exponent, -200.0), 150.0))
            node += 1


@inner_routine
def _risks(state: Batch, v: Batch, across: Floats, weights: Floats) -> tuple[Batch, Batch]:
    """Steps 5 and 6: the risk of any event, and of the first cause. Along the first axis, each node's hazard is
    a geometric series."""
    past = len(v) // 2
    for j in range(len(v)):
        state[WORK, j] = rough_exp(_SPACING * v[j, 0])
    # The log rates have served.
    hazard, ended, own, everyone = state[LOG_RATE], 0.0, 0.0, 0.0
    for k in range(len(across)):
        # The log weight's polynomial part, in the first coordinate.
        constant, linear, quadratic = 0.0, 0.0, -0.5
        for j in range(len(v)):
            s = 0.0
            for a in range(across.shape[1]):
                s += across[k, a] * v[j, a + 1]
            hazard[j] = state[RATE, j] * rough_exp(s + state[SPARE, j] + _FIRST * v[j, 0])
            if j < past:
                constant += state[RATE, j] * (1 + state[SPARE, j] + s * (1 + 0.5 * s))
                linear += state[RATE, j] * v[j, 0] * (1 + s)
                quadratic += state[RATE, j] * v[j, 0] * v[j, 0] * 0.5
        for point in range(_ALONG):
            share = 1.0
            if past > NODES:
                alive, first, either = 1.0, 0.0, 1e-300
                for j in range(past, past + NODES):
                    h = at_most(hazard[j] + hazard[j + NODES], 1e100)
                    alive /= 1 + h * (1 + 0.5 * h)
                    first += alive * (1 + 0.5 * h) * hazard[j]
                    either += alive * (1 + 0.5 * h) * (hazard[j] + hazard[j + NODES])
                share = first / either
            x, before, within = _FIRST + _SPACING * point, 0.0, 0.0
            for j in range(past):
                before += hazard[j]
                within += hazard[past + j]
                hazard[j] *= state[WORK, j]
                hazard[past + j] *= state[WORK, past + j]
            weight = weights[k] * rough_exp(constant + x * (linear + x * quadratic) - before)
            everyone += weight
            weight *= 1 - rough_exp(-within)
            ended += weight
            own += weight * share
    return ended / everyone, own / everyone
