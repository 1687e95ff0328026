"""The contract between a likelihood and the boosting kernel."""

from typing import Any, NamedTuple, Protocol

import numpy as np
from numba import types

from riskfold.core.types import Floats
from riskfold.kernels.linking import define
from riskfold.kernels.vectors import WIDTH, aligned_zeros
from riskfold.modelfile.distributions import Distribution

#: The rows of a result: the negative gradients of the loss in the two sums, and the loss.
LOCATION, SCALE, LOSS = 0, 1, 2
#: In place of one of the first two, where both sums are new.
BOTH = 2


class Family(Protocol):
    """A named tuple of what the likelihood needs from the scores. It keeps no state between evaluations."""

    @staticmethod
    def terms() -> int:
        """How many rows of terms a parameter needs, the first being its sum."""

    @staticmethod
    def kernel() -> Any:
        """The `linked` kernel that does what `evaluate` describes."""


class Start(NamedTuple):
    """A likelihood for some scores, and the sums from which boosting starts."""

    family: Family
    offsets: tuple[float, float]
    #: The points that one unit of the location's sum stands for, where the scores were standardised.
    unit: float = 1.0


class Starter(Protocol):
    def __call__(self, scores: Floats, train: int, response: Distribution) -> Start:
        """Prepare for `scores`, learning only from the first `train` of them."""


def evaluate(
    family: Family, location: Floats, scale: Floats, new: int, result: Floats, first: int, stop: int
) -> None:
    """Fill `result` with the negative gradients and negative log-likelihood of the rows `first` to `stop`.

    Both are multiples of `WIDTH`. `location` and `scale` hold a parameter's sum in their first row. In the
    others a family keeps terms that depend on that sum alone, and renews those of the parameter that is `new`.
    Only the sum of the training rows' losses need be right, so one may hold a part of another's.
    """
    family.kernel()(family, location, scale, new, result, first, stop)


def _call_kernel(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """In compiled code, the family's type says which kernel is meant."""
    return context.get_function(signature.args[0].instance_class.kernel(), signature)(builder, values)


define(evaluate, types.none, _call_kernel)


def row_length(patients: int) -> int:
    """The length of a kernel's rows: enough whole batches that its loops have no remainder."""
    return -(-patients // WIDTH) * WIDTH


def rows_of(*values: Floats) -> Floats:
    """Patients' values as a kernel's rows. The padding repeats the last patient, so it is always valid."""
    patients = len(values[0])
    rows = aligned_zeros(len(values), row_length(patients))
    rows[:, :patients] = values
    rows[:, patients:] = rows[:, patients - 1, np.newaxis]
    return rows
