"""Solving for the weights of values and gradients: exactly while they are few, and past that by iteration."""

import itertools
import math
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from scipy.sparse.linalg import LinearOperator, cg
from torch import Tensor

from trainables.families.gp_gradient_process import GradientProcess, Observations
from trainables.families.gp_search import neighbourhoods

EXACT_SIZE = 3000  # the most values and derivatives that are solved for directly
BLOCK_SIZE, REFINING_STEPS = 600, 30
GAIN_PRECISION = 100.0  # of the gain's normal prior, whose mean is 1

Solver = Callable[[Tensor], Tensor]  # applies the inverse covariance to [draws, observations, columns]


def weigh(target: Tensor, values: int, solve: Solver) -> tuple[Tensor, Tensor, Tensor]:
    """Each observation's gain, the weights with those gains, and the loss that they leave, but for the determinant.

    The first `values` observations share the gain that best brings them into line with the derivatives, whose own is 1.
    The loss is a parabola in that gain, less the logarithm from the change of variables, so it has a closed form.
    """
    is_value = torch.arange(target.shape[1]) < values
    parts = torch.stack([target * ~is_value, target * is_value], 2)
    solved = solve(parts)
    cross, square = (parts[..., 1:] * solved).sum(1).T
    a, b = square + GAIN_PRECISION, cross - GAIN_PRECISION
    gain = ((b * b + 4 * a * values).sqrt() - b) / (2 * a)
    gains, weights = torch.where(is_value, gain[:, None], 1), solved[..., 0] + gain[:, None] * solved[..., 1]
    misfit = (weights * gains * target).sum(1) + GAIN_PRECISION * (gain - 1) ** 2
    return gains, weights, misfit / 2 - values * gain.log()


def solve_weights(process: GradientProcess, seen: Observations, rng: np.random.Generator) -> Tensor:
    """[draws, observations]: exact for every value and as many gradients as fit, then refined for the rest."""
    room = max(EXACT_SIZE - len(seen.y), EXACT_SIZE // 3)
    fits = seen.known.any(1).cumsum(0) * seen.known.any(0).sum() <= room
    first = seen._replace(gradients=seen.gradients.masked_fill(~fits[:, None], torch.nan))
    solve_first = partial(torch.cholesky_solve, input2=cholesky(process.covariance(first)))
    gains, weights, _ = weigh(process.target(first)[0], len(seen.y), solve_first)
    gain = gains[:, :1]
    if not fits.all():
        target = process.target(seen)[0]
        target[:, : len(seen.y)] *= gain
        weights = torch.tensor(refine(process, seen, target[0].numpy(), weights[0].numpy(), solve_first, rng))[None]
    return weights / gain


def refine(
    process: GradientProcess,
    seen: Observations,
    target: np.ndarray,
    first_weights: np.ndarray,
    solve_first: Solver,
    rng: np.random.Generator,
) -> np.ndarray:
    """Conjugate gradients for one draw, which never form the covariance.

    The preconditioner solves small blocks, and then makes the first observations exact again. Every step thus fits all
    the values, and stopping early does no harm.
    """
    u, noise, count, exact = process.warp(seen.x), process.noise(seen), len(target), len(first_weights)
    radial, (value_places, gradient_places) = process.radial(u, u), seen.split(torch.arange(count)[None])
    blocks = []
    for rows in row_blocks(seen, BLOCK_SIZE, rng, repeats=1):
        places = torch.cat([value_places[0, rows, 0], gradient_places[0, rows][seen.known[rows]]])
        inverse = torch.cholesky_inverse(cholesky(process.covariance(seen.take(rows))))[0]
        blocks.append((places.numpy(), inverse.numpy()))

    def multiply(vector: np.ndarray) -> np.ndarray:
        weights = torch.tensor(vector)[None]
        values, gradients = process.mean(u, u, seen.split(weights), radial, with_gradients=True)
        return (torch.cat([values[..., 0], gradients[:, seen.known]], 1) + noise * weights)[0].numpy()

    def precondition(residual: np.ndarray) -> np.ndarray:
        step = np.zeros(count)
        for places, inverse in blocks:
            step[places] += inverse @ residual[places]
        step[:exact] += solve_first(torch.tensor(residual - multiply(step))[None, :exact, None]).numpy().ravel()
        return step

    matrix, preconditioner = (LinearOperator((count, count), step, dtype=float) for step in (multiply, precondition))
    start = np.pad(first_weights, (0, count - exact))
    return cg(matrix, target, start, M=preconditioner, rtol=1e-7, maxiter=REFINING_STEPS)[0]


def row_blocks(seen: Observations, size: int, rng: np.random.Generator, repeats: int) -> list[Tensor]:
    """Blocks of rows with about `size` observations: random ones show the broad shape, and neighbours the detail."""
    rows = len(seen.y)
    count = min(math.ceil(seen.size / size), max(rows // 4, 1))
    if count == 1:
        return [torch.arange(rows)]
    blocks: list[np.ndarray] = []
    for _ in range(repeats):
        turned = seen.x.numpy() @ rng.normal(size=(seen.x.shape[1], 3))
        scattered, near = np.array_split(rng.permutation(rows), count), neighbourhoods(turned, np.arange(rows), count)
        blocks += itertools.chain(*zip(scattered, near, strict=True))
    return [torch.tensor(block) for block in blocks]


def cholesky(covariance: Tensor) -> Tensor:
    """With more jitter for a matrix that rounding left indefinite."""
    for jitter in np.geomspace(1e-9, 1, 10):
        factor, failed = torch.linalg.cholesky_ex(covariance)
        if not failed.any():
            break
        covariance.diagonal(0, 1, 2)[failed > 0] *= 1 + jitter
    return factor
