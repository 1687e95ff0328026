"""What keeps a single patient's values out of shareable outputs."""

import numpy as np
from numpy.typing import ArrayLike

from riskfold.core.rounding import down_to, round_step, up_to
from riskfold.core.types import Bools, Ints

#: No cluster, subgroup, category, bin or leaf of fewer patients is described on its own.
SMALLEST_GROUP = 5
#: The reason for a figure that is not shown.
WITHHELD = f"alone or with other figures, it would describe fewer than {SMALLEST_GROUP} patients"


def too_few(counts: ArrayLike) -> Bools:
    """Whether each count is of some patients, and of too few to describe."""
    return np.greater(counts, 0) & np.less(counts, SMALLEST_GROUP)


def withheld(counts: Ints) -> Bools:
    """The rows that have a small count, and the smallest others that it takes for their sums to have none."""
    hidden = np.any(too_few(counts), axis=1)
    while (lacking := too_few(counts[hidden].sum(axis=0))).any():
        helping = np.flatnonzero(~hidden & counts[:, lacking].any(axis=1))
        if not len(helping):
            break
        hidden[helping[np.argmin(counts[helping].sum(axis=1))]] = True
    return hidden


def round_outward(low: float, high: float) -> tuple[float, float]:
    """A range that holds `low` and `high`, with ends that are round at a tenth to a quarter of its width."""
    step = round_step((high - low or abs(high) or 1.0) / 10)
    return down_to(low, step), up_to(high, step)
