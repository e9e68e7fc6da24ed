"""An ensemble's weights from out-of-fold errors, and how much choosing them on those errors flatters the result."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls
from scipy.special import ndtr

from harness.evaluation.cases import bundles

MOST_BUNDLES, RESAMPLES = 128, 32
WORST_RATIO = 2.5  # a member's RMSE over the best candidate's: one that is worse helps by luck, if at all
LEAST_WEIGHT = 0.04
# Both priors are worth a few cases, so they decide on a small table and fade on a large one.
AVERAGE_PRIOR = 2.5  # towards inverse-variance weights, which are a plain average of near-equals
SIMPLE_PRIOR = 4.0  # towards the simple candidate
_MOST_NOISE = 1.5  # of the logarithm of a ratio of losses; a gain far above it is no chance
_LARGEST = 1e50  # an error, over the best candidate's RMSE; it stands in for larger and missing ones


@dataclass(frozen=True)
class Blend:
    weights: np.ndarray  # [candidates, outputs]: not negative, and summing to 1 for each output
    optimism: np.ndarray  # [outputs]: the error to expect on new cases, over that on the cases that set the weights


def blend(errors: np.ndarray, cases: np.ndarray, most: int, simple: int | None = None) -> Blend:
    """At most `most` candidates, from their `errors` [candidates, rows, outputs]. Each output has its own weights.

    `cases` gives each row's case. The candidate at place `simple` is preferred until another is shown better.
    """
    bundle = bundles(cases, MOST_BUNDLES)
    prior = np.full(len(errors), AVERAGE_PRIOR)
    if simple is not None:
        prior[np.arange(len(errors)) != simple] += SIMPLE_PRIOR
    ridge = prior / len(np.unique(cases))
    everyone = list(range(len(errors)))
    by_bundle = [_tempered(_products(errors[:, :, output], bundle)) for output in range(errors.shape[2])]
    totals = [products.sum(0) for products in by_bundle]
    resamples = [_Resamples(products, lambda total: _weights(total, ridge, everyone)) for products in by_bundle]
    fallback = np.eye(len(errors))[simple or 0]
    trust = np.array([1.0 if simple is None else resampled.trust_over(fallback) for resampled in resamples])

    def weights_of(pool: list[int]) -> np.ndarray:
        weights = np.column_stack([_weights(total, ridge, pool) for total in totals])
        return _without_crumbs(trust * weights + np.outer(fallback, 1 - trust) if simple in pool else weights)

    def log_loss(pool: list[int]) -> float:
        return sum(np.log(_loss(total, column)) for total, column in zip(totals, weights_of(pool).T, strict=True))

    pool = np.flatnonzero(weights_of(everyone).any(1)).tolist()
    while len(pool) > most:
        removable = [place for place in pool if place != simple or trust.min() > 0.5]
        pool = min(([place for place in pool if place != removed] for removed in removable), key=log_loss)
    return Blend(weights_of(pool), np.array([resampled.optimism for resampled in resamples]) ** trust)


def first_alone(errors: np.ndarray, cases: np.ndarray, scales: np.ndarray) -> Blend:
    """The first candidate, which was picked as the best for all outputs together, with errors divided by `scales`."""
    count, _, outputs = errors.shape
    bundle = np.repeat(bundles(cases, MOST_BUNDLES), outputs)
    products = _tempered(_products((errors / scales).reshape(count, -1), bundle))
    optimism = _Resamples(products, lambda total: np.eye(count)[total.diagonal().argmin()]).optimism
    return Blend(np.eye(count)[[0] * outputs].T, np.full(outputs, optimism))


def _products(errors: np.ndarray, bundle: np.ndarray) -> np.ndarray:
    """The sums of products [bundles, candidates, candidates] of `errors` [candidates, rows], in a harmless scale."""
    with np.errstate(all="ignore"):
        sizes = np.sqrt(np.mean(errors**2, axis=1))
        scale = min(sizes[sizes > 0], default=1.0)
        errors = np.nan_to_num(errors / scale, nan=_LARGEST).clip(-_LARGEST, _LARGEST)
    parts = np.split(errors[:, np.argsort(bundle)], np.cumsum(np.bincount(bundle))[:-1], axis=1)
    return np.stack([part @ part.T for part in parts])


def _tempered(products: np.ndarray) -> np.ndarray:
    """A bundle that all good candidates miss by far counts less, or it would set the weights alone."""
    squares = np.einsum("bcc->bc", products)
    difficulty = squares[:, squares.sum(0) <= 4 * squares.sum(0).min()].mean(1)
    return products / (1 + difficulty / (difficulty.mean() or 1))[:, None, None]


def _weights(products: np.ndarray, ridge: np.ndarray, offered: list[int]) -> np.ndarray:
    """Least squares on the simplex, among the `offered` candidates. It is worked on their correlations."""
    pool = np.array(offered)
    weights, sizes = np.zeros(len(products)), np.sqrt(products.diagonal()[pool])
    if not sizes.all():
        weights[pool[sizes.argmin()]] = 1
        return weights
    admitted = sizes <= WORST_RATIO * sizes.min()
    pool, sizes = pool[admitted], sizes[admitted]
    correlations = products[np.ix_(pool, pool)] / np.outer(sizes, sizes)
    root, merits = np.linalg.cholesky(correlations + np.diag(ridge[pool])), sizes.min() / sizes
    weights[pool] = nnls(root.T, np.linalg.solve(root, merits))[0] * merits
    return _without_crumbs(weights)


def _without_crumbs(weights: np.ndarray) -> np.ndarray:
    """`weights` [candidates, ...], summing to 1, less those too small to be worth a member."""
    kept = np.where(weights >= np.minimum(LEAST_WEIGHT * weights.sum(0), weights.max(0)), weights, 0)
    return kept / kept.sum(0)


def _loss(products: np.ndarray, weights: np.ndarray) -> float:
    return max(weights @ products @ weights, 1e-100)


class _Resamples:
    """Bootstrap bias correction (Tsamardinos et al., 2018): choose on a resample, and score on what it left out."""

    def __init__(self, products: np.ndarray, choose: Callable[[np.ndarray], np.ndarray]) -> None:
        count = len(products)
        draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLES)
        draws = draws[~draws.all(1)]
        self._left_out = np.tensordot(draws == 0, products, 1)
        self._choices = [choose(drawn) for drawn in np.tensordot(draws, products, 1)]
        self._final = choose(products.sum(0))

    def _gains_over(self, weights: np.ndarray) -> np.ndarray:
        """Each choice's gain in log loss. `weights` are scored on the same cases, so that the cases' luck cancels."""
        pairs = zip(self._left_out, self._choices, strict=True)
        return np.log([_loss(left, weights) / _loss(left, choice) for left, choice in pairs] or [1.0])

    @property
    def optimism(self) -> float:
        return max(1.0, float(np.exp(-self._gains_over(self._final).mean() / 2)))

    def trust_over(self, weights: np.ndarray) -> float:
        """From 0 to 1: how surely choosing beats keeping `weights`. It is a half when the gain equals its noise."""
        gains = self._gains_over(weights)
        return float(ndtr(2 * (gains.mean() / np.clip(gains.std(), 1e-9, _MOST_NOISE) - 1)))
