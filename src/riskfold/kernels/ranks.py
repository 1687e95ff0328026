"""Sums over the points that rank lower, in logarithmic time each."""

from riskfold.core.types import Floats, Ints
from riskfold.kernels.compiling import exact_kernel
from riskfold.kernels.memory import floats


@exact_kernel
def weight_below(ranks: Ints, weights: Floats, reached: Ints, asked: Ints, size: int) -> Floats:
    """For each query q, the weight of those among the first `reached[q]` points that rank below `asked[q]`.

    Ties count half. `reached` never falls, and ranks run from 0 to `size` - 1. The sums are Fenwick's tree.
    """
    tree, tied, found, point = floats(size + 1), floats(size), floats(len(asked)), 0
    for q in range(len(asked)):
        while point < reached[q]:
            tied[ranks[point]] += weights[point]
            node = ranks[point] + 1
            while node <= size:
                tree[node] += weights[point]
                node += node & -node
            point += 1
        total, node = tied[asked[q]] / 2, asked[q]
        while node > 0:
            total += tree[node]
            node -= node & -node
        found[q] = total
    return found
