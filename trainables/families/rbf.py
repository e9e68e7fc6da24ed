"""Radial basis function interpolation, as SciPy's RBFInterpolator defines it, in a form that can be saved."""

import math
from collections.abc import Callable
from itertools import combinations_with_replacement

import numpy as np
import torch
from scipy.linalg.lapack import dgesv
from threadpoolctl import threadpool_limits
from torch import Tensor, nn

from trainables.families.base import Estimator
from trainables.families.classical_settings import RBFSettings
from trainables.families.distances import TINY, squared_distances, strip_height, weighted_sum
from trainables.task import Arrays

# Each kernel as a function of the squared distance, and the degree of its trend.
KERNELS: dict[str, tuple[Callable[[Tensor], Tensor], int]] = {
    "linear": (lambda square: -square.sqrt(), 0),
    "thin_plate_spline": (lambda square: square * square.log() / 2, 1),
    "cubic": (lambda square: square * square.sqrt(), 1),
    "quintic": (lambda square: -square * square * square.sqrt(), 2),
}
MIN_SMOOTHING = 1e-12  # rows that differ by rounding alone would otherwise make the system singular
FLAT = 1e-8  # a direction with less than this share of the largest spread has none


class RadialBasis(Estimator[RBFSettings]):
    @threadpool_limits.wrap(limits=1)
    def fit(self, x: np.ndarray, y: np.ndarray, seed: int) -> Arrays:
        x, group, counts = np.unique(x, axis=0, return_inverse=True, return_counts=True)
        means = np.column_stack([np.bincount(group, column) / counts for column in y.T])
        origin, axes = x.mean(0), spanned_axes(x)
        centres = (x - origin) @ axes
        degree = next(d for d in range(KERNELS[self.settings.kernel][1], -1, -1) if determines_trend(centres, d))
        smoothing = max(self.settings.smoothing, MIN_SMOOTHING) / counts
        low, high = centres.min(0), centres.max(0)
        arrays = {
            "origin": origin,
            "axes": axes,
            "centres": centres,
            "factors": trend_factors(centres.shape[1], degree),
            "shift": (high + low) / 2,
            "scale": np.where(high > low, (high - low) / 2, 1),
        }
        terms = trend_terms(*map(torch.tensor, (centres, arrays["shift"], arrays["scale"], arrays["factors"])))
        solution = self.solve(torch.tensor(centres), terms, smoothing, means)
        return arrays | {"weights": solution[: len(x)], "trend": solution[len(x) :]}

    def solve(self, centres: Tensor, terms: Tensor, smoothing: np.ndarray, y: np.ndarray) -> np.ndarray:
        """[[K + diag(smoothing), P], [P', 0]] [weights, trend] = [y, 0], for the kernel matrix K and trend terms P."""
        count, kernel = len(centres), KERNELS[self.settings.kernel][0]
        system = torch.zeros(count + terms.shape[1], count + terms.shape[1], dtype=torch.float64)
        height = strip_height(count)
        for rows, strip in zip(centres.split(height), system[:count, :count].split(height), strict=True):
            distances = torch.cdist(rows, centres, compute_mode="donot_use_mm_for_euclid_dist")  # exact for near rows
            strip.copy_(kernel(distances.square_().clamp_(min=TINY)))
        system.diagonal()[:count] += torch.tensor(smoothing)
        system[:count, count:], system[count:, :count] = terms, terms.T
        # The system is symmetric, and its transpose is in the order that lets LAPACK work in place.
        *_, solution, singular = dgesv(system.numpy().T, np.pad(y, ((0, terms.shape[1]), (0, 0))), overwrite_a=True)
        if singular:
            raise np.linalg.LinAlgError("The interpolation's system is singular. Raise smoothing.")
        return solution

    def module(self, arrays: dict[str, Tensor]) -> nn.Module:
        return Interpolant(self.settings.kernel, arrays)

    def parameters(self, arrays: Arrays) -> int:
        return sum(arrays[name].size for name in ("centres", "weights", "trend"))


def spanned_axes(x: np.ndarray) -> np.ndarray:
    """Orthonormal axes [features, rank] of the rows. They keep distances, and drop constant and dependent columns."""
    _, spread, axes = np.linalg.svd(x - x.mean(0), full_matrices=False)
    return axes[: max(1, (spread > FLAT * spread[0]).sum())].T.copy()


def determines_trend(x: np.ndarray, degree: int) -> bool:
    """Whether the rows fix every polynomial of this degree. A column with two values, for one, fixes no square."""
    if math.comb(x.shape[1] + degree, degree) > len(x):
        return False
    padded = np.column_stack([np.ones(len(x)), x])
    terms = [padded[:, list(term)].prod(1) for term in combinations_with_replacement(range(padded.shape[1]), degree)]
    return bool(np.linalg.matrix_rank(np.column_stack(terms), rtol=FLAT) == len(terms))


def trend_factors(features: int, degree: int) -> np.ndarray:
    """Each term of the trend as a product of two columns [2, terms]. The column after the last holds ones."""
    terms = [term for order in range(degree + 1) for term in combinations_with_replacement(range(features), order)]
    return np.array([[*term, features, features][:2] for term in terms]).T.copy()


def trend_terms(x: Tensor, shift: Tensor, scale: Tensor, factors: Tensor) -> Tensor:
    padded = torch.cat([(x - shift) / scale, torch.ones_like(x[:, :1])], 1)
    return padded.index_select(1, factors[0]) * padded.index_select(1, factors[1])


class Interpolant(nn.Module):
    origin: Tensor
    axes: Tensor
    centres: Tensor
    weights: Tensor
    trend: Tensor
    factors: Tensor
    shift: Tensor
    scale: Tensor

    def __init__(self, kernel: str, arrays: dict[str, Tensor]) -> None:
        super().__init__()
        self.kernel = kernel
        for name, values in arrays.items():
            self.register_buffer(name, values)

    def forward(self, x: Tensor) -> Tensor:
        x = (x - self.origin) @ self.axes
        terms = trend_terms(x, self.shift, self.scale, self.factors)
        return weighted_sum(self.basis, x, self.centres, self.weights) + terms @ self.trend

    def basis(self, x: Tensor, centres: Tensor) -> Tensor:
        return KERNELS[self.kernel][0](squared_distances(x, centres))
