"""The `joint` method."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise, product
from typing import Annotated, ClassVar, Literal, Self

from pydantic import AfterValidator, Field, field_validator

from riskfold.core.cohort import Cohort
from riskfold.core.errors import DataError, FitError, LimitError, StudyError, suggest
from riskfold.core.exhibits import Exhibit
from riskfold.core.privacy import SMALLEST_GROUP
from riskfold.core.recipe import OutcomeSettings
from riskfold.core.schema import Schema
from riskfold.core.splits import Resampling
from riskfold.core.text import listed
from riskfold.core.types import OneOrMore
from riskfold.features.design import IMPUTATION
from riskfold.methods.contract import Choice, CrossValidation, Fit, Method, SchemaMaker
from riskfold.methods.dynamic.held_out import HeldOut, held_out
from riskfold.methods.dynamic.landmarks import check_markers
from riskfold.methods.dynamic.recalibrating import PLAIN, RECALIBRATION, correction_table, learn_correction
from riskfold.methods.joint import comparison, exhibits
from riskfold.methods.joint.companions import BaselineCox, landmark_yardstick
from riskfold.methods.joint.course import CHOICE_OF_COURSE, CURVED, clearly_better, course_notes, may_bend
from riskfold.methods.joint.laplace import Laplace, fit_laplace, fit_without, refine
from riskfold.methods.joint.posterior import Candidate, Posterior
from riskfold.methods.joint.priors import EFFECT_SD, VAGUE_SD
from riskfold.methods.joint.sampler import CHAINS, MAX_DRAWS, MAX_RHAT, MIN_ESS
from riskfold.methods.joint.schedule import schedule_notes, spread_over_gaps
from riskfold.methods.joint.search import CRITERION, MarkerMethod, rank
from riskfold.methods.joint.summary import by_laplace, by_mcmc
from riskfold.methods.joint.tables import LINKS
from riskfold.methods.joint.workspace import Workspace
from riskfold.modelfile.correction import Correction
from riskfold.modelfile.dynamic import MAX_EFFECTS, MAX_TERMS
from riskfold.modelfile.model import Block
from riskfold.outcomes import Survival

MAX_CANDIDATES, MAX_PREDICTORS = 1000, 200
#: With more predictors than this, the cost of dropping each is not measured.
MAX_DROPPED = 30

#: An index among the method's `groups` of markers, a trajectory and an association.
Structure = tuple[int, str, str]


def _association(text: str) -> str:
    parts = [part.strip() for part in text.lower().split("+")]
    for part in parts:
        if part == "area":
            raise ValueError(
                "`area` has two meanings. Write `integral`, or `average` for that divided by time."
            )
        if part not in LINKS:
            raise ValueError(f"`{part}` is not one of {', '.join(LINKS)}.{suggest(part, LINKS)}")
    return "+".join(link for link in LINKS if link in parts)


@dataclass(frozen=True)
class Search:
    """The candidates that could be fitted, and the one chosen."""

    fits: dict[Structure, Laplace]
    chosen: Structure
    choice: Choice | None
    #: The chosen candidate with a curve in place of its line, where that is clearly better.
    curve: Laplace | None = None
    correction: Correction | None = None

    @property
    def best(self) -> Laplace:
        return self.curve or self.fits[self.chosen]


class JointMethod(MarkerMethod):
    long_name: ClassVar[str] = "joint model"
    on_missing: ClassVar[str] = IMPUTATION
    flexibility: ClassVar[int] = 2
    references: ClassVar[tuple[str, ...]] = (
        "Studerus E, Beck K, Fusar-Poli P, Riecher-Rössler A. Development and validation of a dynamic risk "
        "prediction model to forecast psychosis onset in patients at clinical high risk. "
        "Schizophr Bull 2020. doi:10.1093/schbul/sbz059",
        "Rizopoulos D. The R package JMbayes for fitting joint models for longitudinal and time-to-event data "
        "using MCMC. J Stat Softw 2016;72(7). doi:10.18637/jss.v072.i07",
    )

    trajectory: OneOrMore[Literal["auto", "linear", "spline"]] = ("auto",)
    association: OneOrMore[Annotated[str, AfterValidator(_association)]] = ("value",)
    #: Baseline predictors that shift the markers' levels; and those that change their courses as well.
    marker_predictors: tuple[str, ...] = ()
    course_predictors: tuple[str, ...] = ()
    #: A spline's inner knots, and then the time from which it runs straight.
    knots: tuple[float, ...] = ()
    #: In each chain, at the least. With several markers nothing is sampled.
    draws: int = Field(default=500, ge=100, le=MAX_DRAWS)
    recalibrate: bool = True
    #: No setting: whether the outcome has delayed entry, for `description`.
    _late: bool = False

    @field_validator("trajectory")
    @classmethod
    def _auto_stands_alone(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        if "auto" in names and len(names) > 1:
            raise ValueError('"auto" makes its own choice. Give it alone, or list "linear" and "spline"')
        return names

    @field_validator("knots")
    @classmethod
    def _knots_rise(cls, knots: tuple[float, ...]) -> tuple[float, ...]:
        if knots and not (2 <= len(knots) < MAX_TERMS and all(a < b for a, b in pairwise((0, *knots)))):
            raise ValueError(
                f"must be 2 to {MAX_TERMS - 1} rising times above zero: inner knots, then the last"
            )
        return knots

    def for_outcome(self, settings: OutcomeSettings) -> Self:
        method = super().for_outcome(settings)
        method._late = bool(settings.entry)
        return method

    def variables(self, predictors: Sequence[str], make: SchemaMaker) -> Schema:
        added = [text for text in (*self.marker_predictors, *self.course_predictors) if text not in predictors]
        return super().variables([*added, *predictors], make)

    def check(self, cohort: Cohort) -> None:
        self.check_settings(cohort)
        check_markers(cohort.schema)
        try:
            space = Workspace(spread_over_gaps(cohort), self.knots)
            for group in self.groups:
                space.markers(group, "linear")
        except FitError as error:
            raise DataError(f"{error} Check too that visits and follow-up share one clock.") from None
        if min(cohort.outcome_as(Survival).landmarks) < space.start:
            raise StudyError(f"No patient entered before time {space.start:g}. Give `landmarks` from then on.")

    def check_external(self, cohort: Cohort) -> None:
        """No trial fit: its patients need no event, and a single visit is enough."""

    def check_settings(self, cohort: Cohort) -> None:
        """The refusals that a fit would not come to by itself."""
        outcome, schema = cohort.outcome_as(Survival), cohort.schema
        each = (len(self.knots) or 2) + 1 if "spline" in self.trajectory else 2
        if (effects := each * len(self.groups[0])) > MAX_EFFECTS:
            raise LimitError(
                f"The markers' splines give each patient {effects} effects; the most is {MAX_EFFECTS}. "
                "List fewer `markers` or `knots`."
            )
        if (count := len(self._structures())) > MAX_CANDIDATES:
            raise LimitError(
                f"The lists make {count:,} candidates; the most is {MAX_CANDIDATES:,}. Shorten them."
            )
        terms = sum(len(p.levels) - 1 if p.type == "nominal" else 1 for p in schema.predictors)
        if terms > MAX_PREDICTORS and not self.select_predictors:
            raise LimitError(
                f"The predictors make {terms:,} terms; a joint model takes {MAX_PREDICTORS}. "
                "List fewer, or set `select_predictors = true`."
            )
        if 0 < outcome.events < SMALLEST_GROUP:
            raise DataError(
                f"A joint model needs at least {SMALLEST_GROUP} events. Check `event`, or add patients."
            )
        if min(outcome.landmarks, default=0) < 0:
            raise StudyError("A joint model predicts from time zero on. Remove the negative `landmarks`.")
        for text in (*self.marker_predictors, *self.course_predictors):
            if not _written_as(schema, (text,)):
                raise StudyError(
                    f"`{text}` is also listed in another spelling. Write it the same way in `predictors`, "
                    "`marker_predictors` and `course_predictors`."
                )

    def companions(self, predictors: Sequence[str]) -> dict[str, Method]:
        return {
            "baseline_cox": BaselineCox(
                marker=self.marker, markers=self.markers, select_predictors=self.select_predictors
            ),
            "landmark": landmark_yardstick(self.named),
        }

    def fit(self, train: Cohort, inner: Resampling) -> Fit:
        search, schema = self.recalibrated(train, inner, self.search(train, inner)), train.schema
        hazard = search.best.posterior.candidate.hazard
        selected = tuple(schema.predictors[j].name for j in hazard) if self.select_predictors else None
        named = (
            {", ".join((self._markers_in(s), *s[1:])): search.fits.get(s) for s in self._structures()}
            if search.choice
            else {}
        )
        notes = {CURVED: search.curve is not None}
        if not inner.final:
            others = {name: fit.block for name, fit in named.items() if fit} | _without_each(search.best)
            others |= {PLAIN: search.best.block} if self.recalibrate else {}
            alternatives: dict[str, Block] = {name: comparison.Compact(block) for name, block in others.items()}
            return Fit(
                search.best.block, search.choice, selected, notes, alternatives, correction=search.correction
            )
        candidates = {
            name: comparison.summarise(fit, search.fits[search.chosen]) for name, fit in named.items()
        }
        reported = (
            by_mcmc(search.best, self.draws, inner.rng(1)) if self.sampled else by_laplace(refine(search.best))
        )
        return Fit(
            reported.block,
            search.choice,
            selected,
            notes=notes | {"candidates": candidates},
            correction=search.correction,
            parameters=reported.parameters,
            exhibits=exhibits.of_final_fit(train, reported, search.best.block),
        )

    def search(self, train: Cohort, inner: Resampling) -> Search:
        fits = self.fit_each(train, inner)
        if len(self._structures()) == 1:
            return Search(fits, next(iter(fits)), None)

        def blocks(part: Cohort, plan: Resampling) -> dict[Structure, Block]:
            return {key: fit.block for key, fit in self.fit_each(part, plan).items()}

        for key, score in rank(blocks, train, inner).items():
            if key in fits:
                settings = {
                    "markers" if self.markers else "marker": self._markers_in(key),
                    "trajectory": key[1],
                    "association": key[2],
                }
                return Search(fits, key, Choice(settings, CRITERION, score, "ddi"))
        raise FitError("No candidate could be fitted both in the inner folds and to all their patients.")

    def recalibrated(self, train: Cohort, inner: Resampling, search: Search) -> Search:
        """With what is learnt from held-out risks: the correction, and whether a course is curved."""
        if not self.recalibrate:
            return search
        held, bent = self._held_out(train, inner, search.chosen), (search.chosen[0], "spline", search.chosen[2])
        with suppress(FitError):
            tried = self._chooses_course and may_bend(search.best.posterior)
            if tried and clearly_better(other := self._held_out(train, inner, bent), held):
                search, held = _with_curve(search, self.fit_each(train, inner, [bent])[bent]), other
        return replace(search, correction=learn_correction(held, search.best.block.end))

    def _held_out(self, train: Cohort, inner: Resampling, key: Structure) -> HeldOut:
        """Its predictors are selected afresh in each inner fold."""
        return held_out(lambda part, plan: self.fit_each(part, plan, [key])[key].block, train, inner)

    def fit_each(
        self, train: Cohort, inner: Resampling, only: Sequence[Structure] = ()
    ) -> dict[Structure, Laplace]:
        """The Laplace fit of every candidate that has one. If none has, the last one's error is raised."""
        space, hazards = Workspace(spread_over_gaps(train), self.knots), self.predictors_by_marker(train, inner)
        level = _written_as(train.schema, self.marker_predictors)
        course = _written_as(train.schema, self.course_predictors)
        fits, structures = {}, only or self._structures()
        for key in structures:
            group, trajectory, association = key
            candidate = Candidate(
                self.groups[group], trajectory, tuple(association.split("+")), hazards[group], level, course
            )
            try:
                fits[key] = fit_laplace(Posterior(space, candidate))
            except FitError:
                if not fits and key == structures[-1]:
                    raise
        return fits

    def _structures(self) -> list[Structure]:
        return list(dict.fromkeys(product(range(len(self.groups)), self._shapes, self.association)))

    @property
    def _shapes(self) -> tuple[str, ...]:
        return ("linear",) if "auto" in self.trajectory else self.trajectory

    @property
    def _chooses_course(self) -> bool:
        return self.recalibrate and "auto" in self.trajectory

    def _markers_in(self, structure: Structure) -> str:
        return " + ".join(self.named[k] for k in self.groups[structure[0]])

    @property
    def sampled(self) -> bool:
        """Whether the reported model comes from MCMC. With several markers it is the normal approximation."""
        return len(self.groups[0]) == 1

    def describe(self, cohort: Cohort, final: Fit, folds: CrossValidation) -> list[Exhibit]:
        return [
            *schedule_notes(cohort),
            *course_notes(final, folds),
            *correction_table(cohort, final, folds),
            *comparison.of_candidates(cohort, final, folds),
            *comparison.of_predictors(cohort, final, folds),
        ]

    def description(self) -> str:
        shapes = {"linear": "a straight line", "spline": "a natural cubic spline"}
        subject, owner = f"the marker ({listed(self.named, 'or')})", "the marker's"
        if not self.sampled:
            subject, owner = f"{len(self.named)} correlated markers ({listed(self.named)})", "each marker's"
        text = (
            f"A Bayesian joint model linked a mixed model of {subject}, with "
            f"{listed((shapes[name] for name in self._shapes), 'or')} in time for each patient, to a "
            f"relative-risk model with a penalised-spline baseline hazard, through {owner} "
            f"{listed((name.replace('+', ' plus ') for name in self.association), 'or')}. "
        )
        if self._competing:
            text += "Competing events had a hazard of their own, of the same form. "
        if self._late:
            text += "A late entrant's likelihood was conditioned on reaching the entry without an event. "
        if adjusted := dict.fromkeys((*self.marker_predictors, *self.course_predictors)):
            text += f"The mixed model was adjusted for {listed(adjusted)}. "
        if self.select_predictors:
            text += (
                "Baseline predictors were selected by LASSO Cox regression within each training set, and the "
                "marker's own baseline value was left out. "
            )
        text += (
            f"On standardised scales, log hazard ratios had normal priors with mean 0 and SD {EFFECT_SD:g}, "
            "and the mixed model's "
            f"fixed effects with SD {VAGUE_SD:g}; standard deviations had gamma priors centred on the "
            "estimates of the mixed model alone, and correlations an LKJ prior. "
        )
        if len(self._structures()) > 1:
            text += f"The candidate with the highest mean {CRITERION} in inner cross-validation was chosen. "
        text += CHOICE_OF_COURSE * self._chooses_course + RECALIBRATION * self.recalibrate
        text += (
            "Fits within folds were Laplace approximations with adaptive quadrature. The reported model was "
        )
        if not self.sampled:
            return text + "the posterior's mode under a finer quadrature, with its normal approximation."
        return text + (
            f"sampled by Hamiltonian Monte Carlo in {CHAINS} chains, aiming at an R-hat below {MAX_RHAT} and "
            f"an effective sample size of {MIN_ESS} for every parameter."
        )


def _with_curve(search: Search, curve: Laplace) -> Search:
    if choice := search.choice:
        choice = choice._replace(settings=choice.settings | {"trajectory": "spline"})
    return replace(search, curve=curve, choice=choice)


def _written_as(schema: Schema, texts: Sequence[str]) -> tuple[int, ...]:
    """The predictors that these texts name, singly or as whole scales."""
    written = {text.strip() for text in texts}
    return tuple(j for j, p in enumerate(schema.predictors) if p.name in written or p.family in written)


def _without_each(fit: Laplace) -> dict[str, Block]:
    """The model refitted without each baseline predictor in turn; or unchanged, if it never had it."""
    space = fit.posterior.workspace
    blocks: dict[str, Block] = {}
    if len(space.schema.predictors) <= MAX_DROPPED:
        for j, predictor in enumerate(space.schema.predictors):
            with suppress(FitError):
                blocks[comparison.without(predictor)] = fit_without(fit, j).block
    return blocks
