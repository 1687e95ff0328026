"""What each predictor does: its ratios, the tests of its terms, and its curve."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from riskfold.core.cohort import Cohort
from riskfold.core.estimate import Estimate
from riskfold.core.exhibits import INDENT, Exhibit, Table
from riskfold.core.schema import Schema
from riskfold.core.text import unit_text
from riskfold.core.types import Floats
from riskfold.methods.exhibits.coefficients import step_in_words
from riskfold.methods.exhibits.panels import EffectBand
from riskfold.methods.regression.effect_curves import Effect, effect_chart
from riskfold.methods.regression.inference import Inference, table_of_tests
from riskfold.methods.regression.profiles import Profiles, Setting

_UNSEEN = Estimate.undefined("too few patients have this combination")


class _Comparison(NamedTuple):
    title: str
    words: str
    one: Setting
    other: Setting


def effect_exhibits(inference: Inference, profiles: Profiles, train: Cohort) -> list[Exhibit]:
    """For each sum. Straight lines say no more than their slopes, so a model of those alone has no chart."""
    if not profiles.columns:
        return []
    family, exhibits = inference.family, list[Exhibit]()
    shaped = bool(profiles.design.products or profiles.followers)
    if not shaped:
        profiles = Profiles(profiles.design, train, as_measured=False)
    # Levels of one outcome are tested together, and events that have likelihoods of their own apart.
    for sums in [[k] for k in range(len(family.sums))] if family.partial else [list(range(len(family.sums)))]:
        exhibits += _tests(inference, profiles, sums, shaped)
    for k, of in enumerate(family.sums):
        if shaped:
            title = f"Effect of each predictor: {of}".removesuffix(": ")
            charts = effect_chart(profiles, _effect(inference, k), family.effect, family.exponential, title)
            exhibits += (chart.model_copy(update={"supplementary": k > 0}) for chart in charts)
        if shaped or family.exponential:
            exhibits.append(_ratios(inference, profiles, train.schema, k, shaped))
    return exhibits


def _weights(inference: Inference, differences: Floats, k: int) -> Floats:
    weights, width = np.zeros((len(differences), len(inference.coefficients))), differences.shape[1]
    weights[:, k * width : (k + 1) * width] = differences
    return weights


def _effect(inference: Inference, k: int) -> Effect:
    def effect(z: Floats, reference: Floats) -> EffectBand:
        value, _, margin = inference.margins(_weights(inference, z - reference, k))
        return EffectBand(value, value - margin, value + margin)

    return effect


def _comparisons(profiles: Profiles, shaped: bool) -> Iterator[_Comparison]:
    for j in profiles.columns:
        predictor, pairs = profiles.predictors[j], []
        if predictor.type == "nominal" or (predictor.levels and not profiles.is_straight(j)):
            first, *others = profiles.levels(j) or [0.0]
            pairs = [(_against(profiles, j, level, first), level, first) for level in others]
        elif profiles.is_straight(j):
            start = 0.0 if profiles.is_category(j) else profiles.typical[j]
            pairs = [(step_in_words(predictor), start + 1, start)]
        if shaped and not predictor.levels and (not predictor.flag or not pairs):
            low, _, high = (0, 0, 1) if predictor.flag else profiles.quartiles(j)
            pairs.append((f"{_against(profiles, j, high, low)} {unit_text(predictor.unit)}".strip(), high, low))
        for words, one, other in pairs:
            for setting in profiles.settings(profiles.crossed_with(j)):
                where = f", where {profiles.in_words(setting)}" * bool(setting)
                yield _Comparison(predictor.title, words + where, {**setting, j: one}, {**setting, j: other})


def _against(profiles: Profiles, j: int, one: float, other: float) -> str:
    return f"{profiles.value_in_words(j, one)} against {profiles.value_in_words(j, other)}"


def _ratios(inference: Inference, profiles: Profiles, schema: Schema, k: int, shaped: bool) -> Table:
    family, design, comparisons = inference.family, profiles.design, list(_comparisons(profiles, shaped))
    differences = profiles.matrix([c.one for c in comparisons]) - profiles.matrix(
        [c.other for c in comparisons]
    )
    labels = [(c.title, c.words) for c in comparisons]
    products = [
        c
        for c, movers in enumerate(profiles.movers)
        if len(movers) > 1 and all(profiles.is_straight(j) for j in movers)
    ]
    how = "a ratio of ratios" if family.exponential else "a difference of differences"
    labels += [(design.title(c, schema), f"interaction: {how}") for c in products]
    differences = np.vstack([differences, np.eye(len(design.source))[products] / design.scale])
    figures = inference.contrasts(_weights(inference, differences, k))
    for row, comparison in enumerate(comparisons):
        stepped = comparison.words.startswith("per step")
        if not (stepped or (profiles.is_seen(comparison.one) and profiles.is_seen(comparison.other))):
            figures[row] = _UNSEEN
    caption = "Each is adjusted for the other predictors."
    if shaped:
        caption += " Where two values of a number are compared, they are its rounded quartiles."
    intervals = "from the profile of the penalised likelihood" if inference.profile else "Wald’s"
    return Table(
        title=f"{family.effect}s: {family.sums[k]}".removesuffix(": "),
        caption=f"{caption} Intervals and p-values are {intervals}. {inference.caveat}".strip(),
        role="effects",
        columns=("Predictor", "Contrast", family.effect, "p"),
        rows=tuple(
            (*label, _shown(one, family.exponential), one.p) for label, one in zip(labels, figures, strict=True)
        ),
        formats={"p": "p"},
    )


def _shown(figure: Estimate, exponential: bool) -> Estimate:
    """The estimate and its interval alone; as ratios, if they are logarithms of those."""
    if figure.estimate is None:
        return figure
    ends = np.array([figure.estimate, figure.lower, figure.upper], dtype=float)
    with np.errstate(over="ignore"):
        return Estimate.of(*(np.exp(ends) if exponential else ends))


def _hypotheses(profiles: Profiles, shaped: bool) -> Iterator[tuple[str, list[int]]]:
    """Each row of the table of tests, and its columns. A lone slope's test is in the other tables."""
    movers = profiles.movers

    def parts(title: str, columns: list[int], **subsets: list[int]) -> Iterator[tuple[str, list[int]]]:
        yield title, columns
        for words, subset in subsets.items():
            if 0 < len(subset) < len(columns):
                yield INDENT + words, subset

    def subsets(columns: list[int], size: int) -> dict[str, list[int]]:
        return {
            "Non-linear part": [c for c in columns if profiles.is_curved(c)],
            "Interactions": [c for c in columns if len(movers[c]) > size],
        }

    for j, columns in profiles.columns.items():
        if shaped or len(columns) > 1:
            own = subsets(columns, 1) | {"Non-linear part": [c for c in columns if profiles.is_curved(c, j)]}
            yield from parts(profiles.predictors[j].title, columns, **own)
    for group in dict.fromkeys(tuple(sorted(own)) for own in movers if len(own) > 1):
        columns = [c for c, own in enumerate(movers) if own.issuperset(group)]
        title = " × ".join(profiles.predictors[j].title for j in group)
        yield from parts(title, columns, **subsets(columns, len(group)))
    if shaped:
        everything = list(range(len(movers)))
        yield from parts("All predictors", everything, **subsets(everything, 1))


def _tests(inference: Inference, profiles: Profiles, sums: list[int], shaped: bool) -> list[Table]:
    family, rows, found = inference.family, [], {}
    for title, columns in _hypotheses(profiles, shaped or len(sums) > 1):
        if (key := tuple(columns)) not in found:
            found[key] = inference.test(inference.places(columns, sums))
        rows.append((title, found[key]))
    caption = (
        f"{inference.test_name}. Each row asks whether the model would fit as well without those terms. A "
        "predictor’s row holds all its terms, with its interactions."
    )
    if any(map(profiles.is_curved, range(len(profiles.movers)))):
        caption += " A small p for the non-linear part means that a straight line would not do."
    if len(sums) > 1:
        caption += " All levels of the outcome are tested together."
    title = f"Tests of whole terms: {family.sums[sums[0]] * (len(sums) == 1)}".removesuffix(": ")
    placed = {"role": "effects", "supplementary": not shaped or sums[0] > 0}
    return [table_of_tests(title, caption, rows).model_copy(update=placed)] if rows else []
