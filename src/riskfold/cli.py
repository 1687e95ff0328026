"""The command line. Heavy modules are imported inside the commands, so that `--help` is quick."""

import gc
import io
import os
import sys
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from riskfold.core.errors import DataWarning, RiskfoldError
from riskfold.core.text import counted
from riskfold.core.version import __version__

if TYPE_CHECKING:
    from rich.console import Console

app = typer.Typer(
    help="From patients' ratings to a validated prediction model, its report and a bedside calculator.\n\n"
    "Start with `riskfold demo`, or with `riskfold init FILE` on your own data.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Study = Annotated[Path, typer.Argument(help="The study file.")]
Model = Annotated[str, typer.Argument(help="A model file, or the name of a published rule.")]
Jobs = Annotated[int | None, typer.Option(min=1, max=1024, metavar="N", help="Cores to use. Default: all.")]
ENCODING = "The encoding of text files that are not UTF-8, such as cp1252."


def _print_version(asked: bool) -> None:
    if asked:
        print(f"riskfold {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit."),
    ] = False,
) -> None:
    pass


@app.command()
def demo(
    name: Annotated[str, typer.Argument(help="The example's name.")] = "first-episode",
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The folder to write. Default: riskfold-demo/NAME.")
    ] = None,
    list_: Annotated[bool, typer.Option("--list", help="Name the examples.")] = False,
    full: Annotated[bool, typer.Option("--full", help="Use the paper's whole validation.")] = False,
    jobs: Jobs = None,
) -> None:
    """Write an example's data and study file, then run it."""
    from riskfold.examples import EXAMPLES, example_files

    if list_:
        print("\n".join(f"{example:16}{summary}" for example, summary in EXAMPLES.items()))
        return
    from riskfold.writing.folder import open_folder

    files, out = example_files(name, full), out or Path("riskfold-demo", name)
    with open_folder(out) as folder:
        folder.write("example", files)
    print(f"{EXAMPLES[name]}\nThe study file is {out / 'study.toml'}", flush=True)
    run(out / "study.toml", out, jobs)


@app.command()
def init(
    files: Annotated[list[Path], typer.Argument(help="Data files.")],
    out: Annotated[Path, typer.Option(metavar="STUDY", help="Where to write the draft.")] = Path("study.toml"),
    encoding: Annotated[str | None, typer.Option(metavar="NAME", help=ENCODING)] = None,
) -> None:
    """Draft a commented study file from data."""
    from riskfold.study.draft import draft_study
    from riskfold.writing.single_file import write_file

    write_file(out, draft_study(files, out.absolute().parent, encoding).encode())
    print(f"Wrote {out}. Check its outcome and its predictors, then run: riskfold check {out}")


@app.command()
def check(study: Study) -> None:
    """Show patient flow, data problems and the expected run time."""
    from riskfold.study.check import print_check
    from riskfold.study.problems import plan_or_problems
    from riskfold.study.settings import load_study

    gc.freeze()
    print_check(plan_or_problems(load_study(study)), _console())


@app.command()
def run(
    study: Study,
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="The folder for the report, models and calculators.")
    ],
    jobs: Jobs = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler to run on.")
    ] = None,
) -> None:
    """Validate a study's models and write the report. Resumes where it stopped."""
    from riskfold.study.run import run as run_study
    from riskfold.study.terminal import print_run

    gc.freeze()
    try:
        print_run(run_study(study, out, jobs=jobs, scheduler=scheduler), _console())
    except KeyboardInterrupt:
        print("\nStopped. The same command carries on from here.", file=sys.stderr, flush=True)
        os._exit(130)  # Python cannot shut down tidily under a kernel that is still running.


@app.command()
def validate(
    file: Annotated[Path, typer.Argument(help="A table with a row for each patient.")],
    outcome: Annotated[
        str,
        typer.Option(metavar="COLUMN", help="Who had the event; or a condition, as in \"status == 'died'\"."),
    ],
    risk: Annotated[
        list[str],
        typer.Option(
            metavar="COLUMN", help="The column of risks, from 0 to 1. Repeat the option to compare several."
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the report.")],
    time: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The column of follow-up times, for a time to event.")
    ] = None,
    horizon: Annotated[
        float | None, typer.Option(metavar="U", help="The time by which the risks hold.")
    ] = None,
    time_unit: Annotated[
        str, typer.Option(metavar="UNIT", help="The unit of both: days, weeks, months or years.")
    ] = "",
    competing: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="Who had an event that rules this one out; a condition; or false."),
    ] = None,
    entry: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="When each patient's follow-up began.")
    ] = None,
    cluster: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="The column of sites, each of which is also assessed alone."),
    ] = None,
    threshold: Annotated[
        float | None, typer.Option(metavar="RISK", help="The risk from which a patient would be treated.")
    ] = None,
    simulated: Annotated[bool, typer.Option("--simulated", help="Say that the data are simulated.")] = False,
) -> None:
    """Report on risks that were made elsewhere. It needs no study file."""
    from riskfold.study.given_risks import validate as validate_risks
    from riskfold.study.terminal import print_run

    done = validate_risks(
        file,
        outcome=outcome,
        risk=risk,
        time=time,
        horizon=horizon,
        time_unit=time_unit,
        competing=False if competing and competing.casefold() == "false" else competing,
        entry=entry,
        cluster=cluster,
        threshold=threshold,
        simulated=simulated,
        out=out,
    )
    print_run(done, _console())


@app.command()
def predict(
    model: Model,
    out: Annotated[Path, typer.Option(metavar="CSV", help="Where to write the predictions.")],
    patients: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="A file with a row for each patient.")
    ] = None,
    visits: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="A file with a row for each visit.")
    ] = None,
    medications: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="A file with a row for each drug.")
    ] = None,
    landmark: Annotated[float | None, typer.Option(metavar="T", help="The time of the prediction.")] = None,
    horizon: Annotated[
        float | None, typer.Option(metavar="U", help="The risk is of an event within U after T.")
    ] = None,
    above: Annotated[
        float | None, typer.Option(metavar="SCORE", help="Add the chance of a score above this.")
    ] = None,
    id_: Annotated[
        str | None, typer.Option("--id", metavar="COLUMN", help="The column of ids, if not as in the study.")
    ] = None,
    time: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="The column of the visits' times, if not as in the study."),
    ] = None,
    decimal: Annotated[
        Literal[".", ","] | None, typer.Option(help="The decimal mark, if not as in the study.")
    ] = None,
    dates: Annotated[
        Literal["day-first", "month-first"] | None,
        typer.Option(help="The order within dates, if not as in the study."),
    ] = None,
    encoding: Annotated[str | None, typer.Option(metavar="NAME", help=ENCODING)] = None,
    sheet: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A workbook's sheet to read. Repeat the option for several."),
    ] = None,
) -> None:
    """Predict for new patients."""
    from riskfold.predicting import PREDICTIONS_HEADER, load_model
    from riskfold.writing.csv_text import csv_parts
    from riskfold.writing.single_file import write_file

    if out.suffix.lower() in (".xlsx", ".xls", ".ods", ".sav", ".dta", ".parquet"):
        raise RiskfoldError(f"Predictions are written as CSV. Give --out {out.with_suffix('.csv')}")
    fitted = load_model(model)
    given = {"id": id_, "time": time, "decimal": decimal, "dates": dates, "encoding": encoding}
    sheets = {"patients" if patients else "visits": sheet} if sheet else None
    layout = {key: value for key, value in (given | {"sheets": sheets}).items() if value}
    with warnings.catch_warnings(record=True) as problems:
        warnings.simplefilter("always", DataWarning)
        parts = fitted.answers(patients, visits, medications, landmark, horizon, above, layout)
    write_file(out, csv_parts(parts), replaces=PREDICTIONS_HEADER, mode=0o600)
    print(f"Wrote {counted(sum(len(next(iter(part.values()))) for part in parts), 'prediction')} to {out}.")
    for problem in problems:
        print(f"! {problem.message}")
    for column, remark in (("missing", "Predictors are missing"), ("reason", "There is no answer")):
        if column in parts[0]:
            count = sum((part[column] != "").sum() for part in parts)
            print(f"! {remark} for {count:,} of them: see the column `{column}`.")
    if fitted.file.context.simulated:
        print("This model was fitted to SIMULATED data. Do not use it for patients.")


@app.command()
def calculator(
    model: Model, out: Annotated[Path, typer.Option(metavar="HTML", help="Where to write the page.")]
) -> None:
    """Make the bedside page for a model file or a published rule."""
    from riskfold.calculator.page import SIGNATURE, calculator_page
    from riskfold.predicting import load_model
    from riskfold.writing.single_file import write_file

    write_file(out, calculator_page(load_model(model).file).encode(), replaces=SIGNATURE)
    print(f"Wrote {out}. It opens in any browser, with no network.")


def _console() -> "Console":
    from rich.console import Console

    return Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 120)


def main() -> None:
    # Folds run side by side, so a linear algebra library's own threads would only get in the way.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make many objects that live to the end. Searching them for garbage slows a short command.
    gc.set_threshold(300_000)
    # pydantic would search every installed package for them.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    # Redirected output has the system's own encoding on Windows, which lacks most characters.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="riskfold")
    except RiskfoldError as error:
        sys.exit(f"Error: {error}")
    finally:
        gc.freeze()


# CPython keeps frames in blocks of 16 kB, and maps and unmaps one whenever a call crosses a block's end: 15,000
# times in a small run. A frame of 256 kB gets a block of twice that, whose other half holds all the rest.
main.__code__ = main.__code__.replace(co_stacksize=2**15)
