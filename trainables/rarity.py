"""How rare a value is among its column's others: the tail, and weights that favour it."""

import numpy as np

TAIL_SHARE = 0.05
_BINS = 2048


def density(known: np.ndarray, at: np.ndarray) -> np.ndarray:
    """A binned Gaussian kernel estimate (Scott's bandwidth) from `known` [rows], up to a constant factor."""
    bandwidth = 1.06 * known.std() * len(known) ** -0.2
    if known.min() == known.max():
        return (at == known[0]).astype(float)
    counts, edges = np.histogram((known - known.min()) / bandwidth, _BINS, (-4, np.ptp(known) / bandwidth + 4))
    width = edges[1] - edges[0]
    reach = min(int(4 / width), _BINS // 2 - 1)
    smooth = np.convolve(counts, np.exp(-0.5 * (np.arange(-reach, reach + 1) * width) ** 2), "same")
    return np.interp((at - known.min()) / bandwidth, edges[:-1] + width / 2, smooth)


def in_tail(known: np.ndarray, at: np.ndarray) -> np.ndarray:
    """Whether each value of `at` [rows, outputs] lies where the least dense 5 % of `known`'s column lie."""
    columns = []
    for reference, values in zip(known.T, at.T, strict=True):
        densities = density(reference, reference)
        limit = np.quantile(densities, TAIL_SHARE, method="higher")
        found = density(reference, values)
        columns.append(found <= limit if limit < densities.max() else found < limit)
    return np.column_stack(columns)


def rarity_weights(y: np.ndarray) -> np.ndarray:
    """A weight a row, with mean 1, that rises as the inverse square root of its outputs' density."""
    weights = np.column_stack([density(column, column) ** -0.5 for column in y.T])
    return (weights / weights.mean(0)).mean(1)
