"""Which points to simulate next."""

import numpy as np

from harness.surrogate.domain import Domain, nearest

CANDIDATES = 8_192
_PROBES = 512
_TIED = 1.5  # shuffling a tied column moves rows this many times further from the data than they are from each other
_COUNT_RANGE = 4  # whole numbers within so small a range are a switch or a count, with nothing between them


def candidates(domain: Domain, labelled: np.ndarray, seed: int) -> np.ndarray:
    """New points [rows, features] within the data.

    Inputs that vary freely are drawn afresh. Those tied to others, as x and y are on a wall, keep a training row's
    values; if all are tied, the points lie between neighbouring rows.
    """
    rng, anchors = np.random.default_rng(seed), domain.anchors
    x = anchors[rng.integers(len(anchors), size=CANDIDATES)]
    discrete = labelled | [len(at) == 1 or (np.ptp(at) <= _COUNT_RANGE and not (at % 1).any()) for at in domain.levels]
    free = [column for column in np.flatnonzero(~discrete) if not _is_tied(domain, column, rng)]
    for column in free:
        last = len(domain.levels[column]) - 1
        # Drawn by rank, to follow the column's own spacing, and a little past the ends, so that edges get their turn.
        ranks = rng.uniform(-0.05 * last, 1.05 * last, CANDIDATES)
        x[:, column] = np.interp(ranks, np.arange(last + 1), domain.levels[column])
    if not free:
        near = nearest(domain.tree, domain.unit(x), 2 * int((~discrete).sum()) + 1)[1]
        other = anchors[near[np.arange(CANDIDATES), rng.integers(near.shape[1], size=CANDIDATES)]]
        x += (other - x) * (other == x)[:, discrete].all(1, keepdims=True) / 2
    return x[domain.beyond(x) == 0]


def _is_tied(domain: Domain, column: int, rng: np.random.Generator) -> bool:
    points = domain.tree.data[rng.integers(domain.tree.n, size=_PROBES)]
    usual = np.quantile(nearest(domain.tree, points, 2)[0][:, -1], 0.9)
    points[:, column] = rng.permutation(points[:, column])
    return bool(np.quantile(nearest(domain.tree, points, 1)[0], 0.9) > _TIED * usual)


def spread_out(domain: Domain, x: np.ndarray, doubt: np.ndarray, count: int) -> np.ndarray:
    """Up to `count` row numbers of `x`: in doubt, away from the training rows, and away from each other."""
    points = domain.unit(x)
    novelty = nearest(domain.tree, points, 1)[0][:, 0]
    need = (doubt + 1e-12) * np.where(novelty > 1e-9, novelty, 0)
    apart, chosen = np.ones(len(x)), list[int]()
    while len(chosen) < count and (need * apart).any():
        chosen.append(int((need * apart).argmax()))
        apart = np.minimum(apart, np.linalg.norm(points - points[chosen[-1]], axis=1))
    return np.array(chosen, int)
