"""The marginal likelihood of a Gaussian process's hyperparameters, with its gradient."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from trainables.families.classical_settings import GPSettings
from trainables.families.gp_kernels import Basis, Points, correlation, place_gradient

JITTER = 1e-13  # the least noise, as a share of a row's variance: near what a Cholesky factor can resolve
WARP_PRIOR, ENVELOPE_PRIOR, RATE_PRIOR = 1.0, 1.0, 0.05  # the precisions of normal priors


class Hyperparameters(NamedTuple):
    """All are logarithms. Sizes are relative to one another: the overall size has a closed form."""

    rates: np.ndarray  # [kernels, features, 1]: inverse length scales
    warps: np.ndarray  # [kernels, features, knots]: a factor on the rate at each knot
    envelopes: np.ndarray  # [kernels, features, 2]
    levels: np.ndarray  # [kernels]: the signal's standard deviation
    noise: np.ndarray  # [1]: the noise's standard deviation

    @property
    def slopes(self) -> np.ndarray:
        return np.exp(self.rates + self.warps)

    def points(self, basis: Basis) -> list[Points]:
        return [basis.points(*own) for own in zip(self.slopes, self.envelopes, self.levels, strict=True)]

    def flat(self) -> np.ndarray:
        return np.concatenate([part.ravel() for part in self])

    def like(self, flat: np.ndarray) -> "Hyperparameters":
        pieces = np.split(flat, np.cumsum([part.size for part in self])[:-1])
        return Hyperparameters(*(piece.reshape(part.shape) for piece, part in zip(pieces, self, strict=True)))


def covariances(settings: GPSettings, points: list[Points], rows: slice = slice(None)) -> list[np.ndarray]:
    """Each kernel's covariance between some rows and all of them."""
    return [
        correlation(kernel, settings.product, place[rows], place) * np.outer(size[rows], size)
        for kernel, (place, size) in zip(settings.kernels, points, strict=True)
    ]


def factorise(covariance: np.ndarray, noise: np.ndarray, jitter: float) -> np.ndarray:
    """The lower Cholesky factor once noise is added, in the covariance's own memory."""
    np.fill_diagonal(covariance, covariance.diagonal() * (1 + jitter) + np.exp(2 * noise))
    factor, failed = lapack.dpotrf(covariance.T, lower=True, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError("The covariance is not positive definite.")
    return factor


def negative_log_likelihood(
    flat: np.ndarray,
    layout: Hyperparameters,
    settings: GPSettings,
    basis: Basis,
    y: np.ndarray,
    blocks: list[np.ndarray],
) -> tuple[float, np.ndarray]:
    """With priors, and up to a constant. The `blocks` of rows are taken to be independent of one another."""
    hyper = layout.like(flat)
    points, rows = hyper.points(basis), sum(map(len, blocks))
    solved, misfit, value = [], 1e-300, 0.0
    for block in blocks:
        parts = covariances(settings, [Points(place[block], size[block]) for place, size in points])
        factor = factorise(sum(parts[1:], parts[0].copy()), hyper.noise, JITTER)
        weights = lapack.dpotrs(factor, y[block], lower=True)[0]
        misfit, value = misfit + weights @ y[block], value + np.log(factor.diagonal()).sum()
        solved.append((parts, weights, lapack.dpotri(factor, lower=True, overwrite_c=True)[0]))
    value += rows / 2 * np.log(misfit / rows)

    precision = Hyperparameters(
        *(np.full_like(part, p) for part, p in zip(hyper, (RATE_PRIOR, WARP_PRIOR, ENVELOPE_PRIOR, 0, 0), strict=True))
    ).flat()
    total = precision * flat
    value, gradient, slopes = value + total @ flat / 2, layout.like(total), hyper.slopes
    for block, (parts, weights, triangle) in zip(blocks, solved, strict=True):
        sensitivity = triangle.T + triangle  # twice the value's derivative in the covariance
        np.fill_diagonal(sensitivity, triangle.diagonal())
        sensitivity -= np.outer(weights * (rows / misfit), weights)
        gradient.noise[:] += sensitivity.trace() * np.exp(2 * hyper.noise)
        for n, (kernel, pull) in enumerate(zip(settings.kernels, parts, strict=True)):
            pull *= sensitivity
            by_size = pull.sum(1) + JITTER * pull.diagonal()
            np.fill_diagonal(pull, 0)
            by_place = place_gradient(kernel, settings.product, points[n].place[block], pull)
            by_slope = np.einsum("rf,rfk->fk", by_place, basis.ramps[block]) * slopes[n]
            gradient.rates[n] += by_slope.sum(1, keepdims=True)
            gradient.warps[n] += by_slope
            gradient.envelopes[n] += np.tensordot(by_size, basis.swells[block], 1)
            gradient.levels[n] += by_size.sum()
    return value, total
