"""A Gaussian process's covariance, written once for NumPy, which fits it, and torch, which predicts with it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from trainables.families.classical_settings import Kernel
from trainables.families.distances import Array, library, squared_distances

# Distances are in units of the length scale over sqrt(2ν), so that a Matérn kernel is polynomial(r) exp(-r).
POLYNOMIALS = {"matern12": lambda r: 1, "matern32": lambda r: 1 + r, "matern52": lambda r: 1 + r + r * r / 3}
DECAYS = {
    "matern12": lambda r: (r > 1e-6) / (r + 1e-300),  # at its cusp the slope is taken to be 0
    "matern32": lambda r: 1 / (1 + r),
    "matern52": lambda r: (1 + r) / (3 + r * (3 + r)),
}


class Points(NamedTuple):
    """Rows as one kernel sees them."""

    place: Array  # [rows, features]: warped, divided by the length scales, and mixed
    size: Array  # [rows]: the signal's standard deviation


class Basis(NamedTuple):
    """Fixed functions of each input, which a kernel's hyperparameters combine."""

    ramps: Array  # [rows, features, knots]: they never fall, and they sum to the input
    envelope_terms: Array  # [rows, features, 2]: bounded, so that a size stays finite far from the data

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

    def take(self, rows: np.ndarray) -> "Basis":
        return Basis(self.ramps[rows], self.envelope_terms[rows])

    def size(self, envelope: Array, level: Array) -> Array:
        return library(envelope).exp(level + (self.envelope_terms * envelope).sum(2).sum(1))

    def points(self, slopes: Array, axes: Array, envelope: Array, level: Array) -> Points:
        """Given `slopes` [features, knots], `axes` [features, features] and `envelope` [features, 2]."""
        return Points((self.ramps * slopes).sum(2) @ axes.T, self.size(envelope, level))


def distances(product: bool, a: Array, b: Array) -> Iterator[Array]:
    """[rows, centres] for each factor of a kernel."""
    if product:
        yield from (abs(a[:, n, None] - b[:, n]) for n in range(a.shape[1]))
    else:
        yield library(a).sqrt(squared_distances(a, b))


def correlation(kernel: Kernel, product: bool, a: Array, b: Array) -> Array:
    """Between places [rows, features] and [centres, features], as [rows, centres]."""
    if kernel == "gaussian":  # its own product
        return library(a).exp(squared_distances(a, b) / -2)
    factors = distances(product, a, b)
    total = next(factors)
    polynomial = POLYNOMIALS[kernel](total)
    for r in factors:
        total, polynomial = total + r, polynomial * POLYNOMIALS[kernel](r)
    return library(a).exp(-total) * polynomial


def decays(kernel: Kernel, product: bool, a: Array, b: Array) -> Iterator[tuple[slice, Array]]:
    """Some axes, and -k'(r) / (r k(r)) for the factor k of the kernel that measures along them."""
    if kernel == "gaussian":
        yield slice(None), 1.0
    else:
        for n, r in enumerate(distances(product, a, b)):
            yield slice(n, n + 1) if product else slice(None), DECAYS[kernel](r)


def radial_derivatives(kernel: Kernel, squares: Array) -> tuple[Array, Array, Array]:
    """k, k1 = -k'/r and k2 = -k1'/r at squared distances, for the two kernels that are smooth enough to have them."""
    xp = library(squares)
    if kernel == "gaussian":
        return (xp.exp(squares / -2),) * 3
    r = xp.sqrt(squares)
    third = xp.exp(-r) / 3
    slope = (1 + r) * third
    return 3 * slope + squares * third, slope, third


def skew(x: Array, amount: Array) -> Array:
    """A smooth rising curve through 0, whose slope goes from exp(-amount) far below 0 to exp(amount) far above."""
    cosh, sinh = _cosh_and_sinh(amount)
    return cosh * x + sinh * (library(x).sqrt(1 + x * x) - 1)


def skew_slope(x: Array, amount: Array) -> Array:
    cosh, sinh = _cosh_and_sinh(amount)
    return cosh + sinh * (x / library(x).sqrt(1 + x * x))


def unskew(skewed: Array, amount: Array) -> Array:
    cosh, sinh = _cosh_and_sinh(amount)
    shifted = skewed + sinh
    return cosh * shifted - sinh * library(skewed).sqrt(1 + shifted * shifted)


def _cosh_and_sinh(x: Array) -> tuple[Array, Array]:
    """Spelled out, because ONNX runtimes lack them in float64."""
    grown = library(x).exp(x)
    cosh = (grown + 1 / grown) / 2
    return cosh, grown - cosh
