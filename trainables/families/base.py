"""The two kinds of family: networks, which the pack engine trains, and estimators, which are fitted in one go."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import ClassVar, Generic, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from trainables.layers import Net, build_nets, with_periodic
from trainables.settings import NetworkSettings, Settings
from trainables.task import Arrays, Predictor, Rows, Task

AnyNetwork = TypeVar("AnyNetwork", bound=NetworkSettings)
AnySettings = TypeVar("AnySettings", bound=Settings)


class Family(Generic[AnySettings]):
    """The code of a family, which sees only scaled values. Its settings declare what it can do."""

    def __init__(self, settings: AnySettings, features: int, outputs: int) -> None:
        self.settings, self.features, self.outputs = settings, features, outputs

    def module(self, arrays: dict[str, Tensor]) -> nn.Module:
        """A module from float64 [rows, features] to [rows, outputs], given a fit's arrays.

        If the settings say `has_variance`, its `with_variance(x)` gives that prediction and its variance.
        """
        raise NotImplementedError(f"{type(self).__name__} must define module, or be a family that is not savable.")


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
    fixed: Arrays = field(default_factory=dict)  # untrained arrays that `encode` or `predict` needs
    repeats: np.ndarray | None = None  # int [training rows]: how often a pass draws each row, at a weight to match


class ExtraRows(NamedTuple):
    """Scaled rows that a network makes for itself. Each has the label, weight and regions of its source."""

    source: np.ndarray  # int [rows]: a training row
    x: np.ndarray
    y: np.ndarray


class Network(Family[AnyNetwork], ABC):
    """A family's losses and prediction, for all the fits of a pack at once. `nets` follow `settings.stacks`."""

    # A fit whose last validation error is this many times that of predicting the mean has diverged.
    divergence_ratio: ClassVar[float] = 1e4
    # False keeps a GPU from replaying one recorded step, for losses that follow state kept in Python.
    capturable: ClassVar[bool] = True

    def __init__(self, settings: AnyNetwork, features: int, outputs: int) -> None:
        super().__init__(settings, features, outputs)
        self.fan_in = settings.fan_in(features)
        self.stacks = settings.stacks(features, outputs)

    def training_rows(self, task: Task[AnyNetwork]) -> Rows:
        """The rows to train on, in physical units."""
        return task.train

    def encode(self, x: Tensor, fixed: dict[str, Tensor]) -> Tensor:
        """One fit's scaled [rows, features] as its networks take them, [rows, fan_in]."""
        return with_periodic(x, self.settings.periodic)

    def allocate(self, task: Task[AnyNetwork], x: np.ndarray, y: np.ndarray) -> Allocation:
        """Called once a fit, with its scaled training rows."""
        return Allocation()

    def extra_rows(self, task: Task[AnyNetwork], rows: Rows) -> ExtraRows | None:
        """Called once a fit, with its scaled training rows and their gradients."""
        return None

    @abstractmethod
    def losses(self, nets: list[Net], batch: Batch) -> tuple[Tensor, Tensor | None]:
        """L_f and, if the family has one, L_c, each [fits]. A step descends their sum."""

    @abstractmethod
    def predict(self, nets: list[Net], x: Tensor, fixed: dict[str, Tensor]) -> Tensor:
        """[fits, 1, rows, fan_in] to [fits, rows, outputs]. Each `fixed` array has a leading axis of fits."""

    def diagnose(self, nets: list[Net], x: Tensor, labels: Tensor) -> dict[str, float]:
        """Figures of the family's own about one trained fit, from its training rows."""
        return {}

    def module(self, arrays: dict[str, Tensor]) -> nn.Module:
        return NetworkModule(self, arrays)


class NetworkModule(nn.Module):
    """One fit of a network family, on scaled values."""

    def __init__(self, network: Network, arrays: dict[str, Tensor]) -> None:
        super().__init__()
        self.network, self.fixed = network, [name for name in arrays if name != "weights"]
        for name in self.fixed:
            self.register_buffer(name, arrays[name][None])
        self.names: list[list[tuple[str, str]]] = []
        for stack, net in enumerate(build_nets(arrays["weights"][None], network.stacks, network.settings.activation)):
            self.names.append([(f"weight_{stack}_{n}", f"bias_{stack}_{n}") for n in range(len(net.layers))])
            for names, layer in zip(self.names[-1], net.layers, strict=True):
                for name, values in zip(names, layer, strict=True):
                    self.register_buffer(name, values.clone(memory_format=torch.contiguous_format))

    def nets(self) -> list[Net]:
        activation = self.network.settings.activation
        return [
            Net([(getattr(self, weight), getattr(self, bias)) for weight, bias in names], stack.copies, activation)
            for names, stack in zip(self.names, self.network.stacks, strict=True)
        ]

    def encode(self, x: Tensor) -> Tensor:
        """Scaled [rows, features] as the networks take them, [1, 1, rows, fan_in]."""
        fixed = {name: getattr(self, name)[0] for name in self.fixed}
        return self.network.encode(x.to(self.weight_0_0.dtype), fixed)[None, None]  # type: ignore[arg-type]

    def forward(self, x: Tensor) -> Tensor:
        return self.network.predict(self.nets(), self.encode(x), {name: getattr(self, name) for name in self.fixed})[0]


@dataclass
class Fitted:
    """What an estimator has learned: `arrays` for its `module`, or else, if it cannot be saved, `predict`."""

    arrays: Arrays = field(default_factory=dict)
    figures: dict[str, float] = field(default_factory=dict)  # anything worth reporting, which joins the fit's results
    predict: Predictor | None = None  # on scaled values
    parameters: int | None = None  # by default, `Estimator.parameters(arrays)`


class Estimator(Family[AnySettings]):
    """A family that is fitted in one go. It defines `fit`, or `fit_task` if it needs more than x and y."""

    def fit(self, x: np.ndarray, y: np.ndarray, seed: int) -> Arrays:
        """The model of scaled float64 rows, as plain arrays."""
        raise NotImplementedError(f"{type(self).__name__} must define fit or fit_task.")

    def fit_task(self, task: Task[AnySettings]) -> Fitted:
        """Fit a scaled task, with its cases, coordinates, gradients and cheap tables."""
        return Fitted(self.fit(task.train.x, task.train.y, task.seed))

    def parameters(self, arrays: Arrays) -> int:
        return sum(array.size for array in arrays.values())


def as_tensors(arrays: Arrays) -> dict[str, Tensor]:
    return {name: torch.tensor(array) for name, array in arrays.items()}
