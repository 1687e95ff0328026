"""What any method's fit has to say: its parameters, what it selected and chose, and its failures."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from riskfold.core.estimate import Estimate
from riskfold.core.exhibits import Cell, Chart, Exhibit, Note, Panel, Series, Table
from riskfold.core.recipe import Recipe
from riskfold.core.schema import Predictor, knot_count
from riskfold.core.text import counted
from riskfold.expressions.syntax import names, parse
from riskfold.methods.contract import Choice
from riskfold.modelfile.coverage import followed
from riskfold.modelfile.file import StoredBlock
from riskfold.modelfile.tree import Tree
from riskfold.results.content import InnerScores, ModelResults
from riskfold.results.outcome.parameters import parameter_tables
from riskfold.validation.findings import ModelFindings

MOST_BARS = 25
MOST_CAUSES = 3


def describe_model(model: ModelFindings, recipe: Recipe) -> ModelResults:
    """All but its performance."""
    schema, used = model.cohort.schema, _used(model)
    times = {
        one.timepoint: recipe.timepoints[one.timepoint].at for one in used if one.timepoint in recipe.timepoints
    }
    variables = len(_named_in(used)) + len(followed(model.model.block))
    titles = {one.expression: one.title for one in schema.sources}
    results = ModelResults(
        method=model.method_name,
        long_name=model.method.long_name,
        automatic=model.automatic,
        learns=model.method.learns,
        description=model.method.description(),
        on_missing=model.method.on_missing,
        not_shipped=model.method.not_shipped,
        simplifies=model.method.simplifies,
        references=list(model.method.cited()),
        predictors=[predictor.name for predictor in schema.predictors],
        markers=[marker.name for marker in schema.markers],
        variables=sorted(_named_in((*schema.predictors, *schema.markers))),
        labels={one.name: one.label for one in (*schema.predictors, *schema.markers) if one.label},
        splines={one.title: knot_count(one.knots) for one in schema.predictors if one.knots is not None},
        interactions=[
            [titles.get(one.expression, one.expression) for one in group] for group in schema.interactions
        ],
        on_imputations=model.fit.on_missing,
        timepoint=max(times.items(), key=lambda pair: pair[1], default=None),
        incomplete=int(np.isnan(model.cohort.x).any(axis=1).sum()),
        constant=model.is_constant,
        complexity=(variables, model.method.flexibility),
        threshold=model.model.threshold,
        parameters=model.fit.parameters,
        rules=list(model.fit.rules),
        folds=model.attempted,
        failed_folds=dict(Counter(model.failures).most_common()),
    )
    if isinstance(model.model.block, Tree):
        # It takes the plain predictors.
        results.splines, results.interactions = {}, []
    if model.automatic and results.incomplete:
        # They are the prediction equation's, and intervals would pass them off as associations.
        results.parameters = {
            key: Estimate(estimate=one.estimate, reason=one.reason) for key, one in results.parameters.items()
        }
    if not model.automatic:
        own = model.method.describe(model.cohort, model.fit, model.folds)
        # A method that has its own table of parameters, or its own account of selection, gives that instead.
        # A note on how to read the parameters is no table of them.
        given = [one for one in (*model.fit.exhibits, *own) if one.kind != "note" or one.role == "selection"]
        taken = {exhibit.role for exhibit in given} & {"parameters", "selection"}
        general = [
            *parameter_tables(model, results.parameters),
            *_selection(model, results),
            *_choices(model, results),
        ]
        general = [exhibit for exhibit in general if exhibit.role not in taken]
        results.exhibits = [*_failures(results), *model.fit.exhibits, *general, *own]
    return results


def _named_in(predictors: Sequence[Predictor]) -> set[str]:
    """A score counts once, however many items it has; a condition counts each variable that it names."""
    return {name for one in predictors for name in names(parse(one.expression))}


def _used(model: ModelFindings) -> Sequence[Predictor]:
    schema, block = model.model.schema, model.model.block
    if not isinstance(block, StoredBlock):
        return schema.predictors
    return [schema.predictors[j] for j in block.used() if j < len(schema.predictors)]


def _failures(results: ModelResults) -> list[Exhibit]:
    if not results.failed_folds:
        return []
    causes = [f"{cause.rstrip('.')} ({count})." for cause, count in results.failed_folds.items()]
    text = (
        f"{sum(results.failed_folds.values())} of {results.folds} folds failed. Their patients have no "
        f"prediction in that repeat, which can flatter the figures. {' '.join(causes[:MOST_CAUSES])}"
    )
    return [Note(title="Failed folds", caption=text, topic="performance", warning=True)]


def _selection(model: ModelFindings, results: ModelResults) -> list[Exhibit]:
    selections = [refit.selected for refit in model.folds.refits if refit.selected is not None]
    if not selections:
        return []
    counts = Counter(name for selected in selections for name in dict.fromkeys(selected))
    shares = {name: count / len(selections) for name, count in counts.most_common()}
    results.evidence.selection = shares | {name: 0.0 for name in results.predictors if name not in shares}
    shown, final = list(shares)[:MOST_BARS], set(model.fit.selected or ())
    series = tuple(
        Series(label=label, style="bars", x=tuple(places), y=tuple(100 * shares[shown[k]] for k in places))
        for label, kept in (("In the final model", True), ("Not in it", False))
        if (places := [k for k, name in enumerate(shown) if (name in final) == kept])
    )
    title = "How often each predictor is selected"
    titles = {predictor.name: predictor.title for predictor in model.cohort.schema.predictors}
    labels = tuple(titles.get(name, name) for name in shown)
    if len(shown) < 2:
        only = (
            f"Only {labels[0]} was selected, in {counts[shown[0]]}"
            if shown
            else "No predictor was selected in any"
        )
        return [Note(title=title, role="selection", caption=f"{only} of the {len(selections)} folds.")]
    rarer, never = len(shares) - len(shown), len(results.evidence.selection) - len(shares)
    caption = (
        f"Over the {len(selections)} cross-validation folds. Folds share most of their patients, so another "
    )
    caption += "sample would differ more than they do." + f" Selected less often: {rarer} more." * bool(rarer)
    caption += f" Never selected: {counted(never, 'predictor')}." * bool(never)
    panel = Panel(
        y_label="Folds (%)",
        series=series,
        categories=labels,
        horizontal=True,
        stacked=True,
        y_range=(0, 100),
    )
    always = min(shares.values()) == 1
    return [Chart(title=title, role="selection", caption=caption, panels=(panel,), supplementary=always)]


def _choices(model: ModelFindings, results: ModelResults) -> list[Exhibit]:
    final = model.fit.choice
    if final is None:
        return []
    folds = [refit.choice for refit in model.folds.refits if refit.choice is not None]
    rows = [_setting(name, value, folds) for name, value in final.settings.items()]
    inner = [choice.score for choice in folds if np.isfinite(choice.score)]
    scores = {
        "final": Estimate.of(final.score),
        "inner": Estimate.of(float(np.mean(inner)))
        if inner
        else Estimate.undefined("there were no outer folds"),
        "outer": _outer_score(model, final.figure),
    }
    chosen = {str(name): str(value) for name, value, _ in rows}
    results.evidence.inner = InnerScores(criterion=final.criterion, settings=chosen, **scores)
    settings = Table(
        title="Settings chosen by inner validation",
        caption=f"The criterion is the {final.criterion}. Each outer fold makes its own choice.",
        columns=("Setting", "Final model", "In the outer folds")[: 2 + bool(folds)],
        rows=tuple(row[: 2 + bool(folds)] for row in rows),
    )
    beside = Table(
        title="Inner score beside the outer",
        caption="The inner score is the best of a search, and so tends to flatter. Report the outer.",
        topic="evidence",
        columns=("Criterion", "Inner, final model", "Inner, mean of the outer folds", "Outer (held out)"),
        rows=((final.criterion, *scores.values()),),
        supplementary=True,
    )
    return [
        table for table, shown in ((settings, rows), (beside, scores["outer"].estimate is not None)) if shown
    ]


def _setting(name: str, final: Any, folds: Sequence[Choice]) -> tuple[Cell, ...]:
    values = [choice.settings[name] for choice in folds if name in choice.settings]
    counts = Counter(map(_words, values))
    if len(counts) > 4 and all(isinstance(value, int | float | np.number) for value in values):
        low, middle, high = map(_words, np.quantile(values, [0.25, 0.5, 0.75], method="nearest"))
        return name, _words(final), f"median {middle}; middle half {low} to {high}"
    common = [f"{value} ({count / len(values):.0%})" for value, count in counts.most_common(4)]
    return name, _words(final), "; ".join(common) + "; others" * (len(counts) > 4)


def _words(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"
    if isinstance(value, list | tuple):
        return ", ".join(map(_words, value))
    return str(value).lower() if isinstance(value, bool) else str(value)


def _outer_score(model: ModelFindings, key: str) -> Estimate:
    """The held-out value of the figure that inner validation used."""
    outcome, repeats = model.cohort.outcome, model.folds.predictions
    if outcome is None or not repeats:
        return Estimate.undefined("there were no outer folds")
    if key == "loss":
        return Estimate.of(float(np.mean([outcome.loss(prediction) for prediction in repeats])))
    if not key or (found := outcome.statistics(repeats).get(key)) is None:
        return Estimate.undefined("held-out predictions do not give this criterion; see the performance tables")
    return Estimate.of(found.value)
