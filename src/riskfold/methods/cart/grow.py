"""Growing a tree on any subset of a cohort."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from riskfold.core.cohort import Cohort
from riskfold.core.types import Ints
from riskfold.expressions.evaluator import TIE
from riskfold.methods.cart.composites import CompositeSearch
from riskfold.methods.cart.ranks import rank
from riskfold.methods.cart.routing import Branches, follow_cut, group
from riskfold.methods.cart.search import Terms
from riskfold.methods.cart.settings import CartSettings, Costs
from riskfold.methods.cart.splits import BETTER, Splitter
from riskfold.modelfile.tree import UNKNOWN, AtLeast, Categories, Intervals, Test
from riskfold.outcomes import Binary

#: With unequal weights, this many of the best composites by count are scored again by weight.
_RESCORED = 50


class Division(NamedTuple):
    test: Test
    #: The Gini improvement; for a surrogate, the share of patients whom it sends the same way.
    score: float
    #: The patients whom it can place.
    observed: int
    #: For a cut: the node's values either side of it.
    gap: tuple[float, float] = (0.0, 0.0)


@dataclass(slots=True)
class Grown:
    """A node, with the patients that it was grown on: first the `others`, who had no event."""

    rows: Ints
    others: int
    other_weight: float
    event_weight: float
    depth: int = 0
    split: Division | None = None
    children: tuple[int, ...] = ()
    #: The branch for those whom nothing can place.
    otherwise: int = 0
    #: The larger branch's share of those whom the split itself can place.
    majority: float = 1.0
    #: Found when they are first needed.
    surrogates: list[Division] | None = None

    @property
    def weight(self) -> float:
        return self.event_weight + self.other_weight

    @property
    def risk(self) -> float:
        return self.event_weight / self.weight

    def adjusted(self, agreement: float) -> float:
        """The share of the majority rule's mistakes that a surrogate avoids."""
        return (agreement - self.majority) / (1 - self.majority)


class Grower:
    """Ranks a cohort once, for all the trees of its folds and resamples. Each uses only its own rows."""

    def __init__(self, cohort: Cohort, settings: CartSettings) -> None:
        outcome = cohort.outcome_as(Binary)
        self.cohort, self.settings = cohort, settings
        self.costs = settings.costs or Costs()
        self.event = outcome.y == 1
        self.weight = outcome.weight / outcome.weight.mean()
        self._unequal = self.weight if np.count_nonzero(self.weight != self.weight[0]) else np.empty(0)
        # Costs act on growth as altered priors, which leave the total weight as it was.
        other, event, share = self.costs.false_positive, self.costs.false_negative, outcome.prevalence
        self._priors = np.array([other, event]) / (other * (1 - share) + event * share)
        self.composites = CompositeSearch(cohort, settings.composites) if settings.composites else None
        nominal = np.array([predictor.type == "nominal" for predictor in cohort.schema.predictors], dtype=bool)
        self.ranks = rank(cohort.x, nominal)
        self._splitter = Splitter(self.ranks, self._unequal, self._priors, settings.min_child)
        self._sums = np.empty(12)

    def root(self, rows: Ints) -> Grown:
        rows, sums = self._grouped(rows, len(rows), self.event[rows].view(np.int8))
        return Grown(rows, int(sums[0]), sums[6], sums[8])

    def loss(self, node: Grown) -> float:
        """What pruning counts against the node as a leaf."""
        other, event = self.losses(node)
        return other * node.other_weight + event * node.event_weight

    def losses(self, node: Grown) -> tuple[float, float]:
        """The loss for a non-event and for an event that end in this node."""
        risk = node.risk
        if self.settings.prune == "brier":
            return risk * risk, (1 - risk) * (1 - risk)
        if risk > BETTER * self.costs.threshold:
            return self.costs.false_positive, 0.0
        return 0.0, self.costs.false_negative

    def grow(self, root: Grown, least_loss: float) -> list[Grown]:
        """Split until a limit is met. Nodes with no more than `least_loss` would be pruned, and stay whole."""
        nodes = [root]
        for node in nodes:
            if node.depth >= self.settings.depth or len(node.rows) < self.settings.min_parent:
                continue
            if self.loss(node) <= least_loss or (split := self.best_split(node)) is None:
                continue
            branch, undecided = self._branch(split.test, node.rows)
            rows, sums = self._grouped(node.rows, node.others, branch)
            first, second = sums[6] + sums[7], sums[8] + sums[9]
            if not first or not second:
                continue
            node.split, node.children = split, (len(nodes), len(nodes) + 1)
            node.otherwise, node.majority = int(second > first), max(first, second) / (first + second)
            if undecided:
                node.surrogates = self._surrogates(node, split.test, rows, sums)
                rows, sums = self._grouped(node.rows, node.others, self._settled(node, node.rows, branch))
            middle = int(sums[0] + sums[1])
            nodes.append(Grown(rows[:middle], int(sums[0]), sums[6], sums[7], node.depth + 1))
            nodes.append(Grown(rows[middle:], int(sums[2]), sums[8], sums[9], node.depth + 1))
            # New patients follow the larger branch, counting those whom the surrogates placed.
            if lead := nodes[-1].weight - nodes[-2].weight:
                node.otherwise = int(lead > 0)
        return nodes

    def descend(self, nodes: list[Grown], rows: Ints) -> Iterator[Ints]:
        """For each node in turn, those of `rows` that reach it."""
        arriving = {0: rows}
        for index, node in enumerate(nodes):
            rows = arriving.pop(index)
            yield rows
            if node.split is not None:
                branch, undecided = self._branch(node.split.test, rows)
                branch = self._settled(node, rows, branch) if undecided else branch
                arriving.update({child: rows[branch == way] for way, child in enumerate(node.children)})

    def best_split(self, node: Grown) -> Division | None:
        """The split with the greatest improvement, after a composite has paid for its further items."""
        plain = self.plain_splits(node, 1)
        found = self.composite_splits(node, 1, plain[0].score if plain else 0.0) or plain
        return found[0] if found else None

    def plain_splits(self, node: Grown, keep: int) -> list[Division]:
        """The best splits of the `keep` best predictors, best first."""
        return [self._division(*found) for found in self._splitter.splits(node.rows, node.others, keep)]

    def composite_splits(self, node: Grown, keep: int, bar: float = 0.0) -> list[Division]:
        """The best composites whose penalised improvement exceeds `bar`, best first."""
        events = len(node.rows) - node.others
        if not self.composites or not events or not node.others:
            return []
        other, event = (self._priors * [node.other_weight / node.others, node.event_weight / events]).tolist()
        terms = Terms(other, event, float(self.settings.min_child), self._item_penalty(node))
        wanted, least = (max(keep, _RESCORED), 0.0) if len(self._unequal) else (keep, bar)
        splits = [
            self._scored(rule, group, node)
            for rule, group in self.composites.best(node.rows, node.others, terms, least, wanted)
        ]
        splits.sort(key=lambda split: -round(self.penalised(split, node), 9))
        return [split for split in splits[:keep] if self.penalised(split, node) > bar]

    def penalised(self, split: Division, node: Grown) -> float:
        further_items = len(split.test.predictors) - 1 if isinstance(split.test, AtLeast) else 0
        return split.score - further_items * self._item_penalty(node)

    def impurity(self, node: Grown) -> float:
        """The node's Gini impurity per patient. An improvement divided by it is Pearson's chi-square."""
        other, event = self._priors * [node.other_weight, node.event_weight]
        return float(2 * other * event / (other + event) / len(node.rows))

    def surrogates(self, node: Grown) -> list[Division]:
        """The splits that imitate the node's own better than sending everyone with the majority does."""
        if node.surrogates is None and node.split is not None and self.settings.surrogates:
            branch, _ = self._branch(node.split.test, node.rows)
            node.surrogates = self._surrogates(
                node, node.split.test, *self._grouped(node.rows, node.others, branch)
            )
        return node.surrogates or []

    def _surrogates(self, node: Grown, test: Test, rows: Ints, sums: list[float]) -> list[Division]:
        if not self.settings.surrogates:
            return []
        first, placed, weight = int(sums[0] + sums[1]), int(sum(sums[:4])), sum(sums[6:10])
        own, bar = -1 if isinstance(test, AtLeast) else test.predictor, BETTER * node.majority * weight
        found = self._splitter.surrogates(rows, first, placed, own, bar, self.settings.surrogates)
        return [self._division(j, agreed / weight, *rest) for j, agreed, *rest in found]

    def _item_penalty(self, node: Grown) -> float:
        return self.settings.composites.near_tie * self.impurity(node) if self.settings.composites else 0.0

    def _grouped(self, rows: Ints, others: int, branch: Branches) -> tuple[Ints, list[float]]:
        """The rows by branch, and their sums as `group` gives them."""
        grouped = np.empty(len(rows), np.int64)
        group(rows, others, branch, self._unequal, grouped, self._sums)
        return grouped, self._sums.tolist()

    def _branch(self, test: Test, rows: Ints, branch: Branches | None = None) -> tuple[Branches, int]:
        """Each row's branch, from the test unless `branch` has it already; and how many still have none."""
        if branch is None:
            branch = np.empty(len(rows), np.int8)
            branch.fill(UNKNOWN)
        if isinstance(test, Intervals):
            edge, (codes, values, start, _) = test.cuts[0] - TIE * abs(test.cuts[0]), self.ranks
            return branch, follow_cut(
                codes, values, start, test.predictor, edge, test.branches[1], rows, branch
            )
        undecided = np.flatnonzero(branch == UNKNOWN)
        branch[undecided] = test.branch(self.cohort.x, rows[undecided])
        return branch, int(np.count_nonzero(branch == UNKNOWN))

    def _settled(self, node: Grown, rows: Ints, branch: Branches) -> Branches:
        """Place those whom the node's split cannot: by its surrogates, and then with the majority."""
        if all(self._branch(surrogate.test, rows, branch)[1] for surrogate in self.surrogates(node)):
            branch[branch == UNKNOWN] = node.otherwise
        return branch

    def _division(
        self, predictor: float, score: float, observed: float, below: float, over: float, lower_branch: float
    ) -> Division:
        """From a row of the last search's findings."""
        j = int(predictor)
        if self.ranks.nominal[j]:
            branches = np.full(len(self.cohort.schema.predictors[j].levels), UNKNOWN)
            codes = self.ranks.values_of(j).astype(np.int64)
            branches[codes] = self._splitter.space.branches[self.ranks.start[j] : self.ranks.start[j + 1]]
            return Division(Categories(predictor=j, branches=branches.tolist()), score, int(observed))
        ways = (1, 0) if lower_branch else (0, 1)
        test = Intervals(predictor=j, cuts=(below / 2 + over / 2,), on_cut="upper", branches=ways)
        return Division(test, score, int(observed), (below, over))

    def _scored(self, rule: AtLeast, group: tuple[int, ...], node: Grown) -> Division:
        """As `search` scores it, but with each patient's own weight."""
        rows, branch = node.rows, rule.branch(self.cohort.x, node.rows)
        placed = int(np.count_nonzero(branch != UNKNOWN))
        if placed < len(rows):
            rated = ~np.isnan(self.cohort.x[rows[:, None], group]).all(axis=1)
            rows, branch = rows[rated], branch[rated]
        weights = np.bincount(2 * (branch + 1) + self.event[rows], self.weight[rows], 6).reshape(3, 2)
        table = (weights[1:] + weights[0] / 2) * self._priors
        sides, risks = table.sum(axis=1), table[:, 1] / table.sum(axis=1)
        improvement = 2 * sides.prod() / sides.sum() * (risks[1] - risks[0]) ** 2
        return Division(rule, float(improvement), placed)
