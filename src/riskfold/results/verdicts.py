"""What the figures of an outcome's basis say of each model. docs/report.md gives the rules in a table."""

import math
from collections.abc import Iterator, Sequence
from statistics import NormalDist

from riskfold.core.estimate import Estimate
from riskfold.metrics.assessment import NAMES, Assessment
from riskfold.metrics.proportions import Z95
from riskfold.results.basis import counts_behind
from riskfold.results.content import ModelResults, OutcomeResults
from riskfold.results.fairness import fairness
from riskfold.results.judgement import Check, Evaluation, Fault, Finding, Question, Tone, Verdict
from riskfold.validation.findings import COMPARATOR

#: A gain over chance under this is slight.
SLIGHT = 0.1
#: Calibration that is off by less does not matter, however sure it is: in log odds or RMSEs, and in slope.
TOLERATED = 0.1
#: Calibration is confirmed only by intervals that stay this close to the ideal.
CLOSE = 0.35
#: The usual advice for the least number of events in a validation, or of patients for a score.
ENOUGH_TO_TEST = 100
#: With no more clusters, Student's t makes an interval over twice as wide as with many.
FEW_CLUSTERS = 3
#: A model that leaves more than this share of the patients without a prediction is said to.
MANY_UNANSWERED = 0.1
#: Clinical predictions are hardly ever this good, unless a predictor gives the outcome away.
TOO_GOOD = 0.98

LEFT_OUT = Evaluation(setting="left_out_summary")
_LEVELS: dict[int | None, Fault] = {1: "too_low", -1: "too_high"}
_TILTS: dict[int | None, Fault] = {1: "too_close_together", -1: "too_extreme"}


def judge(name: str, outcome: OutcomeResults) -> Verdict:
    model = outcome.models[name]
    tests = [(evaluation, model.performance.of(evaluation)) for evaluation in outcome.basis]
    measure = outcome.measure
    if not any(figures.defined(measure) for _, figures in tests):
        # A model that only classifies has no risks to rank.
        measure = "balanced_accuracy" if any(f.defined("balanced_accuracy") for _, f in tests) else measure
    if model.learns and outcome.basis[0].setting == "apparent":
        return Verdict(measure=measure, checks=(_check("discrimination", "not_validated", "unsure"),))
    if model.learns and model.constant:
        return Verdict(
            measure=measure, checks=(_check("discrimination", "no_predictor", "poor"), *_size(model))
        )
    checks = [
        check.model_copy(update={"evaluation": evaluation})
        for evaluation, figures in tests
        for check in (
            _discrimination(figures.defined(measure), measure),
            *_calibration(figures),
            *_comparisons(model, outcome, evaluation, measure),
            *_cautions(figures, independent=evaluation.setting == "external" or not model.learns),
        )
    ]
    # Subgroups are assessed window by window, and so have no dynamic index.
    checks += fairness(model.performance.subgroups, outcome.basis, "auc" if measure == "ddi" else measure)
    checks += [*_too_good(tests, measure), *_between_clusters(model, measure), *_size(model)]
    return Verdict(measure=measure, checks=tuple(checks))


def _check(question: Question, finding: Finding, tone: Tone, **more: object) -> Check:
    return Check.model_validate({"question": question, "finding": finding, "tone": tone, **more})


def limits(figure: Estimate) -> tuple[float, float, float]:
    """The estimate and its interval. Without one, anything is possible."""
    lower = -math.inf if figure.lower is None else figure.lower
    return figure.estimate or 0.0, lower, math.inf if figure.upper is None else figure.upper


def _discrimination(figure: Estimate | None, measure: str) -> Check:
    if figure is None or figure.lower is None:
        return _check("discrimination", "cannot_be_judged", "unsure")
    value, lower, upper = (limit - (NAMES[measure].chance or 0.0) for limit in limits(figure))
    if lower <= 0:
        return _check(
            "discrimination", "chance_on_little_evidence" if upper >= 2 * SLIGHT else "chance", "poor"
        )
    if value < SLIGHT:
        return _check("discrimination", "slightly_better_than_chance", "unsure")
    return _check("discrimination", "better_than_chance", "good")


def _departure(figure: Estimate | None, ideal: float, unit: float = 1.0) -> int | None:
    """1 if clearly too high, -1 if clearly too low, 0 if surely close, None if there is no telling."""
    if figure is None:
        return None
    value, lower, upper = ((limit - ideal) / unit for limit in limits(figure))
    if abs(value) > TOLERATED and (lower > 0 or upper < 0):
        return 1 if value > 0 else -1
    return 0 if lower >= -CLOSE and upper <= CLOSE else None


def _level(figures: Assessment) -> int | None:
    unit = figures.rmse.estimate if figures.rmse else None
    return _departure(figures.defined("calibration_in_the_large"), 0, unit or 1.0)


def _tilt(figures: Assessment) -> int | None:
    return _departure(figures.defined("calibration_slope"), 1)


def _many(departures: Sequence[int | None]) -> tuple[int, int] | None:
    """How many of how many are off, if that is many. One in twenty is off by chance alone."""
    off = sum(map(bool, departures))
    return (off, len(departures)) if off > max(1, len(departures) / 5) else None


def _surely_off(figures: Assessment, looks: int) -> bool:
    """Whether the level or the slope is clearly off, after Bonferroni's adjustment for so many looks."""
    widening = NormalDist().inv_cdf(1 - 0.025 / looks) / Z95
    for key, ideal in (("calibration_in_the_large", 0), ("calibration_slope", 1)):
        if figure := figures.defined(key):
            value, lower, upper = limits(figure)
            if abs(value - ideal) > max(TOLERATED, widening * (upper - lower) / 2):
                return True
    return False


def _calibration(figures: Assessment) -> Iterator[Check]:
    if figures.defined("calibration_in_the_large") is None and not figures.by_level:
        return
    level, tilt = _level(figures), _tilt(figures)
    parts = figures.by_level
    if parts and figures.calibration_in_the_large is None and all(_level(part) == 0 for part in parts):
        level = 0
    windows = figures.at
    if faults := tuple(filter(None, (_LEVELS.get(level), _TILTS.get(tilt)))):
        yield _check("calibration", "miscalibrated", "poor", faults=faults)
    elif wrong := sum(_surely_off(part, 2 * len(parts)) for part in parts):
        yield _check("calibration", "miscalibrated_at_levels", "poor", found_in=(wrong, len(parts)))
    elif off := _many([_level(window) for window in windows]):
        yield _check("calibration", "miscalibrated_in_windows", "poor", found_in=off)
    elif off := _many([_tilt(window) for window in windows]):
        yield _check("calibration", "slope_varies_over_time", "unsure", found_in=off)
    elif level is None or tilt is None:
        yield _check("calibration", "calibration_uncertain", "unsure")
    else:
        yield _check("calibration", "well_calibrated", "good")


def _comparisons(
    model: ModelResults, outcome: OutcomeResults, evaluation: Evaluation, measure: str
) -> Iterator[Check]:
    """The simple regression never sees a marker, so a model that follows one also meets the rivals that do.
    One that simplifies another method meets that too."""
    for name, rival in outcome.models.items():
        follows_too = rival.automatic and rival.markers and model.markers
        if not (name == COMPARATOR or follows_too or rival.method == model.simplifies):
            continue
        gain = model.gain_over(name, evaluation).defined(measure)
        # A model that is its own rival has nothing to be compared with.
        if gain is None or gain.lower is None or gain.lower == gain.upper == 0:
            continue
        _, lower, upper = limits(gain)
        if lower > 0:
            yield _check("comparison", "ahead", "good", rival=name)
        elif upper < 0:
            yield _check("comparison", "behind", "poor", rival=name)
        else:
            yield _check("comparison", "level", "unsure", rival=name)


def _cautions(figures: Assessment, independent: bool) -> Iterator[Check]:
    if figures.unanswered > MANY_UNANSWERED * (figures.unanswered + figures.patients):
        yield _check("caution", "many_unanswered", "unsure")
    if 0 < figures.clusters <= FEW_CLUSTERS:
        yield _check("caution", "few_clusters", "unsure")
    counts = counts_behind(figures)
    if independent and figures.patients and max(counts.events or counts.patients) < ENOUGH_TO_TEST:
        yield _check("caution", "tested_on_few", "unsure")


def _too_good(tests: Sequence[tuple[Evaluation, Assessment]], measure: str) -> Iterator[Check]:
    values = [limits(figure)[0] for _, figures in tests if (figure := figures.defined(measure))]
    if min(values, default=0) >= TOO_GOOD:
        yield _check("caution", "too_good", "unsure")


def _between_clusters(model: ModelResults, measure: str) -> Iterator[Check]:
    pooled = model.performance.of(LEFT_OUT).random_effects.get(measure)
    if pooled and pooled.prediction.lower is not None:
        if pooled.prediction.lower > (NAMES[measure].chance or 0.0):
            yield _check("caution", "holds_across_clusters", "good", evaluation=LEFT_OUT)
        else:
            yield _check("caution", "may_fail_in_a_cluster", "unsure", evaluation=LEFT_OUT)
    shown = (one for one in model.performance.left_out.values() if one.defined("calibration_in_the_large"))
    if off := _many(list(map(_level, shown))):
        yield _check("caution", "calibration_varies_by_cluster", "unsure", evaluation=LEFT_OUT, found_in=off)


def _size(model: ModelResults) -> Iterator[Check]:
    if (sample := model.evidence.sample_size) and sample.patients < sample.required:
        yield _check("caution", "built_on_too_few", "unsure")
