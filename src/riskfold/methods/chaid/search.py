"""The best split of every node at one depth, from one pass over each predictor.

A patient's `slot` is node * classes + class, with the nodes at this depth numbered from 0. Patients in
shallower leaves are in one more node, which is never searched.
"""

import numpy as np
from numpy.typing import NDArray

from riskfold.core.types import Bools, Floats, Ints
from riskfold.kernels.compiling import exact_kernel, exact_routine
from riskfold.kernels.memory import floats, ints
from riskfold.methods.chaid.binning import Codes
from riskfold.methods.chaid.merging import CLOSE, Criteria, best_grouping
from riskfold.methods.chaid.significance import log_multiplier, log_tail, pearson

Slots = NDArray[np.uint32]


@exact_kernel
def best_splits(
    codes: Codes,
    widths: Ints,
    nominal: Bools,
    slot: Slots,
    weight: Floats,
    may_split: Bools,
    classes: int,
    criteria: Criteria,
) -> tuple[Ints, Ints, Floats]:
    """`codes` is (predictors, patients); predictor j has `widths[j]` codes, of which the last is missing.

    `weight` is empty if all are 1. Returns each node's predictor (-1 for no split), its branch for each code
    (-1 if absent from the node), and its Pearson statistic, df and log adjusted p-value.
    """
    nodes, widest = len(may_split), 1
    for width in widths:
        widest = max(widest, width)
    chosen, branch, tests = ints(nodes), ints(nodes, widest), floats(nodes, 3)
    for node in range(nodes):
        chosen[node], tests[node, 2] = -1, criteria.log_alpha_split + 2 * CLOSE
    cells, present, label = floats(widest, classes + 1), ints(widest), ints(widest)
    for j in range(len(codes)):
        width = widths[j]
        size = (nodes + 1) * classes * width
        counts, sums = ints(size), floats(size if len(weight) else 0)
        _tally(codes[j], width, slot, weight, counts, sums)
        for node in range(nodes):
            if not may_split[node]:
                continue
            found = 0
            for code in range(width):
                cells[found, classes] = 0.0
                for c in range(classes):
                    cell = (node * classes + c) * width + code
                    cells[found, c] = sums[cell] if len(weight) else counts[cell]
                    cells[found, classes] += counts[cell]
                present[found] = code
                found += cells[found, classes] > 0
            if found < 2:
                continue
            floating = not nominal[j] and present[found - 1] == width - 1
            # Merging cannot raise the statistic, so most predictors are ruled out before any is tried.
            most, seen = pearson(cells, found)
            least = log_multiplier(found, found, nominal[j], floating, True) if criteria.exhaustive else 0.0
            if log_tail(most, seen - 1) + least >= tests[node, 2]:
                continue
            statistic, adjusted = best_grouping(cells[:found], label[:found], nominal[j], floating, criteria)
            if adjusted < tests[node, 2] - CLOSE:
                for code in range(widest):
                    branch[node, code] = -1
                last = 0
                for k in range(found):
                    branch[node, present[k]] = label[k]
                    last = max(last, label[k])
                chosen[node] = j
                tests[node, 0], tests[node, 1], tests[node, 2] = statistic, last * (seen - 1), adjusted
    return chosen, branch, tests


@exact_routine
def _tally(codes: Codes, width: int, slot: Slots, weight: Floats, counts: Ints, sums: Floats) -> None:
    """Patients, and their weights if any, by slot and code."""
    stride = np.uint64(width)
    for i in range(len(codes)):
        counts[slot[i] * stride + codes[i]] += 1
    for i in range(len(weight)):
        sums[slot[i] * stride + codes[i]] += weight[i]


@exact_kernel
def descend(
    codes: Codes, slot: Slots, y: Slots, chosen: Ints, child: Ints, children: int, classes: int
) -> Ints:
    """Move each patient to the slot of `child[node, code]`, and count the children's patients by class."""
    counts = ints(children + 1, classes)
    for i in range(len(slot)):
        node, target = slot[i] // np.uint32(classes), children
        if node < len(chosen) and chosen[node] >= 0:
            target = child[node, codes[chosen[node], i]]
        counts[target, y[i]] += 1
        slot[i] = target * classes + y[i]
    return counts[:children]
