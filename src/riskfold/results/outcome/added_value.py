"""What a model adds to another that is nested in it: one test, and the gains on unseen patients."""

from collections.abc import Sequence
from itertools import permutations

from riskfold.core.estimate import Estimate
from riskfold.core.exhibits import Cell, Exhibit, Table
from riskfold.core.text import listed
from riskfold.metrics.assessment import NAMES
from riskfold.results.outcome.validations import Validation, most_telling_first
from riskfold.validation.findings import OutcomeFindings

#: Besides the leading figure of discrimination.
_GAINS = ("harrell_c", "uno_c", "scaled_brier", "net_benefit")
_MOST_NAMED = 6
_SHARE = "New information"


def added_value_tables(findings: OutcomeFindings, unseen: Sequence[Validation]) -> list[Exhibit]:
    nested = {name: m.fit.nesting for name, m in findings.models.items() if m.fit.nesting and not m.automatic}
    pairs = {(a, b): found for a, b in permutations(nested, 2) if (found := nested[a].over(nested[b]))}
    if not pairs:
        return []
    tests = Table(
        title="Added value of the larger model",
        caption="The test asks whether the added terms tell anything of the outcome that the smaller model "
        "does not, in the development patients. Quote it: the tests of a difference in AUC or C are too "
        "weak for nested models. New information is the share of the larger model’s likelihood-ratio "
        "chi-squared that the added terms bring.",
        topic="comparison",
        role="comparison",
        columns=("Model", "Against", "Adds", "Test", "Chi-squared", "Degrees of freedom", "p", _SHARE),
        rows=tuple((*pair, _named(found.terms), *found[1:]) for pair, found in pairs.items()),
        formats={"p": "p", _SHARE: "percent"},
    )
    return [tests, *_gains(findings, list(pairs), most_telling_first(unseen))]


def _named(terms: Sequence[str]) -> str:
    return listed(terms) if len(terms) <= _MOST_NAMED else f"{len(terms)} terms"


def _gains(
    findings: OutcomeFindings, pairs: list[tuple[str, str]], unseen: Sequence[Validation]
) -> list[Table]:
    outcome = findings.development.outcome
    keys = dict.fromkeys((outcome.discrimination, outcome.error, *_GAINS))
    rows: dict[tuple[Cell, ...], dict[str, Estimate]] = {}
    for pair in pairs:
        for validation in unseen:
            order = pair if pair in validation.differences else pair[::-1]
            if found := validation.differences.get(order):
                figures = found.at[0] if len(found.at) == 1 else found
                place = (*pair, validation.title_for(findings.models[pair[0]]))
                own = {key: figures[key].model_copy(update={"p": None}) for key in keys if key in figures}
                rows[place] = own if order == pair else {key: one.negated() for key, one in own.items()}
    shown = [key for key in keys if any(key in figures for figures in rows.values())]
    table = Table(
        title="Gain from the larger model",
        caption="Its figure minus the smaller model’s, on patients whom neither had seen, with 95% intervals. "
        f"They show whether what it adds is large enough to matter.{outcome.on_figures}",
        topic="comparison",
        columns=("Model", "Against", "Validation", *(NAMES[key].words for key in shown)),
        rows=tuple((*place, *map(figures.get, shown)) for place, figures in rows.items()),
        formats={NAMES[key].words: "percent" for key in shown if NAMES[key].percent},
    )
    return [table] if rows else []
