"""How files become patients: the part of a study that a model file keeps, to read new data the same way."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from riskfold.core.types import Frozen, OneOrMore, as_tuple


class ScaleItem(Frozen):
    """One item of a rating scale."""

    code: str
    name: str = ""
    #: The scale's range, unless given.
    range: tuple[float, float] | None = None
    aliases: tuple[str, ...] = ()
    #: Columns that rate it in different ways, of which only the highest counts.
    alternatives: tuple[str, ...] = ()
    #: The codes with which the scale's own form says that the item was not rated.
    not_assessed: tuple[float, ...] = ()


class ScaleScore(Frozen):
    """A sum of items: of them all, unless they are listed."""

    label: str = ""
    items: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()


class Criterion(Frozen):
    label: str = ""
    value: str


class Scale(Frozen):
    """A rating scale, as its file describes it."""

    name: str
    label: str = ""
    range: tuple[float, float]
    #: What a higher score means.
    higher: Literal["worse", "better"] | None = None
    #: Patterns for the items' column names: {code} is an item's code, {number} or {number:02} its position.
    aliases: tuple[str, ...] = ()
    items: tuple[ScaleItem, ...] = Field(min_length=1)
    scores: dict[str, ScaleScore] = Field(default_factory=dict)
    criteria: dict[str, Criterion] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _scores_sum_items(self) -> Self:
        codes = {item.code for item in self.items}
        for name, score in self.scores.items():
            if unknown := set(score.items) - codes:
                raise ValueError(f"the score `{name}` lists `{min(unknown)}`, which is not an item's code")
        return self


class Drug(Frozen):
    """A drug's class, and for an antipsychotic its defined daily doses in mg."""

    type: Literal[
        "antipsychotic", "antidepressant", "mood_stabilizer", "benzodiazepine", "anticholinergic", "other"
    ]
    ddd: float | None = Field(default=None, gt=0)
    depot_ddd: float | None = Field(default=None, gt=0)


class DataSettings(Frozen):
    """The `[data]` table, apart from its files."""

    #: Not needed where each row is a patient.
    id: str = ""
    time: str | None = None
    #: Names the clock's unit on axes and in calculators.
    time_unit: str = ""
    origin: str | None = None
    cluster: str | None = None
    #: Shipped scales by name, and the user's own by file or written out.
    scales: tuple[str | Scale, ...] = ()
    missing: dict[str, tuple[float | str, ...]] = Field(default_factory=dict)
    duplicates: Literal["error", "first", "last", "mean"] = "error"

    encoding: str | None = None
    decimal: Literal[".", ","] | None = None
    dates: Literal["day-first", "month-first"] | None = None
    #: A year of two digits is the first such year from this one on.
    earliest_year: int | None = Field(default=None, ge=1800, le=2100)
    #: The columns in which a spreadsheet took the day for the month wherever it could.
    swapped_dates: tuple[str, ...] = ()
    #: What a result such as `<0.2` counts as.
    detection_limits: Literal["limit", "half", "missing"] | None = None
    sheets: dict[Literal["patients", "visits", "medications"], OneOrMore[str]] = Field(default_factory=dict)
    #: From a column's name, or an item's code, in the files to its name in the study.
    rename: dict[str, str] = Field(default_factory=dict)

    #: The time of each label, in the time column or in the names of side-by-side columns.
    visit_labels: dict[str, float] = Field(default_factory=dict)
    #: Day 1 follows day -1, as in CDISC SDTM. It becomes time 0.
    no_day_zero: bool = False
    #: With one row per item: the columns that hold the item's code and its value.
    item: str | None = None
    value: str | None = None
    #: The date or number of each admission. Only a patient's most recent one is kept.
    admission: str | None = None

    #: The scales whose items are stored from 0, where the scale starts at 1.
    zero_based: tuple[str, ...] = ()
    #: By scale: the greatest share of a score's items that the others may stand in for.
    prorate: dict[str, Annotated[float, Field(gt=0, lt=1)]] = Field(default_factory=dict)
    drugs: dict[str, Drug] = Field(default_factory=dict)

    def for_new_files(self, layout: dict[str, Any]) -> Self:
        """With the keys of `layout` replaced, and without those that say how the study's files were saved."""
        own = ("encoding", "sheets", "swapped_dates")
        return self.model_validate({key: value for key, value in self if key not in own} | layout)


class VariableSettings(Frozen):
    type: Literal["number", "ordinal", "nominal"] | None = None
    #: An ordinal column's categories, from lowest to highest; or a nominal one's, from the reference on.
    levels: tuple[str, ...] = ()
    unit: str = ""
    range: tuple[float, float] | None = None
    label: str = ""
    #: What each code in the column stands for.
    labels: dict[str, str] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _labels_name_categories(cls, given: Any) -> Any:
        if not (isinstance(given, dict) and isinstance(labels := given.get("labels"), dict) and labels):
            return given
        kind = given.get("type") or ("ordinal" if given.get("levels") else "nominal")
        if kind == "number":
            raise ValueError('`labels` names categories. Remove it, or `type = "number"`')
        levels = given.get("levels") or (tuple(dict.fromkeys(labels.values())) if kind == "ordinal" else ())
        return given | {"type": kind, "levels": levels, "labels": {str(k): text for k, text in labels.items()}}


UNDECLARED = VariableSettings()


class Timepoint(Frozen):
    at: float
    window: tuple[float, float] | None = None
    carry_forward_after: str | None = None

    @property
    def limits(self) -> tuple[float, float]:
        return self.window or (self.at, self.at)

    @model_validator(mode="after")
    def _window_holds_target(self) -> Self:
        if not self.limits[0] <= self.at <= self.limits[1]:
            raise ValueError("`window` must be [first, last] on the visits' clock, with `at` inside it")
        return self


class Eligibility(Frozen):
    """The `[cohort]` table."""

    include: tuple[str, ...] = ()
    require: tuple[str, ...] = ()


#: Each has its class in `outcomes.KINDS`.
Kind = Literal["binary", "score", "survival", "ordinal", "nominal"]
#: Joins the values that count as one level of an outcome.
MERGED = " or "


def _as_texts(levels: Any) -> Any:
    """Numbers are written as they stand in a file, and a list within the list is one merged level."""
    if not isinstance(levels, list | tuple):
        return levels
    parts = [[str(part).removesuffix(".0") for part in as_tuple(level)] for level in levels]
    texts = tuple(map(MERGED.join, parts))
    if len(texts) == 1 or len({text.casefold() for text in texts}) < len(texts) or "" in texts:
        raise ValueError("must list two or more different levels")
    return texts


class OutcomeSettings(Frozen):
    type: Kind
    label: str = ""
    value: str | None = None
    threshold: float | None = Field(default=None, gt=0, lt=1)
    range: tuple[float, float] | None = None
    #: For categories: from the lowest to the highest, or from the reference on. By default, those in the data.
    levels: Annotated[tuple[str, ...], BeforeValidator(_as_texts)] = ()
    #: What a higher score means.
    higher: Literal["worse", "better"] | None = None
    time: str | None = None
    event: str | None = None
    #: What ends follow-up and rules the event out. False says that every other ending is censoring.
    competing: str | Literal[False] | None = None
    competing_label: str = ""
    #: When each patient came under observation, on the clock of `time`.
    entry: str | None = None
    horizons: OneOrMore[float] | None = None
    landmarks: OneOrMore[float] = (0.0,)

    @property
    def definition(self) -> str:
        return self.value or f"time to {self.event} ({self.time})"


class Recipe(Frozen):
    data: DataSettings
    variables: dict[str, VariableSettings] = Field(default_factory=dict)
    timepoints: dict[str, Timepoint] = Field(default_factory=dict)
    derived: dict[str, str] = Field(default_factory=dict)


class Sources(Frozen):
    """A cohort's files. Each is a path or a DataFrame."""

    patients: tuple[Any, ...] = ()
    visits: tuple[Any, ...] = ()
    medications: tuple[Any, ...] = ()
