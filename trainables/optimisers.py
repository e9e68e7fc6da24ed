"""Optimisers over a whole pack's flat parameters [fits, parameters]. These are the definitions that kernels follow."""

from typing import ClassVar

import torch
from torch import Tensor

from trainables.layers import matrices
from trainables.settings import Stack


class Adam:
    """Adam with decoupled weight decay."""

    betas: ClassVar[tuple[float, float]] = (0.9, 0.999)
    epsilon: ClassVar[float] = 1e-8

    def __init__(self, weights: Tensor, stacks: list[Stack], decay: Tensor) -> None:
        self.weights, self.stacks, self.decay = weights, stacks, decay  # decay: [fits]
        self.state = {"mean": torch.zeros_like(weights), "square": torch.zeros_like(weights)}

    def update(self, gradient: Tensor, rate: Tensor, count: Tensor) -> None:
        """Take step number `count` (from 1), each fit at its own `rate` [fits]."""
        rate = rate[:, None]
        direction = self.direction(gradient, count)
        self.weights.sub_(direction.addcmul_(self.weights, self.decay[:, None]).mul_(rate))

    def direction(self, gradient: Tensor, count: Tensor) -> Tensor:
        first, second = self.betas
        mean = self.state["mean"].lerp_(gradient, 1 - first)
        square = self.state["square"].mul_(second).addcmul_(gradient, gradient, value=1 - second)
        return (mean / (1 - first**count)).div_((square / (1 - second**count)).sqrt_().add_(self.epsilon))

    def next_refresh(self, step: int) -> int | None:
        """The first step count after `step` at which `refresh` is due."""
        return None

    def refresh(self) -> None:
        pass


class Soap(Adam):
    """Adam in the eigenbasis of each layer's gradient covariances (SOAP; Vyas and others, 2024)."""

    betas = (0.95, 0.99)
    epsilon = 1e-15
    memory: ClassVar[float] = 0.99  # of the covariances

    def __init__(self, weights: Tensor, stacks: list[Stack], decay: Tensor) -> None:
        super().__init__(weights, stacks, decay)
        size = sum(stack.copies * side * side for stack in stacks for shape in stack.shapes for side in shape)
        self.state |= {name: weights.new_zeros(len(weights), size) for name in ("covariance", "basis")}
        self.covariances, self.bases = self._squares(self.state["covariance"]), self._squares(self.state["basis"])
        for pair in self.bases:
            for basis in pair:
                basis.diagonal(dim1=2, dim2=3).fill_(1)

    def _squares(self, flat: Tensor) -> list[tuple[Tensor, Tensor]]:
        """Each layer's left and right matrix, [fits, copies, side, side], laid out in the order of the weights."""
        sides = [[side for shape in stack.shapes for side in shape] for stack in self.stacks]
        sizes = [stack.copies * sum(side**2 for side in each) for stack, each in zip(self.stacks, sides, strict=True)]
        views = []
        for stack, each, block in zip(self.stacks, sides, flat.split(sizes, 1), strict=True):
            parts = block.unflatten(1, (stack.copies, -1)).split([side**2 for side in each], 2)
            views += [part.unflatten(2, (side, side)) for part, side in zip(parts, each, strict=True)]
        return list(zip(views[::2], views[1::2], strict=True))

    def _layers(self, flat: Tensor) -> list[Tensor]:
        return [layer for stack in matrices(flat, self.stacks) for layer in stack]

    def direction(self, gradient: Tensor, count: Tensor) -> Tensor:
        for layer, covariances, (left, right) in zip(self._layers(gradient), self.covariances, self.bases, strict=True):
            covariances[0].lerp_(layer @ layer.mT, 1 - self.memory)
            covariances[1].lerp_(layer.mT @ layer, 1 - self.memory)
            layer.copy_(left.mT @ layer @ right)
        direction = super().direction(gradient, count)
        for layer, (left, right) in zip(self._layers(direction), self.bases, strict=True):
            layer.copy_(left @ layer @ right.mT)
        return direction

    def next_refresh(self, step: int) -> int:
        # The eigenvectors cost as much as dozens of steps, and they settle as training goes on.
        period = 10 if step < 100 else 50 if step < 1200 else 150
        return (step // period + 1) * period

    def refresh(self) -> None:
        """Move to the covariances' present eigenvectors, and carry both moments over."""
        moments = zip(self._layers(self.state["mean"]), self._layers(self.state["square"]), strict=True)
        for (mean, square), covariances, bases in zip(moments, self.covariances, self.bases, strict=True):
            turns = []
            for covariance, basis in zip(covariances, bases, strict=True):
                fresh = _eigenvectors(covariance)
                turns.append(basis.double().mT @ fresh)  # in float64, so that the pack's width changes no rounding
                basis.copy_(fresh)
            left, right = turns
            mean.copy_(left.mT @ mean.double() @ right)
            square.copy_(left.mT.square() @ square.double() @ right.square())


def _eigenvectors(covariance: Tensor) -> Tensor:
    # A diverged fit must not make the solver fail for its whole pack.
    largest = covariance.diagonal(dim1=2, dim2=3).amax(2)[..., None, None]
    scaled = (covariance / largest).nan_to_num_(0, 0, 0).double()
    # LAPACK rounds by memory alignment and training magnifies that, so on a core each fit is solved by itself.
    return torch.cat([torch.linalg.eigh(part)[1] for part in (scaled.split(1) if scaled.is_cpu else [scaled])])


OPTIMISERS: dict[str, type[Adam]] = {"adam": Adam, "soap": Soap}
