"""What the blocks that follow markers from visit to visit have in common."""

from abc import ABC, abstractmethod

import numpy as np

from riskfold.core.cohort import Cohort
from riskfold.core.schema import Schema
from riskfold.core.types import Bools, Floats, Frozen
from riskfold.modelfile.coverage import followed


class FollowsMarkers(Frozen, ABC):
    @abstractmethod
    def shares(self, schema: Schema) -> Floats:
        """How much of the log hazard each of the schema's sources carries, and then each marker."""

    @abstractmethod
    def gaps(self, cohort: Cohort) -> Bools:
        """(patients, sources): the blanks that are filled."""

    def unknown_share(self, cohort: Cohort, windows: Floats | None) -> Floats:
        """A marker is a blank until it has been measured."""
        assert cohort.visits is not None and windows is not None
        visits = cohort.visits
        first = np.array([visits.first_time(~np.isnan(visits.values[:, k])) for k in followed(self)])
        unmeasured = first[:, :, None] > windows[:, 0]
        if not (unmeasured.any() or np.isnan(cohort.sources).any()):
            return np.zeros(unmeasured.shape[1:])
        of_sources, of_markers = np.split(self.shares(cohort.schema), [-len(first)])
        return (self.gaps(cohort) @ of_sources)[:, None] + np.tensordot(of_markers, unmeasured, 1)
