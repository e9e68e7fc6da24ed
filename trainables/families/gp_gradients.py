"""Gaussian process regression on values and gradients, of which any may be missing."""

import itertools
import math
from functools import partial

import numpy as np
import torch
from scipy.sparse.linalg import LinearOperator, cg
from threadpoolctl import threadpool_limits
from torch import Tensor, nn

from trainables.families.base import Estimator, Fitted
from trainables.families.classical_settings import GradientGPSettings
from trainables.families.distances import in_strips, reuse_freed_memory, spread_of
from trainables.families.gp_gradient_process import GradientProcess, Observations, prior, weigh
from trainables.families.gp_kernels import unskew
from trainables.families.gp_sampling import descend, inverse_and_half_log_det, langevin
from trainables.families.gp_search import neighbourhoods
from trainables.task import Task

EXACT_SIZE = 3000  # the most values and derivatives that are solved for directly
MOST_DERIVATIVES = 40_000
SOLVER_BLOCK, SOLVER_STEPS = 600, 30
DOUBTFUL_SIZE = 100  # up to here the hyperparameters are averaged over
CHAINS, DRAWS_PER_CHAIN, TEMPERING = 8, 4, 0.1


class GradientGP(Estimator[GradientGPSettings]):
    @threadpool_limits.wrap(limits=1)
    def fit_task(self, task: Task[GradientGPSettings]) -> Fitted:
        reuse_freed_memory()
        train, rng = task.train, np.random.default_rng(task.seed)
        # Exact copies of a row would pass for proof that there is no noise.
        train = train[rng.permutation(np.unique(np.hstack([train.x, train.y]), axis=0, return_index=True)[1])]
        given = np.full((*train.y.shape, self.features), np.nan) if train.gradients is None else train.gradients
        arrays = {"origin": train.x.mean(0), "spread": spread_of(train.x), "mean": train.y.mean(0)}
        arrays |= {"size": train.y.std(0), "centres": (train.x - arrays["origin"]) / arrays["spread"]}
        y, gradients = (
            (train.y - arrays["mean"]) / spread_of(train.y),
            given * arrays["spread"] / spread_of(train.y)[:, None],
        )
        gradients[np.isfinite(gradients).sum(2).cumsum(0) > MOST_DERIVATIVES] = np.nan
        figures = {}
        for n, name in enumerate(train.outputs):
            seen = Observations(*map(torch.tensor, (arrays["centres"], y[:, n], gradients[:, n])))
            fit = self.fit_output(seen, rng, task.seed)
            arrays |= {f"{n}.{key}": values.numpy() for key, values in fit.items()}
            if seen.gradients.nan_to_num().any():
                noise = GradientProcess(fit, fit["variances"], fit["axes"]).gradient_noise.mean((1, 2)) @ fit["shares"]
                figures[f"gradient_noise:{name}"] = math.sqrt(noise / seen.gradients.square().nanmean())
        return Fitted(arrays, figures)

    def fit_output(self, seen: Observations, rng: np.random.Generator, seed: int) -> dict[str, Tensor]:
        priors, blocks = prior(seen), partitions(seen, self.settings.block, rng)
        batches = itertools.cycle([(seen.take(rows), axes_without(seen, rows)) for rows in blocks])

        def loss_and_gradient(z: Tensor) -> tuple[Tensor, Tensor]:
            (batch, axes), z = next(batches), z.detach().requires_grad_()
            with torch.enable_grad():
                process = GradientProcess(priors.unpack(z[0]), *axes)
                covariance, (target, stretch) = process.covariance(batch), process.target(batch)
            inverse, half_log_det = inverse_and_half_log_det(covariance.detach())
            gains, weights, misfit = weigh(target.detach(), len(batch.y), inverse.matmul)
            loss, by_covariance = misfit + half_log_det - stretch, (inverse - weights[..., None] * weights[:, None]) / 2
            slopes = [by_covariance, weights * gains, -torch.ones_like(loss)]
            return loss.detach()[None], torch.autograd.grad([covariance, target, stretch], z, slopes)[0]

        start, iterations = priors.start.expand(1, 1, -1), self.settings.iterations
        if size_of(seen) <= DOUBTFUL_SIZE:
            draws = langevin(loss_and_gradient, start.expand(1, CHAINS, -1), iterations, DRAWS_PER_CHAIN, seed)
            z, shares = draws.z[0], torch.softmax(-TEMPERING * draws.loss[0], 0)
        else:
            z, shares = descend(loss_and_gradient, start, iterations)[0], torch.ones(1, dtype=torch.float64)
        hyper, (variances, axes) = priors.unpack(z), seen.axes()
        of_values, of_gradients = split(seen, solve(GradientProcess(hyper, variances, axes), seen, rng))
        return hyper | {
            "variances": variances,
            "axes": axes,
            "shares": shares,
            "of_values": of_values,
            "of_gradients": of_gradients,
        }

    def module(self, arrays: dict[str, Tensor]) -> nn.Module:
        return GradientMean(arrays)


def size_of(seen: Observations) -> int:
    return len(seen.y) + int(seen.known.any(1).sum() * seen.known.any(0).sum())


def partitions(seen: Observations, size: int, rng: np.random.Generator, repeats: int = 4) -> list[Tensor]:
    """Blocks of rows with about `size` observations: random ones show the broad shape, and neighbours the detail."""
    rows = len(seen.y)
    count = min(math.ceil(size_of(seen) / size), max(rows // 4, 1))
    if count == 1:
        return [torch.arange(rows)]
    blocks = []
    for _ in range(repeats):
        turned = seen.x.numpy() @ rng.normal(size=(seen.x.shape[1], 3))
        scattered, near = np.array_split(rng.permutation(rows), count), neighbourhoods(turned, np.arange(rows), count)
        blocks += itertools.chain(*zip(scattered, near, strict=True))
    return [torch.tensor(block) for block in blocks]


def axes_without(seen: Observations, rows: Tensor) -> tuple[Tensor, Tensor]:
    """A block's gradients, noise and all, lie along their own axes. So it is judged on those of the other rows."""
    others = torch.ones(len(seen.y), dtype=torch.bool).index_fill(0, rows, False)
    return (seen.take(others) if others.any() else seen).axes()


def split(seen: Observations, vector: Tensor) -> tuple[Tensor, Tensor]:
    """[draws, observations] as [draws, rows, 1] and [draws, rows, features], with 0 for an unknown derivative."""
    gradients = vector.new_zeros(len(vector), *seen.x.shape)
    gradients[:, seen.known] = vector[:, len(seen.y) :]
    return vector[:, : len(seen.y), None].clone(), gradients


def solve(process: GradientProcess, seen: Observations, rng: np.random.Generator) -> Tensor:
    """The observations' weights: exact for every value and as many gradients as fit, then refined for the rest."""
    room = max(EXACT_SIZE - len(seen.y), EXACT_SIZE // 3)
    fits = seen.known.any(1).cumsum(0) * seen.known.any(0).sum() <= room
    first = seen._replace(gradients=seen.gradients.masked_fill(~fits[:, None], torch.nan))
    solve_first = partial(torch.cholesky_solve, input2=factor_of(process.covariance(first)))
    gains, weights, _ = weigh(process.target(first)[0], len(seen.y), solve_first)
    if fits.all():
        return weights / gains[:, :1]

    # Conjugate gradients. The preconditioner solves blocks exactly, and then restores the first observations.
    target = process.target(seen)[0][0].numpy()
    target[len(seen.y) :] /= gains[0, 0].item()
    u, noise, count, exact = process.warp(seen.x), process.noise(seen), len(target), weights.shape[1]
    radial, (value_places, gradient_places) = process.radial(u, u), split(seen, torch.arange(count)[None])
    blocks = []
    for rows in partitions(seen, SOLVER_BLOCK, rng, repeats=1):
        places = torch.cat([value_places[0, rows, 0], gradient_places[0, rows][seen.known[rows]]])
        blocks.append(
            (places.numpy(), torch.cholesky_inverse(factor_of(process.covariance(seen.take(rows))))[0].numpy())
        )

    def multiply(vector: np.ndarray) -> np.ndarray:
        weights = torch.tensor(vector)[None]
        values, gradients = process.mean(u, u, split(seen, weights), radial, with_gradients=True)
        return (torch.cat([values[..., 0], gradients[:, seen.known]], 1) + noise * weights)[0].numpy()

    def precondition(residual: np.ndarray) -> np.ndarray:
        step = np.zeros(count)
        for places, inverse in blocks:
            step[places] += inverse @ residual[places]
        step[:exact] += solve_first(torch.tensor(residual - multiply(step))[None, :exact, None]).numpy().ravel()
        return step

    matrix, preconditioner = (LinearOperator((count, count), step, dtype=float) for step in (multiply, precondition))
    start = np.pad((weights[0] / gains[0, 0]).numpy(), (0, count - exact))
    return torch.tensor(cg(matrix, target, start, M=preconditioner, rtol=1e-7, maxiter=SOLVER_STEPS)[0])[None]


def factor_of(covariance: Tensor) -> Tensor:
    """Cholesky factors, with more jitter for a matrix that rounding left indefinite."""
    for jitter in np.geomspace(1e-9, 1, 10):
        factor, failed = torch.linalg.cholesky_ex(covariance)
        if not failed.any():
            break
        covariance.diagonal(0, 1, 2)[failed > 0] *= 1 + jitter
    return factor


class GradientMean(nn.Module):
    origin: Tensor
    spread: Tensor
    mean: Tensor
    size: Tensor
    centres: Tensor

    def __init__(self, arrays: dict[str, Tensor]) -> None:
        super().__init__()
        self.outputs = nn.ModuleList(nn.Module() for _ in arrays["mean"])
        for name, values in arrays.items():
            output, _, key = name.rpartition(".")
            (self.outputs[int(output)] if output else self).register_buffer(key, values)

    def forward(self, x: Tensor) -> Tensor:
        x = (x - self.origin) / self.spread
        return self.mean + self.size * torch.stack(
            [self.predict(dict(fit.named_buffers()), x) for fit in self.outputs], 1
        )

    def predict(self, fit: dict[str, Tensor], x: Tensor) -> Tensor:
        process = GradientProcess(fit, fit["variances"], fit["axes"])
        centres, weights = process.warp(self.centres), (fit["of_values"], fit["of_gradients"])

        def average(rows: Tensor) -> Tensor:
            u = process.warp(rows)
            skewed = process.mean(u, centres, weights, process.radial(u, centres))[0]
            return fit["shares"] @ unskew(skewed, fit["output_skew"])[..., 0]

        return in_strips(average, x, fit["of_values"].numel())
