"""The terms among the predictors: splines, interactions, and values that are computed from filled inputs."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from riskfold.core.errors import LimitError, StudyError
from riskfold.core.schema import Knots
from riskfold.expressions.syntax import Call, Expression, Name, names, unparse, walk

DEFAULT_KNOTS = 4
KNOT_COUNTS = range(3, 8)
MAX_KNOTS = 20
MAX_FACTORS = 4


class Written(NamedTuple):
    """One factor of a predictor as written: a value, and the knots if it enters as a spline."""

    value: Expression
    knots: Knots | None = None


def factors_of(expression: Expression, is_category: Callable[[str], bool]) -> list[Written]:
    """More than one for a product with a category or a spline. A product of numbers is just another number."""
    if isinstance(expression, Name):
        return [Written(expression)]
    parts = list(dict.fromkeys(map(_written, _multiplied(expression))))
    crossed = all(names(part.value) for part in parts) and any(
        part.knots is not None or (isinstance(part.value, Name) and is_category(part.value.name))
        for part in parts
    )
    factors = parts if crossed else [Written(expression)]
    if any(_is_spline(inner) for factor in factors for inner in walk(factor.value)):
        raise StudyError(
            f"`{unparse(expression)}` has `rcs` inside an expression. A spline stands alone or is crossed, as "
            "in `rcs(log(ldh), 4)` or `rcs(age, 4) * sex`."
        )
    if len({factor.value for factor in factors}) < len(factors):
        raise StudyError(f"`{unparse(expression)}` crosses a value with itself. Name it once.")
    if len(factors) > MAX_FACTORS:
        raise LimitError(f"`{unparse(expression)}` crosses over {MAX_FACTORS} predictors. Cross fewer.")
    return factors


def _multiplied(expression: Expression) -> list[Expression]:
    if isinstance(expression, Call) and expression.function == "*":
        return [factor for part in expression.arguments for factor in _multiplied(part)]
    return [expression]


def _is_spline(expression: Expression) -> bool:
    return isinstance(expression, Call) and expression.function == "rcs"


def _written(expression: Expression) -> Written:
    if not (isinstance(expression, Call) and _is_spline(expression)):
        return Written(expression)
    value, *given = expression.arguments or (0.0,)
    numbers = [number for number in given if isinstance(number, float)]
    if names(value) and numbers == given and not expression.keywords:
        if not numbers:
            return Written(value, DEFAULT_KNOTS)
        if len(numbers) == 1 and numbers[0] in KNOT_COUNTS:
            return Written(value, int(numbers[0]))
        if 3 <= len(set(numbers)) == len(numbers) <= MAX_KNOTS:
            return Written(value, tuple(sorted(numbers)))
    raise StudyError(
        f"Cannot read the spline `{unparse(expression)}`. Give a number of knots from 3 to 7, as in "
        f"`rcs(age, 4)`, or 3 to {MAX_KNOTS} different knots, as in `rcs(nodes, 0, 1, 9)`."
    )


def ingredients_of(expressions: Sequence[Expression], derived: Mapping[str, Expression]) -> list[list[str]]:
    """For each predictor, the names to fill before it is computed; none if it is itself filled.

    A predictor is itself filled only where that cannot contradict what is known: it shares no input with
    another predictor, and is a function of one input, as `log(ldh)`, or a sum or difference of several.
    `derived` holds the definitions to look through.
    """
    traced = [_traced(expression, derived) for expression in expressions]
    uses = Counter(name for inputs, _ in traced for name in inputs)

    def is_computed(expression: Expression, inputs: list[str], linear: bool) -> bool:
        if isinstance(expression, Name) and expression.name not in derived:
            return False
        return any(uses[name] > 1 for name in inputs) or (len(inputs) > 1 and not linear)

    return [
        inputs if is_computed(expression, inputs, linear) else []
        for expression, (inputs, linear) in zip(expressions, traced, strict=True)
    ]


def _traced(expression: Expression, derived: Mapping[str, Expression]) -> tuple[list[str], bool]:
    """The names that it finally rests on, and whether it is linear in them."""
    if isinstance(expression, Name) and expression.name not in derived:
        return [expression.name], True
    definitions, seen = [expression], dict[str, None]()
    for definition in definitions:
        new = [name for name in names(definition) if name not in seen]
        seen |= dict.fromkeys(new)
        definitions += [derived[name] for name in new if name in derived]
    linear = all(_is_linear(part) for one in definitions for part in walk(one) if isinstance(part, Call))
    return [name for name in seen if name not in derived], linear


def _is_linear(call: Call) -> bool:
    varying = [bool(names(argument)) for argument in call.arguments]
    if call.function in ("*", "/"):
        return not varying[1] or (call.function == "*" and not varying[0])
    return call.function in ("+", "-", "negative", "sum", "mean")
