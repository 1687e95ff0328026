"""Results in brief, for a terminal and for a notebook."""

from collections.abc import Sequence
from typing import NamedTuple

from riskfold.core.exhibits import Exhibit
from riskfold.report.answer import answer
from riskfold.report.verdicts import headline_text, label, measure_words
from riskfold.report.wording import figure_text, printable
from riskfold.results.basis import counts_behind
from riskfold.results.content import OutcomeResults, Results


class SummaryRow(NamedTuple):
    outcome: str
    model: str
    tested_on: str
    patients: int
    #: The measure's name, its value and its interval.
    performance: str
    #: On the first row of each model that the study names; else empty.
    verdict: str


def summary(results: Results) -> list[SummaryRow]:
    """A row for each model in each evaluation of its outcome's basis, with the models added for comparison
    last. All is plain text."""
    rows = []
    for key, outcome in results.outcomes.items():
        for name, model in outcome.own_first().items():
            if model.verdict is None:
                continue
            for index, evaluation in enumerate(outcome.basis):
                figures, measure = model.performance.of(evaluation), model.verdict.measure
                figure = figures.defined(measure)
                performance = (
                    f"{measure_words(measure, figures)} {figure_text(figure, 2) if figure else 'undefined'}"
                )
                verdict = "" if index or model.automatic else headline_text(model)
                patients, tested_on = max(counts_behind(figures).patients), printable(label(evaluation, model))
                rows.append(
                    SummaryRow(printable(key), printable(name), tested_on, patients, performance, verdict)
                )
    return rows


def advice(outcome: OutcomeResults) -> str:
    """Which model to use, and why."""
    found = answer(outcome)
    return printable(" ".join([found.headline, *found.reasons, found.tip]).strip())


def html(results: Results) -> str:
    """The report's first screen, for `_repr_html_`."""
    from riskfold.report.first_screen import first_screen
    from riskfold.report.page import filled

    screen = first_screen(results)
    return filled("notebook.html", title=results.title, simulated=results.simulated, screen=screen, exhibits=())


def exhibits_html(exhibits: Sequence[Exhibit], title: str = "", simulated: bool = False) -> str:
    """Tables and figures, such as a fitted model's, for `_repr_html_`."""
    from riskfold.report.document import Entry
    from riskfold.report.figures import Drawable, draw
    from riskfold.report.page import filled

    shown = [
        (Entry(one), draw(one, with_files=False).rows if isinstance(one, Drawable) else []) for one in exhibits
    ]
    return filled("notebook.html", title=title, simulated=simulated, screen=None, exhibits=shown)
