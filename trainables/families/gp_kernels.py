"""A Gaussian process's covariance, written once for NumPy, which fits it, and torch, which predicts with it."""

from typing import NamedTuple

import numpy as np

from trainables.families.classical_settings import Kernel
from trainables.families.distances import Array, library, squared_distances

# Distances are in units of the length scale over sqrt(2ν), so that a Matérn kernel is polynomial(r) exp(-r).
POLYNOMIALS = {"matern12": lambda r: 1, "matern32": lambda r: 1 + r, "matern52": lambda r: 1 + r + r * r / 3}
# -k'(r) / (r k(r)) for each kernel k.
DECAYS = {
    "matern12": lambda r: (r > 1e-6) / (r + 1e-300),
    "matern32": lambda r: 1 / (1 + r),
    "matern52": lambda r: (1 + r) / (3 + r * (3 + r)),
}


class Points(NamedTuple):
    """Rows as one kernel sees them."""

    place: Array  # [rows, features]: warped, and divided by the length scales
    size: Array  # [rows]: the signal's standard deviation


class Basis(NamedTuple):
    """Fixed functions of each input, which a kernel's hyperparameters combine."""

    ramps: Array  # [rows, features, knots]: they never fall, and they sum to the input
    swells: Array  # [rows, features, 2]: bounded, so that the signal's size stays finite far from the data

    @classmethod
    def at(cls, x: Array, knots: Array) -> "Basis":
        """From standardised `x` and `knots` [features, knots]. A ramp's slope is 1 at its knot and 0 at the others."""
        xp, x = library(x), x[:, :, None]
        ramps = x
        if knots.shape[1] > 1:
            gaps, past = knots[:, 1:] - knots[:, :-1], x - knots[:, :-1]
            within = xp.minimum(past.clip(min=0), gaps)
            bends = within * (past - within / 2) / gaps
            ramps = xp.concatenate([x, bends], axis=2) - xp.concatenate([bends, xp.zeros_like(x)], axis=2)
        bounded = x / xp.sqrt(4 + x * x)
        return cls(ramps, xp.concatenate([bounded, bounded * bounded], axis=2))

    def points(self, slopes: Array, envelope: Array, level: Array) -> Points:
        """Given `slopes` [features, knots], `envelope` [features, 2] and the logarithm of the signal's size."""
        size = library(slopes).exp(level + (self.swells * envelope).sum(2).sum(1))
        return Points((self.ramps * slopes).sum(2), size)


def correlation(kernel: Kernel, product: bool, a: Array, b: Array) -> Array:
    """Between places [rows, features] and [centres, features], as [rows, centres]."""
    xp = library(a)
    if kernel == "gaussian":  # its own product
        return xp.exp(squared_distances(a, b) * -0.5)
    total, factor = 0, 1
    for r in (abs(a[:, n, None] - b[:, n]) for n in range(a.shape[1])) if product else [squared_distances(a, b) ** 0.5]:
        total, factor = total - r, factor * POLYNOMIALS[kernel](r)
    return xp.exp(total) * factor


def place_gradient(kernel: Kernel, product: bool, place: np.ndarray, pull: np.ndarray) -> np.ndarray:
    """The gradient in `place` of sum(W * K) / 2, given `pull` = W * K, for a symmetric W."""
    if kernel != "gaussian":
        if product:
            gaps = (column - column[:, None] for column in place.T.copy())
            return np.column_stack([np.einsum("ij,ij,ij->i", pull, gap, DECAYS[kernel](abs(gap))) for gap in gaps])
        pull = pull * DECAYS[kernel](squared_distances(place, place) ** 0.5)
    return pull @ place - pull.sum(1)[:, None] * place
