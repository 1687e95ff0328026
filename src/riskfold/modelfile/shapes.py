"""A design's columns as a smooth model sees them: numbers bent by tables, and columns for blanks and pairs."""

from typing import Self

import numpy as np
from pydantic import model_validator

from riskfold.core.blocks import blocks
from riskfold.core.types import Floats, Frozen, Ints, StoredArray
from riskfold.modelfile.design import Design


class Effect(Frozen):
    """One predictor's part of a sum."""

    columns: tuple[int, ...]
    weights: StoredArray

    def of(self, z: Floats) -> Floats:
        return z[:, self.columns] @ self.weights


class Pair(Frozen):
    """The product of two predictors' effects, less its mean."""

    effects: tuple[Effect, Effect]
    centre: float

    def of(self, z: Floats) -> Floats:
        return self.effects[0].of(z) * self.effects[1].of(z) - self.centre


class Shapes(Frozen):
    """Each of the design's columns in `numbers` is replaced by its row of `lines`. After the design's columns
    come the `curves`, then whether each source in `blanks` is blank, then the `pairs`.

    A table is straight between its number's `knots`, which are in the number's own units, and flat beyond
    them. It has mean zero, which is what a blank gets.
    """

    numbers: tuple[int, ...] = ()
    #: Both (numbers, knots).
    knots: StoredArray = np.zeros(0)
    lines: StoredArray = np.zeros(0)
    #: For each row of `curves`, its number's place in `numbers`.
    curved: tuple[int, ...] = ()
    curves: StoredArray = np.zeros(0)
    blanks: tuple[int, ...] = ()
    pairs: tuple[Pair, ...] = ()

    @model_validator(mode="after")
    def _are_tables(self) -> Self:
        width = self.knots.shape[1:]
        if self.numbers and not (
            self.knots.ndim == 2
            and self.knots.shape == self.lines.shape == (len(self.numbers), *width)
            and (self.knots[:, 1:] > self.knots[:, :-1]).all()
            and (not self.curved or self.curves.shape == (len(self.curved), *width))
        ):
            raise ValueError("the shapes are not tables")
        return self

    @property
    def added(self) -> int:
        """The number of columns after the design's."""
        return len(self.curved) + len(self.blanks) + len(self.pairs)

    def fits(self, design: Design, sources: int) -> bool:
        plain = len(design.source)
        effects = [effect for pair in self.pairs for effect in pair.effects]
        return (
            all(0 <= c < plain for c in self.numbers)
            and all(0 <= k < len(self.numbers) for k in self.curved)
            and all(0 <= j < sources for j in self.blanks)
            and all(effect.columns and effect.weights.shape == (len(effect.columns),) for effect in effects)
            and all(0 <= c < plain + len(self.curved) for effect in effects for c in effect.columns)
        )

    def origins(self, design: Design) -> list[int]:
        """For the design's columns and the curves: the design's column that each is made from."""
        return [*range(len(design.source)), *(self.numbers[k] for k in self.curved)]

    def as_slopes(self, design: Design, slopes: Floats) -> Floats:
        """The slopes on the design's own columns that would give each as much variance as its tables do."""
        origins = self.origins(design)
        sizes = np.sqrt(np.bincount(origins, slopes[: len(origins)] ** 2))
        return np.copysign(sizes, slopes[: len(sizes)])

    def matrix(self, design: Design, z: Floats, sources: Floats) -> Floats:
        """All the columns, for patients with these `sources` and the design's matrix `z`."""
        plain, gaps = z.shape[1], design.gaps(sources).T
        columns = np.empty((plain + self.added, len(z)))
        columns[:plain] = z.T
        first, curved = plain + len(self.curved), np.array(self.curved, dtype=np.int64)
        for block in blocks(len(self.numbers), len(z)):
            numbers = np.array(self.numbers[block])
            values = columns[numbers] * design.scale[numbers, None] + design.centre[numbers, None]
            piece, places = _locate(self.knots[block], values)
            # The piece after the last knot is that of a blank.
            piece[gaps[[design.source[c] for c in self.numbers[block]]]] = self.knots.shape[1]
            columns[numbers] = _read(self.lines[block], piece, places)
            if len(curves := np.flatnonzero((curved >= block.start) & (curved < block.stop))):
                own = curved[curves] - block.start if len(numbers) > 1 else slice(None)
                columns[plain + curves] = _read(self.curves[curves], piece[own], places[own])
        columns[first : first + len(self.blanks)] = gaps[list(self.blanks)]
        for c, pair in enumerate(self.pairs, first + len(self.blanks)):
            columns[c] = pair.of(columns.T)
        return columns.T


def _locate(knots: Floats, values: Floats) -> tuple[Ints, Floats]:
    """For each row's values: the last knot that is reached, and the share of the way from it to the next."""
    along = np.minimum(np.maximum(values, knots[:, :1]), knots[:, -1:])
    # Among so few knots, counting is quicker than searching.
    passed = (along >= knots.T[1:, :, None]).view(np.uint8)
    piece = np.add.reduce(passed, dtype=np.min_scalar_type(knots.shape[1])).astype(np.int64)
    at, widths = _flat(piece, knots.shape[1]), np.full(knots.shape, np.inf)
    widths[:, :-1] = knots[:, 1:] - knots[:, :-1]
    along -= knots.take(at)
    along /= widths.take(at)
    return piece, along


def _flat(piece: Ints, width: int) -> Ints:
    """Each row's pieces as places in a table of this width that has as many rows."""
    return piece + np.arange(0, width * len(piece), width)[:, None]


def _read(tables: Floats, piece: Ints, along: Floats) -> Floats:
    """Each table's values, at a share `along` of the way from knot `piece` to the next.

    Those have a row for each table, or one row for all.
    """
    padded = np.zeros((len(tables), tables.shape[1] + 2))
    padded[:, :-2] = tables
    starts, rises = padded[:, :-1].copy(), padded[:, 1:] - padded[:, :-1]
    at, axis = (piece[0], 1) if len(piece) == 1 else (_flat(piece, rises.shape[1]), None)
    values = rises.take(at, axis)
    values *= along
    values += starts.take(at, axis)
    return values
