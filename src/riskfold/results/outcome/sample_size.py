"""The patients that each model needed, beside those that it had."""

from riskfold.core.exhibits import Cell, Exhibit, Note, Table
from riskfold.metrics.assessment import NAMES, Assessment
from riskfold.modelfile.coverage import followed
from riskfold.results.content import ModelResults, NeededPatients
from riskfold.validation.findings import OutcomeFindings


def sample_size(findings: OutcomeFindings, results: dict[str, ModelResults]) -> list[Exhibit]:
    """Riley's minimum for each model that was fitted here, with a warning where the cohort falls short."""
    outcome, patients = findings.development.outcome, len(findings.development.outcome)
    rows: list[tuple[Cell, ...]] = []
    short: dict[tuple[int, int], list[str]] = {}
    for name, model in findings.models.items():
        schema = model.cohort.schema
        # Of a model made elsewhere, only a slope is learned here, beside the intercept.
        markers = len(followed(model.model.block)) or bool(schema.markers)
        parameters = 1 if model.method.origin else schema.slopes + markers
        if model.automatic or not model.method.learns or not parameters:
            continue
        figure = (results[name].performance.cross_validated or Assessment()).defined(outcome.discrimination)
        if not (size := outcome.needed_patients(parameters, figure.estimate if figure else None)):
            continue
        results[name].evidence.sample_size = NeededPatients(
            required=size.required, patients=patients, parameters=parameters, r2=size.r2, criteria=size.criteria
        )
        binding = max(size.criteria, key=size.criteria.__getitem__)
        rows.append((name, parameters, size.r2, patients, size.required, binding))
        if patients < size.required:
            short.setdefault((parameters, size.required), []).append(name)
    if not rows:
        return []
    assumed = outcome.wording.assumed_r2.format(NAMES[outcome.discrimination].words)
    caption = (
        f"The criteria of Riley et al. (2020), for a regression on all the candidate predictors. {assumed} "
        "Penalties lessen overfitting but do not remove the need; trees and searches tend to need more."
    )
    columns = ("Model", "Candidate parameters", "Assumed R²", "Patients", "Patients needed", "Needed for")
    exhibits: list[Exhibit] = [
        Table(
            title="Minimum sample size",
            caption=caption,
            topic="evidence",
            role="sample_size",
            columns=columns,
            rows=tuple(rows),
        )
    ]
    if short:
        needs = "; ".join(
            f"{required:,} for {' and '.join(names)} ({count} candidate parameter{'s' * (count > 1)})"
            for (count, required), names in short.items()
        )
        text = (
            f"There are {patients:,} patients, and Riley's criteria ask for {needs}. Expect the model and its "
            "predictions to change noticeably with another sample."
        )
        exhibits.append(
            Note(title="Too few patients", caption=text, topic="evidence", role="sample_size", warning=True)
        )
    return exhibits
