"""The additive block: sums of effects on a design's columns, and what turns them into a prediction."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field

from riskfold.core.cohort import Cohort
from riskfold.core.prediction import Prediction
from riskfold.core.schema import Schema
from riskfold.core.types import Floats, Frozen, StoredArray
from riskfold.modelfile.design import Design
from riskfold.modelfile.distributions import Beta, Distribution, NegativeBinomial, Normal
from riskfold.modelfile.hazards import Hazard
from riskfold.modelfile.levels import Multinomial, ProportionalOdds
from riskfold.modelfile.responses import Logistic
from riskfold.modelfile.shapes import Shapes
from riskfold.modelfile.shares import as_shares, variances
from riskfold.modelfile.sites import Sites
from riskfold.modelfile.spline import Spline


class Sum(Frozen):
    """An intercept, a slope for each column of the design, and smooth effects of some."""

    intercept: float
    slopes: StoredArray
    splines: tuple[Spline, ...] = ()

    def value(self, z: Floats) -> Floats:
        total = self.intercept + z @ self.slopes
        for spline in self.splines:
            total += spline.value(z[:, spline.column])
        return total


class Additive(Frozen):
    """`sums` holds one sum for each parameter of the response: the location, then the scale if it has one."""

    kind: Literal["additive"] = "additive"
    design: Design
    #: Where given, the sums have a slope for each of its columns instead.
    shapes: Shapes | None = None
    sums: tuple[Sum, ...]
    response: Annotated[
        Logistic | Hazard | Beta | Normal | NegativeBinomial | ProportionalOdds | Multinomial,
        Field(discriminator="kind"),
    ]
    #: Where given, the prediction is a mean over sites. A score's distribution is widened instead.
    sites: Sites | None = None

    def check(self, schema: Schema) -> None:
        self.design.check(schema)
        if self.shapes and not self.shapes.fits(self.design, len(schema.sources)):
            raise ValueError("the shapes do not fit the design")
        columns = len(self.design.source) + (self.shapes.added if self.shapes else 0)
        if len(self.sums) != self.response.parameters or not all(
            part.slopes.shape == (columns,) and all(0 <= s.column < columns for s in part.splines)
            for part in self.sums
        ):
            raise ValueError("the sums do not fit the design and the response")
        if self.sites and (isinstance(self.response, Distribution) or not self.sites.fits(len(self.sums))):
            raise ValueError("the sites do not fit the sums")
        covariance = self.response.covariance if isinstance(self.response, Logistic) else None
        uncertainty = self.response.uncertainty if isinstance(self.response, Hazard) else ()
        wrong = covariance is not None and covariance.shape != (columns + 1, columns + 1)
        if wrong or not all(own.fits(columns) for own in uncertainty):
            raise ValueError("the covariance does not fit the design")

    @property
    def adds_up(self) -> bool:
        """Whether the prediction follows one sum, to which each predictor adds an effect of its own."""
        return len(self.sums) == 1 and self.design.terms is None and not (self.shapes and self.shapes.pairs)

    def without_intervals(self) -> Self:
        """The same risks, for less work."""
        unknown = {"covariance": None, "uncertainty": ()}
        update = {name: value for name, value in unknown.items() if name in type(self.response).model_fields}
        return self.model_copy(update={"response": self.response.model_copy(update=update)})

    def used(self) -> set[int]:
        if self.shapes:
            return self.design.predictors_in(list(range(len(self.design.source))))
        columns = {c for part in self.sums for c in np.flatnonzero(part.slopes).tolist()}
        columns |= {spline.column for part in self.sums for spline in part.splines}
        return self.design.predictors_in(list(columns))

    def shares(self, schema: Schema) -> Floats:
        """How much of the first sum, or of all the levels' sums, each of the schema's sources carries."""
        total = np.zeros(len(schema.sources))
        for one in self.sums if isinstance(self.response, Multinomial) else self.sums[:1]:
            slopes = self.shapes.as_slopes(self.design, one.slopes) if self.shapes else one.slopes
            total += variances(self.design, len(total), slopes, one.splines)
        return as_shares(total)

    def unknown_share(self, cohort: Cohort, windows: Floats | None) -> Floats:
        sources = cohort.sources
        if not np.isnan(sources).any():
            return np.zeros(len(cohort))
        return self.design.gaps(sources) @ self.shares(cohort.schema)

    def matrix(self, sources: Floats) -> Floats:
        """The columns that the sums have slopes for."""
        z = self.design.from_filled(sources, self.design.filling.matrix(sources, "F"))
        return self.shapes.matrix(self.design, z, sources) if self.shapes else z

    def totals(self, z: Floats) -> Floats:
        """(parameters, patients): each sum's value for the columns `z`."""
        return np.array([part.value(z) for part in self.sums])

    def chance_above(self, cohort: Cohort, score: float) -> Floats:
        assert isinstance(self.response, Distribution)
        return 1 - self.response.at_most(self.totals(self.matrix(cohort.sources)), score)

    def evaluate(self, cohort: Cohort, windows: Floats | None) -> Prediction:
        z = self.matrix(cohort.sources)
        return self.respond(self.totals(z), z, windows)

    def respond(self, totals: Floats, z: Floats, windows: Floats | None) -> Prediction:
        """The prediction for these values of the sums. `z` bears only on its interval."""
        if self.sites is None:
            return self.response.predict(totals, z, windows)
        return self.sites.mean(lambda shifted: self.response.predict(shifted, z, windows), totals)
