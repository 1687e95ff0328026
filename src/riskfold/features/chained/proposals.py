"""New values for every gap, drawn from the chained equations."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from riskfold.core.types import Bools, Floats, Ints
from riskfold.features.chained.transformations import WIDEST
from riskfold.features.chained.variables import PIECES, Classes, Form, Number
from riskfold.kernels.compiling import inner_kernel

#: The columns of `Layout.numbers`, which are the fields of `Number`. The knots take the last ones.
_ORIGIN, _UNIT, _CENTRE, _SCALE, _LOW, _HIGH, _WHOLE, _KNOTS = range(8)
#: The columns of `Parameters.shapes`.
_FAN, _OFFSET, _HEIGHTS, _SLOPES = 0, 1, 2, PIECES + 1
#: A number's working value lies at most so many standard deviations from its mean.
_FARTHEST = 8.0


class Layout(NamedTuple):
    """The incomplete variables as flat arrays. Arrays of starts have one more entry, for the end."""

    #: By variable: its source, its first working column and its first class. A number has no classes.
    source: Ints
    first_column: Ints
    first_class: Ints
    numbers: Floats
    #: By class: its score, if the classes are ordered, and its first donor.
    score: Floats
    first_donor: Ints
    donors: Floats
    #: By patient, their first gap; and by gap, its variable.
    first_gap: Ints
    variable: Ints

    @classmethod
    def of(cls, sources: Sequence[int], forms: Sequence[Form], first_column: int, gaps: Bools) -> Self:
        """`gaps` is (patients, variables)."""
        classed = [form for form in forms if isinstance(form, Classes)]
        numbers = np.zeros((len(forms), _KNOTS + PIECES - 1))
        for row, form in zip(numbers, forms, strict=True):
            if isinstance(form, Number):
                row[:_KNOTS], row[_KNOTS:] = form[:_KNOTS], form.knots

        def starts(sizes: Sequence[int] | Ints) -> Ints:
            return np.concatenate([[0], np.cumsum(sizes)]).astype(np.int64)

        return cls(
            source=np.array(sources, dtype=np.int64),
            first_column=first_column + starts([form.width for form in forms]),
            first_class=starts([len(form.scores) if isinstance(form, Classes) else 0 for form in forms]),
            numbers=numbers,
            score=np.concatenate([np.zeros(0), *(form.scores[:, 0] for form in classed)]),
            first_donor=starts([count for form in classed for count in np.diff(form.starts)]),
            donors=np.concatenate([np.zeros(0), *(form.donors for form in classed)]),
            first_gap=starts(gaps.sum(axis=1)),
            variable=np.ascontiguousarray(np.nonzero(gaps)[1]),
        )


class Parameters(NamedTuple):
    #: (working columns, working columns): the coefficients of each incomplete one's equation.
    slopes: Floats
    #: By variable, the residual standard deviation; and by class, the level.
    spread: Floats
    level: Floats
    #: By variable, its row of `Transformations.table`.
    shapes: Floats


@inner_kernel
def propose(
    layout: Layout,
    parameters: Parameters,
    working: Floats,
    sources: Floats,
    noise: Floats,
    chance: Floats,
    strides: Floats,
    backwards: bool,
    scratch: Floats,
) -> None:
    """Redraw each patient's gaps in turn, in `working` and `sources` alike.

    Each gap has a normal `noise` and a uniform `chance`, and each class a place in `scratch`. If
    `strides` has one for each patient, classes stay, and numbers take a step of that many standard deviations
    which leaves their distribution as it is.
    """
    slopes, numbers, shapes = parameters.slopes, layout.numbers, parameters.shapes
    for i in range(len(working)):
        begin, end = layout.first_gap[i], layout.first_gap[i + 1]
        for step in range(end - begin):
            gap = end - 1 - step if backwards else begin + step
            v = layout.variable[gap]
            column, width = layout.first_column[v], layout.first_column[v + 1] - layout.first_column[v]
            first, count = layout.first_class[v], layout.first_class[v + 1] - layout.first_class[v]
            if count and len(strides):
                continue
            scratch[0] = total = 0.0
            for d in range(width):
                total, row = 0.0, np.uintp(column + d)
                for c in range(working.shape[1]):
                    total += slopes[row, c] * working[i, c]
                scratch[d + 1] = total
            if count == 0:
                stride = strides[i] if len(strides) else 1.0
                widening = min(max(shapes[v, _FAN] * total + shapes[v, _OFFSET], -WIDEST), WIDEST)
                total += np.sqrt(1 - stride * stride) * (working[i, column] - total)
                total += stride * parameters.spread[v] * np.exp(widening) * noise[gap]
                working[i, column] = total = min(max(total, -_FARTHEST), _FARTHEST)
                piece = 0
                for knot in range(PIECES - 1):
                    piece += total > shapes[v, _HEIGHTS + knot]
                knot = max(piece - 1, 0)
                value = (total - shapes[v, _HEIGHTS + knot]) / shapes[v, _SLOPES + piece]
                value = np.sinh(numbers[v, _CENTRE] + numbers[v, _SCALE] * (numbers[v, _KNOTS + knot] + value))
                value = numbers[v, _ORIGIN] + numbers[v, _UNIT] * value
                value = np.rint(value) if numbers[v, _WHOLE] else value
                sources[i, layout.source[v]] = min(max(value, numbers[v, _LOW]), numbers[v, _HIGH])
                continue
            top = -1e300
            for k in range(count):
                odds = scratch[k] if width > 1 else layout.score[first + k] * total
                scratch[k] = parameters.level[first + k] + odds
                top = max(top, scratch[k])
            total = 0.0
            for k in range(count):
                scratch[k] = np.exp(scratch[k] - top)
                total += scratch[k]
            left, k = chance[gap] * total, 0
            while k < count - 1 and left >= scratch[k]:
                left -= scratch[k]
                k += 1
            for d in range(width):
                working[i, column + d] = 1.0 * (k == d + 1) if width > 1 else layout.score[first + k]
            # What is left of the chance is uniform again, and picks the donor.
            donor, donors = layout.first_donor[first + k], layout.first_donor[first + k + 1]
            donor += int(min(left / (scratch[k] + 1e-300), 1 - 1e-9) * (donors - donor))
            sources[i, layout.source[v]] = layout.donors[donor]
