"""Imputations that are compatible with the model's terms (Bartlett, Seaman, White and Carpenter, 2015).

A missing value's distribution is its chained equation times the model's own likelihood of that patient's
outcome. So the equations propose values, the model's splines and interactions are computed from them, and the
likelihood accepts or rejects them, patient by patient, by Metropolis and Hastings's rule.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

import numpy as np

from riskfold.core.schema import Schema
from riskfold.core.types import Bools, Floats, Ints
from riskfold.features.chained.equations import ClassEquation, draw_normal
from riskfold.features.chained.proposals import Layout, Parameters, propose
from riskfold.features.chained.transformations import Transformations
from riskfold.features.chained.variables import PIECES, Classes, Number, form_of
from riskfold.modelfile.design import Design

#: What may be left of the starting values halfway to the first imputation. The shapes settle after them.
_OF_START = 0.002
#: A correlation r between successive imputations takes about 2 r / count off their variance: at most this.
_OFF_VARIANCE, _MOST_CORRELATION = 0.01, 0.25
_FEWEST_ROUNDS, _MOST_ROUNDS = 3, 60
#: A round has enough fresh proposals for the average patient to accept this many, within limits.
_MOVES, _MOST_PROPOSALS = 1.5, 20
_SHORTEST_STRIDE = 0.02


class OutcomeModel(Protocol):
    #: How many patients each stands for.
    weight: Floats
    #: (patients, clusters but one): standardised flags of the clusters that have effects of their own.
    sites: Floats

    def draw(self, z: Floats, rows: Ints, rng: np.random.Generator) -> Callable[[Floats], Floats]:
        """Draws parameters, given the design's matrix `z`. The result gives the log likelihood under them of
        each patient in `rows`, for any such matrix of theirs, up to a constant of the patient's own."""


def incomplete_sources(design: Design, sources: Floats) -> list[int]:
    """Those with a gap that matters to the model."""
    gappy = design.gaps(sources).sum(axis=0)
    return [j for j in dict.fromkeys(design.filling.source) if gappy[j]]


def imputations(
    design: Design, schema: Schema, sources: Floats, model: OutcomeModel, count: int, rng: np.random.Generator
) -> Iterator[Floats]:
    """So many complete matrices of the design. They come from one chain, some rounds apart."""
    chain = _Chain(design, schema, sources, model, rng)
    gaps = np.isnan(sources[:, incomplete_sources(design, sources)])
    for _ in range(2 * _rounds(gaps, _OF_START)):
        chain.advance(tune=True)
    yield chain.z
    between = _rounds(gaps, min(_OFF_VARIANCE * count / 2, _MOST_CORRELATION))
    for _ in range(count - 1):
        for _ in range(between):
            chain.advance(tune=False)
        yield chain.z


def _rounds(gaps: Bools, correlation: float) -> int:
    """A chain forgets at the rate of the share of information that is missing. That is taken to be the share
    of patients who would lack one of two variables as incomplete as the worst."""
    rate = 1 - (1 - gaps.mean(axis=0).max()) ** 2
    return min(max(math.ceil(math.log(correlation) / math.log(rate)), _FEWEST_ROUNDS), _MOST_ROUNDS)


class _State(NamedTuple):
    """The rows of the patients with a gap."""

    working: Floats
    sources: Floats
    z: Floats
    log_likelihood: Floats


class _Chain:
    def __init__(
        self, design: Design, schema: Schema, sources: Floats, model: OutcomeModel, rng: np.random.Generator
    ) -> None:
        self._design, self._model, self._rng = design, model, rng
        incomplete = [j for j in dict.fromkeys(design.filling.source) if np.isnan(sources[:, j]).any()]
        gaps = np.isnan(sources[:, incomplete])
        forms = [form_of(schema.sources[j], sources[:, j]) for j in incomplete]
        self._sources = np.array(sources, order="C")
        for j, gap in zip(incomplete, gaps.T, strict=True):
            self._sources[gap, j] = rng.choice(sources[~gap, j], gap.sum())
        self.z = design.from_completed(self._sources)
        known, groups = _known_columns(design, sources, self.z, model.sites)
        own = [form.working(self._sources[:, j]) for j, form in zip(incomplete, forms, strict=True)]
        self._working = np.ascontiguousarray(np.hstack([known, *own]))
        self._gappy = np.flatnonzero(gaps.any(axis=1))
        self._layout = layout = Layout.of(incomplete, forms, known.shape[1], gaps[self._gappy])
        ties = [_ties(self._working, groups, gap) for gap in gaps.T]
        self._equations = {
            v: ClassEquation(form, self._working, slice(*layout.first_column[v : v + 2]), model.weight, ties[v])
            for v, form in enumerate(forms)
            if isinstance(form, Classes)
        }
        self._numbers = np.flatnonzero(np.diff(layout.first_class) == 0)
        self._number_ties = [ties[v] for v in self._numbers]
        self._shapes = Transformations([form for form in forms if isinstance(form, Number)], model.weight)
        self._parameters: Parameters | None = None
        self._proposals, self._strides = 2, np.full(len(self._gappy), 0.5)

    def advance(self, tune: bool) -> None:
        """One round: new parameters given the values, and then new values given the parameters.

        A patient with an unusual outcome rejects nearly all fresh values, so short steps are proposed too.
        """
        self._parameters = parameters = self._draw_equations()
        rows, accepted = self._gappy, 0.0
        log_likelihood = self._model.draw(self.z, rows, self._rng)
        working, sources, z = (whole.take(rows, axis=0) for whole in (self._working, self._sources, self.z))
        state = _State(working, sources, z, log_likelihood(z))
        for _ in range(self._proposals):
            state, moved = self._try(state, parameters, log_likelihood, np.zeros(0))
            accepted += np.count_nonzero(moved) / len(rows)
            if len(self._numbers):
                state, moved = self._try(state, parameters, log_likelihood, self._strides)
                if tune:
                    self._strides = np.clip(self._strides * np.where(moved, 1.25, 0.8), _SHORTEST_STRIDE, 1)
        if tune:
            self._proposals = min(math.ceil(_MOVES * self._proposals / max(accepted, 1e-3)), _MOST_PROPOSALS)
        self.z = self.z.copy()
        self._working[rows], self._sources[rows], self.z[rows] = state.working, state.sources, state.z

    def _try(
        self, old: _State, parameters: Parameters, log_likelihood: Callable[[Floats], Floats], strides: Floats
    ) -> tuple[_State, Bools]:
        """Proposes values to every patient with a gap. Returns what they then have, and who accepted."""
        layout, rng, gaps = self._layout, self._rng, len(self._layout.variable)
        working, sources, scratch = old.working.copy(), old.sources.copy(), np.empty(len(layout.score) + 2)
        # Going through the gaps in either direction makes the proposal reversible, as the rule needs.
        noise, chance, backwards = rng.standard_normal(gaps), rng.random(gaps), bool(rng.random() < 0.5)
        propose(layout, parameters, working, sources, noise, chance, strides, backwards, scratch)
        z = self._design.from_completed(sources)
        new = _State(working, sources, z, log_likelihood(z))
        accepted = old.log_likelihood - new.log_likelihood < rng.standard_exponential(len(z))
        stay = (~accepted).nonzero()[0]
        for proposed, before in zip(new, old, strict=True):
            proposed[stay] = before.take(stay, axis=0)
        return new, accepted

    def _draw_equations(self) -> Parameters:
        layout, working, width = self._layout, self._working, self._working.shape[1]
        slopes, spread, level = np.zeros((width, width)), np.zeros(len(layout.source)), 0 * layout.score
        table = np.zeros((len(spread), 2 * PIECES + 1))
        if len(numbers := self._numbers):
            columns, shapes = layout.first_column[numbers], self._shapes
            if last := self._parameters:
                means = last.slopes[columns] @ working.T
                working.T[columns] = shapes.draw(working.T[columns], means, last.spread[numbers], self._rng)
            table[numbers] = shapes.table()
            slopes[columns], spread[numbers] = draw_normal(
                working, self._model.weight, columns, self._number_ties, self._rng
            )
        for v, equation in self._equations.items():
            classes, own = slice(*layout.first_class[v : v + 2]), slice(*layout.first_column[v : v + 2])
            level[classes], slopes[own, equation.helpers] = equation.draw(
                working, self._sources[:, layout.source[v]], self._rng
            )
        return Parameters(slopes, spread, level, table)


def _known_columns(
    design: Design, sources: Floats, z: Floats, sites: Floats
) -> tuple[Floats, list[tuple[Ints, Ints]]]:
    """Ones, the complete variables, the terms made from those alone, and the sites; and for each category,
    its columns and each patient's level."""
    filling, complete = design.filling, np.isnan(sources).sum(axis=0) == 0
    own = np.flatnonzero(complete[list(filling.source)])
    computed = [
        c
        for c in range(len(design.source))
        if (c in design.products or design.source[c] not in filling.source)
        and all(complete[part.source] for part in design.parts(c))
    ]
    known = np.column_stack([np.ones(len(z)), filling.matrix(sources)[:, own], z[:, computed], sites])
    source = np.array(filling.source, dtype=np.int64)[own]
    groups = [1 + np.flatnonzero(source == j) for j in np.unique(source)]
    groups += [np.arange(known.shape[1] - sites.shape[1], known.shape[1])] if sites.size else []
    categories = [group for group in groups if len(group) > 1 or _is_flag(known[:, group[0]])]
    return known, [(group, (known[:, group] > 0) @ np.arange(1, len(group) + 1)) for group in categories]


def _is_flag(column: Floats) -> bool:
    return bool(((column == column.min()) | (column == column.max())).all())


def _ties(working: Floats, groups: list[tuple[Ints, Ints]], gap: Bools) -> Floats:
    """Where a variable is known for nobody in a category, such as a site, that is taken as an average one."""
    ties = []
    for group, level in groups:
        for unseen in np.flatnonzero((np.bincount(level, ~gap) == 0) & (np.bincount(level) > 0)):
            columns = working[:, group]
            ties.append(np.zeros(working.shape[1]))
            ties[-1][group] = columns[np.argmax(level == unseen)] - columns[~gap].mean(axis=0)
    return np.array(ties).reshape(len(ties), working.shape[1])
