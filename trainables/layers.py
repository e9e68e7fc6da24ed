"""Many small networks as batched products. Axes are always [fits, copies, rows, units]."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from trainables.settings import Activation, Stack

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": lambda x: x.relu(),
    "silu": lambda x: functional.silu(x),
    "gelu": lambda x: functional.gelu(x, approximate="tanh"),
    "tanh": lambda x: x.tanh(),
}


@dataclass(frozen=True)
class Net:
    """One stack of every fit in a pack."""

    layers: list[tuple[Tensor, Tensor]]  # weights [fits * copies, fan_in, fan_out], biases [fits * copies, 1, fan_out]
    copies: int
    activation: Activation

    def __call__(self, x: Tensor) -> Tensor:
        """[fits, copies or 1, rows, fan_in] to [fits, copies, rows, outputs]."""
        fits = x.shape[0]
        x = x.expand(-1, self.copies, -1, -1).flatten(0, 1)
        for index, (weight, bias) in enumerate(self.layers):
            x = torch.baddbmm(bias, ACTIVATIONS[self.activation](x) if index else x, weight)
        return x.unflatten(0, (fits, self.copies))

    def part(self, fit: int, first: int, copies: int) -> "Net":
        """Some copies of one fit."""
        at = slice(fit * self.copies + first, fit * self.copies + first + copies)
        return Net([(weight[at], bias[at]) for weight, bias in self.layers], copies, self.activation)

    def frozen(self) -> "Net":
        return Net([(weight.detach(), bias.detach()) for weight, bias in self.layers], self.copies, self.activation)


def matrices(flat: Tensor, stacks: list[Stack]) -> list[list[Tensor]]:
    """Views [fits, copies, fan_in + 1, fan_out] of `flat` [fits, parameters], for each stack and each layer.

    A fit's parameters lie stack by stack, copy by copy, layer by layer.
    """
    views = []
    for stack, block in zip(stacks, flat.split([stack.copies * stack.size for stack in stacks], 1), strict=True):
        layers = block.unflatten(1, (stack.copies, -1)).split([rows * columns for rows, columns in stack.shapes], 2)
        views.append([layer.unflatten(2, shape) for layer, shape in zip(layers, stack.shapes, strict=True)])
    return views


def build_nets(flat: Tensor, stacks: list[Stack], activation: Activation) -> list[Net]:
    return [
        Net([m.flatten(0, 1).split([m.shape[2] - 1, 1], 1) for m in layers], stack.copies, activation)
        for stack, layers in zip(stacks, matrices(flat, stacks), strict=True)
    ]


def initial_weights(stacks: list[Stack], seed: int) -> np.ndarray:
    """Glorot-uniform weights and zero biases, float32 [parameters]."""
    rng, parts = np.random.default_rng([seed, 1]), []
    for stack in stacks:
        for _ in range(stack.copies):
            for rows, columns in stack.shapes:
                limit = (6 / (rows - 1 + columns)) ** 0.5
                parts += [rng.uniform(-limit, limit, (rows - 1) * columns), np.zeros(columns)]
    return np.concatenate(parts).astype(np.float32)


def with_periodic(x: Tensor, count: int) -> Tensor:
    """Scaled inputs, followed by their sines and cosines at `count` frequencies: pi/2, pi, 3pi/2 and so on."""
    if not count:
        return x
    angles = torch.cat([x * (harmonic * torch.pi / 2) for harmonic in range(1, count + 1)], -1)
    return torch.cat([x, angles.sin(), angles.cos()], -1)
