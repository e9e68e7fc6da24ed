"""Nearest neighbours among rows."""

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from scipy.spatial import KDTree


def tree_of(points: np.ndarray) -> "KDTree":
    from scipy.spatial import KDTree  # plain prediction need not wait for this import

    return KDTree(points)


def nearest(tree: "KDTree", points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Distances and indices [rows, count at most]. Approximate in many dimensions, where an exact search crawls."""
    return tree.query(points, range(1, min(count, tree.n) + 1), eps=max(0, min(tree.m - 6, 12)) / 6)
