"""Values with gaps to a complete, standardised matrix."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np

from riskfold.core.blocks import marked_rows
from riskfold.core.schema import Predictor
from riskfold.core.types import Bools, Floats, Frozen, Ints, Order, StoredArray

#: With fewer numbers than this, it is quicker to take all categories at once than each in its turn.
_SMALL = 50_000


class Columns(Frozen):
    """Column c stands for `source[c]` among a schema's sources: its value if `level[c]` is -1, else whether it
    has that level. It is standardised by `centre` and `scale`."""

    source: tuple[int, ...]
    level: tuple[int, ...]
    centre: StoredArray
    scale: StoredArray

    def fits(self, sources: Sequence[Predictor]) -> bool:
        return bool(
            self.centre.shape == self.scale.shape == (len(self.source),) == (len(self.level),)
            and (self.scale > 0).all()
            and all(is_column(j, k, sources) for j, k in zip(self.source, self.level, strict=True))
        )

    @cached_property
    def places(self) -> dict[tuple[int, int], int]:
        """The column of each (source, level)."""
        return {key: c for c, key in enumerate(zip(self.source, self.level, strict=True))}

    def levels_of(self, source: int) -> tuple[Ints, Ints]:
        """A category's columns, and the level of each."""
        columns = np.flatnonzero(np.equal(self.source, source))
        return columns, np.array(self.level, dtype=np.int64)[columns]


class Filling(Columns):
    """After standardising, a missing value starts at zero, the training mean. Then, `rounds` times over, each
    column in `imputed` is in turn filled from its regression on the others."""

    imputed: tuple[int, ...] = ()
    #: (imputed, columns + 1): each regression's coefficients, with zero for its own column, then its intercept.
    regressions: StoredArray = np.zeros(0)
    rounds: int = 0
    #: Whether the imputed values had settled when the regressions were learned.
    converged: bool = True

    def fits(self, sources: Sequence[Predictor]) -> bool:
        columns = len(self.source)
        return (
            super().fits(sources)
            and all(0 <= c < columns for c in self.imputed)
            and (not self.imputed or self.regressions.shape == (len(self.imputed), columns + 1))
            and 0 <= self.rounds <= 1000
        )

    def matrix(self, sources: Floats, order: Order = "C") -> Floats:
        z = expand(sources, self.source, self.level, order)
        z -= self.centre
        z /= self.scale
        missing = np.isnan(z)
        if not missing.any():
            return z
        np.copyto(z, 0.0, where=missing)
        if self.imputed and self.rounds:
            rows = marked_rows(gaps := missing[:, list(self.imputed)])
            filled, gaps = np.ascontiguousarray(z[rows]), gaps[rows]
            # One round settles a patient with a single gap.
            several = np.flatnonzero(gaps.sum(axis=1) > 1)
            self._fill(filled, gaps, 1)
            filled[several] = self._fill(filled[several], gaps[several], self.rounds - 1)
            z[rows] = filled
        return z

    def _fill(self, z: Floats, gaps: Bools, rounds: int) -> Floats:
        steps = [
            (column, np.flatnonzero(gap), regression[:-1], regression[-1])
            for column, gap, regression in zip(self.imputed, gaps.T, self.regressions, strict=True)
            if gap.any()
        ]
        for _ in range(rounds):
            for column, rows, slopes, intercept in steps:
                z[rows, column] = z.take(rows, axis=0) @ slopes + intercept
        return z


def is_column(source: int, level: int, sources: Sequence[Predictor]) -> bool:
    return 0 <= source < len(sources) and -1 <= level < len(sources[source].levels)


def expand(x: Floats, source: Sequence[int] | Ints, level: Sequence[int] | Ints, order: Order = "C") -> Floats:
    """The columns in their own units, NaN where the source is missing."""
    source, level = np.asarray(source, dtype=np.int64), np.asarray(level, dtype=np.int64)
    if level.max(initial=-1) < 0:
        return x.take(source, axis=1) if order == "C" else np.asfortranarray(x[:, source])
    if len(x) * len(source) < _SMALL:
        rows, categories = x.T[source], np.flatnonzero(level >= 0)
        codes = rows[categories]
        rows[categories] = (codes == level[categories, None]) + 0 * codes
        return np.asarray(rows.T, order=order)
    columns, runs = np.empty((len(x), len(source)), order=order), np.where(level < 0, -1, source)
    for first, stop in pairwise([0, *(np.flatnonzero(np.diff(runs)) + 1).tolist(), len(source)]):
        own, j = columns[:, first:stop], runs[first]
        if j < 0:
            own[:] = x[:, source[first:stop]]
        else:
            np.equal(x[:, j, None], level[first:stop], out=own, casting="unsafe")
            own[np.flatnonzero(np.isnan(x[:, j]))] = np.nan
    return columns
