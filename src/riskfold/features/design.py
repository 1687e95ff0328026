"""Learning a design: the inputs are filled, and then the terms are computed from them."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from riskfold.core.cohort import Cohort
from riskfold.core.exhibits import Note
from riskfold.core.schema import Predictor, Schema
from riskfold.core.splits import Split
from riskfold.core.types import Floats, Ints
from riskfold.features.imputation import MAX_ROUNDS, complete
from riskfold.features.terms import check_width, learn_terms
from riskfold.modelfile.design import Design
from riskfold.modelfile.filling import Filling, expand

#: How often a model goes through its regressions for a patient with several gaps.
_ROUNDS = 10

IMPUTATION = (
    "Missing predictors were filled once by chained ridge regressions (single imputation by conditional "
    "means), learned from the training patients alone and without the outcome. Products, powers, splines "
    "and interactions were computed from the filled values."
)


def learn_design(cohort: Cohort, regressions: bool = True) -> tuple[Design, Floats]:
    """The design and its training matrix.

    A nominal predictor has a column for each level but the first; an ordinal one counts in steps. A column
    that is constant, or known for fewer than five patients, is left out. Without `regressions`, a gap takes
    the mean.
    """
    schema, sources = cohort.schema, cohort.sources
    source, level = _columns(schema)
    found = complete(expand(sources, source, level), len(cohort), regressions, overwrite=True)
    kept = np.flatnonzero(found.scale)
    filling = Filling(
        source=source[kept].tolist(),
        level=level[kept].tolist(),
        centre=found.centre[kept],
        scale=found.scale[kept],
        imputed=tuple(np.searchsorted(kept, found.imputed).tolist()),
        regressions=found.regressions[:, np.append(kept, -1)],
        rounds=_ROUNDS if len(found.imputed) else 0,
        converged=found.converged,
    )
    if filling.imputed:
        z = filling.matrix(sources)
    else:
        z = found.z if len(kept) == len(source) else found.z.take(kept, axis=1)
    if not schema.has_terms:
        return Design(filling=filling), z
    terms, z = learn_terms(schema, sources, filling, z, cohort.keys)
    return Design(filling=filling, terms=terms), z


def inner_designs(cohort: Cohort) -> Callable[[Split], tuple[Floats, Floats]]:
    """Gives an inner fold's training and held-out matrices, as learned from its training patients."""
    schema, sources = cohort.schema, cohort.sources
    computed = [j for j, predictor in enumerate(schema.predictors) if predictor.rests_on]

    def with_terms(split: Split) -> tuple[Floats, Floats]:
        design, z = learn_design(cohort.take(split.train))
        return z, design.matrix(sources[split.test])

    splines = any(predictor.knots is not None for predictor in schema.predictors)
    if splines or schema.interactions or np.isnan(sources[:, computed]).any():
        return with_terms
    # Every formula is known already, so the columns need only be filled, and no design need be kept.
    x = expand(cohort.x, *_columns_of(schema.predictors))

    def matrices(split: Split) -> tuple[Floats, Floats]:
        z = complete(x[np.concatenate(split)], len(split.train), overwrite=True).z
        return z[: len(split.train)], z[len(split.train) :]

    return matrices


def selected_predictors(design: Design, slopes: Floats) -> Ints:
    """The predictors with a slope other than zero in any of their columns."""
    return np.array(sorted(design.predictors_in(np.flatnonzero(slopes).tolist())), dtype=np.int64)


def design_notes(design: Design, schema: Schema) -> tuple[Note, ...]:
    """What a reader should know about the final fit's design."""
    notes, filling, used = [], design.filling, set(design.source)
    if unused := [p.name for j, p in enumerate(schema.predictors) if j not in used]:
        reason = "These are the same for all but four patients or fewer, or are known for fewer than five"
        notes.append(Note(title="Predictors left out", caption=f"{reason}: {', '.join(unused)}."))
    notes += _spline_notes(design, schema) + _interaction_notes(design, schema)
    if filling.imputed and filling.converged:
        count = len({filling.source[c] for c in filling.imputed})
        caption = f"The chained regressions converged. Predictors with missing values: {count}."
        notes.append(Note(title="Imputation", caption=caption))
    elif filling.imputed:
        caption = (
            f"The imputed values were still moving after {MAX_ROUNDS} rounds. Look for predictors that "
            "nearly repeat each other, or that are missing for most patients."
        )
        notes.append(Note(title="Imputation did not converge", caption=caption, warning=True))
    return tuple(notes)


def _spline_notes(design: Design, schema: Schema) -> list[Note]:
    curves = {(p.source, p.knots) for parts in design.products.values() for p in parts if p.piece}
    sentences = [
        f"{schema.predictors[j].title} has knots at {', '.join(f'{knot:g}' for knot in knots)}."
        for j, knots in sorted(curves)
    ]
    sentences += [
        f"{predictor.title} has too few distinct values for a spline, and enters as a straight line."
        for j, predictor in enumerate(schema.predictors)
        if predictor.knots is not None and j in design.source and j not in dict(curves)
    ]
    if curves:
        sentences.append(
            "With knots t₁ to tₖ, and c(t) = max(x − t, 0)³, curve j is [c(tⱼ) − c(tₖ₋₁)(tₖ − tⱼ)/(tₖ − tₖ₋₁) "
            "+ c(tₖ)(tₖ₋₁ − tⱼ)/(tₖ − tₖ₋₁)] / (tₖ − t₁)²."
        )
    return [Note(title="Restricted cubic splines", caption=" ".join(sentences))] if sentences else []


def _interaction_notes(design: Design, schema: Schema) -> list[Note]:
    if not schema.interactions:
        return []
    index = {predictor.expression: j for j, predictor in enumerate(schema.predictors)}
    terms, short = {term.predictors: term for term in design.grouped()}, []
    for factors in schema.interactions:
        key = tuple(index[factor.expression] for factor in factors)
        own = [(terms.get((j,)), factor) for j, factor in zip(key, factors, strict=True)]
        full = math.prod(len(t.columns) - (0 if f.knots else len(t.nonlinear)) if t else 0 for t, f in own)
        if (kept := len(terms[key].columns) if key in terms else 0) < full:
            short.append(f"{' × '.join(schema.predictors[j].title for j in key)} has {kept} of {full} terms")
    caption = (
        f"{'; '.join(short)}. A combination that too few patients have gets no term of its own, and takes the "
        "separate effects of its parts."
    )
    return [Note(title="Interactions with empty or small cells", caption=caption)] if short else []


def _columns(schema: Schema) -> tuple[Ints, Ints]:
    """The source and level of each column that is filled."""
    return _columns_of(schema.sources, computed=False)


def _columns_of(sources: Sequence[Predictor], computed: bool = True) -> tuple[Ints, Ints]:
    counts, first = np.ones(len(sources), np.int64), np.full(len(sources), -1)
    for j, source in enumerate(sources):
        if source.rests_on and not computed:
            counts[j] = 0
        elif source.type == "nominal":
            counts[j], first[j] = max(len(source.levels) - 1, 0), 1
    check_width(total := int(counts.sum()))
    within = np.arange(total) - (counts.cumsum() - counts).repeat(counts)
    return np.arange(len(sources)).repeat(counts), first.repeat(counts) + within
