"""The two kinds of family: networks, which the pack engine trains, and estimators, which are fitted in one go."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import ClassVar, Generic, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from trainables.layers import Net
from trainables.settings import NetworkSettings, Settings
from trainables.task import Arrays, Task

AnyNetwork = TypeVar("AnyNetwork", bound=NetworkSettings)
AnyEstimator = TypeVar("AnyEstimator", bound=Settings)


class Batch(NamedTuple):
    x: Tensor  # [fits, streams, rows, fan_in]
    y: Tensor  # [fits, streams, rows, outputs]
    label: Tensor  # [fits, streams, rows]: the subtask
    share: Tensor  # [fits, streams, rows]: a row's part in its fit's mean; 0 past the end of a short batch
    weight: Tensor  # the share times the row's weight in L_f
    draw: Tensor  # [rows]: counts up through the training, for a family that needs fresh noise

    def squared_error(self, predicted: Tensor) -> Tensor:
        """L_f for each fit, from `predicted` [fits, streams, rows, outputs]."""
        return ((predicted - self.y).square().mean(3) * self.weight).sum((1, 2))


@dataclass
class Allocation:
    labels: np.ndarray | None = None  # [training rows]
    regions: np.ndarray | None = None  # bool [training rows, streams]: which rows each stream draws from
    fixed: Arrays = field(default_factory=dict)  # untrained arrays that `predict` needs


class Network(ABC, Generic[AnyNetwork]):
    """A family's losses and prediction, for all the fits of a pack at once. `nets` follow `settings.stacks`."""

    # A fit whose last validation error is this many times that of predicting the mean has diverged.
    divergence_ratio: ClassVar[float] = 1e4

    def __init__(self, settings: AnyNetwork, features: int, outputs: int) -> None:
        self.settings, self.outputs = settings, outputs
        self.fan_in = settings.fan_in(features)
        self.stacks = settings.stacks(features, outputs)

    def allocate(self, task: Task[AnyNetwork], x: np.ndarray, y: np.ndarray) -> Allocation:
        """Called once a fit, with its scaled training rows."""
        return Allocation()

    @abstractmethod
    def losses(self, nets: list[Net], batch: Batch) -> tuple[Tensor, Tensor | None]:
        """L_f and, if the family has one, L_c, each [fits]. A step descends their sum."""

    @abstractmethod
    def predict(self, nets: list[Net], x: Tensor, fixed: dict[str, Tensor]) -> Tensor:
        """[fits, 1, rows, fan_in] to [fits, rows, outputs]. Each `fixed` array has a leading axis of fits."""

    def diagnose(self, nets: list[Net], x: Tensor, labels: Tensor) -> dict[str, float]:
        """Figures of the family's own about one trained fit, from its training rows."""
        return {}


class Estimator(ABC, Generic[AnyEstimator]):
    """A family that is fitted in one go, to scaled float64 rows."""

    def __init__(self, settings: AnyEstimator, features: int, outputs: int) -> None:
        self.settings, self.features, self.outputs = settings, features, outputs

    @abstractmethod
    def fit(self, x: np.ndarray, y: np.ndarray, seed: int) -> Arrays:
        """The fitted model, as plain arrays."""

    @abstractmethod
    def module(self, arrays: dict[str, Tensor]) -> nn.Module:
        """A module from float64 [rows, features] to [rows, outputs], given what `fit` returned."""

    def parameters(self, arrays: Arrays) -> int:
        return sum(array.size for array in arrays.values())


def as_tensors(arrays: Arrays) -> dict[str, Tensor]:
    return {name: torch.tensor(array) for name, array in arrays.items()}
