"""Numbers and names as the report writes them."""

import math
import re
from collections.abc import Mapping
from typing import Any

from riskfold.core.estimate import Estimate
from riskfold.core.privacy import WITHHELD
from riskfold.core.text import code, listed, span_text
from riskfold.metrics.assessment import Assessment
from riskfold.results.content import ModelResults, Results
from riskfold.validation.findings import COMPARATOR, NO_PREDICTORS

SIMULATED = "Simulated data: no real patients"

_ADDED_MODELS = {
    COMPARATOR: "simple regression",
    NO_PREDICTORS: "no predictors",
    "baseline_cox": "baseline Cox",
    "landmark": "landmark",
}
_PARTS = {
    "value": "its value",
    "event": "the event",
    "time": "its time",
    "competing": "the competing event",
    "entry": "the time of entry",
}
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """`text` with a space for each character that XML forbids, or that would turn the writing around."""
    return _UNPRINTABLE.sub(" ", text)


def spelled_out(name: str) -> str:
    """The names of the models that are added for comparison, in words. Other text is returned as it is."""
    return _ADDED_MODELS.get(name, name)


def minus(text: str) -> str:
    return text.replace("-", "−")


def with_signs_kept(text: str) -> str:
    """An equation in which no line can end between a coefficient and its sign."""
    return re.sub(r"(?<= [+−]) (?=\d)", "\N{NO-BREAK SPACE}", text)


def mention(name: str) -> str:
    """A model within a sentence. It never starts with a user's letters, so the sentence can be capitalised."""
    if name not in _ADDED_MODELS:
        return code(name)
    return f"the {spelled_out(name)}" + " model" * (name != COMPARATOR)


def code_parts(text: str) -> list[tuple[str, bool]]:
    """Its stretches, each with whether it stood between backticks."""
    parts = re.split(r"`([^`]+)`", printable(text))
    return [(part, bool(index % 2)) for index, part in enumerate(parts) if part]


def capitalised(text: str) -> str:
    """Never for text that may start with a user's: "pCR" and "eGFR" must stay as they are."""
    return text[:1].upper() + text[1:]


def sentence(text: str) -> str:
    text = text.strip()
    return text if not text or text.endswith((".", "!", "?")) else text + "."


def decimals(figure: Estimate) -> int:
    """As many as a reader can use: more for a small number or a narrow interval."""
    size = abs(figure.estimate or 0.0)
    width = math.inf
    if figure.lower is not None and figure.upper is not None and figure.upper > figure.lower:
        width = figure.upper - figure.lower
        size = max(size, min(width, 0.3))
    usual = 0 if size >= 100 else 1 if size >= 10 else 2 if size >= 0.3 or size < 1e-9 else 3
    if 1e-9 <= size < 1 and width == math.inf:
        usual = 3
    if 1e-9 <= size < 0.01:
        usual = 1 - math.floor(math.log10(size))
    if 0.15 <= width < 0.3:
        usual = min(usual, 2)
    return usual if width > 2 * 10.0**-usual else min(usual + 2, -math.floor(math.log10(width / 2)))


def significant_decimals(value: float, digits: int) -> int:
    """The decimals that show so many digits of `value`, and no fewer than would for a 1. A value just under 1
    may be a chance of survival, whose complement needs as many."""
    size = min(value, 1 - value) if 0 < value < 1 - 1e-9 else abs(value)
    return digits - 1 - min(0, math.floor(math.log10(size or 1)))


def number(value: float, digits: int) -> str:
    if abs(value) >= 1e7:
        return minus(f"{value:z.2g}")
    if digits > 6:
        significant = digits + 1 + math.floor(math.log10(abs(value) or 1))
        return minus(f"{value:z.{max(significant, 2)}g}")
    return minus(f"{value:z,.{digits}f}")


def percent(share: float, digits: int = 0) -> str:
    return number(100 * share, digits) + "%"


def p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}" if p < 0.0995 else f"{p:.2f}" if p < 0.995 else ">0.99"


def figure_parts(figure: Estimate, digits: int | None = None, as_percent: bool = False) -> tuple[str, str]:
    """The estimate, and the interval in brackets if there is one."""
    if figure.estimate is None:
        return "withheld" if figure.reason == WITHHELD else "undefined", ""
    if digits is None:
        digits = 1 if as_percent else decimals(figure)
    scale = 100 if as_percent else 1
    estimate = number(scale * figure.estimate, digits) + "%" * as_percent
    if figure.lower is None or figure.upper is None or figure.lower == figure.upper:
        return estimate, ""
    lower, upper = (number(scale * limit, digits) for limit in (figure.lower, figure.upper))
    return estimate, f"({lower} to {upper})" * (lower != upper)


def figure_text(figure: Estimate, digits: int | None = None) -> str:
    return " ".join(figure_parts(figure, digits)).strip()


def model_title(name: str, model: ModelResults) -> str:
    return (
        capitalised(introduced(name, model).removeprefix("the ")) + ", added for comparison" * model.automatic
    )


def introduced(name: str, model: ModelResults) -> str:
    """A model at its first mention, with its method."""
    if model.automatic and name in _ADDED_MODELS:
        return mention(name)
    return f"the {model.long_name} ({code(name)})" if model.long_name else f"the model {code(name)}"


def _times(times: str, unit: str) -> str:
    return span_text(1, unit) if times == "1" else f"{times} {unit}".rstrip()


def window_words(window: Assessment, unit: str) -> str:
    """As "within 2 years"; empty for an outcome without time."""
    start = f" of a prediction made at {span_text(window.landmark, unit)}" * bool(window.landmark)
    return f"within {span_text(window.horizon, unit)}{start}" * bool(window.horizon)


def period(results: Results, name: str) -> str:
    """All of an outcome's windows of time, as "within 2 and 5 years"; or nothing."""
    outcome, settings = results.outcomes[name], results.study.get("outcomes", {}).get(name, {})
    horizons, landmarks = (
        listed(f"{time:g}" for time in settings.get(key) or ()) for key in ("horizons", "landmarks")
    )
    unit = outcome.time_unit
    start = "" if landmarks in ("", "0") else f" of a prediction made at {_times(landmarks, unit)}"
    return f"within {_times(horizons, unit)}{start}" * bool(horizons)


def meaning(results: Results, name: str) -> str:
    """What is predicted and by when, as far as the outcome's label may not say it."""
    words, when = results.outcomes[name].in_words, period(results, name)
    sentences = [f"Definition: {words}."] * bool(words) + [f"Predicted {when}."] * bool(when)
    if results.study.get("outcomes", {}).get(name, {}).get("competing"):
        other = results.outcomes[name].competing_in_words
        sentences.append(
            "Each risk is a cumulative incidence: the chance that it precedes a competing event"
            + f" ({other})" * bool(other)
            + "."
        )
    return " ".join(sentences)


def definition(study: Mapping[str, Any], name: str) -> str:
    """The expressions of an outcome's table in the study file, as a sentence."""
    settings = study.get("outcomes", {}).get(name, {})
    given = [
        f"{words} is {code(settings[key])}"
        for key, words in _PARTS.items()
        if isinstance(settings.get(key), str)
    ]
    return f"In the study file, {listed(given)}." * bool(given)
