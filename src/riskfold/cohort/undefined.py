"""An expression must have a value wherever all that it uses is known.

Otherwise the patients with no nodes, say, would be filled in as if their count had not been recorded.
"""

from collections.abc import Iterable

import numpy as np

from riskfold.cohort.values import Values
from riskfold.core.errors import DataError
from riskfold.core.schema import Schema
from riskfold.core.text import counted
from riskfold.core.types import Bools, Floats, Ints
from riskfold.expressions.evaluator import PARTIAL, undefined
from riskfold.expressions.syntax import Call, Expression, Name, parse, unparse, walk
from riskfold.reading.cells import label


def check_schema_defined(values: Values, rows: Ints, schema: Schema) -> None:
    """Refuse the predictors and markers of a schema that was built from these very patients."""
    predictors, markers = ([parse(v.expression) for v in part] for part in (schema.predictors, schema.markers))
    errors = _complaints(values, rows, predictors, at_visits=False)
    values.store.log.check(more=errors + _complaints(values, rows, markers, at_visits=True))


def check_defined(values: Values, rows: Ints, expressions: Iterable[Expression]) -> None:
    """Refuse resolved expressions that are undefined for any of the patients in `rows`."""
    if errors := _complaints(values, rows, expressions, at_visits=False):
        raise DataError("\n".join(errors))


def _complaints(values: Values, rows: Ints, expressions: Iterable[Expression], at_visits: bool) -> list[str]:
    store, errors = values.store, []
    lookup, size = (values.visit_lookup, len(store.time)) if at_visits else (values.lookup, len(store))
    for expression in filter(lambda whole: _may_fail(values, whole), expressions):
        own = np.zeros(len(store), dtype=bool)
        own[rows] = True
        for part, where in undefined(expression, lookup, size).items():
            if (wrong := where & (own[store.visits.patient] if at_visits else own)).any():
                errors.append(_complaint(values, part, wrong, at_visits))
    return list(dict.fromkeys(errors))


def _may_fail(values: Values, expression: Expression) -> bool:
    wholes = [expression, *[term.expression for term in values.vocabulary.reached(expression)]]
    parts = [part for whole in wholes if isinstance(whole, Call) for part in walk(whole)]
    return any(isinstance(part, Call) and part.function in PARTIAL for part in parts)


def _complaint(values: Values, part: Call, wrong: Bools, at_visits: bool) -> str:
    store, first = values.store, int(wrong.argmax())
    culprit = part.arguments[1 if part.function == "/" else 0]
    numbers = (values.of_visits if at_visits else values.numbers)(culprit)[wrong]
    term = values.vocabulary[culprit.name] if isinstance(culprit, Name) else None
    if at_visits:
        place = store.visits.table.place(first)
    elif term and term.key:
        table, cells = store.cells(term.key, term.variable.timepoint)
        place = table.place(cells[first])
    else:
        place = f"Patient `{store.ids[first]}`"
    cases = counted(wrong.sum(), "visit" if at_visits else "patient")
    return (
        f"{place}: `{unparse(culprit)}` is {label(numbers[0])}, for which `{unparse(part)}` has no value "
        f"({cases} in all). {_remedy(part, culprit, numbers)}"
    )


def _remedy(part: Call, culprit: Expression, numbers: Floats) -> str:
    text = unparse(culprit)
    code = "If such a value stands for a missing one, list it under `missing`."
    if part.function in ("log", "log2", "log10") and not numbers.any():
        return (
            f"For a count, write `log1p({text})`. For a result below the limit of detection, add a small "
            f"number, as in `{unparse(Call(part.function, (Call('+', (culprit, 0.1)),)))}`. {code}"
        )
    if part.function in ("/", "reduction"):
        condition = unparse(Call("!=", (culprit, float(numbers[0]))))
        return (
            f"That is a division by zero. Say what it should give, as in "
            f"`ifelse({condition}, {unparse(part)}, 0)`, or leave these patients out by adding "
            f'"{condition}" to `include` under [cohort].'
        )
    if (numbers < 0).any():
        return f"Use `{text}` as it is, or add a number to it that keeps it above zero. {code}"
    return f"Use `{text}` as it is, or on a smaller scale. {code}"
