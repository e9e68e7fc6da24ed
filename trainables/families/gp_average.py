"""A Gaussian process for few rows, averaged over its hyperparameters.

A few rows cannot tell which inputs matter, how smooth the output is, or how noisy. The likeliest answer is then often
far off, so this family draws many answers from their posterior, and averages their predictions. Under each draw, a
skewed copy of the output is the sum of a quadratic trend, a smooth part, a rougher part and noise.
"""

from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import Tensor, nn

from trainables.families.base import Estimator
from trainables.families.classical_settings import AveragedGPSettings, Kernel
from trainables.families.distances import in_strips, reuse_freed_memory
from trainables.families.gp_kernels import correlation, decays, skew, skew_slope, unskew
from trainables.families.gp_sampling import Normal, Prior, inverse_and_half_log_det, langevin
from trainables.families.gp_units import StandardisedMean, distinct_rows, spread_of, standardise
from trainables.task import Arrays

KERNELS: tuple[Kernel, Kernel] = ("gaussian", "matern52")
RIDGES = 2  # learned directions across the inputs, along which the output may change quickly
JITTER = 1e-11  # the least noise, as a share of a row's variance
BATCH_ENTRIES = 2**17  # outputs are fitted together until their matrices outgrow the cache


def prior(features: int) -> Prior:
    """For standardised inputs and outputs. All but the skews and the ridges are logarithms."""
    return Prior(
        relevance=Normal((1, features), 0, 1),  # of each input, to every part
        part_relevance=Normal((3, features), 0, 0.5),  # to each kernel, and to the trend
        relevance_spread=Normal((1, 1), 0, 0.5),
        rates=Normal((2, 1), [[-1], [0]], 1),  # each kernel's inverse length scale
        ridges=Normal((features, RIDGES), 0, 1),
        ridge_rates=Normal((1, RIDGES), -1.5, 1),
        input_skews=Normal((1, features), 0, 0.25),
        input_skew_size=Normal((1, 1), 0, 0.7),
        output_skew=Normal((1, 1), 0, 0.3),
        # The two kernels; the trend's linear terms, squares and products; the noise.
        sizes=Normal((1, 6), [0, -1, -0.5, -2, -2, -3.5], [1.5, 1.5, 1.5, 1.5, 1.5, 2.25]),
    )


class Embedding(NamedTuple):
    """Rows as the covariance sees them, each [outputs, draws, rows, ...]."""

    smooth: Tensor  # places for the first kernel
    rough: Tensor  # and for the second
    terms: Tensor  # of the trend, whose coefficients have standard normal priors
    factors: Tensor  # the products of every two of these are terms too


class Process:
    """The covariance under some draws of the hyperparameters, each [outputs, draws, ...]."""

    def __init__(self, hyper: dict[str, Tensor]) -> None:
        relevance = (hyper["relevance"] * hyper["relevance_spread"].exp() + hyper["part_relevance"]).exp()
        relevance = relevance / relevance.square().sum(-1, keepdim=True).sqrt()
        smooth, rough, self.trend_rates = relevance.split(1, -2)
        smooth_rate, rough_rate = hyper["rates"].exp().split(1, -2)
        self.rates = smooth * smooth_rate, rough * rough_rate
        self.ridges = hyper["ridges"] * hyper["ridge_rates"].exp()
        self.input_skews, self.output_skew = hyper["input_skews"] * hyper["input_skew_size"].exp(), hyper["output_skew"]
        *sizes, self.linear, self.squares, products, noise = hyper["sizes"].exp().split(1, -1)
        self.variances, self.products, self.noise = [size * size for size in sizes], products.sqrt(), noise * noise

    def embed(self, x: Tensor) -> Embedding:
        x = skew(x, self.input_skews)
        weighted, square = x * self.trend_rates, x * x
        along = weighted @ self.ridges
        bounded_squares = square / (1 + square / 9) * (self.trend_rates * self.squares)
        return Embedding(
            torch.cat([x * self.rates[0], along], -1),
            torch.cat([x * self.rates[1], along * 1.5], -1),
            torch.cat([weighted * self.linear, bounded_squares, torch.full_like(x[..., :1], 2)], -1),
            weighted * self.products,
        )

    def parts(self, a: Embedding, b: Embedding) -> tuple[list[Tensor], Tensor, Tensor]:
        """Each kernel's covariance, the factors' inner products, and the whole covariance without noise."""
        kernels = [correlation(kernel, False, a[n], b[n]) * self.variances[n] for n, kernel in enumerate(KERNELS)]
        inner = a.factors @ b.factors.mT
        return kernels, inner, kernels[0] + kernels[1] + a.terms @ b.terms.mT + inner * inner

    def prior_variance(self, rows: Embedding) -> Tensor:
        """The diagonal of that covariance."""
        inner = rows.factors.square().sum(-1, keepdim=True)
        return self.variances[0] + self.variances[1] + rows.terms.square().sum(-1, keepdim=True) + inner * inner

    def add_noise(self, covariance: Tensor) -> Tensor:
        covariance.diagonal(0, -2, -1).mul_(1 + JITTER).add_(self.noise[..., 0])
        return covariance

    @torch.no_grad()
    def solve(self, rows: Embedding, target: Tensor) -> tuple[Tensor, Tensor, list[Tensor]]:
        """The weights, the negative log likelihood, and its gradient in `rows`, `variances`, `noise` and `target`."""
        kernels, inner, covariance = self.parts(rows, rows)
        inverse, half_log_det = inverse_and_half_log_det(self.add_noise(covariance))
        weights = inverse @ target
        sensitivity = inverse.addcmul_(weights, weights.mT, value=-1)  # twice the derivative in the covariance
        by_place, by_variance = [], []
        for kernel, place, values, variance in zip(KERNELS, rows, kernels, self.variances, strict=False):
            values *= sensitivity
            by_variance.append(values.sum((-2, -1), keepdim=True) / (2 * variance))
            values *= next(decays(kernel, False, place, place))[1]
            by_place.append(values @ place - values.sum(-1, keepdim=True) * place)
        by_trend = [sensitivity @ rows.terms, 2 * (inner.mul_(sensitivity) @ rows.factors)]
        by_noise = sensitivity.diagonal(0, -2, -1).sum(-1)[..., None, None] / 2
        loss = (weights * target).sum((-2, -1)) / 2 + half_log_det
        return weights, loss, [*by_place, *by_trend, *by_variance, by_noise, weights]


def loss_and_gradient(priors: Prior, x: Tensor, y: Tensor, z: Tensor) -> tuple[Tensor, Tensor]:
    """For `y` [outputs, 1, rows, 1]. Autograd does only the steps that are linear in the rows."""
    z = z.detach().requires_grad_()
    with torch.enable_grad():
        process = Process(priors.unpack(z))
        rows, target = process.embed(x), skew(y, process.output_skew)
        squeeze = -skew_slope(y, process.output_skew).log().sum((-2, -1))  # the change of variables
    _, loss, slopes = process.solve(rows, target)
    ends = [*rows, *process.variances, process.noise, target, squeeze]
    return loss + squeeze.detach(), torch.autograd.grad(ends, z, [*slopes, torch.ones_like(loss)])[0]


class AveragedGP(Estimator[AveragedGPSettings]):
    @threadpool_limits.wrap(limits=1)
    def fit(self, x: np.ndarray, y: np.ndarray, seed: int) -> Arrays:
        reuse_freed_memory()
        rows = distinct_rows(x, y)
        x, y = x[rows], y[rows]
        arrays, standardised = standardise(x, y)
        columns = torch.tensor(standardised).T[:, None, :, None]
        together = max(1, BATCH_ENTRIES // (self.settings.chains(len(x)) * len(x) ** 2))
        fits = [self.draw(torch.tensor(arrays["centres"]), batch, seed) for batch in columns.split(together)]
        arrays |= {name: torch.cat([fit[name] for fit in fits]).numpy() for name in fits[0]}
        arrays["log_likelihood"] -= len(x) * np.log(spread_of(y))
        return arrays

    def draw(self, x: Tensor, y: Tensor, seed: int) -> dict[str, Tensor]:
        priors = prior(self.features)
        start = priors.start.expand(len(y), self.settings.chains(len(x)), -1)
        draws = langevin(partial(loss_and_gradient, priors, x, y), start, self.settings.iterations, seed)
        hyper, shares = priors.unpack(draws.z), draws.shares
        process = Process(hyper)
        weights = process.solve(process.embed(x), skew(y, process.output_skew))[0]
        return hyper | {"weights": weights, "shares": shares, "log_likelihood": -(shares * draws.loss).sum(1)}

    def module(self, arrays: dict[str, Tensor]) -> nn.Module:
        return AveragedMean(arrays)


class AveragedMean(StandardisedMean):
    weights: Tensor
    shares: Tensor

    def __init__(self, arrays: dict[str, Tensor]) -> None:
        super().__init__(arrays)
        for name, values in Process(arrays).embed(self.centres)._asdict().items():
            self.register_buffer(name, values)

    def _process_and_centres(self) -> tuple[Process, Embedding]:
        return Process(dict(self.named_buffers())), Embedding(*(getattr(self, name) for name in Embedding._fields))

    def _average(self, values: Tensor) -> Tensor:
        """[outputs, draws, rows, 1] to [rows, outputs]."""
        return (self.shares[:, None] @ values[..., 0])[:, 0].T

    def standardised(self, x: Tensor) -> Tensor:
        process, centres = self._process_and_centres()

        def mean(rows: Tensor) -> Tensor:
            skewed = process.parts(process.embed(rows), centres)[2] @ self.weights
            return self._average(unskew(skewed, process.output_skew))

        return in_strips(mean, x, self.weights.numel())

    @cached_property
    def _cholesky(self) -> Tensor:
        process, centres = self._process_and_centres()
        return torch.linalg.cholesky_ex(process.add_noise(process.parts(centres, centres)[2]))[0]

    def with_variance(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """That of a new run: each draw's posterior variance and noise, and the variance between the draws' means."""
        process, centres = self._process_and_centres()

        def standardised(strip: Tensor) -> Tensor:
            rows = process.embed(strip)
            across = process.parts(rows, centres)[2]
            explained = torch.linalg.solve_triangular(self._cholesky, across.mT, upper=False).square().sum(-2)
            left = (process.prior_variance(rows) - explained[..., None]).nan_to_num().clip(min=0)
            means = unskew(across @ self.weights, process.output_skew)
            within = (left + process.noise) / skew_slope(means, process.output_skew).square()
            mean = self._average(means)
            between = (means - mean.T[:, None, :, None]).square()
            return torch.stack([mean, self._average(within + between)], 1)

        mean, variance = in_strips(standardised, (x - self.origin) / self.spread, self.weights.numel()).unbind(1)
        return self.mean + self.size * mean, self.size.square() * variance
