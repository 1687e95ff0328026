"""A smooth model as curves with bands, and as tables from which it can be computed."""

import numpy as np

from riskfold.core.cohort import Cohort
from riskfold.core.estimate import Estimate
from riskfold.core.exhibits import INDENT, Chart, Exhibit, Note, Table
from riskfold.core.rounding import down_to, round_step, up_to
from riskfold.core.text import with_unit
from riskfold.core.types import Floats
from riskfold.features.design import design_notes
from riskfold.methods.exhibits.panels import EffectBand, effect_panel
from riskfold.methods.smooth.effects import EffectCurve, effects_of
from riskfold.methods.smooth.fitting import SmoothModel
from riskfold.methods.smooth.wording import LATE_EVENTS
from riskfold.metrics.proportions import Z95

#: Curves in the main part of the report, and in all.
_LEADING, _MOST = 9, 60
#: A category with more levels is tabulated, and not drawn.
_MOST_LEVELS = 30


def smooth_exhibits(model: SmoothModel, train: Cohort) -> tuple[Exhibit, ...]:
    effects = effects_of(model, train)
    exhibits: list[Exhibit] = list(design_notes(model.block.design, train.schema))
    for k in range(len(model.sums) if effects else 0):
        covariance = model.sums[k].covariance()
        exhibits += _charts(model, k, effects, covariance)
        exhibits += _blank_table(model, k, train, covariance)
    if effects:
        exhibits += [
            _points_table(model, effects, train),
            *_risk_table(model, train),
            *_pairs_note(model, train),
        ]
    return tuple(exhibits)


def _of_sum(model: SmoothModel, k: int) -> str:
    return f": {model.family.sums[k]}" if model.family.sums[k] else ""


def _charts(model: SmoothModel, k: int, effects: list[EffectCurve], covariance: Floats) -> list[Chart]:
    family, slopes = model.family, model.sums[k].slopes
    panels = []
    for effect in effects[:_MOST]:
        if len(effect.labels) <= _MOST_LEVELS:
            bands, unit = (
                {"": EffectBand(*effect.band(slopes, covariance))},
                "" if effect.labels else effect.predictor.unit,
            )
            panel = effect_panel(effect.at, bands, family.effect, family.exponential, unit, effect.labels)
            panels.append(panel.model_copy(update={"title": effect.predictor.title}))
    if not panels:
        return []
    ends = np.array([end for panel in panels for end in panel.series[0].lower + panel.series[0].upper], float)
    limits = float(np.nanmin(ends)), float(np.nanmax(ends))
    panels = [panel.model_copy(update={"y_range": limits}) for panel in panels]
    caption = (
        "Each value is compared with the predictor's average effect, the others being held as they are, with a "
        "95% credible band. The predictors that matter most come first. Effects are shrunk for prediction, so "
        "they understate associations. A curve is flat beyond its ends."
    )
    title = f"The effect of each predictor{_of_sum(model, k)}"
    charts = [
        Chart(
            title=title, caption=caption, panels=tuple(panels[:_LEADING]), role="effects", supplementary=k > 0
        )
    ]
    if rest := tuple(panels[_LEADING:]):
        title = f"The effects of weaker predictors{_of_sum(model, k)}"
        charts.append(Chart(title=title, caption=caption, panels=rest, supplementary=True))
    return charts


def _blank_table(model: SmoothModel, k: int, train: Cohort, covariance: Floats) -> list[Table]:
    if not (blanks := model.smooth.shapes.blanks):
        return []
    family, rows = model.family, []
    for c, j in enumerate(blanks, len(model.smooth.owners)):
        figures = model.sums[k].slopes[c] + np.array([0, -Z95, Z95]) * np.sqrt(covariance[c, c])
        estimate = Estimate.of(*(np.exp(figures) if family.exponential else figures))
        rows.append((train.schema.sources[j].title, estimate))
    caption = (
        "In these patients, whether a value was recorded said something about the outcome, and the model uses "
        "that. It reflects who was measured here, and may not hold elsewhere: `blanks = false` leaves it out. "
        "Of predictors that are blank together, the first carries the effect."
    )
    title = f"The effect of a blank{_of_sum(model, k)}"
    return [Table(title=title, caption=caption, columns=("Blank", family.effect), rows=tuple(rows))]


def _points_table(model: SmoothModel, effects: list[EffectCurve], train: Cohort) -> Table:
    family, slopes = model.family, np.array([one.slopes for one in model.sums])
    blanks = {train.schema.sources[j].name: c for c, j in enumerate(model.smooth.shapes.blanks)}
    nothing = ("",) * len(slopes)
    rows: list[tuple[str | float | None, ...]] = []
    if family.constants and len(family.constants) <= len(slopes):
        rows.append(("Intercept", *(part.intercept for part in model.block.sums[: len(slopes)])))
    else:
        rows += [(name, value) for name, value in zip(family.constants, model.constants.tolist(), strict=True)]
    for effect in effects[:_MOST]:
        rows.append((with_unit(effect.predictor.title, effect.predictor.unit), *nothing))
        labels = effect.labels or [f"{value:.4g}".replace("-", "−", int(value < 0)) for value in effect.at]
        points = (effect.rows @ slopes[:, effect.columns].T).tolist()
        rows += [(INDENT + label, *own) for label, own in zip(labels, points, strict=True)]
        if (c := blanks.get(effect.predictor.name)) is not None:
            rows.append((f"{INDENT}Blank", *slopes[:, len(model.smooth.owners) + c].tolist()))
    heads = tuple(name or family.scale.capitalize() for name in family.sums)
    caption = (
        f"Add up a patient's entries for the {family.scale}. Between two values, read along a straight line; "
        "beyond the ends, take the end. A blank that is not listed adds nothing."
    )
    if len(effects) > _MOST or model.block.design.products or slopes.shape[1] > model.smooth.z.shape[1]:
        caption += " The model has further terms, which are in the model file."
    if model.aimed:
        caption += f" {LATE_EVENTS}"
    return Table(
        title="The model as a table",
        caption=caption,
        columns=("Predictor and value", *heads),
        rows=tuple(rows),
        formats=dict.fromkeys(heads, "precise"),
        role="specification",
        supplementary=True,
    )


def _risk_table(model: SmoothModel, train: Cohort) -> list[Table]:
    """For a time to event with one cause. With two, a risk follows from both sums."""
    outcome = train.outcome
    if outcome is None or (windows := outcome.reported_windows) is None or len(model.block.sums) > 1:
        return []
    eta = model.sums[0].eta - model.sums[0].intercept
    low, high = np.quantile(eta, [0.02, 0.98])
    step = round_step(max(high - low, 0.1) / 12)
    totals = np.arange(down_to(low, step), up_to(high, step) + step / 2, step).round(6)
    z = np.zeros((len(totals), len(model.sums[0].slopes)))
    risks = model.block.response.predict(totals[None], z, windows).value
    heads = tuple(f"Risk {outcome.window_words(k)}" for k in range(len(windows)))
    return [
        Table(
            title="From the sum to the risk",
            columns=("Sum", *heads),
            rows=tuple(map(tuple, np.column_stack([totals, risks]).tolist())),
            formats=dict.fromkeys(heads, "percent"),
            role="specification",
            supplementary=True,
        )
    ]


def _pairs_note(model: SmoothModel, train: Cohort) -> list[Note]:
    assert model.block.shapes is not None
    pairs, owners, sentences = model.block.shapes.pairs, model.smooth.owners, []
    for pair, slope in zip(pairs, model.sums[0].slopes[len(model.sums[0].slopes) - len(pairs) :], strict=True):
        first, second = (train.schema.predictors[owners[effect.columns[0]]].title for effect in pair.effects)
        way = "more" if slope > 0 else "less"
        sentences.append(f"Where {first} raises the prediction, {second} matters {way}.")
    caption = f"{' '.join(sentences)} The curves show each effect where the other is at its average."
    return [Note(title="Interactions that the model found", caption=caption, role="effects")] if pairs else []
