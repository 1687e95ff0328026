"""`JointModel`: the joint model on a table of patients and a table of visits."""

import warnings
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from itertools import product
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from riskfold.core.cohort import Cohort
from riskfold.core.errors import DataError, StudyError
from riskfold.core.prediction import Prediction
from riskfold.core.schema import Predictor, Schema
from riskfold.core.splits import Resampling
from riskfold.core.types import Bools, Floats
from riskfold.estimators.base import as_cohort, inner_plan
from riskfold.estimators.frames import UserFrame, read_visits
from riskfold.estimators.parameters import check_count, settings_of
from riskfold.methods.joint.exhibits import notes
from riskfold.methods.joint.laplace import Laplace, refine
from riskfold.methods.joint.method import JointMethod
from riskfold.methods.joint.summary import Reported, by_laplace, by_mcmc
from riskfold.metrics.statistic import combine
from riskfold.modelfile.model import Model
from riskfold.outcomes import Survival

Times = float | Sequence[float]


@dataclass(eq=False, repr=False)
class JointModel(BaseEstimator):
    """A Bayesian joint model of repeatedly measured markers and the time to an event.

    Parameters
    ----------
    marker
        A column of the visits or an expression in them, such as "log(bili)"; or a list to choose from.
    predictors
        Columns of the patients, or expressions in them. Text and categories are nominal.
    markers
        In place of `marker`: up to eight that are all in one model. Any may be blank at a visit.
    id
        The column that both tables share.
    time
        The patients' time of follow-up, as a column or an expression.
    event
        Whether follow-up ended in the event, as a column or an expression.
    competing
        Whether it ended in an event that rules the event out, as in "status == 1 or status == 3".
    entry
        When a patient came under observation, if that was after time zero.
    visit_time
        The visits' time, on the same clock. By default it has the same name as `time`.
    trajectory
        "linear" or "spline", or a list. "auto" is a line, unless the held-out risks of `recalibrate` show that
        a spline is clearly better.
    association
        "value", "slope", "integral", "average", a sum such as "value+slope", or a list.
    marker_predictors
        Predictors that shift the markers' levels.
    course_predictors
        Predictors that change the markers' courses as well.
    knots
        A spline's inner knots, and then the time from which it runs straight.
    select_predictors
        Whether a LASSO Cox model selects the predictors.
    landmarks
        The times of prediction at which candidates are compared, and at which `score` looks.
    horizons
        How far ahead those predictions look.
    recalibrate
        Whether risks are recalibrated from inner held-out predictions.
    inference
        "mcmc"; or "laplace", a far quicker normal approximation. "auto" is MCMC for one marker, and for several
        the normal approximation with its quadrature refined.
    draws
        In each of four chains, at the least.
    warm_start
        Whether fitting again, to the same data, runs the chains on.
    cv
        The number of inner folds.

    Attributes
    ----------
    parameters_
        DataFrame of estimate, lower, upper and sd; after MCMC also rhat, ess and tail_ess.
    draws_
        DataFrame of posterior draws.
    chains_
        The sampler's state, which `warm_start` runs on; None after a normal approximation.
    best_params_
        The candidate that was chosen.
    best_score_
        Its inner score, which flatters it.
    trajectory_
        "linear" or "spline".
    correction_
        The recalibration, or None.
    predictors_
        The names of those in the hazard.
    problems_
        What was left out of the data, or treated specially, with counts.
    """

    marker: str | Sequence[str] = ()
    predictors: Sequence[str] = ()
    _: KW_ONLY
    markers: Sequence[str] = ()
    id: str = "id"
    time: str = "time"
    event: str = "event"
    competing: str | None = None
    entry: str | None = None
    visit_time: str | None = None
    trajectory: str | Sequence[str] = "auto"
    association: str | Sequence[str] = "value"
    marker_predictors: Sequence[str] = ()
    course_predictors: Sequence[str] = ()
    knots: Sequence[float] = ()
    select_predictors: bool = False
    landmarks: Times = 0.0
    horizons: Times = ()
    recalibrate: bool = True
    inference: Literal["auto", "mcmc", "laplace"] = "auto"
    draws: int = 500
    warm_start: bool = False
    cv: int = 5
    random_state: Any = 1

    def fit(self, patients: pd.DataFrame, visits: pd.DataFrame) -> Self:
        """Fit the model to a table with a row for each patient, and one with a row for each visit."""
        method, table, ratings = self._method(), UserFrame(patients, "patients"), UserFrame(visits, "visits")
        listed = [self.predictors] if isinstance(self.predictors, str) else self.predictors
        predictors = list(dict.fromkeys([*listed, *method.marker_predictors, *method.course_predictors]))
        markers = tuple(Predictor(name=text, expression=ratings.expression(text)) for text in method.named)
        outcome = self._outcome(table)
        cohort, problems = self._read(table, ratings, predictors, markers, until=outcome.time)
        # Folds and sums follow the order of the rows, and results must not.
        order = np.argsort(table.ids(self.id).to_numpy(dtype=str), kind="stable")
        train = replace(replace(cohort, outcome=outcome).take(order), keys=np.arange(len(order))).for_training()
        method.check_settings(train)
        if at_zero := int((outcome.time == 0).sum()):
            problems.append(
                f"Patients whose follow-up ends at time zero, and who add no time at risk: {at_zero}."
            )
        inner = inner_plan(self.random_state, self.cv)
        search = method.recalibrated(train, inner, method.search(train, inner))
        reported = self._reported(search.best, inner, method.sampled)
        design, hazard = reported.block.design, search.best.posterior.candidate.hazard
        problems += [f"{note.title}. {note.caption}" for note in notes(train, reported)]

        self.schema_, self.model_, self.problems_ = train.schema, reported.block, tuple(problems)
        self.predictors_ = [predictors[j] for j in hazard if j in design.source]
        self.correction_ = search.correction
        self.trajectory_ = search.best.posterior.candidate.trajectory
        self.best_params_ = search.choice.settings if search.choice else {}
        self.best_score_ = search.choice.score if search.choice else None
        self.chains_, self._draws, self._parameters = reported.chains, reported.draws, reported.parameters
        self._diagnostics, self._mode = reported.diagnostics, search.best.mode
        self._worded = table.text_columns(predictors)
        return self

    @property
    def draws_(self) -> pd.DataFrame:
        """A row for each draw from the posterior, and a column for each parameter."""
        return pd.DataFrame(self._draws)

    @property
    def parameters_(self) -> pd.DataFrame:
        """A row for each parameter, with its estimate and its 95% credible interval."""
        rows = {name: (f.estimate, f.lower, f.upper, f.sd) for name, f in self._parameters.items()}
        table = pd.DataFrame.from_dict(rows, orient="index", columns=["estimate", "lower", "upper", "sd"])
        if self._diagnostics is None:
            return table
        return table.join(pd.DataFrame(vars(self._diagnostics)))

    def predict(
        self, patients: pd.DataFrame, visits: pd.DataFrame, landmark: Times = 0.0, horizon: Times | None = None
    ) -> pd.DataFrame:
        """The risk of an event within `horizon` after `landmark`, for patients event-free at the landmark.

        There is a row for each patient, landmark and horizon: the `risk`, its 95% credible band, any
        `competing_risk`, and the number of `measurements` up to the landmark, which alone are used.
        """
        cohort, ids = self._new(patients, visits)
        horizons = _times("horizon", self.horizons if horizon is None else horizon)
        windows = np.array(list(product(_times("landmark", landmark), horizons)))
        self._check_windows(windows)
        assert cohort.visits is not None
        visit = np.nonzero(np.isfinite(cohort.visits.values[:, self.model_.markers]))[0]
        patient, time = cohort.visits.patient[visit], cohort.visits.time[visit]
        counts = [np.bincount(patient[time <= t], minlength=len(ids)) for t in windows[:, 0]]
        columns = _long(
            {"landmark": windows[:, 0], "horizon": windows[:, 1]}, "risk", self._risks(cohort, windows)
        )
        return pd.DataFrame(
            {self.id: ids.repeat(len(windows)), **columns, "measurements": np.ravel(counts, "F")}
        )

    def predict_marker(
        self, patients: pd.DataFrame, visits: pd.DataFrame, landmark: float, times: Times
    ) -> pd.DataFrame:
        """The marker's `expected` underlying value at `times`, with a 95% band, as known at the landmark.

        With several markers, the column `marker` says which.
        """
        (cohort, ids), at = self._new(patients, visits), np.array(_times("times", times))
        if not self.model_.start <= landmark <= self.model_.end:
            raise StudyError(f"The `landmark` must lie between {self.model_.start:g} and {self.model_.end:g}.")
        courses = [course.arrays() for course in self.model_.course(cohort, float(landmark), at)]
        names = np.repeat([self.schema_.markers[k].name for k in self.model_.markers], len(at))
        keys = ({"marker": names} if len(courses) > 1 else {}) | {"time": np.tile(at, len(courses))}
        value, lower, upper = (np.hstack([course[part] for course in courses]) for part in courses[0])
        return pd.DataFrame(
            {self.id: ids.repeat(len(names)), **_long(keys, "expected", Prediction(value, lower, upper))}
        )

    def score(self, patients: pd.DataFrame, visits: pd.DataFrame) -> float:
        """The mean dynamic discrimination index over `landmarks` and `horizons`."""
        cohort, outcome = self._new(patients, visits)[0], self._outcome(UserFrame(patients, "patients"))
        if not outcome.horizons:
            raise StudyError("A score needs `horizons`, and the `landmarks` that they are counted from.")
        self._check_windows(outcome.reported_windows)
        return combine(outcome.integrals().ddi(self._risks(cohort, outcome.windows).value)).value

    def _risks(self, cohort: Cohort, windows: Floats) -> Prediction:
        return Model(cohort.schema, self.model_, correction=self.correction_).unchecked(cohort, windows)

    def _method(self) -> JointMethod:
        if self.inference not in ("auto", "mcmc", "laplace"):
            raise StudyError('`inference` must be "auto", "mcmc" or "laplace".')
        check_count("cv", self.cv)
        method, horizons = settings_of(self, JointMethod), _times("horizons", self.horizons)
        if len(method.groups) + len(method.trajectory + method.association) > 3 and not horizons:
            raise StudyError(
                "To choose among candidates, set `horizons`, and the `landmarks` they are counted from."
            )
        return method

    def _check_windows(self, windows: Floats) -> None:
        if not len(windows) or (windows < 0).any():
            raise StudyError("Give a `landmark` and a `horizon`, each zero or more.")
        if windows[:, 0].min() < self.model_.start:
            raise StudyError(
                f"No patient entered before time {self.model_.start:g}. Choose a later `landmark`."
            )
        if not self.model_.answers(windows).all():
            raise StudyError(
                f"The landmark and horizon reach time {windows.sum(axis=1).max():g}, but the model's patients "
                f"were followed to {self.model_.end:g} at most. Choose a shorter horizon."
            )

    def _reported(self, fit: Laplace, inner: Resampling, sampled: bool) -> Reported:
        if self.inference == "laplace":
            return by_laplace(fit)
        if self.inference == "auto" and not sampled:
            return by_laplace(refine(fit))
        chains = getattr(self, "chains_", None) if self.warm_start else None
        if chains is not None and not np.array_equal(self._mode, fit.mode):
            raise StudyError(
                "`warm_start` runs the chains on, so it needs the same data and settings as before."
            )
        reported = by_mcmc(fit, self.draws, inner.rng(1), chains)
        if reported.diagnostics and not reported.diagnostics.good:
            message = (
                "The sampler did not converge: see `parameters_`. Try a simpler trajectory or association."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        return reported

    def _outcome(self, table: UserFrame) -> Survival:
        time, competing, entry = table.numbers(self.time), None, None
        table.require(time >= 0, self.time, "is not a time of zero or more")
        event = _flags(
            table, self.event, "Write a condition, as in status == 2, and other endings as `competing`"
        )
        if self.competing is not None:
            advice = (
                "All competing events share one hazard: write a condition, as in status == 1 or status == 3"
            )
            competing = _flags(table, self.competing, advice)
            table.require(
                ~(event & competing), self.competing, "holds as well as `event`. Only one can come first"
            )
        if self.entry is not None:
            entry = table.numbers(self.entry)
            complaint = "is not a time from zero up to, but not including, the end of follow-up"
            table.require((entry == 0) | ((entry > 0) & (entry < time)), self.entry, complaint)
        horizons, landmarks = _times("horizons", self.horizons), _times("landmarks", self.landmarks)
        return Survival(
            time, event, horizons, landmarks, dynamic=bool(horizons), competing=competing, entry=entry
        )

    def _new(self, patients: pd.DataFrame, visits: pd.DataFrame) -> tuple[Cohort, pd.Index]:
        check_is_fitted(self, "model_")
        table, schema = UserFrame(patients, "patients", self._worded), self.schema_
        predictors = [predictor.name for predictor in schema.predictors]
        # Only a chosen marker need have been measured; it fills the columns of those passed over.
        used = self.model_.markers
        markers = tuple(schema.markers[k if k in used else used[0]] for k in range(len(schema.markers)))
        return self._read(table, UserFrame(visits, "visits"), predictors, markers, schema)[0], table.ids(
            self.id
        )

    def _read(
        self,
        table: UserFrame,
        visits: UserFrame,
        predictors: list[str],
        markers: tuple[Predictor, ...],
        schema: Schema | None = None,
        until: Floats | None = None,
    ) -> tuple[Cohort, list[str]]:
        ids = table.ids(self.id)
        if not len(ids):
            raise DataError("The table of patients has no rows.")
        cohort = Cohort(Schema(), np.zeros((len(ids), 0)), np.arange(len(ids)))
        if predictors:
            cohort = as_cohort(table.predictors(predictors), schema)
        texts, when = [marker.name for marker in markers], self.visit_time or self.time
        series, problems = read_visits(visits, self.id, when, texts, ids, until)
        if schema is None:
            # `own_values` parses these, to find the predictors that repeat a marker.
            parsable = (
                p.model_copy(update={"expression": table.expression(p.name)}) for p in cohort.schema.predictors
            )
            schema = Schema(predictors=tuple(parsable), markers=markers)
        return replace(cohort, schema=schema, visits=series), problems


def _flags(table: UserFrame, text: str, advice: str) -> Bools:
    if not isinstance(text, str):
        raise StudyError(f"{text!r} is not one column or condition. {advice}.")
    values = table.numbers(text)
    table.require((values == 0) | (values == 1), text, f"is not 0 or 1. {advice}")
    return values == 1


def _times(name: str, times: Times) -> tuple[float, ...]:
    values = np.ravel(times)
    if values.dtype.kind not in "fiu" or not np.isfinite(values).all():
        raise StudyError(f"`{name}` must be a number or a list of numbers, in the tables' unit of time.")
    return tuple(map(float, values))


def _long(keys: dict[str, Any], name: str, prediction: Prediction) -> dict[str, Floats]:
    """Columns with a row for each patient and each entry of the keys."""
    names = {"value": name, "competing": "competing_risk"}
    columns = {key: np.tile(values, len(prediction)) for key, values in keys.items()}
    return columns | {names.get(key, key): array.ravel() for key, array in prediction.arrays().items()}
