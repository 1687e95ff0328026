"""The value of an expression for every patient.

Numbers and truth values (1 and 0) are float arrays, and text is categorical. NaN is unknown, and stays so
unless the other operands settle the answer.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from riskfold.core.errors import StudyError, suggest
from riskfold.core.types import Bools, Floats
from riskfold.expressions.syntax import Call, Expression, Name, names, unparse

Column = Floats | pd.Categorical
#: Gives a name's column, or the expression that defines it.
Lookup = Callable[[str], Column | Expression]

#: Numbers this close, relative to their size, are equal: 63 <= 0.7 * 90 must hold.
TIE = 1e-12
COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
#: The functions whose value is true or false.
CONDITIONS = (*COMPARISONS, "and", "or", "not", "missing")


def _all(*parts: Floats) -> Floats:
    return np.where(reduce(np.logical_or, (part == 0 for part in parts)), 0.0, 1 + 0 * sum(parts))


def _not(part: Floats) -> Floats:
    return (part == 0) + 0 * part


def _reduction(before: Floats, after: Floats, floor: Floats | float = 0.0) -> Floats:
    # Multiplying first keeps whole scores exact: 90 to 63 is 30, not 30.000000000000004.
    return 100 * (before - after) / (before - floor)


def _ifelse(condition: Floats, yes: Floats, no: Floats) -> Floats:
    return np.where(np.isnan(condition) & (yes != no), np.nan, np.where(condition != 0, yes, no))


#: By name: the function, and its least and greatest number of arguments.
FUNCTIONS: dict[str, tuple[Callable[..., Any], int, float]] = {
    "+": (np.add, 2, 2),
    "-": (np.subtract, 2, 2),
    "*": (np.multiply, 2, 2),
    "/": (np.divide, 2, 2),
    "**": (lambda base, power: np.power(base, power) + 0 * (base + power), 2, 2),
    "negative": (np.negative, 1, 1),
    "and": (_all, 1, np.inf),
    "or": (lambda *parts: _not(_all(*map(_not, parts))), 1, np.inf),
    "not": (_not, 1, 1),
    "abs": (np.abs, 1, 1),
    "exp": (np.exp, 1, 1),
    "log": (np.log, 1, 1),
    "log2": (np.log2, 1, 1),
    "log10": (np.log10, 1, 1),
    "log1p": (np.log1p, 1, 1),
    "sqrt": (np.sqrt, 1, 1),
    "min": (lambda *parts: reduce(np.minimum, parts), 1, np.inf),
    "max": (lambda *parts: reduce(np.maximum, parts), 1, np.inf),
    "sum": (lambda *parts: sum(parts), 1, np.inf),
    "mean": (lambda *parts: sum(parts) / len(parts), 1, np.inf),
    "count": (lambda *parts: sum(1 - _not(part) for part in parts), 1, np.inf),
    "first": (lambda *parts: reduce(lambda a, b: np.where(np.isnan(a), b, a), parts), 1, np.inf),
    "ifelse": (_ifelse, 3, 3),
    "reduction": (_reduction, 2, 3),
}


#: The functions that only put one value on another scale.
TRANSFORMS = ("log", "log1p", "log2", "log10", "sqrt")
#: The functions that have no finite value for some numbers.
PARTIAL = (*TRANSFORMS, "/", "**", "exp", "reduction")


def evaluate(expression: Expression, lookup: Lookup, rows: int) -> Column:
    """One value for each of `rows` rows. A result that is not finite, such as log(0), is unknown."""
    value: Any = lookup(expression.name) if isinstance(expression, Name) else expression
    if isinstance(value, np.ndarray) and value.shape == (rows,):
        return value.astype(np.float64)
    if isinstance(value, Expression):
        with np.errstate(all="ignore"):
            value = _Evaluation(lookup).value(value)
    if isinstance(value, str):
        return pd.Categorical(np.full(rows, value, dtype=object))
    return value if isinstance(value, pd.Categorical) else np.full(rows, value, dtype=np.float64)


def undefined(expression: Expression, lookup: Lookup, rows: int) -> dict[Call, Bools]:
    """The rows that are unknown through no blank: by the part, such as log(0), that known values defeat.

    A part whose value is not needed does not count, as in ifelse(x > 0, log(x), 0). Nor does 0 / 0, which is
    how an expression says "unknown" on purpose.
    """
    found: dict[Call, Bools] = {}
    with np.errstate(all="ignore"):
        _Evaluation(lookup).trace(expression, np.ones(rows, dtype=bool), found)
    return found


class _Evaluation:
    def __init__(self, lookup: Lookup) -> None:
        self._lookup = lookup
        self._values: dict[str, Any] = {}
        self._bounds: dict[str, tuple[Floats, Floats]] = {}

    def value(self, expression: Expression) -> Any:
        if isinstance(expression, Name):
            if expression.name not in self._values:
                found = self._lookup(expression.name)
                self._values[expression.name] = self.value(found) if isinstance(found, Expression) else found
            return self._values[expression.name]
        if not isinstance(expression, Call):
            return expression if isinstance(expression, str) else np.float64(expression)
        name, arguments = expression.function, expression.arguments
        if name in COMPARISONS:
            return self._compare(expression)
        if name == "missing" and len(arguments) == 1:
            return np.asarray(pd.isna(self.value(arguments[0])), dtype=np.float64)
        if name not in FUNCTIONS:
            raise StudyError(f"There is no function `{name}`.{suggest(name, [*FUNCTIONS, 'missing'])}")
        function, least, most = FUNCTIONS[name]
        for key, given in expression.keywords:
            if (name, key) != ("reduction", "floor"):
                raise StudyError(f"`{name}` has no setting `{key}`, in `{unparse(expression)}`.")
            arguments = (*arguments, given)
        if not least <= len(arguments) <= most:
            raise StudyError(f"`{unparse(expression)}` has the wrong number of arguments.")
        result = function(*map(self._number, arguments))
        return np.where(np.isfinite(result), result, np.nan)

    def trace(self, expression: Expression, needed: Bools, found: dict[Call, Bools]) -> None:
        """Follow the unknown values among the `needed` rows down to where they arise."""
        if isinstance(expression, Name) and isinstance(definition := self._lookup(expression.name), Expression):
            self.trace(definition, needed, found)
        if not isinstance(expression, Call) or not (unknown := needed & np.isnan(self.value(expression))).any():
            return
        parts = [*expression.arguments, *(given for _, given in expression.keywords)]
        rows = [unknown] * len(parts)
        if expression.function == "ifelse":
            condition = self.value(parts[0])
            rows = [unknown, unknown & (np.abs(condition) > 0), unknown & (condition == 0)]
        elif expression.function in PARTIAL and names(expression):
            own = reduce(np.logical_and, (~np.isnan(self.value(part)) for part in parts), unknown)
            if own.any():
                found[expression] = found.get(expression, own) | own
        for part, where in zip(parts, rows, strict=True):
            self.trace(part, where, found)

    def _number(self, expression: Expression) -> Floats:
        value = self.value(expression)
        if isinstance(value, str):
            raise StudyError(
                f"{unparse(expression)} is text, which can only be compared with a column of categories. To "
                "name a column's codes, give it `labels` under [variables]."
            )
        if isinstance(value, pd.Categorical):
            raise StudyError(
                f"`{unparse(expression)}` is text, where a number or a condition is needed. "
                "Compare it with a category, as in status == 'dead'."
            )
        return value

    def _compare(self, comparison: Call) -> Floats:
        operator, (left, right) = comparison.function, comparison.arguments
        values = self.value(left), self.value(right)
        if operator in ("==", "!=") and all(isinstance(value, str | pd.Categorical) for value in values):
            equal = _same_text(*values)
            return equal if operator == "==" else 1 - equal
        if operator in (">", ">="):
            left, right = right, left
        (a_low, a_high), (b_low, b_high) = self._range(left), self._range(right)
        if operator in ("<", ">"):
            true, false = _below(a_high, b_low), _at_most(b_high, a_low)
        elif operator in ("<=", ">="):
            true, false = _at_most(a_high, b_low), _below(b_high, a_low)
        else:
            true = _at_most(a_high, b_low) & _at_most(b_high, a_low)
            false = _below(a_high, b_low) | _below(b_high, a_low)
            if operator == "!=":
                true, false = false, true
        return np.where(true, 1.0, np.where(false, 0.0, np.nan))

    def _range(self, expression: Expression) -> tuple[Floats, Floats]:
        """The least and greatest that it can be. They differ for a count with unknown conditions."""
        if isinstance(expression, Name) and isinstance(found := self._lookup(expression.name), Expression):
            if expression.name not in self._bounds:
                self._bounds[expression.name] = self._range(found)
            return self._bounds[expression.name]
        if isinstance(expression, Call) and expression.arguments and not expression.keywords:
            if expression.function in ("+", "sum", "count"):
                parts = expression.arguments
                if expression.function == "count":
                    parts = tuple(Call("and", (part,)) for part in parts)
                lows, highs = zip(*map(self._range, parts), strict=True)
                return reduce(np.add, lows), reduce(np.add, highs)
            if expression.function in CONDITIONS:
                truth = self.value(expression)
                return np.nan_to_num(truth, nan=0.0), np.nan_to_num(truth, nan=1.0)
        value = self._number(expression)
        return value, value


def _below(a: Floats, b: Floats) -> Any:
    return b - a > TIE * np.maximum(np.abs(a), np.abs(b))


def _at_most(a: Floats, b: Floats) -> Any:
    return a - b <= TIE * np.maximum(np.abs(a), np.abs(b))


def _same_text(left: str | pd.Categorical, right: str | pd.Categorical) -> Floats:
    numbers: dict[str, int] = {}

    def numbered(value: str | pd.Categorical) -> Any:
        labels = [value] if isinstance(value, str) else value.categories
        known = [numbers.setdefault(str(label).strip().casefold(), len(numbers)) for label in labels]
        return np.array([*known, np.nan])[0 if isinstance(value, str) else value.codes]

    return _not(numbered(left) - numbered(right))
