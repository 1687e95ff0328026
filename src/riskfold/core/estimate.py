"""A reported number."""

import math
from typing import Any, Self

from pydantic import SerializerFunctionWrapHandler, model_serializer

from riskfold.core.types import Frozen


class Estimate(Frozen):
    """An estimate with its 95% interval; or no estimate, and the reason why."""

    estimate: float | None
    lower: float | None = None
    upper: float | None = None
    sd: float | None = None
    p: float | None = None
    reason: str | None = None

    @classmethod
    def undefined(cls, reason: str) -> Self:
        return cls(estimate=None, reason=reason)

    @classmethod
    def of(cls, estimate: float, lower: float = math.nan, upper: float = math.nan, **more: float) -> Self:
        """A figure from computed numbers, of which any that is not finite is left out."""
        if not math.isfinite(estimate):
            return cls.undefined("it has no finite value for these patients")
        numbers = {"estimate": estimate, "lower": lower, "upper": upper, **more}
        return cls.model_validate({key: float(x) for key, x in numbers.items() if math.isfinite(x)})

    def negated(self) -> Self:
        """Of a difference: the other way round."""
        estimate, upper, lower = (None if x is None else -x for x in (self.estimate, self.lower, self.upper))
        return self.model_copy(update={"estimate": estimate, "lower": lower, "upper": upper})

    @model_serializer(mode="wrap")
    def _without_unused_keys(self, handler: SerializerFunctionWrapHandler) -> dict[str, Any]:
        always = ("estimate", "lower", "upper")
        return {key: value for key, value in handler(self).items() if value is not None or key in always}
