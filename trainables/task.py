"""What a fit is given, and what it gives back."""

from dataclasses import dataclass, field
from typing import Generic, TypeVar

import numpy as np

from trainables.settings import Settings

Arrays = dict[str, np.ndarray]
AnySettings = TypeVar("AnySettings", bound=Settings, covariant=True)


@dataclass(frozen=True)
class Rows:
    """Rows in physical units."""

    x: np.ndarray  # float64 [rows, features]
    y: np.ndarray  # float64 [rows, outputs]
    tail: np.ndarray  # bool [rows, outputs]
    features: list[str]
    outputs: list[str]

    @property
    def rare(self) -> np.ndarray:
        """bool [rows]: whether any of a row's outputs is in its tail."""
        return self.tail.sum(1) > 0

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, index: np.ndarray | slice) -> "Rows":
        return Rows(self.x[index], self.y[index], self.tail[index], self.features, self.outputs)


@dataclass(frozen=True)
class Task(Generic[AnySettings]):
    """One fit. It never sees a test row."""

    settings: AnySettings
    seed: int
    train: Rows
    validation: Rows
    span: np.ndarray  # [outputs]: errors are divided by it


@dataclass
class Outcome:
    arrays: Arrays  # all that `build_model` needs beside the settings
    parameters: int
    diverged: bool = False
    curve: np.ndarray = field(default_factory=lambda: np.zeros((0, 4)))  # rows of step, L_f, L_c, validation MSE
