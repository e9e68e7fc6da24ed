"""Counting in cases: a case's rows err together, so they are resampled and left out together."""

import numpy as np


def numbered(cases: np.ndarray) -> np.ndarray:
    """Each row's case, renumbered from 0 without gaps."""
    return np.unique(cases, return_inverse=True)[1]


def bundles(cases: np.ndarray, most: int) -> np.ndarray:
    """Each row's bundle, from 0: whole cases dealt at random into at most `most` bundles."""
    case = numbered(cases)
    return np.random.default_rng(0).permutation(case.max() + 1)[case] % most
