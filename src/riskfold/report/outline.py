"""Which exhibits the main part shows and which the supplement, their numbers, and the names of their files."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from textwrap import shorten
from typing import get_args

from riskfold.core.exhibits import Exhibit, Note, Role, Table, Topic
from riskfold.core.flow import FlowStep
from riskfold.core.text import counted, file_stems
from riskfold.report.document import Entry
from riskfold.report.drawing.flow import Flow, Stage, Stream
from riskfold.results.content import CohortResults, ModelResults, OutcomeResults, Results, SampleResults

#: The roles that lead to the main part, in its order. Of a model's own exhibits, only the featured model's go.
OF_PATIENTS: tuple[Role, ...] = ("flow", "table_one", "distribution")
#: What a reader needs to use the model.
WHOLE_MODEL: tuple[Role, ...] = ("parameters", "specification", "updating")
_OF_THE_MODEL: tuple[Role, ...] = (*WHOLE_MODEL, "effects", "nomogram")
_OF_FIRST_OUTCOME: tuple[Role, ...] = (
    *("performance", "comparison", "discrimination", "calibration", "decision", "clusters", "fairness"),
    *_OF_THE_MODEL,
)
_OF_SECOND_OUTCOME: tuple[Role, ...] = ("performance", "calibration", "decision", *_OF_THE_MODEL)
#: With more outcomes, the later ones are told in brief.
FEW_OUTCOMES = 2
#: A longer table would fill a page or more. Table 1 and the table of performance stay whatever their length.
MOST_ROWS = 30
#: In characters.
_BRIEF = 100
#: A paper must give its model, which may therefore be longer.
MOST_ROWS_OF_MODEL = 60


@dataclass
class Outline:
    patients: list[Entry]
    #: By outcome.
    main: dict[str, list[Entry]]
    #: By outcome, with those of the cohorts under "".
    supplement: dict[str, list[Entry]]

    @property
    def entries(self) -> list[Entry]:
        parts = (self.patients, *self.main.values(), *self.supplement.values())
        return [entry for part in parts for entry in part]


def outline(results: Results) -> Outline:
    found = Outline([], {}, {"": _cohort_entries(results)})
    for name, outcome in results.outcomes.items():
        entries = _outcome_entries(name, results, found.entries)
        featured = ("", outcome.advice.featured if outcome.advice else "")
        eligible = [entry for entry in entries if entry.about in featured and _suits_main_part(entry.exhibit)]
        if found.main:
            found.main[name] = _with_roles(eligible, _OF_SECOND_OUTCOME if in_full(name, results) else ())
        else:
            found.patients = _with_roles(eligible, OF_PATIENTS)
            found.main[name] = _with_roles(eligible, _OF_FIRST_OUTCOME)
        placed = set(map(id, found.patients + found.main[name]))
        found.supplement[name] = [entry for entry in entries if id(entry) not in placed]
    several = len(results.outcomes) > 1
    _number([*found.patients, *(entry for part in found.main.values() for entry in part)], "", several)
    _number([entry for part in found.supplement.values() for entry in part], "s", several)
    return found


def in_full(name: str, results: Results) -> bool:
    return len(results.outcomes) <= FEW_OUTCOMES or name == next(iter(results.outcomes))


def _suits_main_part(exhibit: Exhibit | Flow) -> bool:
    if isinstance(exhibit, Note | Flow):
        return True
    most = MOST_ROWS_OF_MODEL if exhibit.role in WHOLE_MODEL else MOST_ROWS
    long = isinstance(exhibit, Table) and len(exhibit.rows) > most
    return not exhibit.supplementary and (not long or exhibit.role in ("table_one", "performance"))


def _with_roles(entries: Sequence[Entry], roles: Sequence[Role]) -> list[Entry]:
    return [entry for role in roles for entry in entries if entry.exhibit.role == role]


def _cohort_entries(results: Results) -> list[Entry]:
    cohorts = {"": results.cohort, **results.external}
    return [
        Entry(exhibit, about=name)
        for name, cohort in cohorts.items()
        for exhibit in (*cohort.exhibits, *_problems(cohort))
    ]


def _problems(cohort: CohortResults) -> list[Note]:
    title, caption = "What was found in the data, and how it was treated", "\n".join(cohort.problems)
    return [Note(title=title, caption=caption, topic="cohort", role="data_checks")] if caption else []


def _outcome_entries(name: str, results: Results, earlier: Sequence[Entry]) -> list[Entry]:
    """A model made elsewhere is the same for every outcome, and so may its groups be. Each is shown once."""
    outcome = results.outcomes[name]
    entries = [Entry(exhibit, name) for exhibit in (_flow(results, outcome), *_by_topic(outcome.exhibits))]
    for key, model in outcome.own_first().items():
        shown = [entry.exhibit for entry in earlier if entry.about == key and not model.learns]
        entries += (
            Entry(exhibit, name, key)
            for exhibit in _by_topic((*_rules(model), *model.exhibits))
            if exhibit.topic not in ("model", "groups") or exhibit not in shown
        )
    return entries


def _by_topic(exhibits: Iterable[Exhibit]) -> list[Exhibit]:
    return sorted(exhibits, key=lambda exhibit: get_args(Topic).index(exhibit.topic))


def _rules(model: ModelResults) -> list[Note]:
    """A tree or a score comes with its own figure or table, which says the same."""
    if not model.rules or any(one.role == "specification" and one.kind != "note" for one in model.exhibits):
        return []
    return [Note(title="In words", caption="\n".join(model.rules), role="specification")]


def _flow(results: Results, outcome: OutcomeResults) -> Flow:
    streams = [
        _stream("Development cohort" * bool(outcome.external), results.cohort, outcome, results.criteria)
    ]
    streams += (
        _stream(f"External cohort: {name}", results.external[name], sample, results.criteria)
        for name, sample in outcome.external.items()
    )
    excluded = any(stage.steps for stream in streams for stage in stream.stages)
    caption = (
        "A patient is counted under the first reason that applies." if excluded else "No patient was excluded."
    )
    return Flow(title="Flow of patients", caption=caption, streams=tuple(streams))


def _stream(
    title: str, cohort: CohortResults, sample: OutcomeResults | SampleResults, criteria: dict[str, str]
) -> Stream:
    def excluding(steps: Sequence[FlowStep]) -> tuple[FlowStep, ...]:
        return tuple(_worded(step, criteria.get(step.criterion, "")) for step in steps if step.excluded)

    stages = [Stage(patients=cohort.flow[0].remaining, text="in the data files")]
    early, late = excluding(sample.flow[: len(cohort.flow)]), excluding(sample.flow[len(cohort.flow) :])
    if early and late:
        stages.append(Stage(patients=early[-1].remaining, text="eligible", steps=early))
    events = "" if sample.events is None else f", with {counted(sample.events, 'event')}"
    stages.append(Stage(patients=sample.patients, text=f"analysed{events}", steps=late or early))
    return Stream(title=title, stages=tuple(stages))


def _worded(step: FlowStep, criterion: str) -> FlowStep:
    """A long criterion is told in the methods, and would swamp its box."""
    return step.model_copy(update={"reason": f"Not met: {criterion}"}) if 0 < len(criterion) <= _BRIEF else step


def _number(entries: Sequence[Entry], prefix: str, several_outcomes: bool) -> None:
    counts: Counter[str] = Counter()
    for entry in entries:
        kind = {"note": "note", "table": "table"}.get(entry.exhibit.kind, "figure")
        counts[kind] += 1
        entry.anchor = f"{kind}-{prefix}{counts[kind]}"
        if kind != "note":
            entry.number = entry.anchor.replace("-", " ").title()
            about = f"{entry.outcome * several_outcomes} {entry.about} {entry.exhibit.title}"
            words = f"{kind}-{prefix}{counts[kind]:02d} {about}".lower().replace("’", "").replace("'", "")
            entry.stem = file_stems([shorten(words, 60, placeholder="")])[0].replace("_", "-")
