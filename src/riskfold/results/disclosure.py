"""Disclosure control of predictions. `protected` is applied to the findings before any figure is computed."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from riskfold.cohort.records import Records
from riskfold.core.estimate import Estimate
from riskfold.core.exhibits import Note
from riskfold.core.prediction import Prediction
from riskfold.core.privacy import SMALLEST_GROUP, WITHHELD, too_few, withheld
from riskfold.core.text import counted, listed
from riskfold.core.types import Bools, Ints
from riskfold.metrics.assessment import Assessment
from riskfold.metrics.risks import FEW_ON_ONE_SIDE
from riskfold.metrics.statistic import Statistics
from riskfold.results.groups import Groups, by_prediction, numbered
from riskfold.validation.findings import ModelFindings, OutcomeFindings

TOO_FEW = Estimate.undefined(WITHHELD)


def protected(findings: OutcomeFindings) -> OutcomeFindings:
    """Without external cohorts of a few patients, and with no prediction that sets a few patients apart."""
    external = {name: one for name, one in findings.external.items() if len(one.outcome) >= SMALLEST_GROUP}
    variants = {key: one if isinstance(one, str) else protected(one) for key, one in findings.variants.items()}
    models = {name: _protected_model(model, list(external)) for name, model in findings.models.items()}
    return replace(findings, external=external, models=models, variants=variants)


def _protected_model(model: ModelFindings, cohorts: Sequence[str]) -> ModelFindings:
    return replace(
        model,
        apparent=merged(model.apparent),
        folds=replace(model.folds, predictions=[merged(one) for one in model.folds.predictions]),
        left_out=model.left_out and merged(model.left_out),
        external={name: merged(one) for name, one in model.external.items() if name in cohorts},
    )


def protection_notes(findings: OutcomeFindings) -> list[Note]:
    """What `protected` does to these findings that a reader must know."""
    notes = [
        Note(
            title="An external cohort is too small to assess",
            caption=f"“{name}” has {counted(len(sample.outcome), 'patient')} with this outcome. Any figure "
            "would give their outcomes away.",
            topic="performance",
            warning=True,
        )
        for name, sample in findings.external.items()
        if len(sample.outcome) < SMALLEST_GROUP
    ]
    for name, model in findings.models.items():
        predictions = {"this study": model.apparent} | {f"“{key}”": p for key, p in model.external.items()}
        places = [
            place
            for place, one in predictions.items()
            if len(one) >= SMALLEST_GROUP and too_few(_own_groups(one).sizes).any()
        ]
        caption = (
            f"In {listed(places)}, a group holds under {SMALLEST_GROUP} patients, whose outcomes its figures "
            "would give away. They are assessed as members of the group that is nearest in risk."
        )
        title = f"A group of {name} is too small to assess"
        notes += [Note(title=title, caption=caption, topic="performance", warning=True)] * bool(places)
    return notes


def _answered(prediction: Prediction) -> Bools:
    known = np.any(~np.isnan(prediction.value.reshape(len(prediction), -1)), axis=1)
    return known if prediction.group is None else known | ~np.isnan(prediction.group)


def _own_groups(prediction: Prediction) -> Groups:
    """A rule's or a tree's groups. Any other model has one: the patients whom it answers."""
    if prediction.group is not None:
        return numbered(prediction.groups, prediction.group)
    return Groups(("answered",), _answered(prediction) - np.int64(1))


def merged(prediction: Prediction) -> Prediction:
    """The patients of a small group get the prediction of the group that is nearest in risk, and the two share
    a label. A few patients on one side of a threshold leave no classification, and a few answers leave none."""
    arrays = {name: array.copy() for name, array in prediction.arrays().items()}
    groups = _own_groups(prediction)
    if too_few(groups.sizes.sum()):
        return replace(prediction, **{name: array * np.nan for name, array in arrays.items()})  # type: ignore[arg-type]
    risk = np.nan_to_num(prediction.value.reshape(len(prediction), -1)[:, 0])
    while too_few(sizes := groups.sizes).any():
        small = int(np.argmin(np.where(sizes > 0, sizes, np.inf)))
        rows, others = groups.codes == small, np.flatnonzero((groups.codes != small) & (groups.codes >= 0))
        donor = others[np.argmin(np.abs(risk[others] - risk[rows].mean()))]
        for array in (*arrays.values(), risk):
            array[rows] = array[donor]
        host = int(groups.codes[donor])
        groups = groups.joined(host, small, " or ".join(groups.labels[k] for k in sorted((host, small))))
    if prediction.group is not None:
        arrays["group"] = np.where(groups.codes < 0, np.nan, groups.codes)
        return replace(prediction, **arrays, groups=groups.labels)  # type: ignore[arg-type]
    if prediction.predicted is not None and too_few(by_prediction(prediction).sizes).any():
        return replace(prediction, predicted=None)
    return prediction


def shareable(statistics: Statistics, folds: int | None, null: float | None = None) -> Assessment:
    """The figures. A late window of time, or the patients whom two models both answer, may be too few."""
    assessment = Assessment.of(statistics, folds, null=null)
    if too_few(assessment.patients):
        return _count_only(assessment)
    windows = [_count_only(window) if too_few(window.patients) else window for window in assessment.at]
    return assessment.model_copy(update={"at": windows}) if windows else assessment


def _count_only(assessment: Assessment) -> Assessment:
    blank: dict[str, object] = {key: None for key in ("events", "lost") if key in assessment}
    for key, value in assessment.items():
        if isinstance(value, Estimate):
            blank[key] = TOO_FEW
        elif isinstance(value, list):
            blank[key] = [_count_only(window) for window in value]
    return assessment.model_copy(update=blank | ({"groups": {}} if assessment.groups else {}))


def nearly_the_same(first: Records, second: Records) -> bool:
    """Whether to describe both sets of patients would describe the few by whom they differ."""
    return bool(too_few(len(np.setxor1d(first.rows, second.rows, assume_unique=True))))


def assess_parts(
    parts: Groups,
    predictions: Sequence[Prediction],
    assess: Callable[[Sequence[Prediction], Ints], Assessment],
) -> list[Assessment]:
    """A model's figures in each cluster or subgroup. `assess` is given the predictions and the part's rows.

    A part may be large enough, and yet hold a few patients of one of the model's groups, on one side of its
    threshold, or in a window of time. It then gives no figure that rests on those, and nor do as many other
    parts as it takes for the whole less the rest to tell nothing.
    """
    first = predictions[0]
    silent = unclassified = withheld(_crossed(parts, _own_groups(first)))
    if first.predicted is not None:
        unclassified = withheld(_crossed(parts, by_prediction(first)))
    risks_only = [replace(prediction, predicted=None) for prediction in predictions]
    found = [
        assess(risks_only if unclassified[index] else predictions, np.flatnonzero(parts.codes == index))
        for index in range(len(parts.labels))
    ]
    for window, its_parts in enumerate(zip(*(part.at for part in found), strict=True)):
        for index in np.flatnonzero(withheld(np.array([[part.patients] for part in its_parts]))):
            found[index].at[window] = _count_only(its_parts[index])
    for own in (found, *zip(*(part.at or part.by_level for part in found), strict=True)):
        if any(part.net_benefit and part.net_benefit.reason == FEW_ON_ONE_SIDE for part in own):
            for part in own:
                part.net_benefit = TOO_FEW
    return [_count_only(part) if hidden else part for part, hidden in zip(found, silent, strict=True)]


def _crossed(parts: Groups, groups: Groups) -> Ints:
    table = np.zeros((len(parts.labels), len(groups.labels) + 1), dtype=np.int64)
    np.add.at(table, (parts.codes, groups.codes), 1)
    return table[:, :-1]
