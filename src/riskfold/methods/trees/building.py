"""From a grown tree to the block that is stored."""

import math
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from riskfold.core.cohort import Cohort
from riskfold.core.privacy import too_few
from riskfold.core.types import Floats
from riskfold.expressions.evaluator import TIE
from riskfold.metrics.proportions import wilson
from riskfold.modelfile.tree import UNKNOWN, Group, Node, Test, Tree, route
from riskfold.outcomes import Binary

LOW_RISK = Group(label="low risk", call=0)
HIGH_RISK = Group(label="high risk", call=1)
NOT_PREDICTABLE = Group(label="not predictable", call=None)


class Branching(NamedTuple):
    """Where a node sends its patients, as in `Node`. A leaf's is empty."""

    children: tuple[int, ...] = ()
    tests: tuple[Test, ...] = ()
    otherwise: int = UNKNOWN
    worth: tuple[float, ...] = ()


LEAF = Branching()


def counted_node(patients: int, events: int, branching: Branching = LEAF) -> Node:
    """A node whose risk is its share of events, with the Wilson interval."""
    onward = branching._asdict() if branching.children else {}
    return Node(patients=patients, events=events, risk=wilson(events, patients), **onward)


def count_nodes(branchings: Sequence[Branching], train: Cohort) -> list[Node]:
    """Send the training patients down the tree, and give each node its counts, risk and interval.

    Risks honour censoring weights, and their intervals use Kish's effective sample size. A leaf with too
    few patients to describe gives them to a neighbour, and shares its risk: its parent less its siblings
    would describe them otherwise. An empty node takes its parent's risk.
    """
    outcome = train.outcome_as(Binary)
    y, weight = outcome.y, outcome.weight
    leaf = route(branchings, train.x)
    placed = leaf != UNKNOWN
    parts = (np.ones(len(y)), y, weight, weight * y, weight**2)
    sums = np.array([np.bincount(leaf[placed], part[placed], len(branchings)) for part in parts], float).T
    hosts = _merge_small_leaves(branchings, sums)
    for index in reversed(range(len(branchings))):
        for child in branchings[index].children:
            sums[index] += sums[child]
    nodes: list[Node] = []
    parent = {child: index for index, branching in enumerate(branchings) for child in branching.children}
    for index, (patients, events, total, event_weight, squares) in enumerate(sums.tolist()):
        if index and not patients:
            patients, events, risk = 0, 0, nodes[parent[index]].risk
        else:
            scale = total / squares if squares else 0.0
            risk = wilson(event_weight * scale, total * scale)
        nodes.append(Node(patients=patients, events=events, risk=risk, **branchings[index]._asdict()))
    for small, host in reversed(hosts):
        nodes[small] = nodes[small].model_copy(update={"risk": nodes[host].risk})
    return nodes


def _merge_small_leaves(branchings: Sequence[Branching], sums: Floats) -> list[tuple[int, int]]:
    """Move each small leaf's `sums`, which start with its patients, to the smaller of the leaves beside it.
    Returns each such leaf with the one that took its patients, in the order of moving."""
    leaves, waiting, hosts = [], [0], []
    while waiting:
        index = waiting.pop()
        waiting += reversed(branchings[index].children)
        leaves += [index] if sums[index, 0] else []
    while len(leaves) > 1 and too_few(sums[leaves, 0]).any():
        place = int(np.argmin(sums[leaves, 0]))
        small = leaves.pop(place)
        host = min(leaves[max(place - 1, 0) : place + 1], key=lambda leaf: sums[leaf, 0])
        sums[host] += sums[small]
        sums[small] = 0
        hosts.append((small, host))
    return hosts


def group_leaves(nodes: Sequence[Node], group_of: Callable[[float], Group]) -> Tree:
    """The tree in which each leaf has the group that `group_of` gives for its risk. Groups rise in risk."""
    risks = {index: node.risk.estimate or 0.0 for index, node in enumerate(nodes) if not node.children}
    groups: dict[Group, int] = {}
    grouped = list(nodes)
    for index in sorted(risks, key=risks.__getitem__):
        number = groups.setdefault(group_of(risks[index]), len(groups))
        grouped[index] = nodes[index].model_copy(update={"group": number})
    return Tree(nodes=tuple(grouped), groups=tuple(groups))


def round_cut(below: float, above: float, on_cut: Literal["lower", "upper"]) -> float:
    """The roundest number that separates two neighbouring values; of several, the nearest to halfway.

    It divides the training patients as any cut between the two would, without repeating a patient's digits.
    """
    middle = below / 2 + above / 2
    coarsest = -math.floor(math.log10(max(abs(below), abs(above)))) - 1
    for digits in range(coarsest, coarsest + 13):
        nearest, step = round(middle, digits), 10.0**-digits
        # The neighbours are farther from halfway, so they can only serve if the nearest almost does.
        if abs(nearest - middle) > above - below + 2 * TIE * abs(nearest):
            continue
        for cut in (nearest, round(nearest - step, digits), round(nearest + step, digits)):
            edge = cut + TIE * abs(cut) if on_cut == "lower" else cut - TIE * abs(cut)
            if below <= edge < above if on_cut == "lower" else below < edge <= above:
                return cut + 0.0
    return middle
