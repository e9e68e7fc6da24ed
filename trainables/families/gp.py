"""Gaussian process regression: one process for each output, conditioned exactly on every training row."""

import numpy as np
import torch
from scipy.linalg import lapack
from torch import Tensor, nn

from trainables.families.base import Estimator
from trainables.families.classical_settings import GPSettings
from trainables.families.gp_kernels import Basis, correlation
from trainables.families.gp_likelihood import JITTER, Hyperparameters, covariances, factorise
from trainables.families.gp_search import search
from trainables.task import Arrays

STRIP_ENTRIES = 2**16  # the covariance is filled in strips that stay in the cache


class GaussianProcess(Estimator[GPSettings]):
    def fit(self, x: np.ndarray, y: np.ndarray, seed: int) -> Arrays:
        origin, spread, mean = x.mean(0), np.where(np.ptp(x, axis=0) > 0, x.std(0), 1), y.mean(0)
        x = (x - origin) / spread
        knots = np.array([place_knots(column, self.settings.warp + 1) for column in x.T])
        basis = Basis.at(x, knots)
        found = [search(self.settings, basis, column, np.random.default_rng(seed)) for column in (y - mean).T]
        weights = [
            solve(self.settings, hyper, basis, column) for hyper, column in zip(found, (y - mean).T, strict=True)
        ]
        return {
            "origin": origin,
            "spread": spread,
            "knots": knots,
            "centres": x,
            "mean": mean,
            "weights": np.array(weights),
            **{
                name: np.array([getattr(h, name) for h in found]) for name in ("slopes", "envelopes", "levels", "noise")
            },
        }

    def module(self, arrays: dict[str, Tensor]) -> nn.Module:
        return PosteriorMean(self.settings, arrays)


def place_knots(column: np.ndarray, count: int) -> np.ndarray:
    """Evenly among the column's distinct values."""
    values = np.unique(column.round(6))
    return np.quantile(values if len(values) > 1 else [0.0, 1.0], np.linspace(0, 1, count))


def solve(
    settings: GPSettings, hyper: Hyperparameters, basis: Basis, y: np.ndarray, jitter: float = JITTER
) -> np.ndarray:
    """The weight of each training row."""
    points, strip = hyper.points(basis), max(1, STRIP_ENTRIES // len(y))
    covariance = np.empty((len(y), len(y)))
    while True:
        for start in range(0, len(y), strip):
            rows = slice(start, start + strip)
            covariance[rows] = sum(covariances(settings, points, rows))
        try:
            return lapack.dpotrs(factorise(covariance, hyper.noise, jitter), y, lower=True)[0]
        except np.linalg.LinAlgError:  # rounding grows with the rows, past what the search's blocks met
            if jitter > 1:
                raise
            jitter *= 30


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
    envelopes: Tensor
    levels: Tensor
    places: Tensor
    weights: Tensor

    def __init__(self, settings: GPSettings, arrays: dict[str, Tensor], centres: Basis, output: int, n: int) -> None:
        super().__init__()
        self.kernel, self.product = settings.kernels[n], settings.product
        for name in ("slopes", "envelopes", "levels"):
            self.register_buffer(name, arrays[name][output, n].clone())
        place, size = centres.points(self.slopes, self.envelopes, self.levels)
        self.register_buffer("places", place)
        self.register_buffer("weights", (arrays["weights"][output] * size)[:, None])

    def forward(self, basis: Basis) -> Tensor:
        place, size = basis.points(self.slopes, self.envelopes, self.levels)
        return correlation(self.kernel, self.product, place, self.places) @ self.weights * size[:, None]
