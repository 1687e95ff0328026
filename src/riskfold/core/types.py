"""Array aliases, and the base of everything that is read from or written to a file."""

from typing import Annotated, Any, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer, PlainValidator

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
#: A matrix is held row by row, as the kernels need it, or column by column, which is quicker to predict from.
Order = Literal["C", "F"]

T = TypeVar("T")


class Frozen(BaseModel):
    """An immutable record that refuses unknown keys, NaN and infinity (JSON would store them as null)."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


def _finite_array(value: Any) -> Floats:
    try:
        array = np.asarray(value, dtype=np.float64)
    except (TypeError, OverflowError) as error:
        raise ValueError("must be an array of numbers") from error
    if not np.isfinite(array).all():
        raise ValueError("must hold only finite numbers")
    return array


def as_tuple(value: Any) -> tuple[Any, ...]:
    """One value or a list of them, as a tuple."""
    return tuple(value) if isinstance(value, list | tuple) else (value,)


#: A field that is an array in memory and nested lists in a file.
StoredArray = Annotated[Floats, PlainValidator(_finite_array), PlainSerializer(np.ndarray.tolist)]

#: A field that takes one value or a list of them, and always holds a tuple.
OneOrMore = Annotated[tuple[T, ...], Field(min_length=1), BeforeValidator(as_tuple)]
