"""A verdict in words. Every number is read from the figures that its check names."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from riskfold.core.estimate import Estimate
from riskfold.core.text import counted, listed
from riskfold.metrics.assessment import NAMES, Assessment
from riskfold.report.wording import figure_text, mention, number, percent, window_words
from riskfold.results.basis import counts_behind, span, windows_behind
from riskfold.results.content import ModelResults, Subgroup
from riskfold.results.fairness import is_compared
from riskfold.results.judgement import Check, Evaluation, Fault, Finding, Question, Tone, Verdict
from riskfold.results.verdicts import ENOUGH_TO_TEST, LEFT_OUT, limits

_FINDINGS: dict[Finding, str] = {
    "not_validated": "Not validated: its performance on new patients is unknown",
    "no_predictor": "No better than chance: the final model uses no predictor",
    "cannot_be_judged": "Cannot be judged",
    "chance": "No better than chance",
    "chance_on_little_evidence": "No better than chance on this evidence",
    "slightly_better_than_chance": "Only slightly better than chance",
    "better_than_chance": "Better than chance",
    "miscalibrated": "Miscalibrated",
    "miscalibrated_in_windows": "Miscalibrated",
    "miscalibrated_at_levels": "Miscalibrated",
    "slope_varies_over_time": "Calibration differs over time",
    "calibration_uncertain": "Calibration is uncertain",
    "well_calibrated": "Well calibrated on average",
    "ahead": "Better than {rival}",
    "level": "Not clearly better than {rival}",
    "behind": "Worse than {rival}",
    "alike_across_subgroups": "No clear difference between subgroups",
    "differs_by_subgroup": "Performance differs between subgroups",
    "too_good": "Suspiciously good: a predictor may give the outcome away",
    "many_unanswered": "Many patients got no prediction",
    "holds_across_clusters": "Better than chance across clusters",
    "may_fail_in_a_cluster": "May fail in a new cluster",
    "calibration_varies_by_cluster": "Calibration differs between clusters",
    "few_clusters": "Tested in too few clusters",
    "built_on_too_few": "Built on too few patients",
    "tested_on_few": "Tested on too few patients",
}
#: The same, as a paper would say it.
_CLAUSES: dict[Finding, str] = {
    "not_validated": "It was not validated",
    "no_predictor": "The final model used no predictor",
    "cannot_be_judged": "Its discrimination could not be judged",
    "chance": "It discriminated no better than chance",
    "chance_on_little_evidence": "It was not shown to discriminate better than chance",
    "slightly_better_than_chance": "It discriminated only slightly better than chance",
    "better_than_chance": "It discriminated better than chance",
    "miscalibrated": "It was miscalibrated",
    "miscalibrated_in_windows": "It was miscalibrated",
    "miscalibrated_at_levels": "It was miscalibrated",
    "slope_varies_over_time": "Its calibration differed over time",
    "calibration_uncertain": "Its calibration was uncertain",
    "well_calibrated": "It was well calibrated on average",
    "ahead": "It did better than {rival}",
    "level": "It was not shown to do better than {rival}",
    "behind": "It did worse than {rival}",
    "alike_across_subgroups": "No clear difference between subgroups was found",
    "differs_by_subgroup": "Its performance differed between subgroups",
    "too_good": "It was so good that a predictor may give the outcome away",
    "many_unanswered": "It left many patients without a prediction",
    "holds_across_clusters": "It was better than chance across clusters",
    "may_fail_in_a_cluster": "It may fail in a new cluster",
    "calibration_varies_by_cluster": "Its calibration differed between clusters",
    "few_clusters": "It was tested in too few clusters",
    "built_on_too_few": "It was built on too few patients",
    "tested_on_few": "It was tested on too few patients",
}
_FAULTS: dict[Fault, str] = {
    "too_high": "too high on average",
    "too_low": "too low on average",
    "too_extreme": "too extreme",
    "too_close_together": "too close together",
}
_REMARKS: dict[Finding, str] = {
    "not_validated": "every figure comes from the patients that the model was fitted to, and flatters it",
    "no_predictor": "none was worth its place, so every patient gets the same prediction",
    "too_good": "check that no predictor was recorded after the outcome, or follows from it",
}
#: Their words already say where they were found.
_OF_CLUSTERS = (
    "holds_across_clusters",
    "may_fail_in_a_cluster",
    "calibration_varies_by_cluster",
    "few_clusters",
)
#: For each setting: its label and its place in a sentence, for a model fitted here and for one made elsewhere.
_ELSEWHERE = "This study (model made elsewhere)"
_SETTINGS = {
    "left_out_summary": (
        ("Clusters left out in turn", "in left-out clusters"),
        (_ELSEWHERE, "within this study’s clusters"),
    ),
    "cross_validated": (("Cross-validation", "in cross-validation"), (_ELSEWHERE, "in this study")),
    "apparent": (
        ("Apparent (optimistic)", "in the patients that it was fitted to"),
        (_ELSEWHERE, "in this study"),
    ),
}


class Statement(NamedTuple):
    """One answer to one question, over all the evaluations in which it was asked."""

    question: Question
    tone: Tone
    #: As a heading, and as the start of a sentence.
    finding: str
    clause: str
    #: The figures behind it, as a clause that starts in lower case.
    grounds: str
    #: Without it, a reader could not make sense of the other statements' figures.
    explains: bool = False

    @property
    def in_prose(self) -> str:
        return f"{self.clause}: {self.grounds}."


def label(evaluation: Evaluation, model: ModelResults) -> str:
    if evaluation.cohort:
        return f"External cohort: {evaluation.cohort}"
    return _SETTINGS[evaluation.setting][not model.learns][0]


def where(evaluation: Evaluation, model: ModelResults, brief: bool = False) -> str:
    if evaluation.cohort:
        return f"in {'the external cohort ' * (not brief)}“{evaluation.cohort}”"
    return _SETTINGS[evaluation.setting][not model.learns][1]


def measure_words(measure: str, figures: Assessment) -> str:
    if measure == "ddi":
        return "dynamic AUC"
    return "mean " * (len(figures.at) > 1) + NAMES[measure].in_a_sentence


def among_both(model: ModelResults, rival: str, evaluation: Evaluation) -> str:
    """Why a difference is not that of the two models' own figures; or nothing."""
    own = model.performance.of(evaluation)
    partial = own.unanswered or 0 < model.gain_over(rival, evaluation).patients < own.patients
    return " among the patients whom both answered" * bool(partial)


def counts_words(figures: Assessment, unit: str) -> str:
    """As "623 patients with 165 events"."""
    windows = windows_behind(figures)
    counts = counts_behind(figures)
    text = f"{span(counts.patients)} patients"
    if 1 < len(counts.events) <= 3 and not any(window.landmark for window in windows):
        first, *later = (window_words(window, unit) for window in windows)
        more = (f"{count:,} {words}" for count, words in zip(counts.events[1:], later, strict=True))
        events = f"{counted(counts.events[0], 'event')} {first}"
        return f"{text}, with {listed([events, *more])}"
    text += f" with {span(counts.events)} events" if counts.events else ""
    return text + f" in each of {len(counts.patients)} windows of time" * (len(counts.patients) > 1)


def statements(model: ModelResults, unit: str = "") -> list[Statement]:
    """Where cohorts disagree, a statement gives the worst finding, and how often it was made.

    `unit` is that of time.
    """
    verdict = model.verdict
    if verdict is None:
        return []
    asked: dict[tuple[Question, str], list[Check]] = {}
    for check in verdict.checks:
        subject = check.finding if check.question == "caution" else check.rival
        asked.setdefault((check.question, subject), []).append(check)
    return [
        Statement(
            question,
            max(checks, key=lambda check: check.gravity).tone,
            _finding(checks, _FINDINGS),
            _finding(checks, _FINDINGS | _CLAUSES),
            "; ".join(_grounds(check, verdict, model, unit) for check in checks),
            checks[0].finding == "few_clusters",
        )
        for (question, _), checks in sorted(asked.items(), key=lambda pair: pair[0][0] == "caution")
    ]


def headline(model: ModelResults) -> tuple[str, list[str]]:
    """How well it tells patients apart, and then what is amiss."""
    told, *others = statements(model)
    comparison = next((one for one in others if one.question == "comparison"), None)
    answer = told.finding
    if comparison and told.tone == "good":
        answer += ", and " if comparison.tone == "good" else ", but "
        answer += comparison.finding[0].lower() + comparison.finding[1:]
    return answer, [one.finding for one in others if one.tone != "good" and one is not comparison]


def headline_text(model: ModelResults) -> str:
    answer, concerns = headline(model)
    return ". ".join([answer, *concerns]) + "."


def _finding(checks: Sequence[Check], phrases: dict[Finding, str]) -> str:
    worst = max(checks, key=lambda check: check.gravity)
    words = [phrases[check.finding].format(rival=mention(check.rival)) for check in (worst, *checks)]
    ahead = sum(check.finding == "ahead" for check in checks)
    if worst.finding == "level" and ahead:
        return f"{phrases['ahead'].format(rival=mention(worst.rival))} in only {ahead} of {len(checks)} cohorts"
    count = words[1:].count(words[0])
    return words[0] + f" in {count} of {len(checks)} cohorts" * (count < len(checks))


def _grounds(check: Check, verdict: Verdict, model: ModelResults, unit: str) -> str:
    basis = [one.evaluation for one in verdict.on("discrimination") if one.evaluation]
    if check.finding == "alike_across_subgroups":
        return _alike(check, [group for group in model.performance.subgroups if is_compared(group, basis)])
    if check.evaluation is None:
        return _REMARKS.get(check.finding) or _too_few(model)
    figures = model.performance.of(check.evaluation)
    measure = measure_words(verdict.measure, figures)
    if check.question == "discrimination":
        grounds = _discrimination(check, figures, verdict.measure, unit)
    elif check.question == "calibration":
        grounds = _calibration_words(check, figures)
    elif check.question == "comparison":
        gain = model.gain_over(check.rival, check.evaluation)[verdict.measure]
        # No limit may be rounded to zero, on which the finding turns.
        digits = next((d for d in (2, 3) if min(map(abs, limits(gain))) >= 0.5 * 10**-d), 4)
        grounds = f"the difference in {measure} was {figure_text(gain, digits)}"
        grounds += among_both(model, check.rival, check.evaluation)
    elif check.finding == "few_clusters":
        grounds = _in_each_cluster(model, verdict.measure)
    elif check.between:
        grounds = _unlike(check.figure, *(model.performance.subgroups[index] for index in check.between))
    else:
        grounds = _caution(check, figures, verdict.measure, unit)
    first = check.question == "discrimination"
    # The first statement says in full where the model was tested.
    if not first and (basis == [check.evaluation] or check.finding in _OF_CLUSTERS):
        return grounds
    return f"{where(check.evaluation, model, brief=not first)}, {grounds}"


def _alike(check: Check, groups: Sequence[Subgroup]) -> str:
    groups = [group for group in groups if sum(group.trait == other.trait for other in groups) > 1]
    values = [limits(figure)[0] for group in groups if (figure := group.figures.defined(check.figure))]
    traits = listed(dict.fromkeys(group.trait for group in groups if group.figures.defined(check.figure)))
    if not values:
        return "only calibration could be compared"
    words = measure_words(check.figure, groups[0].figures)
    low, high = number(min(values), 2), number(max(values), 2)
    return f"by {traits}, the {words} " + (
        f"was {low} in each group" if low == high else f"lay between {low} and {high}"
    )


def _unlike(key: str, first: Subgroup, second: Subgroup) -> str:
    parts = (f"{figure_text(group.figures[key], 2)} for “{group.label}”" for group in (first, second))
    return f"by {first.trait}, the {measure_words(key, first.figures)} was {listed(parts)}"


def _discrimination(check: Check, figures: Assessment, measure: str, unit: str) -> str:
    figure, words = figures.defined(measure), measure_words(measure, figures)
    if figure is None:
        return f"the {words} is undefined"
    grounds = f"the {words} was {figure_text(figure, 2)}"
    if check.finding == "cannot_be_judged":
        grounds += ", with too few events for an interval"
    elif check.tone == "poor":
        grounds += f", where chance gives {NAMES[measure].chance:g}"
    elif rmse := figures.defined("rmse"):
        error = limits(rmse)[0]
        grounds += f", and predictions missed by about {number(error, 1 if error >= 1 else 3)} (RMSE)"
    wide = ", and the interval is too wide to rule out a useful model"
    grounds += f", on {counts_words(figures, unit)}"
    grounds += f" ({figures.unanswered:,} more got no prediction)" * bool(figures.unanswered)
    return grounds + wide * (check.finding == "chance_on_little_evidence")


def _calibration_words(check: Check, figures: Assessment) -> str:
    grounds = ", and ".join(_calibration(figures))
    return "; ".join(filter(None, [*_faults(check), grounds])) or "no figure of calibration is defined"


def _faults(check: Check) -> Iterator[str]:
    if check.faults:
        yield f"predictions were {listed(_FAULTS[fault] for fault in check.faults)}"
    elif check.finding == "miscalibrated_at_levels" and check.found_in:
        yield "the chances were off for {} of {} levels".format(*check.found_in)
    elif check.found_in:
        what = (
            "the slope was off" if check.finding == "slope_varies_over_time" else "risks were too high or low"
        )
        yield "{} in {} of {} windows of time".format(what, *check.found_in)


def _calibration(figures: Assessment) -> Iterator[str]:
    observed, expected = figures.defined("observed"), figures.defined("expected")
    if observed and expected and not figures.clusters:
        shares = limits(expected)[0], limits(observed)[0]
        yield "the mean risk was {} against {} observed".format(
            *(percent(x, int(min(shares) < 0.1)) for x in shares)
        )
    elif large := figures.defined("calibration_in_the_large"):
        yield f"calibration-in-the-large was {_over_clusters(large)}"
    if slope := figures.defined("calibration_slope"):
        yield f"the slope was {_over_clusters(slope)}"


def _over_clusters(figure: Estimate) -> str:
    spread = "" if figure.sd is None else f" on average, with an SD of {number(figure.sd, 2)} between clusters"
    return figure_text(figure, 2) + spread


def _caution(check: Check, figures: Assessment, measure: str, unit: str) -> str:
    if check.finding == "many_unanswered":
        return f"it gave none for {figures.unanswered:,} of {figures.unanswered + figures.patients:,}"
    if check.finding == "tested_on_few":
        what = "patients" if figures.events is None else "events"
        return f"there were {counts_words(figures, unit)}, where at least {ENOUGH_TO_TEST} {what} are advised"
    if check.found_in:
        off, shown = check.found_in
        among = f"{shown}" if shown == figures.clusters else f"the {shown} that are shown"
        return f"predictions were too high or too low on average in {off} of {among}"
    _, lower, upper = limits(figures.random_effects[measure].prediction)
    words = measure_words(measure, figures)
    return f"a new cluster’s {words} is expected between {number(lower, 2)} and {number(upper, 2)}"


def _in_each_cluster(model: ModelResults, measure: str) -> str:
    clusters = model.performance.left_out
    grounds = f"intervals are wide because only {len(clusters)} clusters show how much a new one may differ"
    own = listed(
        f"{figure_text(figure, 2)} in “{name}”"
        for name, figures in clusters.items()
        if (figure := figures.defined(measure))
    )
    return grounds + f"; the {measure_words(measure, model.performance.of(LEFT_OUT))} was {own}" * bool(own)


def _too_few(model: ModelResults) -> str:
    sample = model.evidence.sample_size
    assert sample is not None
    return (
        f"there were {sample.patients:,}, and Riley’s criteria ask for {sample.required:,}, so another sample "
        "may well give another model"
    )
