"""Gaussian process regression on values and gradients, of which any may be missing."""

import itertools
import math

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import Tensor, nn

from trainables.families.base import Estimator, Fitted
from trainables.families.classical_settings import GradientGPSettings
from trainables.families.distances import in_strips, reuse_freed_memory
from trainables.families.gp_gradient_process import GradientProcess, Observations, prior
from trainables.families.gp_gradient_solver import row_blocks, solve_weights, weigh
from trainables.families.gp_kernels import unskew
from trainables.families.gp_sampling import descend, inverse_and_half_log_det, langevin
from trainables.families.gp_units import StandardisedMean, distinct_rows, spread_of, standardise
from trainables.task import Task


class GradientGP(Estimator[GradientGPSettings]):
    @threadpool_limits.wrap(limits=1)
    def fit_task(self, task: Task[GradientGPSettings]) -> Fitted:
        reuse_freed_memory()
        train, rng = task.train, np.random.default_rng(task.seed)
        train = train[rng.permutation(distinct_rows(train.x, train.y))]
        arrays, y = standardise(train.x, train.y)
        given = np.full((*y.shape, self.features), np.nan) if train.gradients is None else train.gradients
        gradients = given * arrays["spread"] / spread_of(train.y)[:, None]
        gradients[np.isfinite(gradients).sum(2).cumsum(0) > self.settings.derivative_limit] = np.nan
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
        priors, blocks = prior(seen), row_blocks(seen, self.settings.block, rng, repeats=4)
        batches = itertools.cycle((seen.take(rows), axes_without(seen, rows)) for rows in blocks)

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
        if chains := self.settings.chains(seen.size):
            draws = langevin(loss_and_gradient, start.expand(1, chains, -1), iterations, seed)
            z, shares = draws.z[0], draws.shares[0]
        else:
            z, shares = descend(loss_and_gradient, start, iterations)[0], torch.ones(1, dtype=torch.float64)
        hyper, (variances, axes) = priors.unpack(z), seen.axes()
        of_values, of_gradients = seen.split(solve_weights(GradientProcess(hyper, variances, axes), seen, rng))
        weights = {"shares": shares, "of_values": of_values, "of_gradients": of_gradients}
        return hyper | {"variances": variances, "axes": axes} | weights

    def module(self, arrays: dict[str, Tensor]) -> nn.Module:
        return GradientMean(arrays)


def axes_without(seen: Observations, rows: Tensor) -> tuple[Tensor, Tensor]:
    """A block's gradients, noise and all, lie along their own axes. So it is judged on those of the other rows."""
    others = torch.ones(len(seen.y), dtype=torch.bool).index_fill(0, rows, False)
    return (seen.take(others) if others.any() else seen).axes()


class GradientMean(StandardisedMean):
    def __init__(self, arrays: dict[str, Tensor]) -> None:
        super().__init__({name: values for name, values in arrays.items() if "." not in name})
        self.outputs = nn.ModuleList(nn.Module() for _ in self.mean)
        for name, values in arrays.items():
            output, _, key = name.partition(".")
            if key:
                self.outputs[int(output)].register_buffer(key, values)

    def standardised(self, x: Tensor) -> Tensor:
        return torch.stack([self.predict(dict(fit.named_buffers()), x) for fit in self.outputs], 1)

    def predict(self, fit: dict[str, Tensor], x: Tensor) -> Tensor:
        process = GradientProcess(fit, fit["variances"], fit["axes"])
        centres, weights = process.warp(self.centres), (fit["of_values"], fit["of_gradients"])

        def average(rows: Tensor) -> Tensor:
            u = process.warp(rows)
            skewed = process.mean(u, centres, weights, process.radial(u, centres))[0]
            return fit["shares"] @ unskew(skewed, fit["output_skew"])[..., 0]

        return in_strips(average, x, fit["of_values"].numel())
