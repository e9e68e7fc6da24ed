"""The convex envelope of the training rows, as the furthest that they reach along each of many directions.

New cases often overshoot a small sample, so each direction has a tolerance. It follows the gaps between the
outermost cases, which are 0 along the edge of a grid, times a factor that is found by leaving each case out.
"""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

OUTERMOST = 4  # gaps between cases that set a direction's tolerance
LEFT_OUT_INSIDE = 0.94  # the share of rows that must be within the envelope of the other cases
_ANGLES, _PAIRS, _RANDOM = 32, 10, 128
_LEAST_GAP = 0.01
_MOST_OVERSHOOT = 0.4  # of an input's range, unless the cases that are left out show more, as long tails do
_FEW_CASES = 10  # with this many, the factor is itself so unsure that it is doubled
_CHUNK_ROWS = 2_048


def choose_directions(points: np.ndarray, cases: int) -> np.ndarray:
    """Unit vectors [directions, features]: each axis up, each axis down, and then the slanted ones."""
    axes, varying = np.eye(points.shape[1]), np.flatnonzero(np.ptp(points, axis=0) > 0)
    found = [axes, -axes]
    if len(varying) > 1:
        correlation = np.corrcoef(points[:, varying].T)
        pairs = sorted(combinations(range(len(varying)), 2), key=lambda pair: -abs(correlation[pair]))[:_PAIRS]
        angles = np.array([2 * np.pi * n / _ANGLES for n in range(_ANGLES) if 4 * n % _ANGLES])
        found += [np.column_stack([np.cos(angles), np.sin(angles)]) @ axes[varying[list(pair)]] for pair in pairs]
        found.append(np.random.default_rng(0).standard_normal((_RANDOM, len(varying))) @ axes[varying])
        # These show a constraint among many inputs. Fewer rows or cases would invent one.
        if min(len(points) / 10, cases / 3) > len(varying):
            principal = np.linalg.eigh(np.cov(points[:, varying].T))[1].T @ axes[varying]
            found += [principal, -principal]
    directions = np.vstack(found)
    return directions / np.linalg.norm(directions, axis=1, keepdims=True)


def _heights(points: np.ndarray, directions: np.ndarray) -> Iterator[np.ndarray]:
    for start in range(0, max(len(points), 1), _CHUNK_ROWS):
        yield points[start : start + _CHUNK_ROWS] @ directions.T


def extents(points: np.ndarray, directions: np.ndarray) -> np.ndarray:
    return np.max([heights.max(0) for heights in _heights(points, directions)], axis=0)


def overshoot(points: np.ndarray, directions: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """How far each point is past the limits, in the direction where that is furthest."""
    return np.concatenate([(heights - limits).max(1, initial=0) for heights in _heights(points, directions)])


def tolerances(points: np.ndarray, cases: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """[directions]: how far past the training cases a new one may be expected."""
    from harness.data.cases import FEWEST_CASES  # plain prediction need not wait for this import

    order = np.argsort(cases)
    starts = np.unique(cases[order], return_index=True)[1]
    if len(starts) < FEWEST_CASES:  # they are no sample: a study holds out their single rows
        return np.zeros(len(directions))
    outermost = min(OUTERMOST + 2, len(starts))
    axes = 2 * points.shape[1]
    tolerance, (in_gaps, in_ranges) = np.empty(len(directions)), np.zeros((2, len(points)))
    for number, direction in enumerate(directions):
        heights = (points @ direction)[order]
        peaks = np.maximum.reduceat(heights, starts) if len(starts) < len(heights) else heights
        top = np.sort(np.partition(peaks, -outermost)[-outermost:])[::-1]
        past = heights > top[1]  # the rows that overshoot when their case is left out
        overshoots = heights[past] - top[1]
        in_gaps[past] = np.maximum(in_gaps[past], overshoots / max(top[1] - top[-1], _LEAST_GAP))
        if number < axes:
            in_ranges[past] = np.maximum(in_ranges[past], overshoots / max(top[1] - heights.min(), _LEAST_GAP))
        tolerance[number] = top[0] - top[-2]
    tolerance *= max(1.0, np.quantile(in_gaps, LEFT_OUT_INSIDE)) * (1 + _FEW_CASES / len(starts))
    shown = np.quantile(in_ranges, LEFT_OUT_INSIDE, method="lower")  # one stray case shows nothing
    tolerance[:axes] = tolerance[:axes].clip(max=max(_MOST_OVERSHOOT, shown))
    return tolerance
