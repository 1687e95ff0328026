"""The `landmark` method."""

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

from riskfold.core.cohort import Cohort
from riskfold.core.errors import DataError, LimitError, StudyError
from riskfold.core.exhibits import Exhibit, Note
from riskfold.core.privacy import SMALLEST_GROUP
from riskfold.core.recipe import Kind
from riskfold.core.schema import Schema
from riskfold.core.splits import Resampling
from riskfold.core.text import listed, span_text
from riskfold.core.types import OneOrMore
from riskfold.methods.contract import CrossValidation, Fit, Method, SchemaMaker
from riskfold.methods.dynamic.held_out import held_out
from riskfold.methods.dynamic.landmarks import MOST_MARKERS, check_markers
from riskfold.methods.dynamic.recalibrating import PLAIN, RECALIBRATION, correction_table, learn_correction
from riskfold.methods.families.cox import CoxFamily
from riskfold.methods.landmark.fitting import fit_landmarks
from riskfold.methods.landmark.markers import in_words, unchanging_markers, unusable_markers
from riskfold.methods.landmark.stacking import Stack
from riskfold.methods.smooth.exhibits import smooth_exhibits
from riskfold.methods.smooth.wording import ON_MISSING, REFERENCES, pairs_in_words
from riskfold.modelfile.histories import SUMMARIES
from riskfold.outcomes import Survival


class LandmarkMethod(Method):
    long_name: ClassVar[str] = "landmark model"
    outcomes: ClassVar[tuple[Kind, ...]] = ("survival",)
    references: ClassVar[tuple[str, ...]] = (
        "van Houwelingen HC. Dynamic prediction by landmarking in event history analysis. "
        "Scand J Stat 2007;34:70-85.",
        *REFERENCES,
    )
    on_missing: ClassVar[str] = f"{ON_MISSING} A marker that was blank at a visit kept its earlier values."
    flexibility: ClassVar[int] = 2

    markers: OneOrMore[str]
    recalibrate: bool = True

    def variables(self, predictors: Sequence[str], make: SchemaMaker) -> Schema:
        markers = list(dict.fromkeys(self.markers))
        if len(markers) > MOST_MARKERS:
            raise LimitError(
                f"`markers` lists {len(markers)}; a landmark model takes {MOST_MARKERS}. List fewer."
            )
        return make(predictors, markers)

    def check(self, cohort: Cohort) -> None:
        check_markers(cohort.schema)
        if min(cohort.outcome_as(Survival).landmarks) < 0:
            raise StudyError("A landmark model predicts from time zero on. Remove the negative `landmarks`.")
        if len(unusable := unusable_markers(cohort)) == len(cohort.schema.markers):
            raise DataError(
                f"{in_words(cohort.schema, unusable)} Check `markers`, and that visits and follow-up share "
                "one clock."
            )

    def check_external(self, cohort: Cohort) -> None:
        """Its patients need no event, and a single visit is enough."""

    def fit(self, train: Cohort, inner: Resampling) -> Fit:
        model, correction = fit_landmarks(train), None
        if self.recalibrate:
            held = held_out(lambda part, _: fit_landmarks(part).block, train, inner)
            correction = learn_correction(held, model.block.end)
        if not inner.final:
            return Fit(
                model.block, correction=correction, alternatives={PLAIN: model.block} if correction else {}
            )
        effects = smooth_exhibits(model.smooth, replace(model.stack.cohort, outcome=None))
        return Fit(model.block, correction=correction, exhibits=(*_notes(train, model.stack), *effects))

    def describe(self, cohort: Cohort, final: Fit, folds: CrossValidation) -> list[Exhibit]:
        return correction_table(cohort, final, folds)

    def description(self) -> str:
        which = "each marker" if len(self.markers) > 1 else "the marker"
        return (
            "One proportional hazards model was fitted to stacked landmarks: the study's own, and round times "
            "across follow-up. At each, the patients still at risk were followed for the longest horizon, and "
            f"described by their predictors, the landmark, and the {listed(SUMMARIES.values())} of {which} "
            f"({listed(self.markers)}), from the visits up to then. "
            "Each number had a smooth curve, and every effect was shrunk "
            "towards zero by a normal prior whose variance was estimated from the marginal likelihood, with "
            "each event counted once however many landmarks it followed. "
            f"{pairs_in_words()}{CoxFamily.on_competing * self._competing} {RECALIBRATION * self.recalibrate}"
        ).strip()


def _notes(train: Cohort, stack: Stack) -> list[Exhibit]:
    outcome, unusable = train.outcome_as(Survival), unusable_markers(train)
    caption = (
        f"The {len(train):,} patients made {len(stack.patient):,} rows, at the landmarks "
        f"{listed(f'{time:g}' for time in stack.landmarks)}. Each was followed for "
        f"{span_text(stack.reach, outcome.unit)}, or to the next landmark if that was later. A marker's "
        "summaries overlap, so read their curves together: none is the whole effect of that marker."
    )
    notes: list[Exhibit] = [Note(title="The stacked landmarks", caption=caption)]
    if len(outcome.modelled_causes) < len(outcome.causes):
        caption = f"Fewer than {SMALLEST_GROUP} patients had one, so all patients share one hazard of it."
        notes.append(Note(title="Few competing events", caption=caption))
    if outcome.events < SMALLEST_GROUP:
        caption = (
            f"Fewer than {SMALLEST_GROUP} patients had the event, so the model has learnt next to nothing."
        )
        notes.append(Note(title="Too few events", caption=caption, warning=True))
    if unusable:
        notes.append(Note(title="Markers left out", caption=in_words(train.schema, unusable), warning=True))
    if fixed := [f"`{train.schema.markers[k].name}`" for k in unchanging_markers(train) if k not in unusable]:
        caption = (
            f"No patient has two different values of {listed(fixed, 'or')} during follow-up, so the model "
            "learnt nothing about a change. Such a value belongs among the `predictors`."
        )
        notes.append(Note(title="Markers that never change", caption=caption, warning=True))
    return notes
