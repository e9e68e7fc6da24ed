"""The schema of a study file."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from search_spaces.data import DataSpec, Names
from trainables.errors import suggest
from trainables.schema import Schema

METRICS = ("mse", "mae", "max_error", "tail_mse", "tail_mae", "tail_bias", "bulk_mse")
MAX_CONFIGURATIONS, MAX_FITS, MAX_PARAMETERS = 10_000, 100_000, 20_000_000


def _folder_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w .+-]{0,99}", name) or name.startswith("mlflow.") or name[-1] in ". ":
        raise ValueError(f"{name!r} cannot name a folder in `out`. Use up to 100 letters, digits, '_' and '-'.")
    return name


StudyName = Annotated[str, AfterValidator(_folder_name)]


class SplitSpec(Schema):
    kind: Literal["random", "group", "interpolate", "extrapolate"] | None = (
        None  # by default, group if there is a column
    )
    column: str | None = None  # by default, data.group
    values: Names = Field(default_factory=list)  # the groups to test on; by default they are drawn at random
    side: Literal["high", "low"] = "high"  # the end of the column to test on, in an extrapolation
    test: float = Field(0.1, gt=0, le=0.9)
    folds: int | None = Field(None, ge=2, le=100)
    seed: int = Field(0, ge=0)


class ConditionSpec(Schema):
    """A circumstance under which every configuration is compared."""

    keep_tail: float = Field(1, ge=0, le=1)
    keep_rows: float = Field(1, gt=0, le=1)
    noise: float = Field(0, ge=0, le=10)  # a share of each output's standard deviation
    split: SplitSpec | None = None
    train: dict[str, Any] = Field(default_factory=dict)


class SearchSpec(Schema):
    sampler: Literal["grid", "random", "tpe"] = "grid"
    trials: int | None = Field(None, ge=1, le=MAX_CONFIGURATIONS)  # for each model
    seconds: float | None = Field(None, gt=0, le=10**7)
    objective: str = "val_mse"
    pareto: bool = False  # search for error against the number of parameters
    prune: bool | None = None  # by default, on for a sampled search with one objective and one condition
    seed: int = Field(0, ge=0)

    @field_validator("objective")
    @classmethod
    def _on_validation_rows(cls, name: str) -> str:
        if name.startswith("test_"):
            raise ValueError(f"test rows may not steer a choice. Use {name.replace('test_', 'val_', 1)}.")
        return name if name.startswith("val_") else f"val_{name}"

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.sampler != "grid" and not (self.trials or self.seconds):
            raise ValueError(f"sampler={self.sampler} needs a budget. Add search.trials=30 or search.seconds=300.")
        if self.pareto and self.prune:
            raise ValueError("a search with two objectives cannot prune. Remove search.prune or search.pareto.")
        return self

    def check_objective(self, known: list[str]) -> str | None:
        """What is wrong with the objective, given the metrics that this table's fits report."""
        if self.objective in known:
            return None
        return f"search.objective cannot be {self.objective!r}. {suggest(self.objective, known)}"


class WinnerSpec(Schema):
    members: int = Field(1, ge=1, le=16)  # the most configurations in the blend
    refit: bool = False  # train the saved model again on all rows, once its test score is recorded
    smooth: bool = False  # admit only models with continuous derivatives


class ResourceSpec(Schema):
    gpu: float | None = Field(None, ge=0, le=1)  # a pack's share of one GPU; 0 trains on cores
    cores: int | None = Field(None, ge=1)  # of this machine


class RaySpec(Schema):
    address: str | None = None


class TrackingSpec(Schema):
    uri: str | None = None


class ReportSpec(Schema):
    paper: bool = False  # add the paper's tables, claims and figures; for the built-in tables


class StudySpec(Schema):
    name: StudyName
    description: str = ""
    data: DataSpec
    split: SplitSpec = SplitSpec()
    tail: dict[str, str] = Field(default_factory=dict)  # thresholds such as {CL: "> 1.2"}, in place of the density rule
    seeds: int | None = Field(None, ge=1, le=1000)
    search: SearchSpec = SearchSpec()
    train: dict[str, Any] = Field(default_factory=dict)
    models: dict[str, dict[str, Any]] = Field(min_length=1)
    conditions: dict[str, ConditionSpec] = Field(default_factory=dict, max_length=1000)
    winner: WinnerSpec = WinnerSpec()
    report: ReportSpec = ReportSpec()
    resources: ResourceSpec = ResourceSpec()
    ray: RaySpec = RaySpec()
    tracking: TrackingSpec = TrackingSpec()
    out: str = Field("runs", min_length=1)
    dry_run: bool = False

    @field_validator("conditions", mode="before")
    @classmethod
    def _name_listed_conditions(cls, given: Any) -> Any:
        """A plain list is named by what each entry sets."""
        if isinstance(given, list) and all(isinstance(entry, dict) for entry in given):
            return {re.sub(r"[{}']", "", str(entry)).replace(": ", "=") or "as is": entry for entry in given}
        return {name: entry or {} for name, entry in given.items()} if isinstance(given, dict) else given

    @field_validator("tail")
    @classmethod
    def _check_thresholds(cls, given: dict[str, str]) -> dict[str, str]:
        for text in given.values():
            threshold(text)
        return given

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.search.prune and len(self.conditions) > 1:
            raise ValueError("Every configuration must meet every condition, so remove search.prune.")
        return self

    @property
    def prunes(self) -> bool:
        usual = self.search.sampler != "grid" and not self.search.pareto and len(self.conditions) <= 1
        return usual if self.search.prune is None else self.search.prune


def threshold(text: str) -> tuple[int, float]:
    """`> 1.2` or `1.2` gives (1, 1.2), and `< 0` gives (-1, 0)."""
    try:
        return (-1 if text.strip().startswith("<") else 1), float(text.strip().lstrip("<>"))
    except ValueError:
        raise ValueError(f"{text!r} is no threshold. Write '> 1.2' or '< 0'.") from None
