"""The study file: its keys, and what they ask for."""

import tomllib
import typing
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from math import prod
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from pydantic import Field

from riskfold.cohort.build import build_records
from riskfold.cohort.records import Records
from riskfold.core.errors import LimitError, RiskfoldError, StudyError, suggest
from riskfold.core.recipe import (
    DataSettings,
    Eligibility,
    OutcomeSettings,
    Recipe,
    Sources,
    Timepoint,
    VariableSettings,
)
from riskfold.core.text import listed
from riskfold.core.types import Frozen, as_tuple
from riskfold.methods import DEFAULT_METHOD, METHODS, method_class
from riskfold.results.settings import ReportSettings
from riskfold.scales.catalogue import with_scales_embedded
from riskfold.study.mistakes import Gathering, allowed_types, validated
from riskfold.validation.settings import EvidenceSettings, ValidationSettings

if TYPE_CHECKING:
    from riskfold.methods.contract import Method

MAX_BYTES = 1_000_000
MAX_CANDIDATES = 1000
#: Their settings say what the model is, and even which inputs it has.
_CHOOSE_NOTHING = ("given", "published", "rule", "saved")

DATA_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls", ".ods", ".sav", ".dta", ".xpt", ".sas7bdat", ".parquet")

StudySource = str | PathLike[str] | Mapping[str, Any]


class Settings(Frozen):
    """The top level of a study file."""

    title: str = ""
    population: str = ""
    simulated: bool = False
    seed: int = Field(default=1, ge=0)
    predictors: tuple[str, ...] = ()
    comparator: tuple[str, ...] | None = None
    data: dict[str, Any]
    variables: dict[str, VariableSettings] = Field(default_factory=dict)
    timepoints: dict[str, Timepoint] = Field(default_factory=dict)
    derived: dict[str, str] = Field(default_factory=dict)
    cohort: Eligibility = Eligibility()
    outcomes: dict[str, OutcomeSettings] = Field(default_factory=dict)
    validation: ValidationSettings = ValidationSettings()
    evidence: EvidenceSettings = EvidenceSettings()
    report: ReportSettings = ReportSettings()
    external: dict[str, dict[str, Any]] = Field(default_factory=dict)
    models: dict[str, dict[str, Any]] = Field(default_factory=dict)


class _ModelKeys(Frozen):
    """What any model's table may hold, beside its method's settings."""

    #: A method's name or, in Python, any scikit-learn estimator.
    method: Any
    outcome: str | tuple[str, ...] | None = None
    predictors: tuple[str, ...] | None = None


@dataclass(frozen=True)
class ModelSettings:
    method_name: str
    candidates: tuple["Method", ...]
    outcomes: tuple[str, ...]
    predictors: tuple[str, ...]


@dataclass(frozen=True)
class CohortSettings:
    sources: Sources
    recipe: Recipe
    eligibility: Eligibility
    #: The derived values that an external cohort defines otherwise than development does.
    redefined: tuple[str, ...] = ()

    def read(self) -> Records:
        return build_records(self.sources, self.recipe, self.eligibility, redefined=self.redefined)


@dataclass(frozen=True)
class Study:
    settings: Settings
    development: CohortSettings
    external: dict[str, CohortSettings]
    models: dict[str, ModelSettings]

    @property
    def title(self) -> str:
        return self.settings.title or "Prediction of " + ", ".join(self.settings.outcomes)

    @property
    def predictors(self) -> list[str]:
        """The study's, and those of each model."""
        own = (text for model in self.models.values() for text in model.predictors)
        return list(dict.fromkeys([*self.settings.predictors, *own]))

    @property
    def expressions(self) -> list[str]:
        """Those that say who is studied, what is predicted, and from what."""
        settings = self.settings
        parts = ((o.value, o.time, o.event, o.competing, o.entry) for o in settings.outcomes.values())
        outcomes = [text for texts in parts for text in texts if text]
        predictors = [text for model in self.models.values() for text in model.predictors]
        return [*outcomes, *settings.cohort.include, *predictors, *(settings.comparator or ())]

    def as_run(self) -> dict[str, Any]:
        """The settings with their defaults filled in, and without the files' paths."""
        content = self.settings.model_dump(mode="json", exclude={"data", "external", "models"})
        content["data"] = self.development.recipe.data.model_dump(mode="json")
        content["external"] = {name: c.recipe.model_dump(mode="json") for name, c in self.external.items()}
        content["models"] = {
            name: {key: value for key, value in table.items() if key != "file"}
            | {"method": self.models[name].method_name}
            for name, table in self.settings.models.items()
        }
        return content


def load_study(source: StudySource) -> Study:
    """Read a study file, or the same content as a dictionary, in which DataFrames may stand for files."""
    if isinstance(source, Mapping):
        return _study_in(source, Path.cwd())
    path = Path(source)
    try:
        if path.suffix.lower() in DATA_SUFFIXES:
            raise StudyError(f"This is data, not a study file. Draft one with: riskfold init {path}")
        if path.stat().st_size > MAX_BYTES:
            raise LimitError(f"It is over {MAX_BYTES // 10**6} MB. Give the study file, not the data.")
        return _study_in(tomllib.loads(path.read_text(encoding="utf-8-sig")), path.absolute().parent)
    except RiskfoldError as error:
        raise type(error)(f"{path}: {error}") from None
    except OSError as error:
        raise StudyError(
            f"Cannot open the study file {path}: {error.strerror}. `riskfold init DATA` drafts one."
        ) from None
    except UnicodeError:
        raise StudyError(f"{path} is not UTF-8 text. Save the study file as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise StudyError(
            f"{path} is not valid TOML: {error}. Text goes between quotes, and so does a key with spaces or "
            "punctuation. A Windows path goes between 'single' ones."
        ) from None


def _study_in(content: Mapping[str, Any], folder: Path) -> Study:
    """`folder` is the one that the paths are relative to."""
    settings = validated(Settings, content, ())
    if not settings.models and settings.outcomes and settings.predictors:
        settings = settings.model_copy(update={"models": {DEFAULT_METHOD: {"method": DEFAULT_METHOD}}})
    mistakes = Gathering()
    development = mistakes.tried(cohort_in, settings, settings.data, ("data",), folder)
    # An external cohort inherits the mistakes of [data].
    tables = settings.external.items() if development else ()
    external = {
        name: mistakes.tried(cohort_in, settings, table, ("external", name), folder) for name, table in tables
    }
    models = {name: mistakes.tried(_model, settings, name, folder) for name in settings.models}
    for name in settings.evidence.models or ():
        if name not in models:
            message = f"`evidence.models` names `{name}`, which is not a model.{suggest(name, models)}"
            mistakes.errors.append(StudyError(message))
    mistakes.check()
    return Study(
        settings, *cast(tuple[CohortSettings, dict[str, Any], dict[str, Any]], (development, external, models))
    )


def cohort_in(
    settings: Settings, table: Mapping[str, Any], where: tuple[str, ...], folder: Path
) -> CohortSettings:
    own = dict(table)
    files = {key: own.pop(key) for key in Sources.model_fields if key in own}
    inherited = {key: value for key, value in settings.data.items() if key not in Sources.model_fields}
    sections = {key: getattr(settings, key) for key in ("variables", "timepoints", "derived")}
    eligibility = settings.cohort
    if where[0] == "external":
        for key in sections:
            given = own.pop(key, {})
            sections[key] = sections[key] | given if isinstance(given, Mapping) else given
        eligibility = validated(Eligibility, own.pop("cohort", eligibility), (*where, "cohort"))
    data = validated(DataSettings, inherited | own, where, also=tuple(Sources.model_fields))
    data = with_scales_embedded(data, folder)
    if not files.keys() & {"patients", "visits"}:
        raise StudyError(f'[{".".join(where)}] names no file. Add `patients = "FILE"` or `visits = "FILE"`.')
    sources = {
        key: tuple(_source(item, folder, (*where, key)) for item in as_tuple(value))
        for key, value in files.items()
    }
    recipe = validated(Recipe, {"data": data, **sections}, where)
    redefined = tuple(name for name, text in settings.derived.items() if recipe.derived[name] != text)
    return CohortSettings(Sources(**sources), recipe, eligibility, redefined)


def _source(item: Any, folder: Path, where: tuple[str, ...]) -> Any:
    if isinstance(item, str | PathLike) and "\0" not in str(item):
        return folder / item
    if hasattr(item, "columns"):
        return item
    raise StudyError(f"`{'.'.join(where)}` must be a file's name in quotes, or a list of them.")


def _model(settings: Settings, name: str, folder: Path) -> ModelSettings:
    where = ("models", name)
    own = dict(settings.models[name])
    common = {key: own.pop(key) for key in _ModelKeys.model_fields if key in own}
    if "method" not in common:
        raise StudyError(f"[models.{name}] needs a `method`, one of: {', '.join(METHODS)}.")
    keys = validated(_ModelKeys, common, where)
    method_name, method = _method(keys.method, f"[models.{name}]")
    if not isinstance(keys.method, str):
        own["estimator"] = keys.method
    if isinstance(own.get("file"), str | PathLike):
        own["file"] = _source(own["file"], folder, where)
    lists = {key: value for key, value in own.items() if _is_a_choice(method, key, value)}
    if lists and method_name in _CHOOSE_NOTHING:
        raise StudyError(
            f"[models.{name}] lists several values for `{next(iter(lists))}`, but `{keys.method}` chooses "
            "nothing. Give each its own [models.NAME] table."
        )
    if (count := prod(map(len, lists.values()))) > MAX_CANDIDATES:
        raise LimitError(
            f"[models.{name}] lists {count:,} combinations; the most is {MAX_CANDIDATES:,}. List fewer."
        )
    candidates = tuple(
        validated(
            method, own | dict(zip(lists, values, strict=True)), where, also=tuple(_ModelKeys.model_fields)
        )
        for values in product(*lists.values())
    )
    supported = tuple(key for key, outcome in settings.outcomes.items() if candidates[0].supports(outcome.type))
    outcomes = supported if keys.outcome is None else as_tuple(keys.outcome)
    for outcome in outcomes:
        if outcome not in settings.outcomes:
            raise StudyError(
                f"[models.{name}] names the unknown outcome `{outcome}`.{suggest(outcome, settings.outcomes)}"
            )
    if settings.outcomes and not (outcomes and set(outcomes) <= set(supported)):
        kinds = filter(candidates[0].supports, method.outcomes)
        raise StudyError(
            f"[models.{name}]: `{method_name}` needs an outcome of type {listed(kinds, 'or')}. "
            "Change the method, or the outcome."
        )
    predictors = settings.predictors if keys.predictors is None else keys.predictors
    return ModelSettings(method_name, candidates, outcomes, predictors)


def _method(method: Any, where: str) -> tuple[str, type["Method"]]:
    if not isinstance(method, str):
        from riskfold.estimators.foreign import method_for, name_of

        return name_of(method), method_for(method, where)
    if method not in METHODS:
        raise StudyError(
            f"{where} has the unknown method `{method}`.{suggest(method, METHODS)} "
            f"The methods are: {', '.join(METHODS)}."
        )
    return method, method_class(method)


def _is_a_choice(method: type["Method"], key: str, value: Any) -> bool:
    """Whether this is a list where the method takes one value."""
    if not (isinstance(value, list | tuple) and value and key in method.model_fields):
        return False
    return not any(
        typing.get_origin(part) in (tuple, list) for part in allowed_types(method.model_fields[key].annotation)
    )
