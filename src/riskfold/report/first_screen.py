"""For each outcome: which model to use, why, and how every model did on the one basis."""

from typing import NamedTuple

from riskfold.metrics.assessment import NAMES
from riskfold.report.answer import Answer, answer, warnings_in, warnings_of
from riskfold.report.outline import in_full
from riskfold.report.verdicts import Statement, headline, label, measure_words, statements
from riskfold.report.wording import capitalised, figure_parts, meaning, mention, sentence, spelled_out
from riskfold.results.basis import counts_behind, span
from riskfold.results.content import ModelResults, OutcomeResults, Results
from riskfold.results.judgement import Evaluation, Tone

_GENERAL = (
    "Calibration: whether predictions can be taken at face value; the ideal slope is 1, and the ideal "
    "calibration-in-the-large 0. Brackets hold 95% intervals."
)
_BENEFIT = (
    "Net benefit: patients rightly acted on, less those wrongly acted on at the odds of the threshold; "
    "acting on nobody has none."
)


class Line(NamedTuple):
    """One model's figure in one evaluation."""

    evaluation: Evaluation
    tested_on: str
    patients: str
    events: str
    estimate: str
    interval: str
    #: The estimate and its limits, in percent along the gauge.
    places: tuple[float, ...]


class ModelRow(NamedTuple):
    name: str
    title: str
    advised: bool
    tone: Tone
    verdict: str
    lines: list[Line]


class OutcomeCard(NamedTuple):
    name: str
    title: str
    meaning: str
    answer: Answer
    #: The model that the statements are about, where it is not the one to use.
    subject: str
    #: Of many outcomes, the later ones are told in brief, and leave the rest to the supplement.
    brief: bool
    statements: list[Statement]
    measure: str
    chance: float
    models: list[ModelRow]
    warnings: list[tuple[str, str]]


class FirstScreen(NamedTuple):
    population: str
    warnings: list[tuple[str, str]]
    outcomes: list[OutcomeCard]
    glossary: str


def first_screen(results: Results) -> FirstScreen:
    terms = dict.fromkeys(NAMES[outcome.measure].meaning for outcome in results.outcomes.values())
    cards = [_card(name, results) for name in results.outcomes]
    glossary = [*terms, *[_BENEFIT] * any(card.answer.benefit for card in cards), _GENERAL]
    return FirstScreen(
        sentence(results.population), warnings_in(results.cohort.exhibits), cards, " ".join(glossary)
    )


def _card(name: str, results: Results) -> OutcomeCard:
    outcome = results.outcomes[name]
    judged = {key: model for key, model in outcome.models.items() if model.verdict}
    subject = outcome.advice.subject if outcome.advice else ""
    figures = next((model.performance.of(outcome.basis[0]) for model in judged.values()), None)
    measure = measure_words(outcome.measure, figures) if figures else NAMES[outcome.measure].words
    return OutcomeCard(
        name,
        outcome.label or name,
        meaning(results, name),
        answer(outcome),
        "" if outcome.advice and outcome.advice.model else mention(subject),
        not in_full(name, results),
        statements(judged[subject], outcome.time_unit) if subject else [],
        capitalised(measure),
        _place(NAMES[outcome.measure].chance or 0.0, outcome.measure),
        [
            _row(key, judged[key], outcome)
            for key in sorted(judged, key=lambda k: (k != subject, judged[k].automatic))
        ],
        warnings_of(outcome, results),
    )


def _row(name: str, model: ModelResults, outcome: OutcomeResults) -> ModelRow:
    assert model.verdict is not None
    told, concerns = headline(model)
    concerns += (title for title, _ in warnings_in(model.exhibits))
    verdict = "(added for comparison)" if model.automatic else ". ".join([told, *dict.fromkeys(concerns)]) + "."
    if model.not_shipped:
        verdict = f"(yardstick) {verdict}"
    advised = bool(outcome.advice and outcome.advice.model == name)
    lines = [_line(model, evaluation, outcome.measure) for evaluation in outcome.basis]
    return ModelRow(name, spelled_out(name), advised, model.verdict.tone, verdict, lines)


def _place(value: float, measure: str) -> float:
    chance = NAMES[measure].chance or 0.0
    start = chance - (1 - chance) / 4
    return round(100 * min(max((value - start) / (1 - start), 0), 1), 1)


def _line(model: ModelResults, evaluation: Evaluation, measure: str) -> Line:
    figures = model.performance.of(evaluation)
    counts, figure = counts_behind(figures), figures.defined(measure)
    lead = (
        evaluation,
        label(evaluation, model),
        span(counts.patients),
        span(counts.events) if counts.events else "",
    )
    if figure is None or figure.estimate is None:
        return Line(*lead, "undefined", "", ())
    values = (figure.estimate if value is None else value for value in (None, figure.lower, figure.upper))
    return Line(*lead, *figure_parts(figure, 2), tuple(_place(value, measure) for value in values))
