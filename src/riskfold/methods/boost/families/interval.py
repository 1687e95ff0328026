"""The exact probability of a whole score: the beta's mass in that score's cell of (0, 1).

The gradients are those of the density, with ln y and ln(1 - y) replaced by their means within the cell. With
M the integral of y^(a-1) (1-y)^(b-1) over the cell, the loss is ln B(a, b) - ln M.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from scipy.special import log_expit, logit

from riskfold.core.types import Floats, Ints
from riskfold.kernels.compiling import inner_kernel, inner_routine
from riskfold.kernels.formulas import above
from riskfold.kernels.linking import linked
from riskfold.kernels.vectors import WIDTH, aligned_zeros, highest, lane, load, pack, store, total, zeros
from riskfold.methods.boost.families.beta import finish, offsets_at, renew, shapes
from riskfold.methods.boost.families.cells import RULES, by_nodes, by_series, in_parts, roughness
from riskfold.methods.boost.families.family import LOSS, Start, rows_of
from riskfold.modelfile.distributions import Distribution

#: What is known of a cell: its number; ln y and ln(1 - y) at its middle, or at an end cell's inner edge; 1 for
#: the floor, and for the ceiling; one over its width on the logit scale, or 0 for those two; and its nodes.
_LOG_Y, _LOG_REST, _FLOOR, _CEILING, _NARROWNESS, _NODES = range(WIDTH, 7 * WIDTH, WIDTH)
#: Within these, the nodes and the series are good to 1e-8 or better. Other cells are integrated in parts.
_MOST_ROUGHNESS = 12.0
_MOST_PHI_PER_CELL = 20.0


class BetaInterval(NamedTuple):
    train: int
    cells: int
    #: What is known of the rows' cells, packed. A run of batches that have the same cells shares one block.
    known: Floats
    #: For each batch: where its block starts, and how many of its rows are at the floor or the ceiling.
    places: Ints
    ends: Ints
    #: Working space: a number for each row, and one for each batch.
    factors: Floats
    roughest: Floats

    @staticmethod
    def terms() -> int:
        return 5

    @staticmethod
    def kernel() -> Any:
        return _evaluate


@lru_cache(maxsize=16)
def _cell_table(cells: int) -> Floats:
    """A row of what is known for each cell. The end cells have no nodes."""
    cell = np.arange(cells)
    low, high = (logit(np.clip(edge, 1, cells - 1) / cells) for edge in (cell, cell + 1))
    t = low + np.outer([0.5, *RULES], high - low)
    logs = log_expit([t, -t]).T
    narrowness = 1 / np.where(high > low, high - low, np.inf)
    nodes = (logs[:, 1:] - logs[:, :1]).reshape(cells, -1)
    return np.column_stack([cell, logs[:, 0], cell == 0, cell == cells - 1, narrowness, nodes])


def start_interval(scores: Floats, train: int, response: Distribution) -> Start:
    low, high = response.bounds
    cells, cell = int(high - low) + 1, rows_of(scores - low).astype(np.int64).reshape(-1, WIDTH)
    differs = np.ones(len(cell), bool)
    differs[1:] = (cell[1:] != cell[:-1]).any(axis=1)
    known = pack(_cell_table(cells).take(cell[differs].ravel(), axis=0, mode="clip"))
    places, ends = (differs.cumsum() - 1) * known[0].size, (cell % (cells - 1) == 0).sum(axis=1)
    family = BetaInterval(train, cells, known, places, ends, aligned_zeros(cell.size), np.zeros(len(cell)))
    return Start(family, offsets_at((scores[:train] - low + 0.5) / cells))


@linked
@inner_kernel
def _evaluate(
    family: BetaInterval, location: Floats, scale: Floats, new: int, result: Floats, first: int, stop: int
) -> None:
    renew(location, scale, new, first, stop)
    (train, cells, known, places, ends, factors, roughest), rows = family, result.shape[1]
    for i in range(first, stop, WIDTH):
        batch = np.uintp(i // WIDTH)
        if ends[batch] < WIDTH:
            a, b = shapes(location, scale, i)
            roughest[batch] = highest(roughness(known, places[batch] + _NODES, a, b))
    for i in range(first, stop, WIDTH):
        batch = np.uintp(i // WIDTH)
        at, hard = places[batch], roughest[batch] > _MOST_ROUGHNESS
        a, b = shapes(location, scale, i)
        to_y = to_rest = factor = zeros(known, WIDTH)
        if ends[batch] < WIDTH:
            to_y, to_rest, factor = by_nodes(known, at + _NODES, a, b, roughest[batch])
            factor *= load(known, at + _NARROWNESS, WIDTH)
        if ends[batch]:
            floor, ceiling = load(known, at + _FLOOR, WIDTH), load(known, at + _CEILING, WIDTH)
            sharp = above((floor + ceiling) * (a + b), _MOST_PHI_PER_CELL * cells)
            hard |= total(sharp) > 0
            floor, ceiling = floor - floor * sharp, ceiling - ceiling * sharp
            # The ceiling is the floor with a and b, and y and 1 - y, exchanged. Other rows get a short series.
            others = 20.0 * (1.0 - floor - ceiling)
            near, far, end = by_series(floor * a + ceiling * b + others, floor * b + ceiling * a, 1.0 / cells)
            to_y, to_rest = to_y + floor * near + ceiling * far, to_rest + floor * far + ceiling * near
            factor += (floor + ceiling) * end
        log_y, log_rest = load(known, at + _LOG_Y, WIDTH), load(known, at + _LOG_REST, WIDTH)
        store(result, i, log_y + to_y)
        store(result, rows + i, log_rest + to_rest)
        store(result, LOSS * rows + i, -a * log_y - b * log_rest)
        store(factors, i - first, factor)
        if hard:
            _mend(family, location, scale, result, i, first)
    finish(location, scale, result, factors, first, stop, train)


@inner_routine
def _mend(family: BetaInterval, location: Floats, scale: Floats, result: Floats, i: int, first: int) -> None:
    """Integrate in parts those rows of the batch at row i that are too hard for the nodes or the series."""
    cells, known, at = family.cells, family.known, family.places[i // WIDTH]
    a, b = shapes(location, scale, i)
    rough = roughness(known, at + _NODES, a, b)
    for k in range(WIDTH):
        cell, phi = lane(load(known, at, WIDTH), k), lane(a + b, k)
        if lane(rough, k) > _MOST_ROUGHNESS or (cell % (cells - 1) == 0 and phi > _MOST_PHI_PER_CELL * cells):
            result[0, i + k], result[1, i + k], log_mass = in_parts(lane(a, k), lane(b, k), cell, cells)
            result[LOSS, i + k], family.factors[i + k - first] = -log_mass, 1.0
