"""Verdicts and advice as values. They name the figures that they rest on, and the report puts them in words."""

from typing import Literal

from riskfold.core.types import Frozen

Tone = Literal["good", "unsure", "poor"]
Question = Literal["discrimination", "calibration", "comparison", "fairness", "caution"]
Finding = Literal[
    "not_validated",
    "no_predictor",
    "cannot_be_judged",
    "chance",
    "chance_on_little_evidence",
    "slightly_better_than_chance",
    "better_than_chance",
    "miscalibrated",
    "miscalibrated_in_windows",
    "miscalibrated_at_levels",
    "slope_varies_over_time",
    "calibration_uncertain",
    "well_calibrated",
    "ahead",
    "level",
    "behind",
    "alike_across_subgroups",
    "differs_by_subgroup",
    "too_good",
    "many_unanswered",
    "holds_across_clusters",
    "may_fail_in_a_cluster",
    "calibration_varies_by_cluster",
    "few_clusters",
    "built_on_too_few",
    "tested_on_few",
]
Fault = Literal["too_high", "too_low", "too_extreme", "too_close_together"]

MISCALIBRATED: tuple[Finding, ...] = ("miscalibrated", "miscalibrated_in_windows", "miscalibrated_at_levels")
_TONES: tuple[Tone, ...] = ("good", "unsure", "poor")


class Evaluation(Frozen):
    """Where in a model's `performance` some figures are: the field's name, and an external cohort's."""

    setting: Literal["external", "left_out_summary", "cross_validated", "apparent"]
    cohort: str = ""


class Check(Frozen):
    question: Question
    finding: Finding
    tone: Tone
    #: The figures that it was found in, if it rests on any.
    evaluation: Evaluation | None = None
    #: For a comparison: the other model's name.
    rival: str = ""
    faults: tuple[Fault, ...] = ()
    #: It was found in so many of so many windows or clusters.
    found_in: tuple[int, int] | None = None
    #: For fairness: the key of the figure that differs, and the places in `subgroups` of the two that it parts.
    figure: str = ""
    between: tuple[int, int] | None = None

    @property
    def gravity(self) -> int:
        return _TONES.index(self.tone)


class Verdict(Frozen):
    """A question is asked of each evaluation in the outcome's basis, and so may have several checks."""

    #: The key of the figure of discrimination.
    measure: str
    checks: tuple[Check, ...]

    @property
    def tone(self) -> Tone:
        return max(self.checks, key=lambda check: check.gravity).tone

    def on(self, question: Question) -> list[Check]:
        return [check for check in self.checks if check.question == question]

    def finds(self, *findings: Finding) -> bool:
        return any(check.finding in findings for check in self.checks)


class Loss(Frozen):
    """To which rival a model was shown to lose, on the figure with which key, and where."""

    rival: str
    figure: str
    evaluation: Evaluation


class Advice(Frozen):
    """Which of an outcome's models to use."""

    #: None if there is none to use.
    model: str | None
    reason: Literal[
        "only_one",
        "best",
        "simplest",
        "simplest_calibrated",
        "simple_regression",
        "not_validated",
        "too_little_evidence",
        "not_good_enough",
        "not_shipped",
    ]
    #: The model that the report describes in full: the one to use if the study names it, or else the best.
    featured: str
    #: Of the study's own models that have a model file, if any has, the one that told patients apart best.
    best: str
    #: The others that are good enough: those not shown to be worse than any, and those that are.
    as_good: tuple[str, ...] = ()
    worse: dict[str, Loss] = {}  # noqa: RUF012
    #: For each model that has no model file, such as a forest: how `subject` lost to it, or None if it did not.
    yardsticks: dict[str, Loss | None] = {}  # noqa: RUF012
    #: Whether the simple regression is good enough, simpler, and not shown to be worse than the advised model.
    simple_is_as_good: bool = False
    #: The best model that is good enough and can be used at an earlier timepoint than the advised one.
    sooner: str | None = None
    #: Those that would be good enough, but do no better at the study's threshold than acting on all or none.
    without_benefit: tuple[str, ...] = ()
    #: How many models the best was picked from, and by how much that flatters its discrimination.
    compared: int = 1
    optimism: float | None = None

    @property
    def subject(self) -> str:
        """The model to use, or else the one that came closest."""
        return self.model or self.featured
