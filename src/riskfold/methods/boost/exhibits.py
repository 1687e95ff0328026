"""What a boosted model does: its stopping, its predictors and their effects, and its optimism."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from riskfold.core.cohort import Cohort
from riskfold.core.exhibits import Cell, Chart, Exhibit, Note, Panel, Series, Table
from riskfold.core.privacy import SMALLEST_GROUP
from riskfold.core.schema import Predictor
from riskfold.core.text import with_unit
from riskfold.core.types import Bools, Floats
from riskfold.methods.boost.dependence import Effects
from riskfold.methods.boost.fitting import Boosted
from riskfold.methods.boost.notes import FoldNotes, selected_by_parameter
from riskfold.methods.contract import CrossValidation
from riskfold.methods.exhibits.panels import percent_bars
from riskfold.modelfile.additive import Additive
from riskfold.outcomes import Score

_PARAMETERS = ("Location", "Scale")
#: By response: the location and the scale in words.
_AXES = {
    "beta": ("Mean, in points", "Scale (σ)"),
    "normal": ("Mean, in points", "SD, in points"),
    "negative_binomial": ("Mean, in points", "Size (larger is less spread)"),
}
#: Each figure's name, and its sign if optimism is to be positive.
_OPTIMISM = {
    "pseudo_r2": ("Pseudo R²", 1),
    "rmse_logit": ("RMSE, logit scale", -1),
    "rmse": ("RMSE, in points", -1),
}
_MOST_BARS = 25
_NO_CAUSE = "These are associations in the model, not effects of changing a patient's value."


def stopping(boosted: Boosted) -> list[Exhibit]:
    if boosted.inner_loss is None or not np.isfinite(boosted.inner_loss).any():
        return []
    loss, chosen = boosted.inner_loss, boosted.iterations
    shown = np.unique(np.linspace(0, np.sqrt(len(loss) - 1), 80) ** 2 // 1).astype(np.int64)
    series = (
        Series(x=tuple(shown), y=tuple(loss[shown])),
        Series(label=f"Chosen: {chosen:,}", style="points", x=(chosen,), y=(loss[chosen],)),
    )
    panel = Panel(x_label="Iterations", y_label="Held-out loss per patient", series=series)
    caption = "The negative log-likelihood in the final model's inner folds. Boosting stops where it is least."
    return [
        Chart(title="Choice of the number of iterations", caption=caption, panels=(panel,), supplementary=True)
    ]


def cap_warning(final: bool, folds: Sequence[FoldNotes], cap: int) -> list[Exhibit]:
    capped = sum(fold.capped for fold in folds)
    where = ["the final model"] * final + [f"{capped:,} of {len(folds):,} cross-validation folds"] * bool(
        capped
    )
    if not where:
        return []
    caption = (
        f"The held-out loss was least at the cap of {cap:,} iterations in {' and in '.join(where)}. "
        "Effects may be shrunk too far there: raise `max_iterations`."
    )
    # A flat loss ends at the cap by chance now and then, which is no cause for alarm.
    serious = final or capped > len(folds) / 5
    return [Note(title="Boosting reached its cap on iterations", caption=caption, warning=serious)]


def selection(names: Sequence[str], final: Bools, folds: Sequence[FoldNotes]) -> list[Exhibit]:
    if not folds or not names:
        return []
    shares = np.mean([fold.selected for fold in folds], axis=0)
    order = np.lexsort((-shares[1], -shares[0]))
    shown = order[:_MOST_BARS]
    percents = dict(zip(_PARAMETERS, 100 * shares[:, shown], strict=True))
    panel = percent_bars("Folds", [names[j] for j in shown], percents)
    caption = (
        f"The share of the {len(folds):,} refitted models in which a predictor's line or spline updated the "
        "location (the expected score) or the scale (its spread) at least once."
    )
    table = Table(
        title="Selection frequency by predictor and parameter",
        columns=("Predictor", *_PARAMETERS, "In the final model"),
        rows=tuple(
            (names[j], *shares[:, j], " and ".join(np.array(["location", "scale"])[final[:, j]]) or "no")
            for j in order
        ),
        formats=dict.fromkeys(_PARAMETERS, "percent"),
        supplementary=True,
    )
    return [
        Chart(title="How often each predictor is selected", role="selection", caption=caption, panels=(panel,)),
        table,
    ]


@dataclass(frozen=True)
class _Curve:
    """One predictor's partial dependence. The arrays but `values` are (2, values)."""

    index: int
    predictor: Predictor
    values: Floats
    final: Floats
    #: Over the refitted models: the mean, and the 2.5th and 97.5th percentiles.
    refits: tuple[Floats, Floats, Floats] | None
    #: The places in `values` of a low, a middling and a high one, or of the commonest levels.
    typical: list[int]

    @property
    def levels(self) -> tuple[str, ...]:
        return self.predictor.levels or (("no", "yes") if self.predictor.flag and len(self.values) == 2 else ())

    @property
    def axis(self) -> str:
        return with_unit(self.predictor.title, self.predictor.unit)

    def label(self, place: int) -> str:
        return self.levels[place] if self.levels else f"{self.values[place]:z.6g}"

    def reach(self, p: int) -> float:
        """How far parameter p moves between typical values."""
        return float(np.ptp((self.final if self.refits is None else self.refits[0])[p, self.typical]))

    def panel(self, p: int, y_label: str, y_range: tuple[float, float]) -> Panel:
        x = tuple(self.values)
        series = [
            Series(
                label="Final model", style="points" if self.levels else "dashed", x=x, y=tuple(self.final[p])
            )
        ]
        if self.refits is not None:
            mean, lower, upper = (tuple(part[p]) for part in self.refits)
            series.insert(
                0,
                Series(
                    label="Refitted models",
                    style="points" if self.levels else "line",
                    x=x,
                    y=mean,
                    lower=lower,
                    upper=upper,
                ),
            )
        return Panel(
            x_label=self.axis, y_label=y_label, series=tuple(series), categories=self.levels, y_range=y_range
        )


def _curve(j: int, cohort: Cohort, effects: Effects, folds: Sequence[FoldNotes]) -> _Curve:
    predictor, known = cohort.schema.predictors[j], np.sort(cohort.x[~np.isnan(cohort.x[:, j]), j])
    values, final = effects.on_parameters(j)
    if predictor.type == "nominal" or len(values) == 2:
        counts = (known[:, None] == values).sum(axis=0)
        typical = np.argsort(-counts, kind="stable")[:4]
    else:
        edge = min(max(len(known) // 20, SMALLEST_GROUP), len(known) // 2)
        typical = np.abs(values[:, None] - known[[edge, len(known) // 2, -1 - edge]]).argmin(axis=0)
    refits = None
    if folds:
        found = np.array([fold.curve(j, values, predictor.levels) for fold in folds])
        found = np.where(np.isnan(found).all(axis=0), final, found)
        refits = (np.nanmean(found, axis=0), *np.nanpercentile(found, [2.5, 97.5], axis=0))
    return _Curve(j, predictor, values, final, refits, sorted(set(typical.tolist())))


def dependence(block: Additive, cohort: Cohort, folds: Sequence[FoldNotes], most: int) -> list[Exhibit]:
    """A table of every predictor in the final model, and charts of the `most` that matter most."""
    effects = Effects(block, cohort)
    in_final = selected_by_parameter(block, len(cohort.schema.predictors))
    used = np.any([in_final, *(fold.selected for fold in folds)], axis=0)
    curves = [_curve(j, cohort, effects, folds) for j in sorted(set(block.design.source)) if used[:, j].any()]
    exhibits: list[Exhibit] = []
    bands = " Bands and whiskers hold 95% of the refitted models; they are not confidence intervals." * bool(
        folds
    )
    for p, axis in enumerate(_AXES[block.response.kind]):
        shown = sorted((c for c in curves if used[p, c.index]), key=lambda c: -c.reach(p))[:most]
        if shown:
            drawn = np.hstack([part[p] for c in shown for part in (c.final, *(c.refits or ()))])
            margin = 0.05 * np.ptp(drawn) + 1e-6
            panels = tuple(c.panel(p, axis, (drawn.min() - margin, drawn.max() + margin)) for c in shown)
            name = _PARAMETERS[p].lower()
            caption = (
                f"The {name}, averaged over patients, with one predictor set to each value in turn, for "
                f"those that move it most.{bands} {_NO_CAUSE}"
            )
            exhibits.append(
                Chart(title=f"Partial dependence of the {name}", caption=caption, role="effects", panels=panels)
            )
    curves.sort(key=lambda c: -c.reach(0))
    if included := [c for c in curves if in_final[:, c.index].any()]:
        exhibits.append(_dependence_table(included, _AXES[block.response.kind]))
    if included and most and (scores := effects.response.scores) is not None:
        exhibits.append(_probabilities(included[:most], effects, scores))
    return exhibits


def _dependence_table(curves: Sequence[_Curve], axes: tuple[str, str]) -> Table:
    rows: list[tuple[Cell, ...]] = []
    for curve in curves:
        labels = " / ".join(map(curve.label, curve.typical))
        found = (
            " / ".join(f"{value:#.3g}".rstrip(".") for value in part[curve.typical]) for part in curve.final
        )
        rows.append((curve.axis, labels, *found))
    return Table(
        title="Partial dependence on every selected predictor",
        caption=(
            "The final model's location and scale at a low, a middling and a high value of each predictor "
            "(near the 5th, 50th and 95th percentiles), or at its commonest levels."
        ),
        columns=("Predictor", "Set to", *axes),
        rows=tuple(rows),
        supplementary=True,
    )


def _probabilities(curves: Sequence[_Curve], effects: Effects, scores: Floats) -> Chart:
    panels = []
    for curve in curves:
        found = effects.on_probabilities(curve.index, curve.values[curve.typical])
        series = tuple(
            Series(label=curve.label(place), x=tuple(scores), y=tuple(100 * chances))
            for place, chances in zip(curve.typical, found, strict=True)
        )
        panels.append(Panel(title=curve.axis, x_label="Score", y_label="Probability (%)", series=series))
    caption = (
        "The final model's probability of each score, averaged over patients, with one predictor set to "
        f"each of a few typical values. {_NO_CAUSE}"
    )
    return Chart(
        title="Partial dependence of the score's probabilities",
        caption=caption,
        panels=tuple(panels),
        supplementary=True,
    )


def optimism(score: Score, validation: CrossValidation, folds: Sequence[FoldNotes]) -> list[Exhibit]:
    """Each refitted model on its own training patients, against the same model on its held-out ones."""
    tested = [
        (
            fold.training,
            score.take(refit.test).headline([validation.predictions[refit.repeat].take(refit.test)]),
        )
        for refit, fold in zip(validation.refits, folds, strict=True)
        if len(refit.test) >= SMALLEST_GROUP
    ]
    rows: list[tuple[Cell, ...]] = []
    panels = []
    for key, (name, sign) in _OPTIMISM.items():
        pairs = np.array([(train.get(key, np.nan), test.get(key, np.nan)) for train, test in tested]).reshape(
            -1, 2
        )
        pairs = pairs[np.isfinite(pairs).all(axis=1)]
        if len(pairs) < 2:
            continue
        gaps = sign * (pairs[:, 0] - pairs[:, 1])
        rows.append(
            (
                name,
                len(gaps),
                *pairs.mean(axis=0),
                gaps.mean(),
                gaps.std(ddof=1),
                *np.percentile(gaps, [2.5, 97.5]),
            )
        )
        counts, edges = np.histogram(gaps, bins=min(25, 3 + len(gaps) // 8))
        series = Series(style="bars", x=tuple((edges[1:] + edges[:-1]) / 2), y=tuple(counts))
        panels.append(Panel(x_label=f"Optimism: {name}", y_label="Folds", series=(series,)))
    if not rows:
        return []
    caption = (
        "How much better each refitted model does on its training patients than on its held-out ones. A fold "
        "holds few patients, so the spread is wide, and its pseudo R² runs higher than the pooled figure."
    )
    columns = (
        "Measure",
        "Folds",
        "Training",
        "Held out",
        "Optimism",
        "SD",
        "2.5th percentile",
        "97.5th percentile",
    )
    return [
        Table(
            title="Optimism, fold by fold",
            caption=caption,
            topic="evidence",
            columns=columns,
            rows=tuple(rows),
            supplementary=True,
        ),
        Chart(
            title="Spread of optimism over the folds",
            caption="Above zero, a model did better on its training patients.",
            topic="evidence",
            panels=tuple(panels),
            supplementary=True,
        ),
    ]
