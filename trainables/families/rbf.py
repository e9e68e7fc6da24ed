"""Radial basis function interpolation: SciPy solves for the weights, and a torch module evaluates them."""

import math
import warnings
from collections.abc import Callable
from itertools import combinations_with_replacement

import numpy as np
import torch
from scipy.interpolate import RBFInterpolator
from threadpoolctl import threadpool_limits
from torch import Tensor, nn

from trainables.families.base import Estimator
from trainables.families.classical_settings import RBFSettings
from trainables.families.distances import squared_distances, weighted_sum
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
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "`degree` should not be below")
            solved = RBFInterpolator(centres, means, kernel=self.settings.kernel, smoothing=smoothing, degree=degree)
        # SciPy has no public view of its solution. The tests compare the module with its predictions.
        return {
            "origin": origin,
            "axes": axes,
            "centres": centres,
            "weights": solved._coeffs[: len(x)],
            "trend": solved._coeffs[len(x) :],
            "factors": factors_of(solved.powers),
            "shift": solved._shift,
            "scale": solved._scale,
        }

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


def factors_of(powers: np.ndarray) -> np.ndarray:
    """Each term of the trend as a product of two columns [2, terms]. The column after the last holds ones."""
    columns = np.arange(powers.shape[1])
    return np.array([[*np.repeat(columns, term), len(columns), len(columns)][:2] for term in powers]).T.copy()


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
        padded = torch.cat([(x - self.shift) / self.scale, torch.ones_like(x[:, :1])], 1)
        terms = padded.index_select(1, self.factors[0]) * padded.index_select(1, self.factors[1])
        return weighted_sum(self.basis, x, self.centres, self.weights) + terms @ self.trend

    def basis(self, x: Tensor, centres: Tensor) -> Tensor:
        return KERNELS[self.kernel][0](squared_distances(x, centres))
