"""A model file from an earlier study, as it is or recalibrated to these patients."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator

from riskfold.core.cohort import Cohort
from riskfold.core.errors import StudyError
from riskfold.core.estimate import Estimate
from riskfold.core.exhibits import Exhibit, Note
from riskfold.core.recipe import Kind, OutcomeSettings
from riskfold.core.schema import Schema
from riskfold.core.splits import Resampling
from riskfold.methods.contract import Fit, Method, SchemaMaker
from riskfold.methods.families import event_outcome, learnable
from riskfold.methods.made_elsewhere.updating import has_baseline, with_new_baseline, with_new_mean
from riskfold.metrics.calibration import pooled_line
from riskfold.metrics.levels import recalibrating_line
from riskfold.modelfile.additive import Additive
from riskfold.modelfile.file import Context, ModelFile, Target
from riskfold.modelfile.model import Recalibration
from riskfold.outcomes import LevelOutcome, Outcome
from riskfold.reading.toml_text import setting

_UNIT = re.compile("hour|day|week|month|year")


def _opened(file: Any) -> Any:
    return ModelFile.read(file) if isinstance(file, Path) else file


class SavedMethod(Method):
    long_name: ClassVar[str] = "existing model"
    outcomes: ClassVar[tuple[Kind, ...]] = ("binary", "score", "survival", "ordinal", "nominal")

    file: Annotated[ModelFile, BeforeValidator(_opened)]
    #: Fit a new intercept and slope inside each fold; or only the intercept, or a hazard's baseline.
    recalibrate: bool | Literal["intercept"] = False

    @property
    def learns(self) -> bool:
        return bool(self.recalibrate)

    @property
    def origin(self) -> Context:
        return self.file.context

    def predicts(self, target: Target) -> Target:
        """Unchanged risks allow for the competing event that they were made for, whatever this study's is."""
        if self.recalibrate:
            return target
        return target.model_copy(
            update={key: getattr(self.file.target, key) for key in ("competing", "competing_label")}
        )

    def supports(self, kind: Kind) -> bool:
        return kind == self.file.target.type

    def variables(self, predictors: Sequence[str], make: SchemaMaker) -> Schema:
        return self.file.variables

    def check(self, cohort: Cohort) -> None:
        outcome, scale = cohort.outcome, self.file.target.range
        assert outcome is not None
        if self.recalibrate and not (outcome.link or outcome.levels):
            if not isinstance(self.file.block, Additive):
                raise StudyError("This model of a score has no intercept to update. Refit it instead.")
            if self.recalibrate is True:
                raise StudyError(
                    "Only risks can be recalibrated with a slope. For a score, refit the model, or set "
                    '`recalibrate = "intercept"`.'
                )
        if scale and scale != outcome.range:
            raise StudyError(
                f"The saved model predicts a score with `range = [{scale[0]:g}, {scale[1]:g}]`. Give the "
                "outcome that range, and score it in the same way."
            )
        if (levels := self.file.target.levels) != outcome.levels:
            raise StudyError(
                "The saved model gives the chances of other levels than this outcome has, or in another order. "
                "Code the outcome in the same way, and add to it: "
                f"{setting('levels', levels)}."
            )
        if outcome.horizons:
            self._check_clock(outcome)

    def _check_clock(self, outcome: Outcome) -> None:
        # A unit is free text, so only plain contradictions count.
        there, here = (_UNIT.match(unit.lower()) for unit in (self.file.target.time_unit, outcome.unit))
        if there and here and there[0] != here[0]:
            raise StudyError(
                f"The saved model counts time in {there[0]}s, and this study in {here[0]}s. Give the times, "
                f"`landmarks`, `horizons` and `time_unit` in {there[0]}s."
            )
        soonest, last = min(outcome.landmarks) + min(outcome.horizons), self.file.follow_up()[1]
        if soonest > last * (1 + 1e-9):
            raise StudyError(
                f"The first landmark and horizon reach time {soonest:g}, but the saved model's patients were "
                f"followed only to about {last:g}. Give shorter `horizons`, in the model's unit of time."
            )

    def notes_on(self, settings: OutcomeSettings) -> list[Exhibit]:
        target, captions = self.file.target, {}
        if settings.definition != target.definition:
            captions["The saved model has another outcome"] = (
                f"It was made to predict {target.definition}; this study's outcome is {settings.definition}."
            )
        if settings.competing and not (target.competing or self.recalibrate):
            captions["The saved model ignores competing events"] = (
                "Its risks are those of patients who can have no other event, and here they are judged against "
                "the cumulative incidence. They are too high where the competing event is common."
            )
        elif target.competing and not (settings.competing or self.recalibrate):
            captions["This study ignores the saved model's competing event"] = (
                f"Its risks are of the event before {target.competing}. Set `competing` here too, or they will "
                "seem too low."
            )
        return [Note(title=title, caption=caption, warning=True) for title, caption in captions.items()]

    def fit(self, train: Cohort, inner: Resampling) -> Fit:
        file = self.file
        if not self.recalibrate:
            return Fit(
                file.block,
                schema=file.variables,
                most_unknown=file.most_unknown,
                threshold=file.threshold,
                recalibrations=file.recalibrations,
                correction=file.correction,
            )
        if self._new_baseline:
            return with_new_baseline(file, train, inner.final)
        if not (learnable(train.outcome).link or file.target.levels):
            return with_new_mean(file, train)
        line = self._line(train)
        intercepts = {
            f"intercept.{level}": a for level, a in zip(file.target.levels, line.by_level, strict=True)
        }
        values = (intercepts or {"intercept": line.intercept}) | {"slope": line.slope}
        return Fit(
            file.block,
            schema=file.variables,
            most_unknown=file.most_unknown,
            correction=file.correction,
            recalibrations=(*file.recalibrations, line),
            parameters={f"recalibration.{name}": Estimate.of(value) for name, value in values.items()},
        )

    @property
    def _new_baseline(self) -> bool:
        return self.recalibrate == "intercept" and has_baseline(self.file)

    def _line(self, train: Cohort) -> Recalibration:
        assert train.outcome is not None
        windows, free_slope = train.outcome.reported_windows, self.recalibrate is True
        prediction = self.file.model.evaluate(train, windows)
        if self.file.target.levels:
            codes = train.outcome_as(LevelOutcome).codes  # type: ignore[type-abstract]
            intercepts, slope = recalibrating_line(codes, prediction.value, free_slope)
            return Recalibration(link="log", intercept=0.0, slope=slope, by_level=tuple(intercepts))
        outcome = event_outcome(train)
        intercept, slope = pooled_line(outcome.answered_columns(prediction), outcome.link, free_slope)
        return Recalibration(link=outcome.link, intercept=intercept, slope=slope)

    def description(self) -> str:
        context = self.file.context
        origin = f'The model `{self.file.name}` of the study "{context.title}" ({context.patients:,} patients)'
        if self.recalibrate == "intercept":
            part = "baseline hazard" if self._new_baseline else "intercept"
            return f"{origin} was updated with a new {part} alone, estimated inside each fold."
        if self.recalibrate:
            return f"{origin} was recalibrated with a new intercept and slope, estimated inside each fold."
        return f"{origin} was applied unchanged."
