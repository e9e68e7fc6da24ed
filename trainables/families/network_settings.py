"""The settings of the families that the pack engine trains."""

from itertools import pairwise
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from trainables.errors import UserError
from trainables.settings import MAX_K, Activation, NetworkSettings, Settings, Stack, Widths, parse_widths

if TYPE_CHECKING:
    from trainables.task import Rows


class FCNSettings(NetworkSettings):
    code = "trainables.families.fcn:FCN"


class GradientFCNSettings(NetworkSettings):
    code = "trainables.families.gradient_fcn:GradientFCN"
    uses_gradients = True
    free_in_pack = NetworkSettings.free_in_pack | {"displacement"}

    activation: Activation = "gelu"
    displacement: float = Field(0.1, gt=0, le=2)  # of a row's copies, over the distance between neighbouring rows

    @classmethod
    def unusable_for(cls, rows: "Rows", cheap_tables: int) -> str | None:
        return "the table has no gradients" if rows.gradients is None else None

    def step_cost(self, rows: int, features: int, outputs: int) -> float:
        return super().step_cost(rows * (1 + 2 * features), features, outputs)


class AllocatedSettings(NetworkSettings):
    """A family that splits the rows into k subtasks."""

    applies_when: ClassVar[dict[str, tuple[str, tuple[Any, ...]]]] = {
        "kmeans_on": ("allocator", ("kmeans",)),
        "partition_dim": ("allocator", ("partition",)),
        "edges": ("allocator", ("partition",)),
        "intervals": ("edges", (None,)),
    }
    free_in_pack = NetworkSettings.free_in_pack | {"allocator", *applies_when}

    allocator: Literal["kmeans", "partition", "regime", "random", "none"] = "kmeans"
    kmeans_on: Literal["inputs", "rows"] = "inputs"
    partition_dim: str | None = None
    edges: tuple[float, ...] | None = Field(None, min_length=1, max_length=MAX_K - 1)
    intervals: Literal["width", "quantile"] = "width"
    k: int = Field(4, ge=1, le=MAX_K)

    @model_validator(mode="after")
    def _check_partition(self) -> Self:
        if self.allocator == "partition" and self.partition_dim is None:
            raise ValueError("allocator=partition needs a column to cut. Add partition_dim=NAME.")
        if self.allocator == "partition" and self.edges:
            if any(low >= high for low, high in pairwise(self.edges)):
                raise ValueError(f"edges must rise, as in [1, 2.5], got {list(self.edges)}.")
            object.__setattr__(self, "k", len(self.edges) + 1)
        return self

    def check(self, rows: "Rows") -> None:
        from trainables.allocators import check_allocation

        super().check(rows)
        check_allocation(self, rows)

    def experts(self, features: int, outputs: int) -> Stack:
        return Stack(self.k, (self.fan_in(features), *parse_widths(self.widths), outputs))


class ClusterNetSettings(AllocatedSettings):
    code = "trainables.families.clusternet:ClusterNet"

    gate: Literal["softmax", "sigmoid"] = "softmax"
    gate_widths: Widths = "1*5"

    def stacks(self, features: int, outputs: int) -> list[Stack]:
        gates = Stack(self.k, (self.fan_in(features), *parse_widths(self.gate_widths), 1))
        return [self.experts(features, outputs), gates]

    def pack_key(self) -> tuple[Any, ...]:
        return (*super().pack_key(), self.allocator == "none")


class LocalSettings(AllocatedSettings):
    code = "trainables.families.local:LocalExperts"
    free_in_pack = AllocatedSettings.free_in_pack | {"overlap"}

    allocator: Literal["kmeans", "partition"] = "kmeans"
    kmeans_on: Literal["inputs"] = "inputs"
    overlap: float = Field(0.3, gt=0, le=4)  # how far a region reaches past its border, in standard deviations

    @property
    def streams(self) -> int:
        return self.k

    def stacks(self, features: int, outputs: int) -> list[Stack]:
        return [self.experts(features, outputs)]

    def check(self, rows: "Rows") -> None:
        if self.allocator == "partition" and self.partition_dim in rows.outputs:
            raise UserError(f"Local experts are picked by the inputs, and {self.partition_dim!r} is an output.")
        super().check(rows)


class CGANSettings(NetworkSettings):
    code = "trainables.families.cgan:CGAN"

    generator_inputs: int = Field(62, ge=2, le=1024)  # the conditions, and noise for the rest

    def stacks(self, features: int, outputs: int) -> list[Stack]:
        hidden, conditions = parse_widths(self.widths), self.fan_in(features)
        return [
            Stack(1, (max(self.generator_inputs, conditions + 1), *hidden, outputs)),
            Stack(1, (conditions + outputs, *hidden, 1)),
        ]

    def step_cost(self, rows: int, features: int, outputs: int) -> float:
        return 1.7 * super().step_cost(rows, features, outputs)  # the discriminator runs three times


FAMILIES: dict[str, type[Settings]] = {
    "fcn": FCNSettings,
    "gradient_fcn": GradientFCNSettings,
    "clusternet": ClusterNetSettings,
    "local": LocalSettings,
    "cgan": CGANSettings,
}
