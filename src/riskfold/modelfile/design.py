"""A patient's values to a model's columns: the gaps are filled, and then the terms are computed."""

from typing import NamedTuple

import numpy as np

from riskfold.core.schema import Schema
from riskfold.core.types import Bools, Floats, Frozen
from riskfold.modelfile.filling import Columns, Filling, expand
from riskfold.modelfile.terms import Part, Terms


class TermColumns(NamedTuple):
    """The columns of one predictor, or of one interaction of several."""

    predictors: tuple[int, ...]
    columns: list[int]
    #: Those of `columns` that hold a spline's curves.
    nonlinear: list[int]


class Design(Frozen):
    """The columns are those of `terms`; where nothing is computed, they are those of `filling`."""

    filling: Filling
    terms: Terms | None = None

    @property
    def _columns(self) -> Columns:
        return self.filling if self.terms is None else self.terms

    @property
    def source(self) -> tuple[int, ...]:
        """Each column's predictor; the first one, for an interaction."""
        return self._columns.source

    @property
    def level(self) -> tuple[int, ...]:
        return self._columns.level

    @property
    def centre(self) -> Floats:
        return self._columns.centre

    @property
    def scale(self) -> Floats:
        return self._columns.scale

    @property
    def products(self) -> dict[int, tuple[Part, ...]]:
        """The parts of each column that belongs to an interaction or is a spline's curve."""
        return {} if self.terms is None else self.terms.products

    def check(self, schema: Schema) -> None:
        """Raise ValueError unless the parts fit each other and the schema."""
        if not (
            self.filling.fits(schema.predictors)
            if self.terms is None
            else self.filling.fits(schema.sources) and self.terms.fits_schema(schema)
        ):
            raise ValueError("the design's parts do not fit together")

    def matrix(self, sources: Floats) -> Floats:
        """The standardised columns for a cohort's `sources`."""
        return self.from_filled(sources, self.filling.matrix(sources))

    def from_filled(self, sources: Floats, z: Floats) -> Floats:
        """The same, with the gaps filled as in `z`: a complete matrix of the columns of `filling`."""
        if self.terms is None:
            return z
        return self.terms.standardised(self.terms.columns(sources, self.filling, z))

    def from_completed(self, sources: Floats) -> Floats:
        """The same for sources whose gaps were filled in some other way, such as by multiple imputation.

        Only the sources in `filling.source` need be complete. The formulas are computed where they are NaN.
        """
        z = expand(sources, self.filling.source, self.filling.level)
        z -= self.filling.centre
        z *= 1 / self.filling.scale
        np.copyto(z, 0.0, where=np.isnan(z))
        return self.from_filled(sources, z)

    def gaps(self, sources: Floats) -> Bools:
        """(patients, sources): the blanks that are filled."""
        return np.isnan(sources) if self.terms is None else self.terms.gaps(sources)

    def parts(self, column: int) -> tuple[Part, ...]:
        return self.products.get(column) or (Part(source=self.source[column], level=self.level[column]),)

    def predictors_in(self, columns: list[int]) -> set[int]:
        source, products = self.source, self.products
        return {source[c] for c in columns} | {part.source for c in columns for part in products.get(c, ())}

    def profile(self, predictor: int, values: Floats) -> dict[int, Floats]:
        """The standardised columns that hold a predictor, at each of its `values`.

        What it is crossed with stands at its mean. Formulas are left out: they are predictors of their own.
        """
        own = {c for c, j in enumerate(self.source) if j == predictor}
        own |= {c for c, parts in self.products.items() if any(part.source == predictor for part in parts)}
        means = {self.parts(c): self.centre[c] for c in range(len(self.source))} if self.products else {}
        columns = {}
        for c in sorted(own):
            column = np.ones(len(values))
            for part in self.parts(c):
                column *= part.of(values) if part.source == predictor else means.get((part,), 0.0)
            columns[c] = (column - self.centre[c]) / self.scale[c]
        return columns

    def grouped(self) -> list[TermColumns]:
        """The columns by term. Those of a predictor with all its interactions are the terms that hold it."""
        terms: dict[tuple[int, ...], TermColumns] = {}
        for c in range(len(self.source)):
            parts = self.parts(c)
            key = tuple(part.source for part in parts)
            term = terms.setdefault(key, TermColumns(key, [], []))
            term.columns.append(c)
            if any(part.piece for part in parts):
                term.nonlinear.append(c)
        return list(terms.values())

    def names(self, schema: Schema) -> list[str]:
        """Each column as written: `age`, `age'` for a spline's first curve, `stage=II * arm=B`."""

        def name(part: Part) -> str:
            predictor = schema.predictors[part.source]
            return predictor.name + ("'" * part.piece if part.level < 0 else f"={predictor.levels[part.level]}")

        return [" * ".join(map(name, self.parts(c))) for c in range(len(self.source))]

    def title(self, column: int, schema: Schema) -> str:
        """A column in words."""

        def title(part: Part) -> str:
            predictor = schema.predictors[part.source]
            if part.level >= 0:
                return f"{predictor.title}: {predictor.levels[part.level]}"
            return predictor.title + (f", curve {part.piece}" if part.piece else "")

        return " × ".join(map(title, self.parts(column)))
