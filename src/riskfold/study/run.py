"""A run: plan, validate, analyse, write."""

import gc
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from os import PathLike
from pathlib import Path

from riskfold.core.errors import StudyError
from riskfold.predicting import FittedModel
from riskfold.study.assembling import assemble
from riskfold.study.finished import Models, Run, not_shipped
from riskfold.study.outputs import model_files, output_files
from riskfold.study.patient_tables import all_predictions
from riskfold.study.plan import Plan, make_plan, plan_variants
from riskfold.study.progress import progress_bars
from riskfold.study.settings import StudySource, load_study
from riskfold.validation.checkpoints import Checkpoints
from riskfold.validation.evidence import with_evidence
from riskfold.validation.loop import validate, with_variants
from riskfold.validation.runner import Runner
from riskfold.validation.workers import open_workers
from riskfold.writing.folder import open_folder


@contextmanager
def _collecting_seldom() -> Iterator[None]:
    """The records of thousands of columns would set off several searches of all memory for garbage."""
    usual = gc.get_threshold()
    gc.set_threshold(usual[0] and max(usual[0], 100_000))
    try:
        yield
    finally:
        gc.set_threshold(*usual)


@_collecting_seldom()
def run(
    study: StudySource,
    out: str | PathLike[str] | None = None,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: bool = True,
) -> Run:
    """Fit and validate a study's models.

    Parameters
    ----------
    study
        The path of a study file, or its content as a dictionary in which DataFrames may stand for files.
    out
        The folder for the report, manuscript, models and calculators. An unfinished run in it is resumed.
        Without it, nothing is written.
    jobs
        The number of cores to use. By default, all.
    scheduler
        The address of a Dask cluster to use instead.
    progress
        Whether to show how far the run has come.
    """
    plan = make_plan(load_study(study))
    _require_models(plan)
    folder = None
    with ExitStack() as stack:
        runner = Runner(stack.enter_context(open_workers(jobs, scheduler)))
        if out is not None:
            folder = stack.enter_context(open_folder(Path(out)))
            folder.check(["report.html", "manuscript.docx", "results.json"])
            runner.checkpoints = stack.enter_context(closing(Checkpoints(folder.private / "checkpoints.db")))
        if progress:
            runner.progress = stack.enter_context(progress_bars())
        findings = []
        for outcome, found in zip(plan.outcomes, validate(plan.outcomes, runner), strict=True):
            found = with_evidence(outcome, found, runner)
            findings.append(with_variants(found, plan_variants(plan, found), runner))
        results = assemble(plan, findings)
        files = model_files(plan, findings, results)
        if folder and runner.checkpoints:
            folder.write("run", output_files(results, findings, files, runner.workers.map))
            runner.checkpoints.drop_unused()
    unfitted = {outcome.name: outcome.unfitted for outcome in findings}
    causes = {(outcome, name): cause for outcome in unfitted for name, cause in unfitted[outcome].items()}
    predictions = all_predictions(findings)
    return Run(
        results,
        Models({key: FittedModel(file) for key, file in files.items()}, causes | not_shipped(results)),
        predictions.assign(simulated=True) if results.simulated else predictions,
        unfitted,
        folder.path if folder else None,
        runner.checkpoints.reused if runner.checkpoints else 0,
    )


def _require_models(plan: Plan) -> None:
    if not plan.outcomes:
        raise StudyError("The study has no outcome. Add an [outcomes.NAME] table with `type` and `value`.")
    for outcome in plan.outcomes:
        if not outcome.models:
            raise StudyError(
                f"No model predicts the outcome `{outcome.name}`. Add a [models.NAME] table with a `method`."
            )
