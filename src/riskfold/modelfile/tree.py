"""The tree block: decision trees and bedside rules."""

from collections.abc import Sequence
from itertools import repeat
from typing import Annotated, Literal, Protocol

import numpy as np
from pydantic import Field

from riskfold.core.cohort import Cohort
from riskfold.core.estimate import Estimate
from riskfold.core.prediction import Prediction
from riskfold.core.schema import Schema
from riskfold.core.types import Bools, Floats, Frozen, Ints
from riskfold.expressions.evaluator import TIE
from riskfold.modelfile.coverage import EVER_UNKNOWN

#: In place of a branch: this test cannot tell.
UNKNOWN = -1


class Intervals(Frozen):
    """`cuts` divide a predictor into intervals, each with its branch.

    A value on a cut, or within `TIE` of it relative to the cut's size, goes to `on_cut`.
    """

    kind: Literal["intervals"] = "intervals"
    predictor: int
    cuts: tuple[float, ...]
    on_cut: Literal["lower", "upper"]
    branches: tuple[int, ...]
    missing: int = UNKNOWN

    def branch(self, x: Floats, rows: Ints) -> Ints:
        values = x[:, self.predictor][rows]
        interval = np.isnan(values) * len(self.branches)
        for cut in self.cuts:
            slack = TIE * abs(cut)
            interval += values > cut + slack if self.on_cut == "lower" else values >= cut - slack
        return np.array([*self.branches, self.missing]).take(interval)


class Categories(Frozen):
    """A branch for each level of a predictor."""

    kind: Literal["categories"] = "categories"
    predictor: int
    branches: tuple[int, ...]
    missing: int = UNKNOWN

    def branch(self, x: Floats, rows: Ints) -> Ints:
        codes = np.nan_to_num(x[rows, self.predictor], nan=-1).astype(np.int64)
        return np.array([*self.branches, self.missing])[codes]


class AtLeast(Frozen):
    """Branch 1 if at least `count` of the predictors reach `threshold`, and 0 if too few can.

    With `direction` -1, a value reaches the threshold from above.
    """

    kind: Literal["at_least"] = "at_least"
    predictors: tuple[int, ...]
    count: int
    threshold: float
    direction: Literal[1, -1] = 1

    def branch(self, x: Floats, rows: Ints) -> Ints:
        values = x[rows[:, None], self.predictors]
        least = self.direction * self.threshold - TIE * abs(self.threshold)
        reached = (self.direction * values >= least).sum(axis=1)
        possible = reached + np.isnan(values).sum(axis=1)
        return np.where(reached >= self.count, 1, np.where(possible < self.count, 0, UNKNOWN))


Test = Annotated[Intervals | Categories | AtLeast, Field(discriminator="kind")]


class Group(Frozen):
    """A label shared by leaves. `call` is 1 if it predicts the event, 0 if not, and None if it cannot tell."""

    label: str
    call: Literal[0, 1] | None


class Node(Frozen):
    """The first of `tests` that can tell picks among `children`; the later tests are surrogates. If none
    can, `otherwise` picks; if that is UNKNOWN too, the patient gets no answer."""

    patients: int = 0
    events: int = 0
    risk: Estimate
    #: For a leaf: the index of its group.
    group: int | None = None
    children: tuple[int, ...] = ()
    tests: tuple[Test, ...] = ()
    otherwise: int = UNKNOWN
    #: How well each test stands in for the first: the share of the mistakes of `otherwise` that it avoids.
    #: Where this is empty, each does so fully.
    worth: tuple[float, ...] = ()
    #: For an outcome in categories: the chance of each level. `events` and `risk` are then of the likeliest.
    chances: tuple[float, ...] = ()


class Tree(Frozen):
    """Node 0 is the root, and children come after their parent."""

    kind: Literal["tree"] = "tree"
    nodes: tuple[Node, ...] = Field(min_length=1)
    groups: tuple[Group, ...]

    def check(self, schema: Schema) -> None:
        for index, node in enumerate(self.nodes):
            if not (
                all(index < child < len(self.nodes) for child in node.children)
                and (node.children or (node.group is not None and 0 <= node.group < len(self.groups)))
                and UNKNOWN <= node.otherwise < len(node.children)
                and len(node.chances) == len(self.nodes[0].chances)
                and len(node.worth) in (0, len(node.tests))
                and all(fits(test, len(node.children), schema) for test in node.tests)
            ):
                raise ValueError(f"node {index} does not fit the tree")

    def used(self) -> set[int]:
        return {j for node in self.nodes for test in node.tests[:1] for j in predictors_of(test)}

    def weights(self) -> list[float]:
        """How much each node's question tells: the variance of the risk between its branches.

        It counts for less the fewer patients it was learnt from, since small nodes differ much by chance.
        """
        risks = np.array([node.chances or (node.risk.estimate or 0.0,) for node in self.nodes])

        def weight(index: int, node: Node) -> float:
            squares = (self.nodes[c].patients * ((risks[c] - risks[index]) ** 2).sum() for c in node.children)
            return float(sum(squares)) / ((node.patients * self.nodes[0].patients) ** 0.5 or 1)

        return [weight(index, node) for index, node in enumerate(self.nodes)]

    def unknown_share(self, cohort: Cohort, windows: Floats | None) -> Floats:
        """The weight of the questions on a patient's path that no known value answered, out of all on it.

        A surrogate answers a question as far as its `worth` goes. A short path may ask only for what a patient
        lacks. One who has another of the tree's predictors is then answered if such patients were ordinary.
        """
        share, blank = np.zeros(len(cohort)), np.isnan(cohort.x[:, sorted(self.used())])
        rows = np.flatnonzero(blank.any(axis=1))
        if not len(rows):
            return share
        x = cohort.x[rows]
        leaf, under = self.leaves(x), dict[int, Ints]()
        blind, total = np.zeros((2, len(x)))
        for index, (node, weight) in reversed(list(enumerate(zip(self.nodes, self.weights(), strict=True)))):
            below = [under[child] for child in node.children] or [np.flatnonzero(leaf == index)]
            under[index] = passing = np.concatenate(below)
            total[passing] += weight
            blind[passing] += weight
            for test, worth in zip(node.tests, node.worth or repeat(1.0), strict=False):
                if len(passing):
                    answered = _answers(test, x, passing)
                    blind[passing[answered]] -= weight * worth
                    passing = passing[~answered]
        most = np.where(blank[rows].all(axis=1), 1.0, EVER_UNKNOWN)
        share[rows] = np.where(leaf == UNKNOWN, 1.0, np.minimum(blind / np.where(total > 0, total, 1.0), most))
        return share

    def leaves(self, x: Floats) -> Ints:
        """Each patient's leaf, or UNKNOWN."""
        return route(self.nodes, x)

    def evaluate(self, cohort: Cohort, windows: Floats | None) -> Prediction:
        if levels := len(self.nodes[0].chances):
            chances = np.array([*(node.chances for node in self.nodes), [np.nan] * levels])
            return Prediction(chances[self.leaves(cohort.x)])
        table = np.full((len(self.nodes) + 1, 5), np.nan)
        for row, node in zip(table, self.nodes, strict=False):
            if not node.children and node.group is not None:
                values = node.risk.estimate, node.risk.lower, node.risk.upper, self.groups[node.group].call
                row[:] = np.array([*values, node.group], dtype=np.float64)
        risk, lower, upper, call, group = table[self.leaves(cohort.x)].T.copy()
        return Prediction(risk, lower, upper, call, group, tuple(group.label for group in self.groups))


class Junction(Protocol):
    """The part of a node that routing needs."""

    @property
    def children(self) -> tuple[int, ...]: ...
    @property
    def tests(self) -> tuple[Test, ...]: ...
    @property
    def otherwise(self) -> int: ...


def route(nodes: Sequence[Junction], x: Floats) -> Ints:
    """Each patient's leaf, or UNKNOWN."""
    leaf = np.full(len(x), UNKNOWN)
    arriving = {0: np.arange(len(x))}
    for index, node in enumerate(nodes):
        rows = arriving.pop(index, None)
        if rows is None or not len(rows):
            continue
        if not node.children:
            leaf[rows] = index
            continue
        branch = np.full(len(rows), UNKNOWN)
        for test in node.tests:
            undecided = np.flatnonzero(branch == UNKNOWN)
            if len(undecided):
                branch[undecided] = test.branch(x, rows[undecided])
        branch[branch == UNKNOWN] = node.otherwise
        arriving.update({child: rows[branch == k] for k, child in enumerate(node.children)})
    return leaf


def predictors_of(test: Test) -> tuple[int, ...]:
    return test.predictors if isinstance(test, AtLeast) else (test.predictor,)


def _answers(test: Test, x: Floats, rows: Ints) -> Bools:
    """Whether known values decide the test. A branch for those who lack the value does not count."""
    decided = test.branch(x, rows) != UNKNOWN
    return decided if isinstance(test, AtLeast) else decided & ~np.isnan(x[rows, test.predictor])


def fits(test: Test, children: int, schema: Schema) -> bool:
    if not all(0 <= j < len(schema.predictors) for j in predictors_of(test)):
        return False
    if isinstance(test, AtLeast):
        return children == 2 and len(test.predictors) > 0
    if isinstance(test, Intervals) and sorted(test.cuts) != list(test.cuts):
        return False
    ways = len(test.cuts) + 1 if isinstance(test, Intervals) else len(schema.predictors[test.predictor].levels)
    return len(test.branches) == ways > 0 and all(
        UNKNOWN <= k < children for k in (*test.branches, test.missing)
    )
