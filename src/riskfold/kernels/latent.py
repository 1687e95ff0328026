"""A patient's latent effects c, given normal measurements and hazards that are log-linear in them.

Up to a constant, their log density is

    shift . c - c' precision c / 2 - sum over nodes j of exp(log_rate[j] + loading[j] . c)

which is concave. The nodes are those of a quadrature over the time at risk, for each cause in turn. The effects
run marker by marker. With L L' the curvature at the mode, c = mode + inv(L') x for a roughly standard normal x.
However many effects there are, x departs from normal along a few directions only: `turn` makes those its first
axes, so that a small grid can integrate over them.
"""

from typing import NamedTuple

import numpy as np

from riskfold.core.types import Floats, Ints
from riskfold.kernels import vectors
from riskfold.kernels.compiling import inner_routine
from riskfold.kernels.elementary import rough_exp
from riskfold.kernels.formulas import above, at_least, at_most, sqrt
from riskfold.kernels.vectors import WIDTH, Batch

#: The rows of a block's `state`, each with an entry for every effect or every node. The first three are terms
#: of the density. `MEAN` has the effects' mean and then each cause's offset; `RATE` the exponentials at the
#: mode.
SHIFT, LOG_RATE, MEAN, MODE, RATE, WORK, SPARE = range(7)
_STATE_ROWS = 7


class Normal(NamedTuple):
    """The parameters of the normal terms, with one row per draw."""

    #: (effects + causes, columns): times a patient's columns, the effects' mean and each cause's offset.
    linear: Floats
    #: Each marker's inverse residual variance.
    weight: Floats
    precision: Floats


class Work(NamedTuple):
    """Packed room for one block. Python makes it, so that the kernels need not count references."""

    state: Floats
    precision: Floats
    root: Floats
    loading: Floats
    v: Floats

    @classmethod
    def of(cls, effects: int, nodes: int, turned: int) -> "Work":
        """`loading` has a row for each node, one for each effect itself, and one for the gradient. `v` has the
        first `turned` of them."""
        rows = nodes + effects + 1
        shapes = (_STATE_ROWS, rows), (effects, effects), (effects, effects), (rows, effects), (turned, effects)
        work = cls(*(vectors.aligned_zeros(*shape, WIDTH) for shape in shapes))
        work.loading[nodes:-1] = np.eye(effects)[:, :, None]
        return work


def visit_products(
    basis: Floats, values: Floats, patient: Ints, period: Ints | int, shape: tuple[int, int]
) -> Floats:
    """Sums over visits, packed, for each of `shape`, (patients, periods), and all the periods before it.

    With z a visit's `basis` and y a marker's value there, the marker's rows hold the sum of z z' and then that
    of z y: (blocks, periods, markers * terms, terms + 1, WIDTH). A blank adds nothing.
    """
    (patients, periods), markers, terms = shape, values.shape[1], basis.shape[1]
    products = vectors.aligned_zeros(-(-patients // WIDTH), periods, markers * terms, terms + 1, WIDTH)
    places = products[:, :, 0, 0]
    place = (patient // WIDTH * periods + period) * WIDTH + patient % WIDTH
    for k, value in enumerate(values.T):
        known = np.isfinite(value)
        columns = *(column * known for column in basis.T), np.where(known, value, 0.0)
        for a, b in np.ndindex(terms, terms + 1):
            sums = np.bincount(place, columns[a] * columns[b], places.size)
            products[:, :, k * terms + a, b] = sums.reshape(places.shape)
    return np.cumsum(products, axis=1, out=products) if periods > 1 else products


@inner_routine
def condition(
    state: Batch, precision: Batch, products: Batch, z: Batch, linear: Floats, weight: Floats, prior: Floats
) -> Batch:
    """Set the normal terms from one draw of `Normal`, and return the part of them that is free of c and y."""
    effects, terms, value, a = len(prior), products.shape[1] - 1, 0.0, 0
    for row in range(len(linear)):
        mean = 0.0
        for column in range(len(z)):
            mean += linear[row, column] * z[column]
        state[MEAN, row] = mean
    for k in range(len(weight)):
        for _ in range(terms):
            pull = 0.0
            for b in range(effects):
                pull += prior[a, b] * state[MEAN, b]
                precision[a, b] = prior[a, b]
            for b in range(terms):
                precision[a, k * terms + b] += weight[k] * products[a, b]
            state[SHIFT, a] = pull + weight[k] * products[a, terms]
            value -= 0.5 * pull * state[MEAN, a]
            a += 1
    return value


@inner_routine
def find_mode(
    state: Batch, precision: Batch, loading: Batch, root: Batch, nodes: int, tolerance: float
) -> Batch:
    """Newton's method on the first `nodes` nodes, from the mode of the normal terms. Returns the log density.

    `root` gets L, with reciprocals on its diagonal, and the last row of `loading` the gradient that is left. A
    lane stops when its squared step, in standard deviations, is within `tolerance`: its result does not depend
    on the other lanes.
    """
    effects, active, height = len(root), 0, 0.0
    for a in range(effects):
        state[MODE, a] = 0.0
    for iteration in range(200):
        height, length = 0.0, 0.0 if iteration else np.inf
        for j in range(active):
            exponent = state[LOG_RATE, j]
            for a in range(effects):
                exponent += loading[j, a] * state[MODE, a]
            state[RATE, j] = rough_exp(at_most(exponent, 150.0))
            height -= state[RATE, j]
        for a in range(effects):
            slope = state[SHIFT, a]
            for b in range(effects):
                slope -= precision[a, b] * state[MODE, b]
            height += 0.5 * state[MODE, a] * (state[SHIFT, a] + slope)
            for j in range(active):
                slope -= state[RATE, j] * loading[j, a]
            loading[-1, a] = slope
            for b in range(a + 1):
                curvature = precision[a, b]
                for j in range(active):
                    curvature += state[RATE, j] * loading[j, a] * loading[j, b]
                floor = 1e-13 * curvature
                for k in range(b):
                    curvature -= root[a, k] * root[b, k]
                if b < a:
                    root[a, b] = curvature * root[b, b]
                    slope -= root[a, b] * state[WORK, b]
                else:
                    root[a, a] = 1 / sqrt(at_least(curvature, floor))
            state[WORK, a] = step = slope * root[a, a]
            length += step * step
        moving = above(length, tolerance)
        if vectors.total(moving) == 0:
            break
        for a in range(effects - 1, -1, -1):
            step = state[WORK, a]
            for b in range(a + 1, effects):
                step -= root[b, a] * state[WORK, b]
            state[WORK, a] = step = step * root[a, a]
            state[MODE, a] += moving * step
        active = nodes
    return height


@inner_routine
def turn(state: Batch, loading: Batch, root: Batch, directions: Floats, axes: int, v: Batch) -> None:
    """Fill `v` with the rows of `loading`, as loadings on x.

    Axis i is reflected to lie along the sum of directions[i, j] rate[j] v[j], as far as earlier axes leave
    room. Row `SPARE` gets half of each node's variance beyond the first `axes`.
    """
    effects = len(root)
    for j in range(len(v)):
        for a in range(effects):
            rest = loading[j, a]
            for b in range(a):
                rest -= root[a, b] * v[j, b]
            v[j, a] = rest * root[a, a]
    for axis in range(len(directions)):
        square = 0.0
        for a in range(axis, effects):
            # With no association any direction serves, but it must have a length.
            along = 1e-140
            for j in range(directions.shape[1]):
                along += directions[axis, j] * state[RATE, j] * v[j, a]
            state[WORK, a] = along
            square += along * along
        length = (2 * above(state[WORK, axis], 0.0) - 1) * sqrt(square)
        state[WORK, axis] += length
        factor = 1 / (length * state[WORK, axis])
        for j in range(len(v)):
            projection = 0.0
            for a in range(axis, effects):
                projection += state[WORK, a] * v[j, a]
            projection *= factor
            square = 0.0
            for a in range(axis, effects):
                v[j, a] = entry = v[j, a] - state[WORK, a] * projection
                if a >= axes:
                    square += entry * entry
            state[SPARE, j] = 0.5 * square
