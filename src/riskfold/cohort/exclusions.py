"""Patients may be left out for a blank only if the blank says nothing about their outcome."""

import re
from collections.abc import Sequence

import numpy as np

from riskfold.cohort.values import Values
from riskfold.core.errors import DataError
from riskfold.core.privacy import SMALLEST_GROUP
from riskfold.core.recipe import OutcomeSettings
from riskfold.core.text import counted
from riskfold.core.types import Bools, Floats, Ints
from riskfold.expressions.syntax import Call, Expression, Name, parse_accepted, unparse
from riskfold.reading.event_words import event_likelihood
from riskfold.scales.glossary import Glossary

#: A difference between the groups' shares of blanks that is likelier than this by chance is let pass.
_CHANCE = 0.001
#: So is a smaller one than these. A criterion may well be unknown more often for the sickest.
_DIFFERENCE_IN_TIMES, _DIFFERENCE_IN_CRITERIA = 0.05, 0.5
_TIME_TO = re.compile(r"(days?|weeks?|months?|years?|time)_?(to|until|till|of)|_(days?|weeks?|months?|time)$")


def never_at_risk(values: Values, settings: OutcomeSettings) -> dict[str, Bools]:
    """For an event that the ratings define: by reason, the patients in whom it cannot be seen to begin."""
    texts = [text for text in (settings.time, settings.event, settings.value) if text]
    if not any("first_time" in text.casefold() for text in (*texts, *values.store.recipe.derived.values())):
        return {}
    whole = Call("first", tuple(values.resolve_all([parse_accepted(text) for text in texts])))
    onsets = [term for term in values.vocabulary.reached(whole) if term.timing == "first"]
    reasons = {}
    for term in onsets:
        condition = Glossary(values.store.recipe).words(term.expression or 0.0)
        reasons[f"Already met by time 0: {condition}"] = values.numbers(Name(term.variable.name)) <= 0
        reasons[f"Not rated after time 0 for: {condition}"] = ~(values.last_rated(term) > 0)
    return reasons


def _blanks_by_event(blank: Bools, event: Floats, least: float) -> tuple[str, bool] | None:
    """Where blanks follow the event: their counts in words, and whether they are commoner with it."""
    groups = [blank[event == value] for value in (0, 1)]
    if not all(map(len, groups)) or abs(groups[0].mean() - groups[1].mean()) < least:
        return None
    from scipy.stats import fisher_exact  # Slow to import, and seldom needed.

    counts = [[group.sum(), (~group).sum()] for group in groups]
    if not any(group.all() for group in groups) and fisher_exact(counts).pvalue > _CHANCE:
        return None
    without, having = (f"{group.sum():,} of {counted(len(group), 'patient')}" for group in groups)
    return f"{without} without the event and for {having} with it", groups[1].mean() > groups[0].mean()


def check_blank_times(time: Floats, event: Floats, when: str) -> None:
    """Refuse times of follow-up that are blank mainly with the event, or mainly without it."""
    if not (found := _blanks_by_event(np.isnan(time), event, _DIFFERENCE_IN_TIMES)):
        return
    counts, with_event = found
    if with_event:
        harm, remedy = "low", "Those with the event need the time at which it happened"
    else:
        harm, remedy = "high", "Those without the event need the time at which they were last seen (censored)"
    raise DataError(
        f"The time of follow-up, `{when}`, is blank for {counts}. Leaving them out would make every risk too "
        f"{harm}. {remedy}. If that is in another column, join the two, as in "
        '`time = "first(died_on, last_seen_on) - admitted_on"`. To leave them out all the same, add '
        f'"not missing({when})" to `include` under [cohort].'
    )


def check_blank_criterion(
    values: Values, rows: Ints, outcome: Sequence[Expression], criterion: str, unknown: Ints
) -> None:
    """Refuse a criterion that is `unknown` for most of those with the event, or for most of those without."""
    both = np.r_[rows, unknown]
    for expression in outcome if len(unknown) >= SMALLEST_GROUP else ():
        event, blank = values.codes(expression)[both], np.arange(len(both)) >= len(rows)
        is_flag = np.isin(event[~np.isnan(event)], (0, 1)).all()
        if is_flag and (found := _blanks_by_event(blank, event, _DIFFERENCE_IN_CRITERIA)):
            raise DataError(
                f"The criterion `{criterion}` is unknown for {found[0]}. Leaving them out would make every "
                f'risk too {"low" if found[1] else "high"}. Under `include`, write "first({criterion}, 1)" to '
                f'keep them, or "first({criterion}, 0)" to leave them out all the same.'
            )


def check_blank_event_times(values: Values, rows: Ints, outcome: Sequence[Expression]) -> None:
    """Refuse an outcome such as `days_to_death <= 30`, which is unknown for those who did not die."""
    if len(outcome) != 1:
        return
    (whole,) = outcome
    y = values.codes(whole)[rows]
    if np.isnan(y).sum() < max(SMALLEST_GROUP, 0.1 * len(y)):
        return
    for term in values.vocabulary.reached(whole):
        name, timed = Name(term.variable.name), term.date or _TIME_TO.search(term.key)
        if not (timed and event_likelihood(term.key) == 2) or values.is_repeated(term) or term.variable.levels:
            continue
        if count := (np.isnan(y) & np.isnan(values.numbers(name)[rows])).sum():
            raise DataError(
                f"`{unparse(whole)}` is unknown for the {counted(count, 'patient')} whose `{name.name}` is "
                "blank, as it is without the event. Leaving them out would keep only those with it. Give "
                "them the end of their follow-up, as in event_within(first(days_to_death, days_followed), "
                f'died, 30). To leave them out all the same, add "not missing({unparse(name)})" to '
                "`include` under [cohort]."
            )


def check_blank_events(event: Floats, what: str) -> None:
    """Refuse an event that is recorded only where it happened, or only where it did not."""
    blank = np.isnan(event)
    known = event[~blank]
    if min(blank.sum(), len(known)) < SMALLEST_GROUP or np.ptp(known):
        return
    said, meant = ("holds", 0) if known[0] else ("does not hold", 1)
    raise DataError(
        f"`{what}` {said} for all {counted(len(known), 'patient')} for whom it is known, and is blank for the "
        f"other {blank.sum():,}, who would be left out. If a blank means that there was "
        f'{"an" if meant else "no"} event, write "first({what}, {meant})". Otherwise fill in the blanks.'
    )
