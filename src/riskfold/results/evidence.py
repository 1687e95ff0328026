"""The numbers and exhibits of the analyses that refit a model many times."""

from collections.abc import Iterator, Sequence

import numpy as np

from riskfold import metrics
from riskfold.core.estimate import Estimate
from riskfold.core.exhibits import Cell, Chart, Exhibit, Note, Panel, Series, Table
from riskfold.core.privacy import SMALLEST_GROUP
from riskfold.metrics.assessment import NAMES, Assessment, in_words
from riskfold.results.content import (
    CorrectedFigure,
    Instability,
    LearningPoint,
    ModelResults,
    Optimism,
    PermutationTest,
    TransferFigures,
)
from riskfold.results.leading import leading_figures
from riskfold.validation.evidence import ENOUGH_EXCEEDANCES
from riskfold.validation.findings import Bootstrap, Evidence, Headline, ModelFindings, Permutations, Transfer


def add_evidence(results: ModelResults, findings: ModelFindings, evidence: Evidence) -> None:
    if evidence.permutations:
        results.exhibits.append(_permutations(results, evidence.permutations))
    if any(evidence.learning_curve.values()):
        results.exhibits.append(_learning_curve(results, evidence.learning_curve))
    if evidence.bootstrap and evidence.bootstrap.test:
        results.exhibits.append(_optimism(results, findings, evidence.bootstrap))
        results.exhibits += _instability(results, findings, evidence.bootstrap)
    if evidence.transfers:
        results.exhibits.append(_transfers(results, evidence.transfers))
    if evidence.failed_fits:
        results.evidence.failed_fits = evidence.failed_fits
        caption = (
            f"{evidence.failed_fits:,} of the fits for these analyses failed. The figures rest on the others."
        )
        results.exhibits.append(Note(title="Failed refits", caption=caption, topic="evidence"))


def _permutations(results: ModelResults, test: Permutations) -> Exhibit:
    count, name = len(test.null), in_words(test.statistic)
    results.evidence.permutation = PermutationTest(
        statistic=test.statistic, observed=test.observed, permutations=count, p=test.p
    )
    null = test.null[np.isfinite(test.null)]
    low, high = min([*null, test.observed]), max([*null, test.observed])
    # A model without a usable predictor gives the same figure every time, but for rounding.
    margin = 0.01 * (high - low < 1e-9)
    heights, edges = np.histogram(null, bins=30, range=(low - margin, high + margin))
    series = (
        Series(
            label="Permuted outcomes", style="bars", x=tuple((edges[:-1] + edges[1:]) / 2), y=tuple(heights)
        ),
        Series(label="Real outcomes", style="dashed", x=(test.observed,) * 2, y=(0, heights.max())),
    )
    return Chart(
        title="Permutation test of the whole search",
        caption=f"p = {test.p:.2g} from {count:,} permutations. Each repeats all selection and tuning in one "
        f"repeat of cross-validation, in which the real outcomes give {test.observed:.3f}. Permuting stops "
        f"early once {ENOUGH_EXCEEDANCES} permutations have done as well.",
        topic="evidence",
        panels=(Panel(x_label=f"Cross-validated {name}", y_label="Permutations", series=series),),
    )


def _mean(figures: Sequence[Headline], name: str) -> float:
    finite = [figure[name] for figure in figures if np.isfinite(figure[name])]
    return float(np.mean(finite)) if finite else np.nan


def _learning_curve(results: ModelResults, curve: dict[int, list[Headline]]) -> Exhibit:
    names = list(next(figures for figures in curve.values() if figures)[0])[:2]
    means = {name: tuple(_mean(figures, name) for figures in curve.values()) for name in names}
    results.evidence.learning_curve = [
        LearningPoint.model_validate(
            {"training_patients": size, **{name: Estimate.of(means[name][k]) for name in names}}
        )
        for k, size in enumerate(curve)
    ]
    return Chart(
        title="Learning curve",
        caption="Cross-validated performance when each training fold is cut down at random. A curve that is "
        "still improving at its right end says that more patients would give a better model.",
        topic="evidence",
        panels=tuple(
            Panel(
                x_label="Training patients",
                y_label=in_words(name),
                series=(
                    Series(x=tuple(curve), y=means[name]),
                    Series(x=tuple(curve), y=means[name], style="points"),
                ),
                y_range=_whole_range(name, means[name]),
            )
            for name in names
        ),
    )


def _whole_range(name: str, values: Sequence[float]) -> tuple[float, float]:
    """From no skill or no error, so that noise is not magnified."""
    low, high = np.nanmin([*values, 0.5 if name == "auc" else 0.0]), np.nanmax([*values, 0.01])
    return float(low), 1.0 if name == "auc" else float(1.15 * high)


def optimism(apparent: Headline, bootstrap: Bootstrap) -> dict[str, CorrectedFigure]:
    """Efron's correction: what refits lose, on average, from their own sample to the cohort."""
    found = {}
    for name, value in apparent.items():
        losses = [
            {name: own[name] - test[name]} for own, test in zip(bootstrap.training, bootstrap.test, strict=True)
        ]
        lost = _mean(losses, name)
        found[name] = CorrectedFigure(
            apparent=Estimate.of(value), optimism=Estimate.of(lost), corrected=Estimate.of(value - lost)
        )
    return found


def _optimism(results: ModelResults, findings: ModelFindings, bootstrap: Bootstrap) -> Exhibit:
    assert findings.cohort.outcome is not None
    found = optimism(findings.cohort.outcome.headline([findings.apparent]), bootstrap)
    results.evidence.optimism = Optimism(resamples=len(bootstrap.test), **found)
    return Table(
        title="Bootstrap optimism",
        caption=f"The whole fit, with its tuning, was repeated in {len(bootstrap.test):,} bootstrap "
        "samples. Optimism is a refit's figure on its own sample minus that on the cohort, on average, and "
        "so is negative for an error.",
        topic="evidence",
        columns=("Measure", "Apparent", "Optimism", "Corrected"),
        rows=tuple((in_words(name), *figures.values()) for name, figures in found.items()),
    )


def _instability(results: ModelResults, findings: ModelFindings, bootstrap: Bootstrap) -> Iterator[Exhibit]:
    """For a time to event, in its first window. That may lie past follow-up, where no model answers."""
    final = findings.apparent.value.reshape(len(findings.apparent), -1)[bootstrap.followed, 0]
    refits = np.array(bootstrap.predictions)
    if np.isnan(refits - final).all():
        return
    change = float(np.nanmean(np.abs(refits - final)))
    results.evidence.instability = Instability(mean_absolute_change=Estimate.of(change))
    order = np.argsort(final)[: np.isfinite(final).sum()]
    bins = np.array_split(order, max(1, min(10, len(order) // (2 * SMALLEST_GROUP))))
    centres = np.array([final[rows].mean() for rows in bins])
    shifts = [np.nanpercentile((refits - final)[:, rows], [2.5, 50, 97.5]) for rows in bins]
    lower, middle, upper = (np.transpose(shifts) + centres).round(3)
    assert findings.cohort.outcome is not None
    outcome = findings.cohort.outcome
    what = f"chance of “{outcome.levels[0]}”" if outcome.levels else outcome.wording.prediction
    x = tuple(centres.round(3))
    yield Chart(
        title=f"How much a patient's {what} varies over refits",
        caption=f"Had another sample of the same size been drawn, a patient's predicted {what} would differ by "
        f"{change:.3f} on average. The band holds 95% of those differences, for patients grouped by "
        "the final model's.",
        topic="evidence",
        panels=(
            Panel(
                x_label=f"The final model's {what}",
                y_label=f"The refits' {what}",
                series=(Series(x=x, y=tuple(middle), lower=tuple(lower), upper=tuple(upper)),),
                reference="diagonal",
            ),
        ),
    )


def _transfers(results: ModelResults, transfers: Sequence[Transfer]) -> Exhibit:
    names: list[str] = []
    shown: list[tuple[tuple[Cell, ...], dict[str, Estimate]]] = []
    for transfer in transfers:
        where = {"column": transfer.column, "trained_on": transfer.trained_on, "tested_on": transfer.tested_on}
        assessment = (
            Assessment()
            if transfer.prediction is None
            else metrics.assess(transfer.outcome, [transfer.prediction])
        )
        results.evidence.transfer.append(TransferFigures(**where, **assessment))
        figures = leading_figures(assessment)
        names = names or list(figures)
        shown.append(((*where.values(), len(transfer.outcome)), figures))
    failed = Estimate.undefined("the model could not be fitted to that group")
    return Table(
        title="Trained on one subgroup, tested on another",
        caption="The whole fit was repeated in each subgroup alone. Smaller training sets account for some of "
        "any loss: compare with the learning curve.",
        topic="transport",
        columns=("By", "Trained on", "Tested on", "Patients", *names),
        rows=tuple((*cells, *(figures.get(name, failed) for name in names)) for cells, figures in shown),
        formats={name.words: "percent" for name in NAMES.values() if name.percent and name.words in names},
    )
