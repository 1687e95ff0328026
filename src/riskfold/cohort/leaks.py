"""A predictor must be known when the prediction is made."""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import compress

import numpy as np
import pandas as pd

from riskfold.cohort.outcomes import Measured
from riskfold.cohort.terms import Term
from riskfold.cohort.values import Values
from riskfold.core.blocks import for_each
from riskfold.core.errors import StudyError
from riskfold.core.privacy import SMALLEST_GROUP
from riskfold.core.schema import Schema
from riskfold.core.text import counted
from riskfold.core.types import Bools, Floats, Ints
from riskfold.expressions.evaluator import Column
from riskfold.expressions.syntax import Call, Expression, Name, names, parse, walk
from riskfold.reading.table import present

#: With fewer patients, a predictor can equal the outcome by chance.
_ENOUGH_TO_COMPARE = 30
#: With more categories, or fewer different numbers, a predictor can follow the outcome by chance.
_FEW_VALUES = 6
#: So many pairs of patients show, for most columns, that they are no copy.
_PAIRS = 64


def check_predictors(
    values: Values, rows: Ints, measured: Measured, schemas: Sequence[Schema]
) -> tuple[list[str], Bools]:
    """Refuse leaks. Returns notes, and who is no longer at risk when the predictors are known."""
    vocabulary, outcome = values.vocabulary, measured.outcome
    predictors: dict[str, Expression] = {}
    markers: dict[str, Expression] = {}
    for schema in schemas:
        derived = {variable.name: parse(variable.expression) for variable in schema.derived}
        for found, variables in ((predictors, schema.predictors), (markers, schema.markers)):
            found |= {
                v.name.replace("`", ""): _as_recorded(values, parse(v.expression), derived) for v in variables
            }
    terms = {name: vocabulary.reached(expression) for name, expression in (predictors | markers).items()}
    for name, reached in terms.items():
        for term in reached:
            if term.timing:
                raise StudyError(
                    f"The predictor `{name}` rests on `{term.variable.name}`, which looks at visits after the "
                    "prediction is made. Use ratings at timepoints instead."
                )
    _check_shared_columns(values, measured, terms)
    users = {term.variable.name: name for name in predictors for term in terms[name] if term.key}
    users |= {e.name: name for name, e in predictors.items() if isinstance(e, Name)}
    _check_copies(values, rows, measured, users)

    # What comes from the file of patients alone has no time, and cannot be late.
    fixed = values.store.patients.table.columns
    dated = {
        name
        for name in terms
        for term in terms[name]
        if term.variable.timepoint or (term.key and term.key not in fixed)
    }
    predictors = {name: expression for name, expression in predictors.items() if name in dated}
    not_at_risk = np.zeros(len(values.store), dtype=bool)
    if measured.landmark is None:
        return _check_before_outcome(values, rows, measured, predictors), not_at_risk
    for name, expression in (predictors | markers).items():
        timepoint = vocabulary.latest_timepoint(expression)
        rated = values.rated_at(expression, timepoint if name in markers else None)[rows]
        rated = rated * np.nan if name in markers and not timepoint else rated
        at = values.store.recipe.timepoints[timepoint].at if timepoint else -np.inf
        if at > measured.landmark or (rated > measured.landmark).any():
            remedy = "set `landmarks`" if outcome.landmarks else "use a survival outcome with `landmarks`"
            raise StudyError(
                f"The predictor `{name}` is recorded as late as time {np.fmax.reduce(rated, initial=at):g}, "
                f"after `{measured.name}` is predicted at time {measured.landmark:g}. Remove it, end its "
                f"window by then, or {remedy} no earlier than that."
            )
        if outcome.landmarks and outcome.follow_up and (rated > 0).any():
            not_at_risk = outcome.follow_up.time <= measured.landmark
    return [], not_at_risk


def _as_recorded(values: Values, expression: Expression, derived: dict[str, Expression]) -> Expression:
    """The expression if these records know all its names; otherwise what it takes from them."""
    vocabulary = values.vocabulary
    if isinstance(expression, Name) and (term := vocabulary.get(expression.name)):
        return Name(term.variable.name)
    if all(map(vocabulary.get, names(expression))):
        return vocabulary.resolve(expression)
    parts = [
        Name(term.variable.name)
        if (term := vocabulary.get(name))
        else _as_recorded(values, derived.get(name, 0.0), derived)
        for name in names(expression)
    ]
    return Call("count", tuple(Call("missing", (part,)) for part in parts))


def _columns(values: Values, expression: Expression) -> set[str]:
    return {term.variable.name for term in values.vocabulary.reached(expression) if term.key}


def _alternatives(values: Values, expression: Expression) -> list[Expression]:
    """The conditions of which any one makes the outcome; or the outcome itself."""
    if isinstance(expression, Name) and not (term := values.vocabulary[expression.name]).key:
        return _alternatives(values, term.expression or 0.0)
    if isinstance(expression, Call) and expression.function == "or":
        return [part for argument in expression.arguments for part in _alternatives(values, argument)]
    return [expression]


def _check_shared_columns(values: Values, measured: Measured, terms: dict[str, list[Term]]) -> None:
    """Refuse predictors that use all columns of the outcome, of one way to have it, or of its later score."""
    vocabulary = values.vocabulary
    parts = [part for whole in measured.expressions for part in _alternatives(values, whole)]
    for whole in measured.expressions:
        for expression in (whole, *(term.expression for term in vocabulary.reached(whole) if term.expression)):
            parts += [
                p.arguments[1] for p in walk(expression) if isinstance(p, Call) and p.function == "reduction"
            ]
    # A marker's ratings stop at the landmark, so the later ones may define the outcome.
    uses = [
        (name, t.variable.name) for name in terms for t in terms[name] if t.key and not values.is_repeated(t)
    ]
    all_used = {column for _, column in uses}
    for part in parts:
        columns = _columns(values, part)
        if columns and columns <= all_used:
            name = Counter(name for name, column in uses if column in columns).most_common(1)[0][0]
            first = min(column for user, column in uses if user == name and column in columns)
            raise StudyError(
                f"The predictor `{name}` uses `{first}`, from which the outcome "
                f"`{measured.name}` is computed. A predictor must be known before the outcome: remove it."
            )


def _check_copies(values: Values, rows: Ints, measured: Measured, users: dict[str, str]) -> None:
    """Refuse a column that holds the outcome, its event or its time in another coding or unit.

    `users` names a predictor for each column.
    """
    targets = [measured.values.codes(expression)[rows] for expression in measured.expressions]
    if len(targets) > 1:
        targets.append(measured.outcome.observed[rows])
    columns = {column: values.column(column) for column in users}
    numbers = {column: x for column, x in columns.items() if isinstance(x, np.ndarray)}
    doubtful = columns.keys() - numbers.keys()
    for y in targets:
        doubtful.update(compress(numbers, for_each(_screen(rows, y), list(numbers.values()))))
    for column in sorted(doubtful):
        x, name = columns[column][rows], users[column]
        # A rating's timepoint vouches for it. Nothing says when another column was recorded.
        recoded = not values.vocabulary[column].variable.timepoint
        if any(_is_copy(x, y, recoded) for y in targets):
            uses = "" if name == column else f" uses `{column}`, which"
            raise StudyError(
                f"The predictor `{name}`{uses} equals the outcome `{measured.name}`, or its event or time, for "
                "every patient, apart from coding or unit. Remove it."
            )


def _screen(rows: Ints, y: Floats) -> Callable[[Floats], Bools]:
    """Tells which of (columns, everyone) may be copies of `y`, from a few pairs of the patients in `rows`.

    A copy in numbers only rises or only falls with `y`, or else is the same wherever `y` is the same.
    """
    order = np.argsort(y)[: np.count_nonzero(~np.isnan(y))]
    low, high = order[:_PAIRS], order[::-1][:_PAIRS]
    low, high = rows[low[y[low] < y[high]]], rows[high[y[low] < y[high]]]
    tied = np.flatnonzero(np.diff(y[order]) == 0)[:_PAIRS]
    one, other = rows[order[tied]], rows[order[tied + 1]]

    def may_be_copies(x: Floats) -> Bools:
        both_ways = (x[:, low] < x[:, high]).any(axis=1) & (x[:, low] > x[:, high]).any(axis=1)
        splits_ties = (np.abs(x[:, one] - x[:, other]) > 0).any(axis=1)
        return np.logical_or(~both_ways, ~splits_ties & bool(len(tied)))

    return may_be_copies


def _is_copy(column: Column, y: Floats, recoded: bool) -> bool:
    known = present(column) & ~np.isnan(y)
    is_text = isinstance(column, pd.Categorical)
    x, y = np.asarray(column.codes if isinstance(column, pd.Categorical) else column)[known], y[known]
    if len(y) < _ENOUGH_TO_COMPARE or not np.ptp(y):
        return False
    if np.array_equal(x, y) and not is_text:
        return True
    if not recoded:
        return False
    distinct = len(pd.unique(x))
    if ((y == 0) | (y == 1)).all():
        return (
            distinct <= (_FEW_VALUES if is_text else 2)
            and min(y.sum(), (1 - y).sum()) >= SMALLEST_GROUP
            and not np.isin(x[y == 1], x[y == 0]).any()
        )
    if len(y) / SMALLEST_GROUP >= distinct == len(pd.unique(y)) == len(set(zip(x, y, strict=True))):
        return True
    if is_text or min(distinct, len(pd.unique(y))) <= _FEW_VALUES:
        return False
    return _rise_together(x, y) or _rise_together(-x, y)


def _rise_together(x: np.ndarray, y: Floats) -> bool:
    return bool((np.diff(x[np.lexsort((x, y))]) >= 0).all())


def _check_before_outcome(
    values: Values, rows: Ints, measured: Measured, predictors: dict[str, Expression]
) -> list[str]:
    (expression,) = measured.expressions
    timepoints = values.store.recipe.timepoints
    last = values.vocabulary.latest_timepoint(expression)
    end = values.rated_at(expression)[rows]
    shared = np.zeros(len(rows), dtype=bool)
    for name, predictor in predictors.items():
        timepoint = values.vocabulary.latest_timepoint(predictor)
        if last and timepoint and timepoints[timepoint].at >= timepoints[last].at:
            raise StudyError(
                f"The predictor `{name}` is rated at `{timepoint}`, and the outcome `{measured.name}` at "
                f"`{last}`. A predictor must be known before the outcome: use an earlier timepoint."
            )
        # Only carrying forward can make a rating from an earlier timepoint the outcome's own.
        late = values.rated_at(predictor)[rows] >= end
        excused = end < timepoints[last].limits[0] if last and timepoint else False
        if count := (late & ~np.asarray(excused)).sum():
            raise StudyError(
                f"The predictor `{name}` is recorded no earlier than the outcome `{measured.name}` for "
                f"{counted(count, 'patient')}. Remove it, or make the windows of the timepoints not overlap."
            )
        shared |= late
    if not shared.any():
        return []
    return [
        f"For {counted(shared.sum(), 'patient')}, the outcome `{measured.name}` is carried forward from the "
        "very rating that a predictor uses, which flatters every model."
    ]
