"""Sending a node's patients down its branches."""

import numpy as np
from numpy.typing import NDArray

from riskfold.core.types import Floats, Ints
from riskfold.kernels.compiling import inner_kernel, inner_routine
from riskfold.methods.cart.ranks import Codes
from riskfold.modelfile.tree import UNKNOWN

#: For each of some rows: 0, 1 or UNKNOWN.
Branches = NDArray[np.int8]


@inner_kernel
def follow_cut(
    codes: Codes, values: Floats, start: Ints, j: int, edge: float, upper: int, rows: Ints, branch: Branches
) -> int:
    """Give the undecided rows the branch `upper` if predictor j reaches `edge`, and the other if it is below.

    Returns how many are still undecided.
    """
    own, first, missing, left = codes[j], start[j], start[j + 1] - start[j], 0
    for i in range(len(rows)):
        if branch[i] == UNKNOWN:
            code = own[np.uintp(rows[i])]
            if code == missing:
                left += 1
            else:
                branch[i] = upper ^ (values[np.uintp(first + code)] < edge)
    return left


@inner_kernel
def group(rows: Ints, others: int, branch: Branches, weight: Floats, grouped: Ints, sums: Floats) -> None:
    """Sort the rows by branch, the undecided last, and otherwise keep their order.

    The first `others` had no event. `sums` gets (branch, event): the patients, and after those their weight.
    """
    at = 0
    for k in range(6):
        way, first = k >> 1 if k < 4 else UNKNOWN, at
        for i in range(np.uintp(others if k & 1 else 0), np.uintp(len(rows) if k & 1 else others)):
            if at == len(rows):
                break
            grouped[np.uintp(at)] = rows[i]
            at += branch[i] == way
        sums[k], sums[6 + k] = at - first, _weight(weight, grouped, first, at) if len(weight) else at - first


@inner_routine
def _weight(weight: Floats, rows: Ints, first: int, stop: int) -> float:
    summed = 0.0
    for i in range(first, stop):
        summed += weight[rows[i]]
    return summed
