"""Cost-complexity pruning, and its choice by cross-validation."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TypeVar

import numpy as np

from riskfold.core.errors import FitError
from riskfold.core.splits import Resampling, Split
from riskfold.core.types import Floats, Ints
from riskfold.methods.cart.grow import Grower, Grown
from riskfold.methods.cart.splits import BETTER
from riskfold.methods.inner import cross_validate

#: The least `cp` that inner validation tries by default.
LEAST_CP = 0.001
#: A split that removes less than this share of the root's loss differs from none only by rounding.
_NO_GAIN = 1e-12

Cost = TypeVar("Cost", float, Floats)


@dataclass(frozen=True)
class Subtrees:
    """The nested subtrees, from the root alone up. Losses are shares of the root's.

    Subtree i is the best for any complexity parameter from `cp[i]` up to `cp[i - 1]`.
    """

    cp: Floats
    splits: Ints
    loss: Floats
    #: From inner validation, if there was any.
    held_out: Floats | None = None
    standard_error: Floats | None = None
    chosen: int = -1


@dataclass(frozen=True)
class Pruned:
    nodes: list[Grown]
    path: Subtrees
    #: The root's loss per patient, which turns the path's shares into scores.
    root_loss: float


def complexities(nodes: list[Grown], gains: list[float]) -> list[float]:
    """For each node, the cost per split from which it is a leaf or gone: Breiman's weakest-link sequence.

    From the leaves up, a split is pooled with the strongest splits below it for as long as they raise its
    mean gain, since it is worth keeping for their sake.
    """
    complexity = [0.0] * len(nodes)
    pools: dict[int, list[tuple[float, int]]] = {}
    for index in reversed(range(len(nodes))):
        if children := nodes[index].children:
            below = sorted(pools.pop(children[0], []) + pools.pop(children[1], []))
            gain, splits = gains[index], 1
            while below and below[-1][0] > gain / splits:
                mean, count = below.pop()
                gain, splits = gain + mean * count, splits + count
            complexity[index] = gain / splits
            pools[index] = [*below, (gain / splits, splits)]
    for index, node in enumerate(nodes):
        for child in node.children:
            complexity[child] = min(complexity[child], complexity[index])
    return complexity


def _gains(grower: Grower, nodes: list[Grown], scale: float = 1.0) -> list[float]:
    """The loss that each node's split removes, in units of `scale`."""
    losses = [grower.loss(node) for node in nodes]
    return [
        (loss - losses[node.children[0]] - losses[node.children[1]]) / scale if node.children else 0.0
        for loss, node in zip(losses, nodes, strict=True)
    ]


def grow_and_prune(grower: Grower, inner: Resampling) -> Pruned:
    """The tree of the whole cohort, pruned at the given `cp`, or else as inner validation chooses."""
    settings = grower.settings
    root = grower.root(np.arange(len(grower.cohort)))
    scale = grower.loss(root) or 1.0
    least = min(settings.cp or (LEAST_CP,))
    nodes = grower.grow(root, least * scale)
    gains = _gains(grower, nodes, scale)
    complexity = complexities(nodes, gains)
    path = _path(complexity, gains, grower.loss(root) / scale, settings.cp)
    if len(path.cp) > 1 and (settings.cp is None or len(set(settings.cp)) > 1):
        # Each subtree is stood for by the geometric middle of the range in which it is the best.
        typical = path.cp if settings.cp else np.r_[np.inf, np.sqrt(path.cp[1:] * path.cp[:-1])]
        held_out, error = _validate(grower, inner, typical * scale)
        best = held_out.argmin()
        chosen = int((held_out <= BETTER * held_out[best] + settings.standard_errors * error[best]).argmax())
        path = replace(path, held_out=held_out / scale, standard_error=error / scale, chosen=chosen)
    return Pruned(_subtree(nodes, complexity, _bar(float(path.cp[path.chosen]))), path, scale / len(root.rows))


def _validate(grower: Grower, inner: Resampling, costs: Floats) -> Floats:
    """The total held-out loss at each of the descending `costs` per split, and its standard error."""
    repeats = []
    for scored in cross_validate(grower.cohort, inner, lambda fold: held_out_loss(grower, fold.split, costs)):
        if not scored:
            raise FitError(
                "Inner validation needs at least two groups of patients. Give a single `cp` instead."
            )
        total, squares = np.sum([sums for _, sums in scored], axis=0)
        repeats.append([total, np.sqrt(np.maximum(squares - total**2 / len(grower.cohort), 0))])
    return np.mean(repeats, axis=0)


def held_out_loss(grower: Grower, split: Split, costs: Floats) -> Floats:
    """The sum of the held-out patients' losses at each cost, and that of their squares.

    The fold grows its own tree, composite search and all. Its costs shrink with its share of the patients.
    """
    sums = np.zeros((2, len(costs)))
    fold_costs = costs * grower.weight[split.train].sum() / len(grower.cohort)
    nodes = grower.grow(grower.root(split.train), fold_costs[-1])
    # A node is a leaf from the first cost that keeps its parent's split until the first that keeps its own.
    complexity = np.array(complexities(nodes, _gains(grower, nodes)))
    until = np.searchsorted(-_bar(fold_costs), -complexity, side="right")
    since = np.zeros(len(nodes), dtype=np.int64)
    for index, (node, rows) in enumerate(zip(nodes, grower.descend(nodes, split.test), strict=True)):
        since[list(node.children)] = until[index]
        if len(rows) and since[index] < until[index]:
            other, event = grower.losses(node)
            loss = grower.weight[rows] * np.where(grower.event[rows], event, other)
            sums[:, since[index] : until[index]] += [[loss.sum()], [loss @ loss]]
    return sums


def _bar(cp: Cost) -> Cost:
    """A split is kept at this cost if its complexity is over the bar."""
    return BETTER * cp + _NO_GAIN


def _path(
    complexity: list[float], gains: list[float], root: float, given: tuple[float, ...] | None
) -> Subtrees:
    """A row for each of several `given` values; otherwise one for each subtree."""
    cp = sorted(set(given or (LEAST_CP,)), reverse=True)
    if len(cp) == 1:
        steps = [*sorted({value for value in complexity if value > _bar(cp[0])}, reverse=True), *cp]
        cp = [step for step, following in pairwise(steps) if step > _bar(following)] + cp
    waiting, kept, loss, splits, losses = sorted(zip(complexity, gains, strict=True)), 0, root, [], []
    for bar in map(_bar, cp):
        while waiting and waiting[-1][0] > bar:
            kept, loss = kept + 1, loss - waiting.pop()[1]
        splits.append(kept)
        losses.append(loss)
    return Subtrees(np.array(cp, np.float64), np.array(splits), np.array(losses))


def _subtree(nodes: list[Grown], complexity: list[float], bar: float) -> list[Grown]:
    """The root, and the children of the splits that are kept, changed in place and numbered anew."""
    order = [0]
    for index in order:
        node = nodes[index]
        if complexity[index] > bar:
            children, node.children = node.children, (len(order), len(order) + 1)
            order += children
        else:
            node.split, node.children, node.surrogates = None, (), None
    return [nodes[index] for index in order]
