"""Which points to simulate next."""

import numpy as np

from harness.evaluation.neighbours import nearest, tree_of
from harness.surrogate.domain import Domain, case_columns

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
    tied, block = _tied(domain.unit(anchors), rng), case_columns(anchors)
    if block:  # judged among the cases alone, or any scatter of sweeps would pass for a set of curves
        tied[block] = _tied(np.unique(domain.unit(anchors)[:, block], axis=0), rng)
    free = np.flatnonzero(~discrete & ~tied)
    for column in free:
        last = len(domain.levels[column]) - 1
        # Drawn by rank, to follow the column's own spacing, and a little past the ends, so that edges get their turn.
        ranks = rng.uniform(-0.05 * last, 1.05 * last, CANDIDATES)
        x[:, column] = np.interp(ranks, np.arange(last + 1), domain.levels[column])
    if not len(free):
        near = nearest(domain.tree, domain.unit(x), 2 * int((~discrete).sum()) + 1)[1]
        other = anchors[near[np.arange(CANDIDATES), rng.integers(near.shape[1], size=CANDIDATES)]]
        x += (other - x) * (other == x)[:, discrete].all(1, keepdims=True) / 2
    return x[domain.beyond(x) == 0]


def _tied(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Whether each column's values, shuffled, would carry rows off the data."""
    tree, probes = tree_of(points), points[rng.integers(len(points), size=_PROBES)]
    usual, moved = np.quantile(nearest(tree, probes, 2)[0][:, -1], 0.9), []
    for column in np.eye(points.shape[1], dtype=bool):
        shuffled = np.where(column, rng.permutation(probes), probes)
        moved.append(np.quantile(nearest(tree, shuffled, 1)[0], 0.9))
    return np.array(moved) > _TIED * usual


def spread_out(known: np.ndarray, points: np.ndarray, doubt: np.ndarray, count: int) -> np.ndarray:
    """Up to `count` row numbers of `points`: in doubt, away from the `known` ones, and away from each other."""
    novelty = nearest(tree_of(known), points, 1)[0][:, 0]
    need = (doubt + 1e-12) * np.where(novelty > 1e-9, novelty, 0)
    apart, chosen = np.ones(len(points)), list[int]()
    while len(chosen) < count and (need * apart).any():
        chosen.append(int((need * apart).argmax()))
        apart = np.minimum(apart, np.linalg.norm(points - points[chosen[-1]], axis=1))
    return np.array(chosen, int)
