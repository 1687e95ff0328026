"""A tree's branches and leaves in plain words, with units."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from riskfold.core.privacy import SMALLEST_GROUP
from riskfold.core.schema import OTHER, Predictor, Schema
from riskfold.core.text import listed, unit_text
from riskfold.expressions.syntax import Call, Name, parse
from riskfold.expressions.words import name_in_words
from riskfold.modelfile.tree import AtLeast, Categories, Intervals, Junction, Node, Test, Tree

#: A bound sorts as its value, moved a little up (1) or down (-1) where the value itself is excluded.
Bound = tuple[float, int]
_LOWEST, _HIGHEST = (-math.inf, 0), (math.inf, 0)


@dataclass(frozen=True)
class _Values:
    """The values of one predictor that take a branch: stretches of a number, or the codes of categories."""

    predictor: Predictor
    stretches: tuple[tuple[Bound, Bound], ...] = ()
    codes: tuple[int, ...] = ()
    missing: bool = False

    def within(self, other: "_Values") -> "_Values":
        overlaps = ((max(a, c), min(b, d)) for a, b in self.stretches for c, d in other.stretches)
        return replace(
            self,
            stretches=tuple((low, high) for low, high in overlaps if low <= high),
            codes=tuple(code for code in self.codes if code in other.codes),
            missing=self.missing and other.missing,
        )

    def answer(self) -> str:
        """As on a branch of the figure: "≤ 33 g/L or missing"."""
        names = ["another category" if name == OTHER else name for name in _levels(self.predictor)]
        parts = [names[code] for code in self.codes]
        parts += [_stretch(self.predictor, low, high) for low, high in self.stretches]
        return listed([*parts, *["missing"] * self.missing], "or")

    def __str__(self) -> str:
        answer = self.answer()
        if self.predictor.flag:
            return f"{self.predictor.title}: {answer}"
        return f"{self.predictor.title} {'' if answer.startswith(tuple('<>≤≥')) else 'is '}{answer}"


def number(value: float) -> str:
    """Four digits have no comma, since they may be a year."""
    return f"{value + 0.0:{',' * (abs(value) >= 10_000)}.10g}".replace("-", "−")


def risk_in_words(node: Node) -> str:
    """As "31.7% (28.2–35.5)"."""
    risk = node.risk
    if risk.estimate is None:
        return "unknown"
    interval = "" if risk.lower is None or risk.upper is None else f" ({100 * risk.lower:.1f}–{risk.upper:.1%})"
    return f"{risk.estimate:.1%}{interval}"


def question_in_words(test: Test, schema: Schema) -> str:
    """What a node asks."""
    if isinstance(test, AtLeast):
        return re.sub("^(any|at least) ", lambda start: start[0].capitalize(), _composite(test, schema)) + "?"
    predictor = schema.predictors[test.predictor]
    return predictor.title + "?" * predictor.flag


def answer_in_words(test: Test, branch: int, schema: Schema) -> str:
    """The answer to a node's question that leads down `branch`."""
    return ("no", "yes")[branch] if isinstance(test, AtLeast) else _values(test, branch, schema).answer()


def branch_in_words(test: Test, branch: int, schema: Schema) -> str:
    """The condition for taking `branch`, as a phrase that stands alone."""
    if isinstance(test, AtLeast):
        return _composite(test, schema, met=branch == 1)
    return str(_values(test, branch, schema))


def nodes_in_words(nodes: Sequence[Junction], schema: Schema) -> Iterator[tuple[int, str]]:
    """Each node's index, from left to right, with its conditions. Those on one predictor are told once."""
    waiting: list[tuple[int, dict[int | str, _Values | str]]] = [(0, {})]
    while waiting:
        index, conditions = waiting.pop()
        node = nodes[index]
        yield index, "; and ".join(map(str, conditions.values())) or "all patients"
        for branch, child in reversed(list(enumerate(node.children))):
            test = node.tests[0]
            if isinstance(test, AtLeast):
                phrase = branch_in_words(test, branch, schema)
                waiting.append((child, conditions | {phrase: phrase}))
                continue
            values, earlier = _values(test, branch, schema), conditions.get(test.predictor)
            values = values.within(earlier) if isinstance(earlier, _Values) else values
            waiting.append((child, conditions | {test.predictor: values}))


def leaves_in_words(tree: Tree, schema: Schema) -> list[tuple[Node, str]]:
    nodes = ((tree.nodes[index], conditions) for index, conditions in nodes_in_words(tree.nodes, schema))
    return [(node, conditions) for node, conditions in nodes if not node.children]


def leaf_in_words(tree: Tree, leaf: Node) -> str:
    """Its group, risk and counts."""
    counts = f", {leaf.events:,} of {leaf.patients:,} patients" if leaf.patients >= SMALLEST_GROUP else ""
    return f"{tree.groups[leaf.group or 0].label}: {risk_in_words(leaf)}{counts}"


def rules_in_words(tree: Tree, schema: Schema) -> tuple[str, ...]:
    """One sentence for each leaf."""
    return tuple(
        f"{f'If {conditions}' if len(tree.nodes) > 1 else 'All patients'} → {leaf_in_words(tree, leaf)}."
        for leaf, conditions in leaves_in_words(tree, schema)
    )


def _levels(predictor: Predictor) -> tuple[str, ...]:
    return predictor.levels or (("no", "yes") if predictor.flag else ())


def _values(test: Intervals | Categories, branch: int, schema: Schema) -> _Values:
    predictor = schema.predictors[test.predictor]
    values = _Values(predictor, missing=test.missing == branch)
    taken = [i for i, way in enumerate(test.branches) if way == branch]
    if isinstance(test, Categories):
        return replace(values, codes=tuple(taken))
    lower = test.on_cut == "lower"
    lows = [_LOWEST, *((cut, 1 if lower else 0) for cut in test.cuts)]
    highs = [*((cut, 0 if lower else -1) for cut in test.cuts), _HIGHEST]
    if levels := _levels(predictor):
        codes = (code for code in range(len(levels)) if any(lows[i] <= (code, 0) <= highs[i] for i in taken))
        return replace(values, codes=tuple(codes))
    return replace(values, stretches=tuple((lows[i], highs[i]) for i in taken))


def _stretch(predictor: Predictor, low: Bound, high: Bound) -> str:
    unit = f" {unit_text(predictor.unit)}".rstrip()
    # A measurement may have been recorded in whole units, but the next patient's need not be.
    whole = predictor.whole and not predictor.unit
    if whole and low != _LOWEST:
        low = (math.floor(low[0]) + 1 if low[1] else math.ceil(low[0]), 0)
    if whole and high != _HIGHEST:
        high = (math.ceil(high[0]) - 1 if high[1] else math.floor(high[0]), 0)
    start = f"{'>' if low[1] else '≥'} {number(low[0])}"
    end = f"{'<' if high[1] else '≤'} {number(high[0])}"
    if low == _LOWEST:
        return "known" if high == _HIGHEST else end + unit
    if high == _HIGHEST:
        return start + unit
    if low == high:
        return number(low[0]) + unit
    return f"{number(low[0])} to {number(high[0])}{unit}" if whole else f"{start} and {end}{unit}"


def _composite(test: AtLeast, schema: Schema, met: bool = True) -> str:
    parts = [schema.predictors[j] for j in test.predictors]
    share = f"at least {test.count} of" if met else f"fewer than {test.count} of"
    if test.count == 1:
        share = "any of" if met else "none of"
    if all(part.flag for part in parts) and (test.threshold, test.direction) == (1, 1):
        return f"{share}: {', '.join(part.title for part in parts)}"
    family = parts[0].family if len({part.family for part in parts}) == 1 else ""
    items = ", ".join(part.item if family else part.title for part in parts)
    size = test.direction * test.threshold
    match parse(family) if family else None:
        case Call("-", (Name(first), Name(second))) if size > 0 and "." in first and "." in second:
            (before, scale), (after, other_scale) = first.split(".", 1), second.split(".", 1)
            if scale == other_scale:
                change = "lower" if test.direction == 1 else "higher"
                when = f"at {name_in_words(after)} than at {name_in_words(before)}"
                return f"{share} {items} {change} by {number(size)} or more {when}"
    reached = f"{'≥' if test.direction == 1 else '≤'} {number(test.threshold)}"
    return f"{family} {reached} in {share} {items}" if family else f"{share} {items} {reached}"
