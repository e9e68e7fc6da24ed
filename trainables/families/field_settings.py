"""The settings of the families for fields: many points a case, located by the table's coordinates."""

from typing import TYPE_CHECKING, Any, Literal

import yaml
from pydantic import Field, ValidationError, field_validator

from trainables.errors import UserError
from trainables.settings import MAX_STEPS, NetworkSettings, Scale, Settings, Widths

if TYPE_CHECKING:
    from trainables.task import Rows

NO_COORDINATES = "the table is no field: data.coordinates names no inputs"
MANY_OUTPUTS = 8


class FieldNetSettings(NetworkSettings):
    """A coordinate network: one point of one case in, the values there out."""

    code = "trainables.families.field_net:FieldNet"
    baseline_rank = 1  # among a few dozen cases, one fold with a wide gap lets any family lead by luck
    search_share = 4
    free_in_pack = NetworkSettings.free_in_pack | {"sampling", "mirror"}

    input_scale: Scale = "standard"
    output_scale: Scale = "standard"
    sampling: Literal["hard", "even"] = "hard"  # whether the points that a short first fit misses are drawn more often
    mirror: bool = False  # whether a symmetric body's cases also stand for those at the opposite angle

    @classmethod
    def unusable_for(cls, rows: "Rows", cheap_tables: int) -> str | None:
        return None if rows.coordinates else NO_COORDINATES

    def fan_in(self, features: int) -> int:
        return super().fan_in(features) + features


class WideSettings(Settings):
    """A family for a field in wide form: a row a case, and an output a point."""

    output_scale: Scale = "standard"

    @classmethod
    def unusable_for(cls, rows: "Rows", cheap_tables: int) -> str | None:
        return None if len(rows.outputs) >= MANY_OUTPUTS else f"the table has under {MANY_OUTPUTS} outputs"


class WideFieldSettings(WideSettings):
    """The coordinate network, with an output's place in the list as its coordinate."""

    code = "trainables.families.wide_field:WideField"
    search_share = 3

    output_scale: Scale = "shared"
    widths: Widths = "6*24"
    steps: int = Field(8000, ge=1, le=MAX_STEPS)
    weight_decay: float = Field(0.003, ge=0)

    @property
    def inner(self) -> Settings:
        training: dict[str, Any] = {"optimizer": "soap", "schedule": "linear", "lr": 0.01, "batch_size": 512}
        chosen = self.model_dump(include={"widths", "steps", "weight_decay"})
        return FieldNetSettings(activation="silu", **training, **chosen)

    def cost(self, rows: int, features: int, outputs: int) -> float:
        return self.inner.cost(rows * outputs, features + 1, 1)


class PODSettings(WideSettings):
    """Proper orthogonal decomposition of many outputs, with another family for the modes' coefficients."""

    code = "trainables.families.pod:POD"

    modes: int = Field(16, ge=1, le=256)  # the most to keep
    coefficients: str = "gp"  # a family and its settings, as in `rbf kernel=quintic`

    @field_validator("coefficients")
    @classmethod
    def _check_coefficients(cls, words: str) -> str:
        _settings_from(words)
        return words

    @property
    def inner(self) -> Settings:
        return _settings_from(self.coefficients)

    @property
    def smooth(self) -> bool:
        return self.inner.smooth

    def check(self, rows: "Rows") -> None:
        super().check(rows)
        snapshots = rows.cases.max() + 1 if rows.coordinates and rows.cases is not None else len(rows)
        if self.inner.row_limit and snapshots > self.inner.row_limit:
            raise UserError(f"coefficients={self.coefficients} takes {self.inner.row_limit:,} cases at most. Try fcn.")

    def cost(self, rows: int, features: int, outputs: int) -> float:
        return 1e-7 * rows * outputs + self.inner.cost(rows, features, min(self.modes, outputs, rows))


class FieldPODSettings(PODSettings):
    """The same for a field whose cases share their points. Between the points, the modes are linear pieces."""

    code = "trainables.families.pod:FieldPOD"

    input_scale: Scale = "standard"

    @classmethod
    def unusable_for(cls, rows: "Rows", cheap_tables: int) -> str | None:
        from trainables.families.snapshots import Snapshots  # pandas would slow down the check of a study file

        if not rows.coordinates:
            return NO_COORDINATES
        return None if Snapshots.of(rows).share_points else "the cases do not share their points"

    @property
    def smooth(self) -> bool:
        return False

    def cost(self, rows: int, features: int, outputs: int) -> float:
        cases = min(100, round(rows**0.5))  # a guess: only the number of rows is known here
        return 5e-7 * rows * outputs + self.inner.cost(cases, features, min(self.modes, cases))


def _settings_from(words: str) -> Settings:
    from trainables.families import family  # the registry imports this module

    name, *pairs = words.split() or [""]
    try:
        given = {key: yaml.safe_load(value) for key, _, value in (pair.partition("=") for pair in pairs)}
        settings = family(name)(**given)
    except (ValidationError, yaml.YAMLError):
        raise ValueError(f"{words!r} is no family with its settings. Write it like `rbf kernel=quintic`.") from None
    if not settings.savable:
        raise ValueError(f"The family {name!r} cannot be saved, so it cannot model coefficients. Use gp, rbf or fcn.")
    return settings


FAMILIES: dict[str, type[Settings]] = {
    "field": FieldNetSettings,
    "pod": PODSettings,
    "field_pod": FieldPODSettings,
    "wide_field": WideFieldSettings,
}
