"""The model file: versioned JSON, with no code and no patient's row in it."""

import json
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, ValidationError, model_validator

from riskfold.core.errors import LimitError, ModelFileError
from riskfold.core.estimate import Estimate
from riskfold.core.recipe import Kind, Recipe
from riskfold.core.schema import Schema
from riskfold.core.types import Frozen
from riskfold.core.version import __version__
from riskfold.expressions.syntax import names, parse
from riskfold.modelfile.additive import Additive
from riskfold.modelfile.correction import Correction
from riskfold.modelfile.coverage import MOST_UNKNOWN, followed, needed_names
from riskfold.modelfile.dynamic import Dynamic
from riskfold.modelfile.hazards import Hazard
from riskfold.modelfile.landmark import Landmark
from riskfold.modelfile.levels import Multinomial, ProportionalOdds
from riskfold.modelfile.migrations import migrated
from riskfold.modelfile.model import Model, Recalibration
from riskfold.modelfile.points import Points
from riskfold.modelfile.tree import Tree

FORMAT = 2
MAX_BYTES = 100_000_000

StoredBlock = Additive | Tree | Dynamic | Landmark | Points


class Target(Frozen):
    """What is predicted."""

    name: str
    label: str
    type: Kind
    definition: str = ""
    #: The expression for a competing event. Risks are then of the event coming first.
    competing: str = ""
    #: Written only where there is one, so that other files stay as earlier readers know them.
    competing_label: str = Field(default="", exclude_if=lambda label: not label)
    range: tuple[float, float] | None = None
    #: For categories: the levels of which it gives the chances, in their order.
    levels: tuple[str, ...] = ()
    landmarks: tuple[float, ...] = ()
    horizons: tuple[float, ...] = ()
    time_unit: str = ""
    #: As "within 90 days", for a binary outcome whose definition is not an expression.
    period: str = ""
    #: What a higher score means, where the study says.
    higher: Literal["worse", "better"] | None = None
    #: For an event that the ratings define: the condition whose first visit it is.
    onset: str = ""


class QuotedValidation(Frozen):
    """Headline figures, by their names in words, on patients that the model had not seen."""

    setting: str
    external: bool = False
    patients: int
    figures: dict[str, Estimate]


class Band(Frozen):
    """The held-out patients who were given a risk in this range, and the share who had the event."""

    #: The landmark and horizon, for a time to event.
    window: tuple[float, float] | None = None
    above: float
    upto: float
    patients: int
    observed: Estimate


class EntryCriterion(Frozen):
    """A condition that all the model's patients met: as an expression, in words, or both."""

    when: str = ""
    wording: str = ""


class Context(Frozen):
    """What a clinician should know before using the model."""

    title: str
    population: str = ""
    entry: tuple[EntryCriterion, ...] = ()
    source: str = ""
    simulated: bool = False
    patients: int
    events: int | None = None
    validations: tuple[QuotedValidation, ...] = ()
    bands: tuple[Band, ...] = ()
    #: The report's headline on this model.
    verdict: str = ""


class ModelFile(Frozen):
    format: Literal[2] = 2
    made_by: str = f"riskfold {__version__}"
    name: str
    method: str
    context: Context
    target: Target
    recipe: Recipe
    variables: Schema
    block: Annotated[StoredBlock, Field(discriminator="kind")]
    threshold: float | None = None
    correction: Correction | None = None
    recalibrations: tuple[Recalibration, ...] = ()
    #: There is no answer where a patient's blanks carry more than this share of the prediction.
    most_unknown: float = Field(default=MOST_UNKNOWN, ge=0, le=1)

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        self.block.check(self.variables)
        if self._follows_time and not (self.target.landmarks and self.target.horizons):
            raise ValueError("a model of a time to event needs landmarks and horizons")
        if self.correction and not followed(self.block):
            raise ValueError("only a model that follows markers has a correction")
        counts = {len(self.target.levels), self._levels, *(len(one.by_level) for one in self.recalibrations)}
        if len(counts) > 1:
            raise ValueError("the model does not fit the outcome's levels")
        known = {variable.name for variable in self.variables.inputs}
        for variable in (*self.variables.derived, *self.variables.sources, *self.variables.markers):
            if not known.issuperset(names(parse(variable.expression))):
                raise ValueError(f"`{variable.name}` needs a value that is not among the inputs")
            known.add(variable.name)
        return self

    @property
    def _follows_time(self) -> bool:
        return bool(followed(self.block)) or isinstance(self._response, Hazard)

    @property
    def _response(self) -> object:
        """What turns its sums into a prediction, if it has sums."""
        block = self.block.risks if isinstance(self.block, Points) else self.block
        return block.response if isinstance(block, Additive) else None

    @property
    def _levels(self) -> int:
        """How many levels the block gives the chances of."""
        if isinstance(self.block, Tree):
            return len(self.block.nodes[0].chances)
        response = self._response
        return response.levels if isinstance(response, ProportionalOdds | Multinomial) else 0

    @property
    def model(self) -> Model:
        return Model(
            self.variables,
            self.block,
            self.threshold,
            self.recalibrations,
            self.most_unknown,
            self.correction,
            competes=bool(self.target.competing),
        )

    def needed_names(self) -> set[str]:
        """The inputs and derived values that the model acts on. The others only stand in for missing ones."""
        return needed_names(self.variables, self.block)

    def follow_up(self) -> tuple[float, float]:
        """The span of time over which a model of a time to event predicts."""
        if isinstance(self.block, Dynamic | Landmark):
            return self.block.start if isinstance(self.block, Dynamic) else 0.0, self.block.end
        response = self._response
        assert isinstance(response, Hazard)
        return min(self.target.landmarks), float(response.times[-1])

    @classmethod
    def read(cls, path: Path) -> Self:
        remedy = "Use a file from the `models` folder of a run, unedited."
        try:
            if path.stat().st_size > MAX_BYTES:
                raise LimitError(
                    f"{path} is over {MAX_BYTES // 10**6} MB, too large for a model file. {remedy}"
                )
            content = json.loads(path.read_bytes())
        except OSError as error:
            raise ModelFileError(f"Cannot open the model file {path}: {error.strerror}.") from None
        except (json.JSONDecodeError, UnicodeError, RecursionError):
            raise ModelFileError(f"{path} is damaged, or is not a model file. {remedy}") from None
        version = content.get("format") if isinstance(content, dict) else None
        if isinstance(version, int) and version > FORMAT:
            raise ModelFileError(
                f"{path} has format {version}, from a later riskfold; this one reads up to {FORMAT}. "
                "Upgrade riskfold."
            )
        try:
            return cls.model_validate(migrated(content))
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(map(str, first["loc"])) or "content"
            raise ModelFileError(
                f"{path} is damaged, or is not a model file ({where}: {first['msg']}). {remedy}"
            ) from None
        except (LookupError, TypeError, ValueError) as error:
            raise ModelFileError(f"{path} is damaged, or is not a model file ({error}). {remedy}") from None
