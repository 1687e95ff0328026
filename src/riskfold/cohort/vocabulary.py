"""What each name in an expression stands for, and expressions rewritten in the core's functions alone."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
import pandas as pd

from riskfold.cohort.medication import LABELS
from riskfold.cohort.rewriting import arguments_of, at, compared, event_within, sum_of_items
from riskfold.cohort.store import Store
from riskfold.cohort.terms import Term, UnknownNameError, declared_variable
from riskfold.core.errors import DataError, LimitError, StudyError, suggest
from riskfold.core.recipe import UNDECLARED, Scale, VariableSettings
from riskfold.core.schema import Variable
from riskfold.expressions.evaluator import COMPARISONS, CONDITIONS
from riskfold.expressions.syntax import (
    Call,
    Expression,
    Name,
    joined,
    names,
    parse,
    rewrite,
    split_timepoint,
    unparse,
    walk,
)
from riskfold.expressions.words import name_in_words
from riskfold.reading.sheet import fold
from riskfold.scales.catalogue import items_of, ranges, scale_key
from riskfold.scales.units import in_stated_unit

UNKNOWN = Call("/", (0.0, 0.0))
#: Derived values may build on each other this deep.
MAX_CHAIN = 30
_LAST_VISIT = "last_time()"


class Vocabulary:
    def __init__(self, store: Store, new_patients: bool) -> None:
        recipe = store.recipe
        self._store, self._new_patients = store, new_patients
        self._timepoints = {fold(name): name for name in recipe.timepoints}
        self._derived = {fold(name): (name, text) for name, text in recipe.derived.items()}
        self._settings = {fold(name): settings for name, settings in recipe.variables.items()}
        for alias, name in store.aliases.items():
            if alias in self._settings:
                self._settings.setdefault(fold(name), self._settings[alias])
        self._parts = {
            fold(name): (scale, name)
            for scale in store.scales
            for name in (*(item.code for item in scale.items), *scale.scores, *scale.criteria)
        }
        self._terms: dict[str, Term] = {}
        self._open: list[str] = []
        #: While a name is only being tried, an error needs no suggestion, which is slow among many columns.
        self._trying = False

    def __getitem__(self, name: str) -> Term:
        key = fold(name)
        if key not in self._terms:
            if key in self._open:
                raise StudyError(
                    f"`{name}` is defined in terms of itself. Give the derived value a name of its own."
                )
            if len(self._open) >= MAX_CHAIN:
                raise LimitError(
                    f"Derived values build on each other over {MAX_CHAIN} deep. Join some of them."
                )
            self._open.append(key)
            try:
                self._terms[key] = self._define(name)
            finally:
                self._open.pop()
        return self._terms[key]

    def get(self, name: str) -> Term | None:
        trying, self._trying = self._trying, True
        try:
            return self[name]
        except UnknownNameError:
            return None
        finally:
            self._trying = trying

    def split(self, name: str) -> tuple[str, str]:
        return split_timepoint(name, lambda first: self._timepoints.get(fold(first)))

    def whole_scale(self, name: str) -> Scale | None:
        """The scale that a name such as `baseline.panss` stands for, if its items were recorded."""
        stem = self.split(name)[1]
        for scale in self._store.scales:
            if scale_key(stem) == scale_key(scale.name) and fold(stem) not in {*self._derived, *self._parts}:
                return scale if any(self._store.holder(fold(item.code)) for item in scale.items) else None
        return None

    def resolve(self, expression: Expression) -> Expression:
        """With every name in its usual spelling, and only the functions that the calculator has."""
        resolved = rewrite(expression, self._resolve_part)
        if _LAST_VISIT not in names(resolved):
            return resolved
        # A visit at which the condition was not rated says nothing about whether it had begun.
        conditions = [term.expression or 0.0 for term in self.reached(resolved) if term.timing == "first"]
        last = self._timing("last", joined("or", conditions)) if conditions else Name(_LAST_VISIT)
        return rewrite(resolved, lambda part: last if part == Name(_LAST_VISIT) else part)

    def reached(self, expression: Expression) -> list[Term]:
        """Every term that a resolved expression rests on, each after those that it uses."""
        if isinstance(expression, Name) and (term := self[expression.name]).expression is None:
            return [term]
        found: dict[str, Term] = {}

        def visit(part: Expression) -> None:
            for name in names(part):
                if name not in found:
                    term = self[name]
                    if term.expression is not None:
                        visit(term.expression)
                    found[name] = term

        visit(expression)
        return list(found.values())

    def latest_timepoint(self, expression: Expression) -> str:
        used = filter(None, (self[name].variable.timepoint for name in names(expression)))
        return max(used, key=lambda name: self._store.recipe.timepoints[name].at, default="")

    def limits(self, expression: Expression) -> tuple[float, float] | None:
        """The possible values of a name, or of a sum or mean of names."""
        if isinstance(expression, Name):
            return self[expression.name].variable.range
        if isinstance(expression, Call) and expression.function in ("+", "sum", "mean"):
            parts = list(map(self.limits, expression.arguments))
            if parts and all(parts):
                low, high = np.sum(list(filter(None, parts)), axis=0) / (
                    len(parts) if expression.function == "mean" else 1
                )
                return float(low), float(high)
        return None

    def describe(self, name: str, expression: Expression) -> Variable:
        """What can be told of a computed value from its resolved expression."""
        if isinstance(expression, Name):
            return self[expression.name].variable.model_copy(update={"name": name})
        flag = isinstance(expression, Call) and expression.function in CONDITIONS
        limits = (0.0, 1.0) if flag else self.limits(expression)
        return Variable(name=name, flag=flag, range=limits, timepoint=self.latest_timepoint(expression))

    def _define(self, name: str) -> Term:
        store = self._store
        timepoint, stem = self.split(name)
        key = fold(stem)
        recorded = store.holder(key, timepoint) is not None
        if key in self._derived and not (recorded and self._new_patients and self._is_entered(key)):
            return self._computed(timepoint, *self._derived[key])
        if key in self._parts:
            return self._of_scale(timepoint, *self._parts[key])
        if recorded:
            return self._recorded(timepoint, key)
        if timepoint and store.holder(fold(name)):
            return self._recorded("", fold(name))
        if key in store.aliases:
            return self[at(timepoint, store.aliases[key])]
        if key == "ldh_ratio":
            return self._computed(timepoint, key, "ldh / ldh_uln")
        raise self._unknown(name, timepoint, stem)

    def _is_entered(self, key: str) -> bool:
        """Whether a derived value must come from a column of its own, for want of what it is computed from."""
        return any(fold(name) == key or self.get(name) is None for name in names(parse(self._derived[key][1])))

    def _unknown(self, name: str, timepoint: str, stem: str) -> DataError:
        store = self._store
        if self._trying:
            return UnknownNameError(name)
        if fold(stem) == fold(store.recipe.data.id):
            return UnknownNameError(
                f"`{name}` is the patients' id, which cannot be used in an expression. Remove it."
            )
        if timepoint and store.holder(fold(stem)):
            return UnknownNameError(
                f"`{stem}` has one value for each patient. Write it without `{timepoint}.`."
            )
        first, dot, rest = name.partition(".")
        if dot and not timepoint and (store.holder(fold(rest)) or fold(rest) in self._parts):
            return UnknownNameError(
                f"There is no timepoint `{first}`.{suggest(first, self._timepoints.values())} Define it under "
                "[timepoints]."
            )
        known = store.column_names()
        known += [part for _, part in self._parts.values()] + list(store.recipe.derived)
        files = ", ".join(dict.fromkeys(f.name for t in (store.patients, store.visits) for f in t.table.files))
        if fold(stem) in self._parts:
            return UnknownNameError(f"There is no column `{stem}` in {files}. Add it, or map it with `rename`.")
        remedy = "even if it is blank" if self._new_patients else "or define it under [derived]"
        hint = suggest(stem, known) or f" Add the column, {remedy}."
        return UnknownNameError(f"There is no column `{name}` in {files}.{hint}")

    def _declared(self, timepoint: str, stem: str) -> VariableSettings:
        return self._settings.get(fold(at(timepoint, stem))) or self._settings.get(fold(stem), UNDECLARED)

    def _recorded(self, timepoint: str, key: str) -> Term:
        table = (self._store.holder(key, timepoint) or self._store.visits).table
        stem, values, settings = table.names[key], table.columns[key], self._declared(timepoint, key)
        variable = declared_variable(stem, settings)
        changes: dict[str, object] = {}
        if timepoint:
            title = f"{variable.title} at {name_in_words(timepoint)}"
            changes |= {"name": at(timepoint, stem), "timepoint": timepoint, "label": title}
        if isinstance(values, pd.Categorical):
            changes |= {"type": "ordinal" if values.ordered else "nominal", "levels": tuple(values.categories)}
            changes["codes"] = table.codes.get(key, {})
        elif table.kinds[key] == "flag" or (
            not (settings.type or variable.range or variable.unit or key in LABELS) and _zeros_and_ones(values)
        ):
            changes |= {"flag": True, "range": (0.0, 1.0)}
        variable = variable.model_copy(update=changes) if changes else variable
        return Term(variable, key, date=table.kinds[key] == "date")

    def _of_scale(self, timepoint: str, scale: Scale, part: str) -> Term:
        store, name = self._store, at(timepoint, part)
        key = fold(part) if store.holder(fold(part), timepoint) else ""
        expression: Expression | None = None
        if part in scale.criteria:
            title, key = scale.criteria[part].label, ""
            expression = self._moved(timepoint, self.resolve(parse(scale.criteria[part].value)))
        elif part in scale.scores:
            title, items = scale.scores[part].label, [item.code for item in items_of(scale, part)]
            absent = [code for code in items if store.holder(fold(code), timepoint) is None]
            if absent and not key:
                raise UnknownNameError(
                    f"`{name}` is not stored, and no column holds its items {', '.join(absent)}. "
                    "Add them, or map their names with `rename`."
                )
            expression = None if absent else sum_of_items(scale, items, timepoint, store.recipe.data.prorate)
        elif key:
            item = next(item for item in scale.items if item.code == part)
            title = f"{part.upper()} {item.name}".strip()
        else:
            raise self._unknown(name, timepoint, part)
        settings = self._declared(timepoint, part)
        variable = Variable(
            name=name,
            label=(settings.label or title or part) + (f" at {name_in_words(timepoint)}" if timepoint else ""),
            type="ordinal" if settings.type == "ordinal" else "number",
            range=ranges(scale).get(part, (0.0, 1.0)),
            flag=part in scale.criteria,
            timepoint=timepoint,
        )
        return Term(variable, key, expression)

    def _computed(self, timepoint: str, stem: str, text: str) -> Term:
        expression = self._moved(timepoint, self.resolve(parse(text)))
        settings = self._declared(timepoint, stem)
        variable = self.describe(at(timepoint, stem), expression)
        changes = settings.model_dump(exclude_defaults=True, exclude={"levels", "labels"})
        if timepoint:
            changes["label"] = f"{settings.label or stem} at {name_in_words(timepoint)}"
        entered = any(self[name].date or self[name].sustained for name in names(expression))
        return Term(variable.model_copy(update=changes), "", expression, entered)

    def _moved(self, timepoint: str, expression: Expression) -> Expression:
        """The expression with all that is recorded at visits taken from `timepoint`."""

        def move(part: Expression) -> Expression:
            if isinstance(part, Name) and any(
                not term.variable.timepoint and self._store.is_repeated(term.key) for term in self.reached(part)
            ):
                return Name(self[at(timepoint, part.name)].variable.name)
            return part

        return rewrite(expression, move) if timepoint else expression

    def _resolve_part(self, part: Expression) -> Expression:
        match part:
            case Name(name):
                if self.whole_scale(name):
                    raise StudyError(
                        f"`{name}` is a whole scale, which only a predictor can be. Name a score or an item."
                    )
                return Name(self[name].variable.name)
            case Call("reduction", (before, after), ()):
                return Call("reduction", (before, after, self.floor(before) or 0.0))
            case Call("reduction", (before, after), (("floor", floor),)):
                return Call("reduction", (before, after, floor))
            case Call("event_within"):
                time, event, days = event_within(part)
                time = self.on_the_clock(time)
                happened = Call("and", (event, Call("<=", (time, days))))
                return Call("ifelse", (happened, 1.0, Call("ifelse", (Call(">=", (time, days)), 0.0, UNKNOWN))))
            case Call("first_time"):
                return self._timing("first", *arguments_of(part, "condition"))
            case Call("last_time", (), ()):
                return self._timing("last", None)
            case Call("last_time"):
                return self._timing("last", *arguments_of(part, "value"))
            case Call("sustained"):
                return self._sustained(part)
            case Call(operator, (Name(name), float() | str() as value)) | Call(
                "==" | "!=" as operator, (float() | str() as value, Name(name))
            ) if operator in COMPARISONS:
                labels = self._declared(*self.split(name)).labels
                return compared(operator, self[name].variable, value, labels) or part
        return part

    def on_the_clock(self, time: Expression) -> Expression:
        """A resolved time of follow-up on the visits' clock, where that counts study days without a day 0.

        Dates, differences and a column that holds a 0 are times that have elapsed already.
        """
        store = self._store
        if not store.recipe.data.no_day_zero:
            return time
        match time:
            case Call("first" | "min" | "max" as function, parts):
                return Call(function, tuple(map(self.on_the_clock, parts)))
            case Call("ifelse", (condition, *branches)):
                return Call("ifelse", (condition, *map(self.on_the_clock, branches)))
            case Name(name) if (definition := self[name].definition) is not None:
                moved = self.on_the_clock(definition)
                return time if moved == definition else moved
            case Name(name) if (term := self[name]).key and not (term.date or term.variable.levels):
                holder = store.holder(term.key, term.variable.timepoint)
                is_clock = holder is store.visits and term.key == fold(store.recipe.data.time or "")
                if not is_clock and not (store.values(term.key, term.variable.timepoint) == 0).any():
                    return Call("-", (time, Call(">", (time, 0.0))))
        return time

    def floor(self, expression: Expression) -> float | None:
        """The least score, from which a percent reduction is counted. A laboratory value has none."""
        limits = self.limits(expression)
        measured = any(in_stated_unit(self[name].key, self[name].variable.unit) for name in names(expression))
        return 0.0 if measured else limits[0] if limits else None

    def _timing(self, which: Literal["first", "last"], value: Expression | None) -> Name:
        name = unparse(Call(f"{which}_time", () if value is None else (value,))).replace("`", "")
        rated = [] if value is None else [term for term in self.reached(value) if not term.variable.timepoint]
        columns = self._store.visits.table.columns
        if not len(self._store.time) or not (value is None or any(term.key in columns for term in rated)):
            raise StudyError(
                f"`{name}` looks at every visit, so it needs `visits`, and names without a timepoint, as in "
                "first_time(panss_total >= 90)."
            )
        self._terms[fold(name)] = Term(Variable(name=name), expression=value, entered=True, timing=which)
        return Name(name)

    def _sustained(self, call: Call) -> Expression:
        condition, duration, gap = arguments_of(call, "condition", "days", "max_gap")
        timepoint = self.latest_timepoint(condition)
        if not (timepoint and isinstance(duration, float) and isinstance(gap, float)):
            raise StudyError(
                "`sustained` takes a condition at a timepoint and two numbers, as in "
                "sustained(week52.andreasen_severity, days=180, max_gap=100)."
            )
        name = unparse(Call("sustained", (condition, duration, gap))).replace("`", "")
        variable = Variable(name=name, flag=True, range=(0, 1), timepoint=timepoint)
        self._terms[fold(name)] = Term(variable, expression=condition, sustained=(duration, gap))
        return Name(name)

    def absent_categories(self, expression: Expression) -> Iterator[tuple[str, str]]:
        """A remark and a hint for each column in which the expression seeks only what no patient has."""
        if isinstance(expression, Name) and self[expression.name].expression is None:
            return
        sought: dict[str, list[str]] = {}
        for part in (expression, *(term.expression for term in self.reached(expression) if term.expression)):
            for inner in walk(part):
                match inner:
                    case Call("==" | "!=", (Name(name), str(text))):
                        sought.setdefault(name, []).append(text)
        for name, texts in sought.items():
            levels = self[name].variable.levels
            if levels and not {t.strip().casefold() for t in texts} & {level.casefold() for level in levels}:
                hint = suggest(texts[0], levels) or f" It holds {', '.join(levels[:8])}."
                yield f"No patient has `{texts[0]}` in `{name}`.", hint


def _zeros_and_ones(values: np.ndarray) -> bool:
    if len(values) and 0 < abs(values[0]) != 1:
        return False
    zeros, ones = values == 0, values == 1
    return bool(zeros.any() and ones.any() and (zeros | ones | np.isnan(values)).all())
