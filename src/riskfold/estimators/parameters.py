"""An estimator's parameters, checked as its study method's settings are."""

from numbers import Integral
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from riskfold.core.errors import StudyError

Settings = TypeVar("Settings", bound=BaseModel)


def settings_of(estimator: object, kind: type[Settings], **converted: Any) -> Settings:
    """Each field of `kind`, from `converted` or else from the estimator's parameter of that name."""
    try:
        return kind.model_validate({name: getattr(estimator, name) for name in kind.model_fields} | converted)
    except ValidationError as error:
        first = error.errors()[0]
    place = ".".join(step for step in first["loc"][:2] if isinstance(step, str))
    subject = f"`{place}` is {first['input']!r}: " if place else ""
    raise StudyError(f"{subject}{first['msg'].removeprefix('Value error, ').rstrip('.')}.")


def check_count(name: str, count: Any, least: int = 2) -> None:
    if not isinstance(count, Integral) or int(count) < least:
        raise StudyError(f"`{name}` is {count!r}. It must be a whole number from {least} up.")
