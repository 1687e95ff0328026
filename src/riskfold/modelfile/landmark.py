"""The landmark block: a hazard model of a patient's predictors and of their markers' histories."""

from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import Field

from riskfold.core.cohort import Cohort
from riskfold.core.prediction import Prediction
from riskfold.core.schema import Predictor, Schema
from riskfold.core.types import Bools, Floats, Frozen
from riskfold.modelfile.additive import Additive
from riskfold.modelfile.following import FollowsMarkers
from riskfold.modelfile.hazards import Hazard
from riskfold.modelfile.histories import SUMMARIES, summaries
from riskfold.modelfile.shares import as_shares


class Histories(Frozen):
    """The predictors that a landmark adds after a schema's own: each marker's `SUMMARIES`, then its time."""

    #: Indices among the schema's markers.
    markers: tuple[int, ...] = Field(min_length=1)
    #: As in `summaries`.
    damping: float = Field(gt=0)

    @property
    def width(self) -> int:
        return len(self.markers) * len(SUMMARIES) + 1

    def extended(self, plain: Schema, time_unit: str = "") -> Schema:
        labels = {}
        for marker in (plain.markers[k] for k in self.markers):
            units = {"slope": "", "since": time_unit}
            for key, words in SUMMARIES.items():
                labels[f"({key} of {marker.name})"] = f"{marker.title}: {words}", units.get(key, marker.unit)
        labels["(landmark)"] = "Landmark", time_unit
        added = (
            Predictor(name=name, expression=f"`{name.replace('`', '')}`", label=label, unit=unit)
            for name, (label, unit) in labels.items()
        )
        return plain.model_copy(update={"predictors": (*plain.predictors, *added)})

    def values(self, cohort: Cohort, landmark: float) -> Floats:
        """(patients, `width`)."""
        assert cohort.visits is not None
        of_markers = [summaries(cohort.visits, k, landmark, self.damping) for k in self.markers]
        return np.column_stack([*of_markers, np.full(len(cohort), landmark)])


class Landmark(FollowsMarkers):
    """At a landmark, `hazards` is given the patient's predictors and `histories`, which then stay as they are.

    Its baselines run on the study's own clock, so a risk is that from the landmark to the horizon after it.
    """

    kind: Literal["landmark"] = "landmark"
    #: The number of the schema's predictors.
    predictors: int
    histories: Histories
    hazards: Additive

    @property
    def markers(self) -> tuple[int, ...]:
        return self.histories.markers

    @property
    def end(self) -> float:
        """A window that ends later has no answer."""
        assert isinstance(self.hazards.response, Hazard)
        return float(self.hazards.response.times[-1])

    def check(self, schema: Schema) -> None:
        if not isinstance(self.hazards.response, Hazard) or not set(self.markers) <= set(
            range(len(schema.markers))
        ):
            raise ValueError("a landmark model needs a hazard, and markers among its variables")
        self.hazards.check(self.histories.extended(schema))

    def used(self) -> set[int]:
        return {j for j in self.hazards.used() if j < self.predictors}

    def shares(self, schema: Schema) -> Floats:
        shares, added = self.hazards.shares(self.histories.extended(schema)), self._added
        of_markers = shares[added][:-1].reshape(len(self.markers), -1).sum(axis=1)
        return as_shares(np.append(np.delete(shares, added), of_markers))

    def gaps(self, cohort: Cohort) -> Bools:
        gaps = self.hazards.design.gaps(self._at(cohort, 0.0).sources)
        return np.delete(gaps, self._added, axis=1)

    def evaluate(self, cohort: Cohort, windows: Floats | None) -> Prediction:
        assert windows is not None
        arrays: dict[str, Floats] = {}
        for landmark in np.unique(windows[:, 0]).tolist():
            own = windows[:, 0] == landmark
            for name, array in self.hazards.evaluate(self._at(cohort, landmark), windows[own]).arrays().items():
                arrays.setdefault(name, np.empty((len(cohort), len(windows))))[:, own] = array
        return Prediction(**arrays)  # type: ignore[arg-type]

    @property
    def _added(self) -> slice:
        """Where the histories stand among the sources of `hazards`."""
        return slice(self.predictors, self.predictors + self.histories.width)

    def _at(self, cohort: Cohort, landmark: float) -> Cohort:
        """Only its sources fit `hazards`, which asks for no more."""
        return replace(cohort, x=np.hstack([cohort.x, self.histories.values(cohort, landmark)]))
