"""Hyperparameters with normal priors, and Langevin chains that draw them from their posterior."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

STEP, MOMENTUM, MAX_SPEED, MAX_MOVE = 0.5, 0.8, 3.0, 0.4
DESCENT_STEP = 0.3
DRAWS_PER_CHAIN = 4
TEMPERING = 0.1  # a draw's share is its likelihood to this power, which silences a chain that is stuck

Objective = Callable[[Tensor], tuple[Tensor, Tensor]]  # the negative log likelihood at some z, and its gradient


class Normal(NamedTuple):
    shape: tuple[int, ...]
    mean: ArrayLike
    deviation: ArrayLike
    start: ArrayLike = 0  # where a chain begins, in deviations from the mean


class Prior:
    """Named arrays, held in one vector `z` whose prior is the standard normal."""

    def __init__(self, **parts: Normal) -> None:
        self.shapes = {name: part.shape for name, part in parts.items()}
        self.sizes = [math.prod(shape) for shape in self.shapes.values()]
        self.mean, self.deviation, self.start = (
            torch.tensor(
                np.hstack([np.full(part.shape, getattr(part, name), float).ravel() for part in parts.values()])
            )
            for name in ("mean", "deviation", "start")
        )

    def unpack(self, z: Tensor) -> dict[str, Tensor]:
        """The leading axes of `z` are kept."""
        pieces = torch.addcmul(self.mean, self.deviation, z).split(self.sizes, -1)
        return {name: p.unflatten(-1, shape) for (name, shape), p in zip(self.shapes.items(), pieces, strict=True)}


class Draws(NamedTuple):
    z: Tensor  # [outputs, draws, parameters]
    loss: Tensor  # [outputs, draws]: the negative log likelihood

    @property
    def shares(self) -> Tensor:
        return torch.softmax(-TEMPERING * self.loss, 1)


def langevin(loss_and_gradient: Objective, start: Tensor, iterations: int, seed: int) -> Draws:
    """Run chains side by side from near `start` [outputs, chains, parameters], and draw from the second half of each.

    The first quarter of the steps descends to a mode. From there a chain is gradient descent with momentum, plus just
    the noise that makes it roam the posterior. At equilibrium a gradient's mean square equals the curvature, which
    gives each parameter its step. The second quarter eases into that, and replaces the chains that found a poor mode.
    There is no Metropolis test, so the draws are approximate.
    """
    generator, shape = torch.Generator().manual_seed(seed), start.shape
    warm_up, iterations = iterations // 4, iterations - iterations // 4

    def noise() -> Tensor:  # the same for every output, so that none depends on which others there are
        return torch.randn(shape[1:], generator=generator, dtype=torch.float64)

    z = descend(loss_and_gradient, start + noise() / 2, warm_up)
    velocity, mean_square = torch.zeros(2, *shape, dtype=torch.float64)
    recent_loss, draws = torch.zeros(shape[:2], dtype=torch.float64), []
    drawn_at = np.linspace(iterations - 1, warm_up, DRAWS_PER_CHAIN, endpoint=False).round()
    for iteration in range(iterations):
        loss, gradient = loss_and_gradient(z)
        loss, gradient = loss.nan_to_num(1e9, 1e9, 1e9), gradient.nan_to_num(0, 0, 0) + z
        if iteration in drawn_at:
            draws.append(Draws(z, loss))
        recent_loss = recent_loss.lerp(loss, 0.2)
        if iteration in (warm_up * 2 // 3, warm_up):
            kept = torch.arange(shape[0])[:, None], survivors(recent_loss)
            z, velocity, mean_square, gradient, recent_loss = (
                state[kept] for state in (z, velocity, mean_square, gradient, recent_loss)
            )
        mean_square = mean_square.lerp(gradient.square(), max(0.1, 1 / (iteration + 1)))
        warmth = min(1.0, iteration / warm_up)
        step = STEP * (1 + mean_square) ** (-(1 + warmth) / 4)
        velocity = MOMENTUM * velocity - step * gradient + math.sqrt((1 - MOMENTUM**2) * warmth) * noise()
        velocity = velocity.clamp(-MAX_SPEED, MAX_SPEED)
        z = z + (step * velocity).clamp(-MAX_MOVE, MAX_MOVE)
    return Draws(*(torch.cat(parts, 1) for parts in zip(*draws, strict=True)))


def descend(loss_and_gradient: Objective, start: Tensor, iterations: int) -> Tensor:
    """Towards the posterior's mode by Adam, whose falling step also averages over a loss that changes each time."""
    z, (mean, mean_square) = start, torch.zeros(2, *start.shape, dtype=torch.float64)
    for iteration, step in enumerate(np.linspace(DESCENT_STEP, 0, iterations, endpoint=False)):
        gradient = loss_and_gradient(z)[1].nan_to_num(0, 0, 0) + z
        mean = mean.lerp(gradient, max(0.25, 1 / (iteration + 1)))
        mean_square = mean_square.lerp(gradient.square(), max(0.1, 1 / (iteration + 1)))
        z = z - step * mean / (1 + mean_square).sqrt()
    return z


def survivors(loss: Tensor) -> Tensor:
    """The chains to go on with [outputs, chains]: the best quarter takes the place of the worst."""
    order, chains = loss.argsort(1), loss.shape[1]
    replaced = chains // 4
    return torch.cat([order[:, : chains - replaced], order[:, :replaced]], 1)


def inverse_and_half_log_det(covariance: Tensor) -> tuple[Tensor, Tensor]:
    """Of matrices [..., n, n]. The second is NaN for one that rounding left indefinite."""
    factor, failed = torch.linalg.cholesky_ex(covariance)
    if failed.any():
        factor[failed > 0] = torch.eye(factor.shape[-1], dtype=factor.dtype)
    half_log_det = factor.diagonal(0, -2, -1).log().sum(-1).masked_fill(failed > 0, torch.nan)
    return torch.cholesky_inverse(factor).mT, half_log_det
