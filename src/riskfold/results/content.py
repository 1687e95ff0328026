"""Every number in the report. `results.json` is this, written out."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from riskfold.core.estimate import Estimate
from riskfold.core.exhibits import Exhibit
from riskfold.core.flow import FlowStep
from riskfold.core.keyed import Keyed
from riskfold.core.recipe import Kind
from riskfold.metrics.assessment import Assessment
from riskfold.results.judgement import Advice, Evaluation, Verdict


class _Open(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True)


class Subgroup(_Open):
    evaluation: Evaluation
    #: The title of the variable, and which of its groups this is.
    trait: str
    label: str
    figures: Assessment
    #: Whether the trait is a number that was cut at its median, and whether some patients lack it.
    cut: bool = False
    incomplete: bool = False


class Performance(_Open):
    apparent: Assessment | None = None
    cross_validated: Assessment | None = None
    left_out: dict[str, Assessment] = Field(default_factory=dict)
    #: Over all left-out clusters: discrimination within them, and calibration as the mean over them.
    left_out_summary: Assessment | None = None
    external: dict[str, Assessment] = Field(default_factory=dict)
    subgroups: list[Subgroup] = Field(default_factory=list)

    def of(self, evaluation: Evaluation) -> Assessment:
        """Empty if there was no such evaluation."""
        found = self.external.get(evaluation.cohort) if evaluation.cohort else getattr(self, evaluation.setting)
        return found or Assessment()

    @property
    def assessments(self) -> list[Assessment]:
        return list(
            filter(None, (self.apparent, self.cross_validated, self.left_out_summary, *self.external.values()))
        )


class PermutationTest(Keyed):
    #: The key of the figure that was tested.
    statistic: str
    observed: float
    permutations: int
    p: float


class LearningPoint(Assessment):
    training_patients: int


class CorrectedFigure(Keyed):
    apparent: Estimate
    optimism: Estimate
    corrected: Estimate


class Optimism(Keyed):
    """Its further keys are those of the figures that were corrected."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, CorrectedFigure]
    resamples: int


class Instability(Keyed):
    mean_absolute_change: Estimate


class TransferFigures(Assessment):
    column: str
    trained_on: str
    tested_on: str


class InnerScores(Keyed):
    """The criterion of tuning: for the final model, on average in the outer folds, and on held-out patients."""

    criterion: str
    settings: dict[str, str]
    final: Estimate
    inner: Estimate
    outer: Estimate


class NeededPatients(Keyed):
    required: int
    patients: int
    parameters: int
    r2: float
    #: The patients that each criterion asks for.
    criteria: dict[str, int]


class ModelEvidence(Keyed):
    #: By predictor: the share of folds that selected it.
    selection: dict[str, float] = Field(default_factory=dict)
    inner: InnerScores | None = None
    #: By external cohort: the figure of discrimination, with its p-value.
    permutation_external: dict[str, Estimate] = Field(default_factory=dict)
    sample_size: NeededPatients | None = None
    permutation: PermutationTest | None = None
    learning_curve: list[LearningPoint] = Field(default_factory=list)
    optimism: Optimism | None = None
    instability: Instability | None = None
    transfer: list[TransferFigures] = Field(default_factory=list)
    failed_fits: int = 0


class ModelResults(_Open):
    method: str
    #: What a paper would call the method.
    long_name: str = ""
    #: Added for comparison, without being asked for.
    automatic: bool = False
    #: False for a rule or model made elsewhere: its apparent figures are then a validation.
    learns: bool = True
    #: Why a model that was fitted here has no model file or calculator; empty if it has.
    not_shipped: str = ""
    description: str = ""
    #: How it deals with a missing predictor, where its description does not say.
    on_missing: str = ""
    references: list[str] = Field(default_factory=list)
    predictors: list[str] = Field(default_factory=list)
    markers: list[str] = Field(default_factory=list)
    #: What its predictors and markers are computed from. A score counts as one.
    variables: list[str] = Field(default_factory=list)
    #: The label of each predictor and marker that has one.
    labels: dict[str, str] = Field(default_factory=dict)
    #: The number of knots of each predictor that is a spline, and the factors of each interaction, by title.
    splines: dict[str, int] = Field(default_factory=dict)
    interactions: list[list[str]] = Field(default_factory=list)
    #: How missing values were imputed for its reported associations, if that was done many times.
    on_imputations: str = ""
    #: The name and the time of the latest timepoint that the final model draws on.
    timepoint: tuple[str, float] | None = None
    #: The patients who lack one or more of the predictors.
    incomplete: int = 0
    #: The method against which its loss of accuracy is reported, if it gives some up to be simple.
    simplifies: str = ""
    #: Whether it gives all of its patients the same prediction.
    constant: bool = False
    #: The number of variables that the final model uses, and its method's flexibility.
    complexity: tuple[int, int] = (0, 0)
    threshold: float | None = None
    parameters: dict[str, Estimate] = Field(default_factory=dict)
    rules: list[str] = Field(default_factory=list)
    performance: Performance = Field(default_factory=Performance)
    #: By the other model's name: this model's figures minus that one's, on the same patients.
    differences: dict[str, Performance] = Field(default_factory=dict)
    folds: int = 0
    #: The number of failed folds, by cause.
    failed_folds: dict[str, int] = Field(default_factory=dict)
    evidence: ModelEvidence = Field(default_factory=ModelEvidence)
    #: None for the model without predictors.
    verdict: Verdict | None = None
    exhibits: list[Exhibit] = Field(default_factory=list)

    def gain_over(self, rival: str, evaluation: Evaluation) -> Assessment:
        return self.differences.get(rival, Performance()).of(evaluation)


class SampleResults(_Open):
    """An external cohort's patients who have an outcome."""

    patients: int
    #: None too where the patients are too few to describe.
    events: int | None
    flow: list[FlowStep]


class OutcomeResults(_Open):
    type: Kind
    label: str
    definition: str
    patients: int
    events: int | None
    #: The definition, in the labels of its variables; empty where it is no more than a column's name.
    in_words: str = ""
    competing_in_words: str = ""
    time_unit: str = ""
    #: The risk from which the study would act, if it says.
    threshold: float | None = None
    #: None where there is no such event, or where their number would give a few patients away.
    competing_events: int | None = None
    median_follow_up: float | None = None
    #: The one test on which all its models are judged, and the key of the figure of discrimination.
    basis: list[Evaluation]
    measure: str
    #: None if none of the study's own models could be fitted.
    advice: Advice | None = None
    #: The titles of the traits by which performance was also assessed.
    subgroups: list[str] = Field(default_factory=list)
    flow: list[FlowStep] = Field(default_factory=list)
    external: dict[str, SampleResults] = Field(default_factory=dict)
    models: dict[str, ModelResults] = Field(default_factory=dict)
    exhibits: list[Exhibit] = Field(default_factory=list)

    def gain(self, name: str, rival: str, evaluation: Evaluation, key: str) -> Estimate | None:
        """One model's figure minus the other's. A model added for comparison holds no differences itself."""
        if not self.models[name].automatic:
            return self.models[name].gain_over(rival, evaluation).defined(key)
        loss = self.models[rival].gain_over(name, evaluation).defined(key)
        return loss and loss.negated()

    def own_first(self) -> dict[str, ModelResults]:
        """The models, with those added for comparison last."""
        return dict(sorted(self.models.items(), key=lambda pair: pair[1].automatic))


class CohortResults(_Open):
    patients: int
    clusters: int = 0
    flow: list[FlowStep]
    #: What was found in the data and how it was treated: counts only.
    problems: list[str] = Field(default_factory=list)
    exhibits: list[Exhibit] = Field(default_factory=list)


class Results(_Open):
    title: str
    population: str = ""
    simulated: bool = False
    seed: int
    data_hash: str
    versions: dict[str, str]
    #: The study's settings as it ran, without file paths.
    study: dict[str, Any]
    #: By its expression: each criterion of entry in words.
    criteria: dict[str, str] = Field(default_factory=dict)
    #: By name: the label of each rating scale.
    scales: dict[str, str] = Field(default_factory=dict)
    #: By name: the label and the definition of each score or criterion of a scale that the study uses.
    definitions: dict[str, tuple[str, str]] = Field(default_factory=dict)
    cohort: CohortResults
    external: dict[str, CohortResults] = Field(default_factory=dict)
    outcomes: dict[str, OutcomeResults]
