"""The errors that riskfold raises on purpose. Each message names the cause and a next step."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Self


class RiskfoldError(ValueError):
    """Something that the user can mend. The command line prints it without a traceback."""

    _listed: tuple[str, ...] = ()

    @classmethod
    def listing(cls, subject: str, problems: Sequence[str], remark: str = "") -> Self:
        """One error for several problems. `subject` is like "The data have"."""
        text = (
            problems[0] if len(problems) == 1 else f"{subject} {len(problems):,} problems:{bulleted(problems)}"
        )
        error = cls(text + remark)
        error._listed = tuple(problems)
        return error

    @property
    def problems(self) -> tuple[str, ...]:
        return self._listed or (str(self),)


class StudyError(RiskfoldError):
    """A study file, a setting or an expression is wrong."""


class DataError(RiskfoldError):
    """A data file cannot be used as it is."""


class PatientError(DataError):
    """A fault of one patient. Whoever holds the records can restate it with the file's own row."""

    #: Counts from zero among the patients given.
    position = 0
    fault = ""

    @classmethod
    def at(cls, position: int, fault: str) -> Self:
        error = cls(f"Row {position + 1}: {fault}")
        error.position, error.fault = position, fault
        return error


class ModelFileError(RiskfoldError):
    """A model file is damaged, or comes from a later release."""


class LimitError(RiskfoldError):
    """The input is past a documented limit."""


class FitError(RiskfoldError):
    """A model cannot be fitted to these patients. In a fold, it is counted and the run goes on."""


class DataWarning(UserWarning):
    """Something odd in new patients' data, and how it was treated."""


@contextmanager
def prefixed(where: str) -> Iterator[None]:
    """An error of riskfold's own then starts by saying where it arose."""
    try:
        yield
    except RiskfoldError as error:
        raise type(error)(f"{where}: {error}") from None


def bulleted(messages: Sequence[str], most: int = 50) -> str:
    rest = [f"and {len(messages) - most:,} more"] if len(messages) > most else []
    return "".join(f"\n- {message}" for message in [*messages[:most], *rest])


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the known name nearest to `word`, with a leading space; or nothing."""
    by_folded = {name.casefold(): name for name in known}
    nearest = get_close_matches(word.casefold(), by_folded, n=1)
    return f" Did you mean `{by_folded[nearest[0]]}`?" if nearest else ""
