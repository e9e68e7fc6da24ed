"""What every family's settings share. Plain schemas: checking a study imports neither torch nor Ray."""

import importlib
import math
import random
import re
import sys
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, NamedTuple, Self

from pydantic import BeforeValidator, Field, model_validator

from trainables.errors import UserError, suggest
from trainables.schema import Schema

if TYPE_CHECKING:
    from trainables.task import Rows

MAX_WIDTH, MAX_DEPTH, MAX_K, MAX_STEPS = 4096, 16, 64, 10**9
Scale = Literal["minmax", "standard", "log", "auto", "shared"]
Activation = Literal["relu", "silu", "gelu", "tanh"]


def parse_widths(text: str) -> tuple[int, ...]:
    """`3*64` is three layers of 64, and `128-64-32` lists unequal ones."""
    parts = [re.fullmatch(r"(?:(\d{1,9})[*x×])?(\d{1,9})", part) for part in text.replace(" ", "").split("-")]
    if not all(parts):
        raise ValueError(f"{text!r} is no list of layers. Write 3*64 for three layers of 64, or 128-64-32.")
    runs = [(int(part[1] or 1), int(part[2])) for part in parts if part]
    if not 1 <= sum(count for count, _ in runs) <= MAX_DEPTH or not all(1 <= width <= MAX_WIDTH for _, width in runs):
        raise ValueError(f"{text!r} is past the limits. Use 1 to {MAX_DEPTH} layers of 1 to {MAX_WIDTH} units.")
    return tuple(width for count, width in runs for _ in range(count))


def _canonical_widths(text: Any) -> str:
    widths = parse_widths(str(text))
    return f"{len(widths)}*{widths[0]}" if len(set(widths)) == 1 else "-".join(map(str, widths))


Widths = Annotated[str, BeforeValidator(_canonical_widths)]


class Stack(NamedTuple):
    """`copies` networks with the same layer `sizes`, inputs and outputs included."""

    copies: int
    sizes: tuple[int, ...]

    @property
    def shapes(self) -> list[tuple[int, int]]:
        """Each layer's matrix. Its last row is the bias."""
        return [(fan_in + 1, fan_out) for fan_in, fan_out in pairwise(self.sizes)]

    @property
    def size(self) -> int:
        """The number of parameters in one copy."""
        return sum(rows * columns for rows, columns in self.shapes)


class Settings(Schema):
    """One configuration of a model family."""

    code: ClassVar[str]  # "module:Class", imported when a fit needs it
    revision: ClassVar[int] = 1  # raised whenever the same settings would give another fit, so that none is reused
    packed: ClassVar[bool] = False  # whether many fits train together, step by step, as a pack
    savable: ClassVar[bool] = True  # whether a fit becomes a torch module that can join the winner
    uses_gradients: ClassVar[bool] = False  # whether it learns from the rows' gradients, where they have any
    uses_cheap_tables: ClassVar[bool] = False  # whether it learns from tables of lower fidelity; else it is given none
    has_variance: ClassVar[bool] = False  # whether its module has `with_variance(x)`, its own measure of doubt
    baseline_rank: ClassVar[int] = 0  # on few cases, the family with the highest stands until another is shown better
    search_share: ClassVar[float] = 1  # of a timed search, beside a family that does as well; more for a specialist
    row_limit: ClassVar[int | None] = None  # the most training rows; a study leaves the model out above it
    # A key that matters only while another has one of some values, as {key: (other key, values)}.
    applies_when: ClassVar[dict[str, tuple[str, tuple[Any, ...]]]] = {}

    input_scale: Scale = "minmax"
    output_scale: Scale = "minmax"
    outputs: tuple[str, ...] | None = Field(None, min_length=1)  # the only ones to fit; the rest get their mean

    @classmethod
    def applies(cls, key: str, chosen: Mapping[str, Any]) -> bool:
        if key not in cls.applies_when:
            return True
        other, values = cls.applies_when[key]
        return cls.applies(other, chosen) and chosen.get(other, cls.model_fields[other].default) in values

    @classmethod
    def unusable_for(cls, rows: "Rows", cheap_tables: int) -> str | None:
        """Why the family has nothing to offer on such data, if so. A study then leaves it out."""
        return None

    @classmethod
    def implementation(cls) -> Any:
        module, name = cls.code.split(":")
        if module not in sys.modules:
            state = random.getstate()  # scikit-learn imports rich, which draws from the caller's generator
            importlib.import_module(module)
            random.setstate(state)
        return getattr(importlib.import_module(module), name)

    @property
    def smooth(self) -> bool:
        """Whether predictions have continuous derivatives."""
        return True

    @property
    def suits_gpu(self) -> bool:
        """Whether a GPU may train it faster than a core."""
        return False

    def in_effect(self) -> dict[str, Any]:
        """The settings that are set and that apply, as JSON values."""
        values = self.model_dump(mode="json")
        return {key: value for key, value in values.items() if value is not None and self.applies(key, values)}

    def served(self, outputs: Sequence[str]) -> list[int]:
        """The places, among a table's `outputs`, of those that this configuration fits."""
        for name in self.outputs or ():
            if name not in outputs:
                raise UserError(f"A model's outputs name {name!r}, which is no output. {suggest(name, outputs)}")
        return [place for place, name in enumerate(outputs) if self.outputs is None or name in self.outputs]

    def pack_key(self) -> tuple[Any, ...]:
        """Fits with equal keys can share a pack."""
        return (self.code, self.model_dump_json())

    def check(self, rows: "Rows") -> None:
        """Raise a UserError, before any training, if these settings cannot be fitted to these rows."""
        self.served(rows.outputs)

    def cost(self, rows: int, features: int, outputs: int) -> float:
        """The seconds that one fit takes on a nominal core: a fixed estimate, which sizes and orders packs.

        Here and in every other method, `outputs` counts those that are served.
        """
        return 1.0


class Training(Schema):
    """The keys of a study's `train:` block. Any of them can also be set, or searched, for one model."""

    epochs: int | None = Field(None, ge=1, le=10**7)
    steps: int | None = Field(None, ge=1, le=MAX_STEPS)
    effort: float | None = Field(None, gt=0, le=1000)  # in a timed search, a multiple of a fit's usual share
    batch_size: int = Field(128, ge=1, le=65536)
    lr: float = Field(1e-3, gt=0)
    optimizer: Literal["adam", "soap"] = "adam"
    schedule: Literal["constant", "cosine", "linear"] = "constant"
    weight_decay: float = Field(0, ge=0)
    keep: Literal["last", "best"] = "last"
    balance: Literal["none", "oversample", "weight"] = "none"


class NetworkSettings(Training, Settings):
    """A family that the pack engine trains."""

    packed = True
    # The fits of one pack may differ in these keys, and in no others.
    free_in_pack: ClassVar[frozenset[str]] = frozenset(
        {"lr", "schedule", "weight_decay", "keep", "balance", "input_scale", "output_scale", "width", "depth"}
    )

    widths: Widths = "3*64"
    width: int | None = Field(None, ge=1, le=MAX_WIDTH)  # with depth, a form of widths that ranges can search
    depth: int | None = Field(None, ge=1, le=MAX_DEPTH)
    activation: Activation = "relu"
    periodic: int = Field(0, ge=0, le=16)

    @model_validator(mode="after")
    def _apply_width_and_depth(self) -> Self:
        if self.width or self.depth:
            hidden = parse_widths(self.widths)
            object.__setattr__(self, "widths", f"{self.depth or len(hidden)}*{self.width or hidden[0]}")
        return self

    @property
    def smooth(self) -> bool:
        return self.activation != "relu"

    @property
    def suits_gpu(self) -> bool:
        return self.optimizer == "adam"  # SOAP's many small eigenproblems are work for a core

    @property
    def streams(self) -> int:
        """The number of separate batches that a step draws."""
        return 1

    def fan_in(self, features: int) -> int:
        return features * (1 + 2 * self.periodic)

    def stacks(self, features: int, outputs: int) -> list[Stack]:
        return [Stack(1, (self.fan_in(features), *parse_widths(self.widths), outputs))]

    def parameters(self, features: int, outputs: int) -> int:
        return sum(stack.copies * stack.size for stack in self.stacks(features, outputs))

    def total_steps(self, rows: int) -> int:
        return self.steps or (self.epochs or 100) * math.ceil(rows / (self.batch_size * self.streams))

    def pack_key(self) -> tuple[Any, ...]:
        return (self.code, *(item for item in self.model_dump().items() if item[0] not in self.free_in_pack))

    def step_cost(self, rows: int, features: int, outputs: int) -> float:
        """Seconds a step on a nominal core, from its multiply-adds and a charge for each unit and parameter."""
        batch, work = min(rows, self.batch_size), 2e5
        for stack in self.stacks(features, outputs):
            units = sum(stack.sizes[1:]) * (8 if self.activation == "relu" else 24)
            work += stack.copies * (batch * (3 * stack.size + units) + 30 * stack.size)
            if self.optimizer == "soap":
                work += stack.copies * sum((r + c) * (3.5 * r * c + 16 * (r + c)) + 5e4 for r, c in stack.shapes)
                work += stack.copies * sum(150 * (r * r + c * c) for r, c in stack.shapes)
        return work / 8e10

    def cost(self, rows: int, features: int, outputs: int) -> float:
        return 0.03 + self.total_steps(rows) * self.step_cost(rows, features, outputs)
