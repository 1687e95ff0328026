"""Which model to use for an outcome, and why: for the first screen, the results and the abstract."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from riskfold.core.exhibits import Exhibit, Note
from riskfold.core.text import counted, listed
from riskfold.expressions.words import name_in_words
from riskfold.metrics.assessment import Assessment
from riskfold.report.verdicts import among_both, measure_words, where
from riskfold.report.wording import capitalised, figure_text, introduced, mention, number, window_words
from riskfold.results.basis import decisive_window
from riskfold.results.content import ModelResults, OutcomeResults, Results
from riskfold.results.judgement import MISCALIBRATED, Advice, Evaluation, Tone
from riskfold.results.verdicts import SLIGHT, limits
from riskfold.validation.findings import COMPARATOR

#: Losing more than this share of the eligible patients earns a warning.
MANY_LOST = 0.2

#: By the case: its tone, the advice to a reader, and the same as a paper would say it.
_HEADLINES: dict[str, tuple[Tone, str, str]] = {
    "unfitted": ("poor", "No model could be fitted.", "No model could be fitted."),
    "not_validated": (
        "unsure",
        "No model can be advised: none was tested on unseen patients.",
        "No model was chosen, as none was tested on unseen patients.",
    ),
    "not_shipped": (
        "unsure",
        "No model can be put to use: those that are good enough have no model file.",
        "The models that were good enough cannot be shared for use.",
    ),
    "too_little_evidence": (
        "unsure",
        "No model can be advised yet: the test was too small to tell.",
        "No model was shown to be good enough to use, but the test was too small to rule one out.",
    ),
    "not_good_enough": ("poor", "No model is good enough to use.", "No model was good enough to use."),
    "miscalibrated": (
        "unsure",
        "Use {} to rank patients, but recalibrate it before quoting its predictions.",
        "The model of choice was {}. It can rank patients, but needs recalibrating before its "
        "predictions are quoted.",
    ),
    "caution": ("unsure", "Use {}, with caution.", "The model of choice was {}, with reservations."),
    "sound": ("good", "Use {}.", "The model of choice was {}."),
}
#: A paper that tests one model made elsewhere has made no choice.
_ONLY_TESTED = {
    "miscalibrated": "{} can rank patients, but needs recalibrating before its predictions are quoted.",
    "caution": "{} was good enough to use, with reservations.",
    "sound": "{} was good enough to use.",
}


class Answer(NamedTuple):
    tone: Tone
    #: The advice to a reader, and the same as a paper would say it.
    headline: str
    conclusion: str
    #: Sentences on how it was chosen.
    reasons: list[str]
    #: What to do next with riskfold, which is no matter for a paper.
    tip: str
    #: Sentences on what acting on the featured model would gain.
    benefit: list[str]


def answer(outcome: OutcomeResults) -> Answer:
    advice = outcome.advice
    if advice is None:
        return Answer(*_HEADLINES["unfitted"], [], "", [])
    name, model = advice.subject, outcome.models[advice.subject]
    case = _case(advice, model)
    tone, headline, conclusion = _HEADLINES[case]
    if advice.compared == 1 and not model.learns:
        conclusion = _ONLY_TESTED.get(case, conclusion)
    reasons = [*_why(outcome, advice), *_others(outcome, advice), *_optimism(outcome, advice)]
    reasons += _yardsticks(outcome, advice)
    if advice.simple_is_as_good:
        inputs = counted(outcome.models[COMPARATOR].complexity[0], "variable")
        reasons.append(f"The simple regression, on {inputs}, was not shown to be worse.")
    return Answer(
        tone,
        headline.format(mention(name)),
        capitalised(conclusion.format(introduced(name, model))),
        reasons,
        _how_to_get(outcome.models[COMPARATOR]) if advice.simple_is_as_good or name == COMPARATOR else "",
        [] if advice.reason == "not_validated" else list(_benefit(outcome, model)),
    )


def _how_to_get(simple: ModelResults) -> str:
    penalised = simple.method in ("ridge", "elastic_net")
    settings = '`method = "elastic_net"`, `l1_ratio = 0`' if penalised else f'`method = "{simple.method}"`'
    return f"For its model file and calculator, add it under `[models]` with {settings} and its predictors."


def _case(advice: Advice, model: ModelResults) -> str:
    if advice.model is None or model.verdict is None:
        return advice.reason
    if model.verdict.finds(*MISCALIBRATED):
        return "miscalibrated"
    doubts = any(check.tone != "good" for check in model.verdict.checks if check.question != "comparison")
    return "caution" if doubts else "sound"


def _why(outcome: OutcomeResults, advice: Advice) -> Iterator[str]:
    if advice.reason in ("simplest", "simplest_calibrated"):
        inputs = counted(outcome.models[advice.featured].complexity[0], "variable")
        besides = ", or to be miscalibrated" * (advice.reason == "simplest_calibrated")
        worse = f"worse than another{besides}"
        yield f"With {inputs}, it was the simplest of the study’s models not shown to be {worse}."
    elif advice.reason == "best":
        yield "It was the only one of the study’s models not shown to be worse than another."
    elif advice.reason == "only_one" and advice.compared > 1:
        yield "It was the only one of the study’s models that was good enough."
    elif advice.reason == "simple_regression" and not advice.worse:
        own = "The study’s own models" + ", other than yardsticks," * bool(advice.yardsticks)
        yield f"{own} were not good enough."
    elif advice.reason == "not_good_enough" and not advice.without_benefit:
        verdict = outcome.models[advice.best].verdict
        if verdict and verdict.finds("too_good"):
            yield "The best did so well that a predictor may give the outcome away."
        elif verdict and all(
            one.finding == "slightly_better_than_chance" for one in verdict.on("discrimination")
        ):
            yield f"The best beat chance, but by less than {SLIGHT:g}, which is too little to be of use."
        else:
            everywhere = " in every cohort" * (len(outcome.basis) > 1)
            yield f"None was shown to beat chance by a useful margin{everywhere}."


def _others(outcome: OutcomeResults, advice: Advice) -> Iterator[str]:
    if advice.best in advice.as_good and (gap := _gap(outcome, advice.best, advice.subject, outcome.measure)):
        yield f"The highest {_words(outcome.measure)} was that of {mention(advice.best)}, ahead by {gap}."
    losers: dict[tuple[str, str], list[str]] = {}
    for name, loss in advice.worse.items():
        losers.setdefault((loss.rival, loss.figure), []).append(mention(name))
    for (rival, key), names in losers.items():
        yield f"{capitalised(listed(names))} had a worse {_words(key)} than {mention(rival)}."
    if advice.without_benefit:
        listing = listed(map(mention, advice.without_benefit))
        yield f"At the study’s threshold, acting on {listing} did no better than acting on everyone or nobody."
    if advice.sooner:
        late, early = (outcome.models[name].timepoint or ("", 0) for name in (advice.subject, advice.sooner))
        yield (
            f"The chosen model needs values from {name_in_words(late[0])}; the best that can be used sooner is "
            f"{mention(advice.sooner)}, from {name_in_words(early[0])}."
        )


def _yardsticks(outcome: OutcomeResults, advice: Advice) -> Iterator[str]:
    if advice.reason == "not_validated":
        return
    for name, loss in advice.yardsticks.items():
        key = loss.figure if loss else outcome.measure
        if gap := _gap(outcome, name, advice.subject, key, [loss.evaluation] if loss else None):
            did = "did better than" if loss else "was not shown to do better than"
            yield (
                f"The yardstick {mention(name)}, which has no model file, {did} {mention(advice.subject)}: the "
                f"difference in {_words(key)} was {gap}."
            )


def _words(key: str) -> str:
    return measure_words(key, Assessment())


def _gap(
    outcome: OutcomeResults, name: str, rival: str, key: str, evaluations: Sequence[Evaluation] | None = None
) -> str:
    """One model's figure minus the other's, in these evaluations or in all of the basis."""
    return listed(
        figure_text(gain, 3)
        + among_both(outcome.models[name], rival, one)
        + f" {where(one, outcome.models[name], brief=True)}" * (len(outcome.basis) > 1)
        for one in evaluations or outcome.basis
        if (gain := outcome.gain(name, rival, one, key))
    )


def _optimism(outcome: OutcomeResults, advice: Advice) -> Iterator[str]:
    if advice.optimism is not None and advice.reason != "not_validated":
        size = f"about {number(advice.optimism, 3)}" if advice.optimism >= 0.0005 else "under 0.001"
        measure = _words(outcome.measure)
        whose = "the winner’s" if advice.model else "the highest"
        yield f"Picking the best of {advice.compared} models flatters {whose} {measure} by {size}."


def _benefit(outcome: OutcomeResults, model: ModelResults) -> Iterator[str]:
    first = True
    for evaluation in outcome.basis:
        figures = decisive_window(model.performance.of(evaluation))
        own, everyone = figures.defined("net_benefit"), figures.defined("net_benefit_of_all")
        if own is None or everyone is None or figures.threshold is None:
            continue
        risk = f"{100 * figures.threshold:.{3 if outcome.threshold else 2}g}%"
        value, lower, upper = (number(100 * limit, 1) for limit in limits(own))
        local = figures.defined("net_benefit_by_cluster")
        # Over clusters, the interval is mostly that of their rates of events, which move its rivals alike.
        gain = value + f" ({lower} to {upper})" * (own.lower is not None and lower != upper and not local)
        rival, place = number(100 * limits(everyone)[0], 1), where(evaluation, model, brief=True)
        by_cluster = local and (
            f", and {number(100 * limits(local)[0], 1)} for acting on everyone or nobody as suits each cluster"
        )
        if not first:
            yield f"{capitalised(place)}, from {risk}, it was {gain} against {rival}{by_cluster or ''}."
            continue
        risk = f"{risk} {window_words(figures, outcome.time_unit)}".strip()
        source = "" if outcome.threshold else " (the cohort’s event rate, as no threshold was set)"
        yield capitalised(
            f"{place}, "
            * (len(outcome.basis) > 1)
            + f"acting from a risk of {risk}{source} had a net benefit of "
            f"{gain} patients per hundred, against {rival} for acting on everyone{by_cluster or ''}."
        )
        first = False


def warnings_in(exhibits: list[Exhibit], about: str = "") -> list[tuple[str, str]]:
    """Titles and texts. A verdict already says whether a model had too few patients."""
    notes = (
        note for note in exhibits if isinstance(note, Note) and note.warning and note.role != "sample_size"
    )
    return [(note.title.rstrip(".") + about, note.caption) for note in notes]


def warnings_of(outcome: OutcomeResults, results: Results) -> list[tuple[str, str]]:
    found = warnings_in(outcome.exhibits)
    if (lost := results.cohort.patients - outcome.patients) > MANY_LOST * results.cohort.patients:
        text = (
            f"{lost:,} of the {results.cohort.patients:,} eligible patients could not be analysed for this "
            "outcome. If they differ from the others, these results may not hold for them."
        )
        found.append(("Many patients left out", text))
    if outcome.advice:
        featured = outcome.advice.featured
        found += warnings_in(outcome.models[featured].exhibits, f" ({mention(featured)})")
    return found
