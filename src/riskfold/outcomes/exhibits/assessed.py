"""What tables and charts of performance are made from."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from riskfold.core.prediction import Prediction
from riskfold.core.types import Ints
from riskfold.metrics.assessment import Assessment

if TYPE_CHECKING:
    from riskfold.outcomes.outcome import Outcome


class Assessed(NamedTuple):
    """One model in one validation."""

    name: str
    #: The validation's title for this model.
    validation: str
    #: One for each repeat.
    predictions: Sequence[Prediction]
    figures: Assessment
    #: Added for comparison, without being asked for.
    automatic: bool
    #: The model without predictors.
    uninformed: bool
    #: Whether it gives all of its patients the same prediction.
    constant: bool
    #: Whether it puts patients in groups, as a rule or a tree does.
    grouped: bool
    #: Whether it was fitted to these very patients.
    apparent: bool


class SideBySide(NamedTuple):
    """Every model in one validation."""

    title: str
    outcome: "Outcome"
    models: Sequence[Assessed]
    #: Each patient's cluster, where curves are to be within them.
    clusters: Ints | None = None
