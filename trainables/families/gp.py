"""Gaussian process regression: one process for each output, conditioned exactly on every training row.

The outputs y of any rows are taken to be jointly normal, with covariance σ²K, where

    K[i, j] = Σ s(xᵢ) s(xⱼ) k(|p(xᵢ) - p(xⱼ)|) + noise(xᵢ)² [i = j].

The sum is over one or two kernels k. A row's *place* p divides each input by its length scale, which may change along
the input (a *warp*), and may add the inputs to one another (a *mix*). Its *size* s may change across the inputs too
(an *envelope*). Given the training rows, the mean at a new x is K(x, rows) w, with the *weights* w = K⁻¹y.

gp_kernels builds K, gp_likelihood derives how likely its hyperparameters are, and gp_search finds the likeliest.
"""

from functools import partial

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import Tensor, nn

from trainables.families.base import Estimator
from trainables.families.classical_settings import GPSettings
from trainables.families.distances import reuse_freed_memory, weighted_sum
from trainables.families.gp_kernels import Basis, correlation
from trainables.families.gp_likelihood import condition
from trainables.families.gp_search import search
from trainables.families.gp_units import distinct_rows, spread_of
from trainables.task import Arrays

KERNEL_ARRAYS = ("slopes", "axes", "envelopes", "levels")


class GaussianProcess(Estimator[GPSettings]):
    @threadpool_limits.wrap(limits=1)
    def fit(self, x: np.ndarray, y: np.ndarray, seed: int) -> Arrays:
        reuse_freed_memory()
        rows = distinct_rows(x, y)
        x, y = x[rows], y[rows]
        origin, spread, mean = x.mean(0), spread_of(x), y.mean(0)
        x = (x - origin) / spread
        knots = np.array([place_knots(column, self.settings.warp + 1) for column in x.T])
        basis = Basis.at(x, knots)
        fits = [self.fit_output(basis, column, seed) for column in (y - mean).T]
        shared = {"origin": origin, "spread": spread, "knots": knots, "centres": x, "mean": mean}
        return shared | {name: np.array([fit[name] for fit in fits]) for name in fits[0]}

    def fit_output(self, basis: Basis, y: np.ndarray, seed: int) -> Arrays:
        hyper = search(self.settings, basis, y, np.random.default_rng(seed))
        weights = condition(self.settings, hyper, basis, y).weights
        return {"weights": weights} | {name: getattr(hyper, name) for name in KERNEL_ARRAYS}

    def module(self, arrays: dict[str, Tensor]) -> nn.Module:
        return PosteriorMean(self.settings, arrays)


def place_knots(column: np.ndarray, count: int) -> np.ndarray:
    """Evenly among the column's distinct values."""
    values = np.unique(column.round(6))
    return np.quantile(values if len(values) > 1 else [0.0, 1.0], np.linspace(0, 1, count))


class PosteriorMean(nn.Module):
    origin: Tensor
    spread: Tensor
    knots: Tensor
    mean: Tensor

    def __init__(self, settings: GPSettings, arrays: dict[str, Tensor]) -> None:
        super().__init__()
        for name in ("origin", "spread", "knots", "mean"):
            self.register_buffer(name, arrays[name])
        basis, self.kernels = Basis.at(arrays["centres"], self.knots), len(settings.kernels)
        self.terms = nn.ModuleList(
            Term(settings, arrays, basis, output, n) for output in range(len(self.mean)) for n in range(self.kernels)
        )

    def forward(self, x: Tensor) -> Tensor:
        basis = Basis.at((x - self.origin) / self.spread, self.knots)
        terms = torch.cat([term(basis) for term in self.terms], 1)
        return self.mean + terms.unflatten(1, (len(self.mean), self.kernels)).sum(2)


class Term(nn.Module):
    """One kernel's part in one output, as [rows, 1]."""

    slopes: Tensor
    axes: Tensor
    envelopes: Tensor
    levels: Tensor
    places: Tensor
    weights: Tensor

    def __init__(self, settings: GPSettings, arrays: dict[str, Tensor], centres: Basis, output: int, n: int) -> None:
        super().__init__()
        self.kernel = partial(correlation, settings.kernels[n], settings.product)
        for name in KERNEL_ARRAYS:
            self.register_buffer(name, arrays[name][output, n].clone())
        place, size = centres.points(self.slopes, self.axes, self.envelopes, self.levels)
        self.register_buffer("places", place)
        self.register_buffer("weights", (arrays["weights"][output] * size)[:, None])

    def forward(self, basis: Basis) -> Tensor:
        place, size = basis.points(self.slopes, self.axes, self.envelopes, self.levels)
        return weighted_sum(self.kernel, place, self.places, self.weights) * size[:, None]
