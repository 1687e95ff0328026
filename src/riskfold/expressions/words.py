"""An expression in words, for a reader who has not seen the study file.

Phrases start in lower case, unless they start with a label. Labels and categories are never recased.
"""

import re
from collections.abc import Callable

from riskfold.core.recipe import DataSettings
from riskfold.core.schema import Variable
from riskfold.core.text import listed, span_text, unit_text
from riskfold.expressions.evaluator import COMPARISONS
from riskfold.expressions.syntax import Call, Expression, Name, unparse

#: Gives what is known of a name. The title of one at a timepoint ends in "at" and the timepoint's words.
Describe = Callable[[str], Variable]

_RELATIONS = {
    "<": "is under",
    "<=": "is at most",
    ">": "is over",
    ">=": "is at least",
    "==": "is",
    "!=": "is not",
}
_SIZES = {"<": "less than", "<=": "at most", ">": "more than", ">=": "at least", "==": "exactly"}
_COUNTS = _SIZES | {"<": "fewer than"}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}
_OPPOSITES = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}
_SIGNS = {"+": "+", "-": "−", "*": "×", "/": "÷", "**": "to the power"}
_RANKS = {"+": 1, "-": 1, "*": 2, "/": 2, "**": 3}
_FUNCTIONS = {
    "abs": "the size of",
    "exp": "the exponential of",
    "log": "the logarithm of",
    "log2": "the base-2 logarithm of",
    "log10": "the base-10 logarithm of",
    "log1p": "the logarithm of 1 +",
    "sqrt": "the square root of",
    "min": "the least of",
    "max": "the greatest of",
    "sum": "the sum of",
    "mean": "the mean of",
    "first": "the first known of",
    "negative": "minus",
    "last_time": "the time of the last visit",
}


def in_words(expression: Expression, describe: Describe, time_unit: str = "") -> str:
    """As "a fall of at least 30% in PANSS total from baseline to week 8"."""
    return _Writer(describe, time_unit).phrase(expression)


def name_in_words(name: str) -> str:
    """A name that has no label: `follow_up` is "follow up", and `week8` is "week 8"."""
    if not name.isidentifier():
        return name
    return re.sub(r"(?i)^(hour|day|week|month|year|visit|cycle)(?=\d)", r"\1 ", name.replace("_", " ").strip())


def clock_unit(clock: str | None) -> str:
    """A clinician must be told the unit of time, even where the study file does not give it."""
    if clock is None:
        return ""
    named = re.fullmatch(r"(?:\w*_)?(hour|day|week|month|year)s?(?:_\w*)?", clock.lower())
    return f"{named[1]}s" if named else f"units of {clock}"


def outcome_unit(data: DataSettings, time: str | None) -> str:
    """The unit of an outcome's `time`. One that is computed, as from `first_time`, is on the visits' clock."""
    return data.time_unit or clock_unit(data.time if data.time and not (time or "").isidentifier() else time)


def within_in_words(call: Call, time_unit: str) -> str:
    """The period of an `event_within`, as "within 90 days"; empty unless it is a number."""
    match dict(zip(("time", "event", "days"), call.arguments, strict=False)) | dict(call.keywords):
        case {"time": time, "days": float() as days}:
            return f"within {span_text(days, time_unit or clock_unit(unparse(time)))}"
    return ""


def _number(value: float) -> str:
    return f"{value + 0.0:.10g}".replace("-", "−")


def _relation(operator: str, value: Expression) -> str:
    """A category may be any part of speech, as "died" is, so it is told as an entry in the records."""
    return _RELATIONS[operator] + " recorded as" * (isinstance(value, str) and operator in ("==", "!="))


class _Writer:
    def __init__(self, describe: Describe, time_unit: str) -> None:
        self._describe, self._time_unit = describe, time_unit

    def phrase(self, expression: Expression) -> str:
        if isinstance(expression, Name):
            return self._describe(expression.name).title
        if not isinstance(expression, Call):
            return f"“{expression}”" if isinstance(expression, str) else _number(expression)
        function, arguments = expression.function, expression.arguments
        if function in COMPARISONS:
            return self._comparison(function, *arguments)
        if function in ("and", "or"):
            return self._joined(function, arguments)
        if function in _SIGNS:
            return self._arithmetic(function, *arguments)
        return self._call(expression)

    def _part(self, expression: Expression) -> str:
        """In brackets, where it would otherwise run into the phrase around it."""
        match expression:
            case Call("and" | "or" | "ifelse" | "count") | Call(_, (Call("count"), _)):
                return f"({self.phrase(expression)})"
        return self.phrase(expression)

    def _operand(self, expression: Expression) -> str:
        return f"({self.phrase(expression)})" if isinstance(expression, Call) else self.phrase(expression)

    def _joined(self, conjunction: str, parts: tuple[Expression, ...]) -> str:
        equal = [part.arguments for part in parts if isinstance(part, Call) and part.function == "=="]
        if conjunction == "or" and len(equal) == len(parts) and len({left for left, _ in equal}) == 1:
            options = (self.phrase(right) for _, right in equal)
            return f"{self.phrase(equal[0][0])} {_relation('==', equal[0][1])} {listed(options, 'or')}"
        return listed(map(self._part, parts), conjunction)

    def _arithmetic(self, operator: str, left: Expression, right: Expression) -> str:
        if operator == "-" and (change := self._change(left, right)):
            return f"the fall in {change}"
        chained = isinstance(left, Call) and _RANKS.get(left.function, 0) >= _RANKS[operator] != _RANKS["**"]
        first = self.phrase(left) if chained and not self._is_change(left) else self._operand(left)
        return f"{first} {_SIGNS[operator]} {self._operand(right)}"

    def _is_change(self, expression: Expression) -> bool:
        return (
            isinstance(expression, Call)
            and expression.function == "-"
            and bool(self._change(*expression.arguments))
        )

    def _change(self, before: Expression, after: Expression) -> str:
        """As "PANSS total from baseline to week 8", if the two are one thing at two timepoints; or at one
        timepoint and at each visit."""
        if not (isinstance(before, Name) and isinstance(after, Name)):
            return ""
        first, second = self._describe(before.name), self._describe(after.name)
        start, end = name_in_words(first.timepoint), name_in_words(second.timepoint)
        what = first.title.removesuffix(f" at {start}")
        if start and not end and what == second.title:
            return f"{what} from {start}"
        same = start and end and what == second.title.removesuffix(f" at {end}")
        return f"{what} from {start} to {end}" if same else ""

    def _reduction(self, call: Call) -> str:
        given = call.arguments + tuple(value for _, value in call.keywords)
        before, after, floor = given[0], given[1], given[2:]
        text = self._change(before, after) or f"value from {self._operand(before)} to {self._operand(after)}"
        limits = self._describe(before.name).range if isinstance(before, Name) else None
        least = floor[0] if floor else limits[0] if limits and not self._unit(before) else 0.0
        return text if least == 0 else f"{text}, counted above a minimum of {self.phrase(least)}"

    def _unit(self, expression: Expression) -> str:
        match expression:
            case Name(name):
                return unit_text(self._describe(name).unit)
            case Call("-", (first, _)):
                return self._unit(first)
        return ""

    def _comparison(self, operator: str, left: Expression, right: Expression) -> str:
        if isinstance(left, float | str):
            operator, left, right = _MIRRORED[operator], right, left
        if not isinstance(right, float):
            return f"{self._part(left)} {_relation(operator, right)} {self._part(right)}"
        amount = f"{_number(right)} {self._unit(left)}".rstrip()
        match left:
            case Call("count", parts) if operator in _COUNTS:
                return f"{_COUNTS[operator]} {amount} of these: {'; '.join(map(self._part, parts))}"
            case Call("reduction", (_, _, *_)) if operator in _SIZES:
                return f"a fall of {_SIZES[operator]} {amount}% in {self._reduction(left)}"
            case Call("-", (before, after)) if operator in _SIZES and right > 0 and self._is_change(left):
                return f"a fall of {_SIZES[operator]} {amount} in {self._change(before, after)}"
            case Name(name) if operator in ("==", "!=") and right in (0, 1) and self._describe(name).flag:
                return self.phrase(left if (operator == "==") == right else Call("not", (left,)))
        return f"{self._part(left)} {_RELATIONS[operator]} {amount}"

    def _span(self, time: Expression) -> str:
        return span_text(time, self._time_unit) if isinstance(time, float) else self.phrase(time)

    def _call(self, call: Call) -> str:
        settings = dict(call.keywords)
        match call:
            case Call("not", (Call(operator, sides),)) if operator in COMPARISONS:
                return self._comparison(_OPPOSITES[operator], *sides)
            case Call("not", (Call("missing", (Call("first_time", (condition,)),)),)):
                return f"the first visit with {self._part(condition)}"
            case Call("missing", (Call("first_time", (condition,)),)):
                return f"no visit with {self._part(condition)}"
            case Call("first_time", (condition,)):
                return f"the time of the first visit with {self._part(condition)}"
            case Call("last_time", (value,)):
                return f"the time of the last visit at which {self._part(value)} is known"
            case Call("not", (Call("missing", (value,)),)):
                return f"{self._part(value)} is known"
            case Call("not", (condition,)):
                return f"not {self._operand(condition)}"
            case Call("missing", (value,)):
                return f"{self._part(value)} is not known"
            case Call("count", parts):
                return f"the number of these that hold: {'; '.join(map(self._part, parts))}"
            case Call("reduction", (_, _, *_)):
                return f"the percent fall in {self._reduction(call)}"
            case Call("ifelse", (condition, yes, no)):
                return f"{self._part(yes)} if {self._part(condition)}, and otherwise {self._part(no)}"
            case Call("rcs", (value, *_)):
                return self.phrase(value)
            case Call("event_within", given) if len(given) + len(settings) == 3:
                settings |= dict(zip(("time", "event", "days"), given, strict=False))
                period = within_in_words(call, self._time_unit) or f"within {self.phrase(settings['days'])}"
                return f"{self._part(settings['event'])} {period}"
            case Call("sustained", given) if len(given) + len(settings) == 3:
                settings |= dict(zip(("condition", "days", "max_gap"), given, strict=False))
                return f"{self._part(settings['condition'])}, sustained for {self._span(settings['days'])}"
        opening = _FUNCTIONS.get(call.function, f"{name_in_words(call.function)} of")
        return f"{opening} {listed(map(self._operand, call.arguments))}".rstrip()
