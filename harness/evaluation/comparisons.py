"""Errors and their ratios, with intervals and verdicts. Errors vary by factors, so all is done on logarithms.

Three things could have fallen otherwise: the held-out cases, the seeds and the training sample. The variance from the
cases is a jackknife over whole cases. That from the other two is the spread between seeds, by the corrected resampled
t-test of Nadeau and Bengio (2003): folds share most of their training rows, so more seeds never average it all away.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtr, stdtrit

from harness.evaluation.ranking import TINY

ALPHA = 0.05


@dataclass(frozen=True)
class Estimate:
    """A figure with its 95 % interval, from `seeds` seeds. For a ratio, `p` tests whether it is 1."""

    value: float = np.nan
    low: float = np.nan
    high: float = np.nan
    seeds: int = 0
    p: float = np.nan

    @property
    def verdict(self) -> str:
        """Of a ratio of errors: how the numerator's model does."""
        return "not shown" if not self.p < ALPHA else "better" if self.value < 1 else "worse"


@dataclass(frozen=True)
class Losses:
    """What each held-out case adds to one configuration's error, for each seed."""

    by_seed: np.ndarray  # [seeds]: the error on all the test cases; NaN for a seed that has no result
    test: np.ndarray  # [seeds, test cases]
    out_of_fold: np.ndarray  # [seeds, other cases]; NaN where the seed trained on the case

    def log_totals(self, seeds: np.ndarray) -> np.ndarray:
        """[1 + cases]: the log of the error over those seeds, and then of the same without each case in turn."""
        test, others = self.test[seeds], self.out_of_fold[seeds]
        scored = ~np.isnan(others)
        others = np.nansum(others, axis=0) / np.maximum(scored.sum(0), 1)
        on_test = np.exp(_log(_sums_without_each(test)).mean(0))
        on_others = _sums_without_each(others)
        return _log(np.concatenate([on_test + on_others[0], on_test[0] + on_others[1:]]))


def _log(values: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(values, TINY))


def _sums_without_each(values: np.ndarray) -> np.ndarray:
    """Along the last axis: the sum, then the sum without each entry. Subtracting a huge entry would lose the rest."""
    zero = np.zeros((*values.shape[:-1], 1))
    before = np.concatenate([zero, values], -1).cumsum(-1)
    after = np.concatenate([zero, values[..., ::-1]], -1).cumsum(-1)[..., ::-1]
    return np.concatenate([before[..., -1:], before[..., :-1] + after[..., 1:]], -1)


def product(factors: Sequence[tuple[Losses, float]], folds: int) -> Estimate:
    """The product of these errors, each to its power, over the seeds that all of them have.

    The powers 1 and -1 give a ratio. An error by itself is its ratio to the cases' weights.
    """
    seeds = np.all([np.isfinite(losses.by_seed) for losses, _ in factors], axis=0)
    if not (count := int(seeds.sum())):
        return Estimate()
    totals = np.array([losses.log_totals(seeds) for losses, _ in factors])
    powers = np.array([power for _, power in factors])
    centre = float(powers @ totals[:, 0])
    # A case with no row under the metric, such as one outside the tail, is no evidence.
    without_each = (powers @ totals)[1:][(totals[:, 1:] != totals[:, :1]).any(0)]
    if count < 2 or len(without_each) < 2:
        return Estimate(float(np.exp(centre)), seeds=count)
    by_seed = powers @ _log(np.array([losses.by_seed[seeds] for losses, _ in factors]))
    from_cases = without_each.var() * (len(without_each) - 1)
    if any(losses.out_of_fold.size for losses, _ in factors):
        from_cases *= folds / (folds - 1)  # they are not independent: each trained the fits that scored the others
    from_seeds = by_seed.var(ddof=1) * (1 / count + 1 / (folds - 1))
    error = np.sqrt(from_cases + from_seeds)
    # A few seeds often agree by luck, so their share of the variance is taken on the high side. With Satterthwaite's
    # usual degrees of freedom, equal models with 2 seeds got a verdict 11 % of the time.
    doubted = from_seeds * (1 + 2 / (count - 1) ** 2) + TINY
    share = doubted / (doubted + from_cases)
    freedom = 1 / (share / (count - 1) + (1 - share) / _freedom_of_cases(without_each))
    reach = stdtrit(freedom, 1 - ALPHA / 2) * error
    p = 2 * stdtr(freedom, -abs(centre) / error) if error else float(abs(centre) < 1e-9)
    with np.errstate(over="ignore"):
        value, low, high = np.exp([centre, centre - reach, centre + reach]).tolist()
    return Estimate(value, low, high, count, float(p))


def _freedom_of_cases(without_each: np.ndarray) -> float:
    """Where a few cases make most of the variance, it is known as if from those few."""
    squares = (without_each - without_each.mean()) ** 2
    shares = squares / max(squares.sum(), TINY)
    return min(len(shares) - 1, 2 / max(((shares - shares.mean()) ** 2).sum(), TINY))


def ratio(first: Losses, second: Losses, folds: int) -> Estimate:
    return product([(first, 1), (second, -1)], folds)


def holm(ratios: Sequence[Estimate], picked: bool = False) -> list[Estimate]:
    """The same comparisons, with p raised to allow for their number, by Holm's method.

    `picked` says that each is against a configuration that was picked as the best on these same cases. Any of the
    others might have been picked instead, so every pair of those that remain is allowed for.
    """
    tested = sorted((n for n, found in enumerate(ratios) if np.isfinite(found.p)), key=lambda n: ratios[n].p)
    adjusted, highest = list(ratios), 0.0
    for remaining, index in zip(range(len(tested), 0, -1), tested, strict=True):
        chances = remaining * (remaining + 1) / 2 if picked else remaining
        highest = max(highest, min(1.0, ratios[index].p * chances))
        adjusted[index] = replace(ratios[index], p=highest)
    return adjusted
