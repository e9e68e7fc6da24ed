"""Holes within the envelope: places much further from the nearest training row than that row is from its neighbours."""

from typing import TYPE_CHECKING

import numpy as np

from harness.evaluation.neighbours import nearest, tree_of

if TYPE_CHECKING:
    from scipy.spatial import KDTree

NEIGHBOURS, REACH, LEAST_REACH = 5, 1.5, 0.05
LEFT_OUT_INSIDE = 0.98  # the share of rows that must be within reach of the other cases
UNEVEN = 12  # a step between a column's values is a gap once it is this many times the steps beside it
_FOLDS, _PROBES = 5, 200


def spacing(points: np.ndarray) -> np.ndarray:
    """Each point's distance to its fifth distinct neighbour."""
    distinct, position = np.unique(points, axis=0, return_inverse=True)
    distances = nearest(tree_of(distinct), distinct, NEIGHBOURS + 1)[0][:, -1]
    # A stray row must not claim the void around it.
    return np.minimum(distances, 2 * np.quantile(distances, 0.95))[position]


def reaches(points: np.ndarray, cases: np.ndarray, spacings: np.ndarray) -> np.ndarray:
    """How far from each point the data extend: far enough to take in nearly all the rows of a case that is left out."""
    rng, reach = np.random.default_rng(0), np.maximum(REACH * spacings, LEAST_REACH)
    names, case = np.unique(cases, return_inverse=True)
    if len(names) < 2 * _FOLDS:  # one of so few cases, left out, leaves a hole of its own
        return reach
    fold, needed = rng.permutation(len(names))[case] % _FOLDS, []
    for left_out in (fold == number for number in range(_FOLDS)):
        distance, anchor = nearest(tree_of(points[~left_out]), rng.permutation(points[left_out])[:_PROBES], 1)
        needed.append(distance / reach[~left_out][anchor])
    return reach * max(1.0, float(np.quantile(np.vstack(needed), LEFT_OUT_INSIDE, method="lower")))


def depth(tree: "KDTree", reach: np.ndarray, points: np.ndarray) -> np.ndarray:
    distance, anchor = nearest(tree, points, 1)
    return (distance - reach[anchor])[:, 0].clip(0)


def snapped(values: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Each value moved to the nearest level, unless it lies in a gap."""
    if len(levels) < 2:
        return values
    steps = np.diff(levels)
    beside = np.pad(steps, 1, "reflect")
    even = steps <= UNEVEN * np.maximum(beside[:-2], beside[2:])
    step = (np.searchsorted(levels, values) - 1).clip(0, len(steps) - 1)
    return np.where(even[step], levels[step + (values - levels[step] > steps[step] / 2)], values)
