"""The unit of work: fit on some patients, predict for others."""

import hashlib
import time
from dataclasses import dataclass, field, fields, replace
from functools import cache, cached_property
from importlib.metadata import version
from pathlib import Path

import numpy as np
from pydantic import BaseModel, ValidationError

from riskfold.core.cohort import Cohort
from riskfold.core.errors import FitError
from riskfold.core.prediction import Prediction
from riskfold.core.splits import Resampling
from riskfold.core.types import Ints
from riskfold.methods.contract import Fit, Method
from riskfold.modelfile.model import Model
from riskfold.validation.standing import with_standing
from riskfold.validation.tuning import fit_tuned, model_of


@dataclass(frozen=True)
class Job:
    """One model of one outcome: all that a worker needs. It holds no ids."""

    #: More than one where the study lists several values for a setting.
    candidates: tuple[Method, ...]
    cohort: Cohort
    inner: Resampling
    threshold: float | None = None

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(_software(), self)


@dataclass(frozen=True)
class Fold:
    #: Tells this fold's random numbers from every other's.
    stream: tuple[int, ...]
    test: Ints
    #: By default, everyone who is not tested.
    train: Ints | None = None
    #: Gives each patient the outcome in another row, for a permutation test.
    shuffle: Ints | None = None
    final: bool = False
    #: For a final fit: whether it will be reported and shipped, and so needs its exhibits.
    reported: bool = True
    #: Whether the fit's notes and alternatives are wanted.
    detailed: bool = False
    #: Whether its patients were drawn at random, and will be ranked against those of other folds.
    pooled: bool = False


@dataclass(frozen=True)
class FoldResult:
    """A prediction, or else the cause of the failure."""

    prediction: Prediction | None = None
    failure: str = ""
    #: Without its blocks, unless the fold is final.
    fit: Fit | None = None
    model: Model | None = None
    alternatives: dict[str, Prediction] = field(default_factory=dict)
    #: CPU time.
    seconds: float = 0.0


def run_fold(job: Job, fold: Fold) -> FoldResult:
    start = time.thread_time()
    try:
        result = _fit_and_predict(job, fold)
    except FitError as error:
        result = FoldResult(failure=str(error))
    except (ArithmeticError, np.linalg.LinAlgError, ValidationError):
        result = FoldResult(failure="The fit broke down numerically.")
    return replace(result, seconds=time.thread_time() - start)


def _fit_and_predict(job: Job, fold: Fold) -> FoldResult:
    cohort = job.cohort if fold.shuffle is None else shuffled(job.cohort, fold.shuffle)
    rows = np.delete(np.arange(len(cohort)), fold.test) if fold.train is None else fold.train
    train, test, windows = cohort.take(rows).for_training(), cohort.take(fold.test), cohort.windows
    inner = replace(job.inner, seed=(*job.inner.seed, *fold.stream), final=fold.final and fold.reported)
    fit = fit_tuned(job.candidates, train, inner)
    model = model_of(fit, train, job.threshold)
    prediction = model.evaluate(test, windows)
    if fold.pooled:
        prediction = with_standing(prediction, model, cohort)
    if fold.final:
        return FoldResult(prediction, fit=fit, model=model)
    if not fold.detailed:
        return FoldResult(prediction)
    alternatives = {
        name: replace(model, block=block, correction=None).evaluate(test, windows)
        for name, block in fit.alternatives.items()
    }
    kept = Fit(None, fit.choice, fit.selected, fit.notes)  # type: ignore[arg-type]
    return FoldResult(prediction, fit=kept, alternatives=alternatives)


def shuffled(cohort: Cohort, order: Ints) -> Cohort:
    """The cohort with its outcomes in another order, and without the visits that then follow an event."""
    assert cohort.outcome is not None
    outcome, visits = cohort.outcome.take(order), cohort.visits
    if visits is not None and outcome.horizons and (follow_up := outcome.follow_up):
        visits = visits.until(follow_up.time)
    return replace(cohort, outcome=outcome, visits=visits)


def fingerprint(*values: object) -> str:
    """A digest that changes whenever any of the values does."""
    digest = hashlib.sha256()

    def add(value: object) -> None:
        if isinstance(value, np.ndarray):
            digest.update(f"{value.dtype}{value.shape}".encode())
            digest.update(np.ascontiguousarray(value).data)
        elif isinstance(value, BaseModel):
            digest.update(f"{type(value).__name__}{value.model_dump_json()}".encode())
        elif isinstance(value, tuple) or hasattr(value, "__dataclass_fields__"):
            parts = value if isinstance(value, tuple) else [getattr(value, f.name) for f in fields(value)]  # type: ignore[arg-type]
            digest.update(f"({len(parts)}".encode())
            for part in parts:
                add(part)
        else:
            digest.update(f"{value!r},".encode())

    add(values)
    return digest.hexdigest()


@cache
def _software() -> str:
    """Stands for the code that makes a fold's result. Two installs from git can share a version number."""
    source = b"".join(path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py")))
    return fingerprint(
        hashlib.sha256(source).hexdigest(), *map(version, ("numpy", "scipy", "numba", "scikit-learn"))
    )
