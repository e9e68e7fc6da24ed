"""The marginal likelihood of a Gaussian process's hyperparameters, with its gradient and curvature.

For n rows y ~ N(0, σ²K) and weights w = K⁻¹y, the likeliest σ² is y'w / n. With it, the negative log likelihood is

    L = (n log σ² + log det K) / 2, up to a constant.

Let dK be K's derivative in one hyperparameter. As d log det K = tr(K⁻¹ dK) and d(y'w) = -w' dK w,

    dL = Σ S[i, j] dK[i, j] / 2, with the *sensitivity* S = K⁻¹ - ww' / σ².

L's Hessian would cost a product of n × n matrices for each hyperparameter. In the mean of that Hessian and its
expectation, the *average information*, those products cancel. With a column dK w in V for each hyperparameter, it is

    (V'K⁻¹V - V'w w'V / y'w) / 2σ², whose second term allows for σ² moving too.

So only S and V are needed, and no dK is ever stored. Scaling row i's size by 1 + mᵢ changes K by (mᵢ + mⱼ) K[i, j], and
moving its place by mᵢ along an axis changes K by (mᵢ - mⱼ) D[i, j], where D is K's slope along that axis.
"""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from trainables.families.classical_settings import GPSettings
from trainables.families.distances import TINY, strip_height
from trainables.families.gp_kernels import Basis, Points, correlation, decays

JITTER = 1e-13  # the least noise, as a share of a row's variance: near what a Cholesky factor can resolve


class Hyperparameters(NamedTuple):
    """All but `mixes` are logarithms. Sizes are relative to one another: the overall size has a closed form."""

    rates: np.ndarray  # [kernels, features]: inverse length scales
    warps: np.ndarray  # [kernels, features, knots - 1]: the rate's change along its input, as a cosine series
    mixes: np.ndarray  # [kernels, features, features]: how much of each input is added to each axis
    envelopes: np.ndarray  # [kernels + 1, features, 2]: the change in size along each input; the noise's is last
    levels: np.ndarray  # [kernels + 1]: standard deviations; the noise's is last

    @property
    def cosines(self) -> np.ndarray:
        """[knots - 1, knots]. Higher terms are weaker, so that equal priors on them favour a gentle warp."""
        knots = self.warps.shape[-1] + 1
        orders = np.arange(1, knots)[:, None]
        return np.cos(np.pi * orders * (np.arange(knots) + 0.5) / knots) / orders

    @property
    def slopes(self) -> np.ndarray:
        return np.exp(self.rates[..., None] + self.warps @ self.cosines)

    @property
    def axes(self) -> np.ndarray:
        return np.eye(self.rates.shape[-1]) + self.mixes

    def flat(self) -> np.ndarray:
        return np.concatenate([part.ravel() for part in self])

    def like(self, flat: np.ndarray) -> "Hyperparameters":
        """Views of `flat`, whose leading axes are kept."""
        pieces = np.split(flat, np.cumsum([part.size for part in self])[:-1], axis=-1)
        return Hyperparameters(*(p.reshape(*flat.shape[:-1], *old.shape) for p, old in zip(pieces, self, strict=True)))

    def filled(self, *values: float) -> "Hyperparameters":
        return Hyperparameters(*(np.full(part.shape, value) for part, value in zip(self, values, strict=True)))


@dataclass
class Posterior:
    """A process conditioned on some rows. Raises LinAlgError if rounding leaves the covariance indefinite."""

    settings: GPSettings
    hyper: Hyperparameters
    basis: Basis
    y: np.ndarray
    jitter: float = JITTER

    def __post_init__(self) -> None:
        hyper, rows = self.hyper, len(self.y)
        by_kernel = zip(hyper.slopes, hyper.axes, hyper.envelopes, hyper.levels, strict=False)
        self.points: list[Points] = [self.basis.points(*values) for values in by_kernel]
        self.noise = self.basis.size(hyper.envelopes[-1], hyper.levels[-1]) ** 2
        matrix = np.zeros((rows, rows))
        for strip in self.strips():
            for n in range(len(self.points)):
                matrix[strip, strip.start :] += self.covariance(n, strip, slice(strip.start, None))
        np.fill_diagonal(matrix, matrix.diagonal() * (1 + self.jitter) + self.noise)
        self.factor, failed = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
        if failed:
            raise np.linalg.LinAlgError("The covariance is not positive definite.")
        self.weights = lapack.dpotrs(self.factor, self.y, lower=True)[0]

    def strips(self) -> Iterator[slice]:
        height = strip_height(len(self.y))
        return (slice(start, min(start + height, len(self.y))) for start in range(0, len(self.y), height))

    def covariance(self, n: int, rows: slice, columns: slice = slice(None)) -> np.ndarray:
        place, size = self.points[n]
        values = correlation(self.settings.kernels[n], self.settings.product, place[rows], place[columns])
        values *= size[rows, None]
        values *= size[columns]
        return values

    def derivatives(self, variance: float, free: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For the `free` hyperparameters: the gradient, V'K⁻¹V and V'w, where V holds each one's dK w."""
        hyper, weights, envelope_terms = self.hyper, self.weights, self.basis.envelope_terms
        triangle = lapack.dpotri(self.factor, lower=True)[0]
        inverse = triangle.T + triangle
        np.fill_diagonal(inverse, triangle.diagonal())
        sensitivity = inverse - np.outer(weights / variance, weights)  # twice the value's derivative in K

        table = np.zeros((len(weights) + 1, len(free)))  # V, and the gradient as one more row
        by, mixing = hyper.like(table), hyper.like(free).mixes.sum((0, 1)) > 0
        shapes = np.column_stack([envelope_terms.reshape(len(weights), -1), np.ones(len(weights))])
        for n in range(len(hyper.levels)):
            if n < len(self.points):
                by_shape, by_slope, by.mixes[:, n] = self.kernel_derivatives(n, sensitivity, shapes, mixing)
                by.rates[:, n], by.warps[:, n] = by_slope.sum(2), by_slope @ hyper.cosines.T
                diagonal = self.jitter * self.points[n].size ** 2
            else:
                by_shape, diagonal = np.zeros(()), self.noise
            on_diagonal = shapes * diagonal[:, None]
            by_shape = by_shape + np.vstack([2 * weights[:, None] * on_diagonal, sensitivity.diagonal() @ on_diagonal])
            by.envelopes[:, n], by.levels[:, n] = (
                by_shape[:, :-1].reshape(-1, *envelope_terms.shape[1:]),
                by_shape[:, -1],
            )
        moves = table[:-1, free]
        whitened = lapack.dtrtrs(self.factor, moves, lower=True)[0]
        return table[-1, free], whitened.T @ whitened, weights @ moves

    def kernel_derivatives(
        self, n: int, sensitivity: np.ndarray, shapes: np.ndarray, mixing: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Rows of V and then the gradient, in kernel n's envelope `shapes`, log slopes and mixes."""
        place, weights, (rows, features) = self.points[n].place, self.weights, self.points[n].place.shape
        # Each pair is an axis and an input that moves rows along it.
        axis, source = np.nonzero(np.eye(features, dtype=bool) | np.outer(mixing, mixing))
        ramps = (self.basis.ramps * self.hyper.slopes[n])[:, source]
        carried = np.dstack([ramps, np.ones((rows, len(axis)))]) * weights[:, None, None]
        carried = np.stack([carried, carried * place[:, axis, None]], 2)  # [rows, pairs, 2, knots + 1]
        sums, weighted = np.empty_like(carried), shapes * weights[:, None]
        by_shape, by_size, by_place = np.empty((rows, shapes.shape[1])), np.empty(rows), np.empty((rows, features))
        for strip in self.strips():
            covariance = self.covariance(n, strip)
            by_shape[strip] = covariance @ weighted
            by_size[strip] = np.vecdot(covariance, sensitivity[strip])
            np.fill_diagonal(covariance[:, strip], 0)
            for axes, decay in decays(self.settings.kernels[n], self.settings.product, place[strip], place):
                slope, pairs = covariance * decay, slice(*np.searchsorted(axis, axes.indices(features)[:2]))
                view = sums[strip, pairs]
                view[:] = (slope @ carried[:, pairs].reshape(rows, -1)).reshape(view.shape)
                slope *= sensitivity[strip]
                by_place[strip, axes] = slope @ place[:, axes] - slope.sum(1)[:, None] * place[strip, axes]

        # Moving the rows by m along an axis changes K w by m (D w) - D (m w), where D is K's slope along that axis.
        along = sums[:, :, 1] - place[:, axis, None] * sums[:, :, 0]
        gradient = (ramps * by_place[:, axis, None]).sum(0, keepdims=True)
        by_ramp = np.vstack([ramps * along[:, :, -1:] - along[:, :, :-1], gradient])
        by_slope, by_mix = np.zeros((rows + 1, *self.basis.ramps.shape[1:])), np.zeros((rows + 1, features, features))
        for pair, (to, of) in enumerate(zip(axis, source, strict=True)):
            by_slope[:, of] += self.hyper.axes[n, to, of] * by_ramp[:, pair]
        by_mix[:, axis, source] = by_ramp.sum(2)
        return np.vstack([by_shape + shapes * by_shape[:, -1:], by_size @ shapes]), by_slope, by_mix


def condition(settings: GPSettings, hyper: Hyperparameters, basis: Basis, y: np.ndarray) -> Posterior:
    """With as little jitter as rounding allows."""
    for jitter in JITTER * 30.0 ** np.arange(8):
        with contextlib.suppress(np.linalg.LinAlgError):
            return Posterior(settings, hyper, basis, y, jitter)
    return Posterior(settings, hyper, basis, y, 1.0)


class Likelihood:
    """The negative log likelihood, up to a constant, of blocks of rows that are taken to be independent."""

    def __init__(self, blocks: list[Posterior]) -> None:
        self.blocks, rows = blocks, sum(len(block.y) for block in blocks)
        self.misfit = sum(block.weights @ block.y for block in blocks) + TINY
        self.variance = self.misfit / rows
        self.value = rows / 2 * np.log(self.variance) + sum(np.log(block.factor.diagonal()).sum() for block in blocks)

    def derivatives(self, free: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The gradient, and the average information (Gilmour, Thompson and Cullis, 1995) in place of the Hessian."""
        parts = [block.derivatives(self.variance, free) for block in self.blocks]
        gradient, square, scaling = (np.sum(terms, 0) for terms in zip(*parts, strict=True))
        return gradient, (square - np.outer(scaling, scaling / self.misfit)) / (2 * self.variance)
