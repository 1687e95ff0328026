"""What the words of a heading suggest that its column holds."""

import re

from riskfold.reading.event_words import ALIVE, DEAD, OTHER_EVENT
from riskfold.reading.words import has, made_of, words

_DEATH = rf"{DEAD}|\w*death\w*|\w*dead|\w*dth\w*|die|mort|expire|vital"
_ALIVE = rf"{ALIVE}|surviv(e|al|or)"
_ENDPOINT = r"os|pfs|dfs|rfs|efs|dss|css|ttp|ttr|tte"
_OTHER_EVENT = rf"{OTHER_EVENT}|rehosp\w*|improved|dropout|complications?|cx|reject\w*|cured|success|mace"
_CENSORING = r"cens\w*|cnsr"
_PLAIN_EVENT = r"events?|outcomes?|endpoint|fu?stat(us)?"
#: These mean the outcome only with no other word than those of `_FILLER`: not in `smoking_status`.
_ALONE = r"status|stat|delta|fail|failure|failed|class|target|label|result|y"
_SHORT = rf"[a-z]stat|(rel|rec|{_ENDPOINT})(stat|status)?"
_FILLER = (
    r"to|of|at|in|the|is|fu|follow|followup|up|last|final|overall|patient|current|study|trial|free|flag|ind|"
    r"indicator|code|yn|discharge|hospital|treatment|graft"
)
_UNITS = {
    "days": r"\w*days|day|dys?",
    "weeks": r"weeks?|wks?",
    "months": r"\w*months|month|mths?|mos",
    "years": r"years?|yrs?",
}
_TIME = rf"\w*time\w*|surv\w*|follow\w*|fu|\w*fol|t?stop|exit|{_ENDPOINT}"
#: What was already so at the start.
_PAST = (
    r"prior\w*|prev\w*|past|history|hx|family|fam|baseline|bl|pre|preop|ever|age|since|diag\w*|dx|onset|smok\w*|"
    r"illness|untreated|symptoms?|pro(thrombin)?(time)?|thromboplastin|clotting|bleeding|doubling|reaction|sleep|"
    r"lifetime|times"
)
_LATER = (
    r"post(?!meno|ur|erior|code|al)\w*|pod|los|stay|discharge[d]|final|last|cause|follow\w*|fu|wait\w*|withdr\w*|"
    r"dropped|lost|adherence|compliance"
)
_LATER_VISIT = re.compile(r"(week|wk|month|day|year|visit)_?[1-9]|(?<![a-z\d])[1-9]\d?_?(m|mo|w|wk|months?)$")
_ID = (
    r"(tele)?phone|zip|postcode|nhs|"
    r"ids?|(p|pt|pat|patient|u?subj|subject|case|record|participant|study)id|mrn|ssn|guid|name|initials|email"
)
_NUMBERING = (
    r"(row|obs|observation|case|seq|serial|patient|pat|subject|record|s|sr)?(names?|num|number|no|n)?|index|x"
)
_CLUSTER = (
    r"(trial|study|site|cent(re|er)|hospital|hosp|clinic|inst|institution|invest|investigator|prov|provider)"
)
_CATEGORIES = (
    r"race\w*|ethnic\w*|\w*type|group|grp|region|country|marital|arm|trt|treat|treatment|rx|histol\w*|location|"
    r"diagnosis|cell|occupation|employment|religion|cat"
)


def event_likelihood(heading: str) -> int:
    """3 for a death or for plain `event`, 2 for another outcome, and 0 for what names none."""
    if has(heading, _PAST):
        return 0
    if names_death(heading) or has(heading, _PLAIN_EVENT):
        return 3
    return (
        2 if _stands_alone(heading, f"{_ALONE}|{_SHORT}") or has(heading, f"{_OTHER_EVENT}|{_CENSORING}") else 0
    )


def _stands_alone(heading: str, pattern: str) -> bool:
    return made_of(heading, pattern, _ALONE, _FILLER, _PLAIN_EVENT, *_UNITS.values(), r"s|surv|time|cnsr|\d+")


def names_death(heading: str) -> bool:
    of_survival = re.fullmatch(r"(srv|surv|os)(s|stat|status)", "".join(words(heading)))
    return has(heading, f"{_DEATH}|{_ALIVE}") or _stands_alone(heading, "os") or bool(of_survival)


def names_survival(heading: str) -> bool:
    """Whether a yes means that the patient lived."""
    return has(heading, _ALIVE) and not has(heading, f"{_DEATH}|{_PLAIN_EVENT}|status|{_CENSORING}")


def names_censoring(heading: str) -> bool:
    return has(heading, _CENSORING)


def names_follow_up(heading: str) -> bool:
    if has(heading, _PAST):
        return False
    if has(heading, _TIME) or words(heading) == ("t",):
        return True
    spans = r"\w*days|weeks?|\w*months|years|yrs|duration|dur"
    return has(heading, spans) and (not stem(heading) or event_likelihood(heading) > 0)


def names_later(heading: str) -> bool:
    """Whether it seems to have been recorded after the start, as `crp_week8` and `CRP+3` were."""
    dated = _LATER_VISIT.search("_".join(words(heading))) or re.search(r"[a-z]\+[1-9]\d*$", heading.casefold())
    return (has(heading, _LATER) or bool(dated)) and not has(heading, _PAST)


def names_id(heading: str) -> bool:
    return has(heading, _ID) or not words(heading) or words(heading)[0] in ("rownames", "unnamed")


def names_numbering(heading: str) -> bool:
    """Whether it could number rows. So could a count, which is then not different in each row."""
    return bool(re.fullmatch(_NUMBERING, "".join(words(heading))))


def cluster_rank(heading: str) -> int | None:
    """0 for a trial, 1 for a site, 2 for an investigator and 3 for the sheet of a workbook."""
    pattern = rf"(?:study|trial|treating|recruiting)?{_CLUSTER}(id|no|num|number|code|name)?"
    if not (match := re.fullmatch(pattern, "".join(words(heading)))):
        return 1 if words(heading)[-2:] == ("access", "group") else 3 if heading == "sheet" else None
    return 0 if match[1] in ("trial", "study") else 2 if match[1].startswith(("invest", "prov")) else 1


def names_trait(heading: str) -> bool:
    """Whether it says who the patient is or how they were treated, which is never the outcome."""
    return has(
        heading, r"age\w*|sex|gender|male|female|race|ethnic\w*|arm|group|grp|trt\w*|treat\w*|rx|drug|subset"
    )


def names_categories(heading: str) -> bool:
    return heading.startswith("fac_") or has(heading, _CATEGORIES)


def unit_of(heading: str) -> str:
    return next((unit for unit, pattern in _UNITS.items() if has(heading, pattern)), "")


def stem(heading: str) -> str:
    """What an event's heading and its time's have in common: `rec` in both `CENSREC` and `RECTIME`."""
    general = "|".join((_FILLER, _PLAIN_EVENT, _ALONE, *_UNITS.values()))
    general = general.replace(r"\w*", "") + "|duration|dur|length|len|date|dt|on|t?stop|exit|t"
    kept = (
        re.sub(r"^cens(or(ed|ing)?)?|^cnsr|time|stat(us)?$|days$|months$|date|lenfol", "", w)
        for w in words(heading)
    )
    return "".join(word for word in kept if not re.fullmatch(general, word))


def names_past(heading: str) -> bool:
    return has(heading, _PAST)
