"""What a fit is given, and what it gives back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar

import numpy as np

from trainables.settings import Settings

Arrays = dict[str, np.ndarray]
Predictor = Callable[[np.ndarray], np.ndarray]  # float64 [rows, features] to [rows, outputs]
AnySettings = TypeVar("AnySettings", bound=Settings, covariant=True)


@dataclass(frozen=True)
class Rows:
    """Rows of a table: in physical units, unless `Transforms` has scaled them."""

    x: np.ndarray  # float64 [rows, features]
    y: np.ndarray  # float64 [rows, outputs]
    tail: np.ndarray  # bool [rows, outputs]
    features: list[str]
    outputs: list[str]
    cases: np.ndarray | None = None  # int [rows]: equal for the rows of one case; None if each row is its own
    gradients: np.ndarray | None = None  # float64 [rows, outputs, features], NaN where unknown
    coordinates: tuple[int, ...] = ()  # the features that locate a point in a field

    @property
    def rare(self) -> np.ndarray:
        """bool [rows]: whether any of a row's outputs is in its tail."""
        return self.tail.sum(1) > 0

    def with_outputs(self, places: Sequence[int] | np.ndarray) -> "Rows":
        """The same rows with only these outputs, whose places must rise."""
        if len(places) == len(self.outputs):
            return self
        gradients = None if self.gradients is None else self.gradients[:, places]
        names = [self.outputs[place] for place in places]
        return replace(self, y=self.y[:, places], tail=self.tail[:, places], outputs=names, gradients=gradients)

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, index: np.ndarray | slice) -> "Rows":
        picked: dict[str, Any] = {key: each[index] for key, each in vars(self).items() if isinstance(each, np.ndarray)}
        return replace(self, **picked)


@dataclass(frozen=True)
class Task(Generic[AnySettings]):
    """One fit. It never sees a test row."""

    settings: AnySettings
    seed: int
    train: Rows
    validation: Rows
    span: np.ndarray  # [outputs]: errors are divided by it
    cheap: tuple[Rows, ...] = ()  # tables of lower fidelity, cheapest first


@dataclass
class Outcome:
    """A finished fit, of any family."""

    predict: Predictor  # in physical units, and for every output of the table
    arrays: Arrays  # all that `Model` needs beside the settings; empty if the family has no module
    parameters: int
    diverged: bool = False
    curve: np.ndarray = field(default_factory=lambda: np.zeros((0, 4)))  # rows of step, L_f, L_c, validation MSE
    figures: dict[str, float] = field(default_factory=dict)  # the family's own, such as a noise level
