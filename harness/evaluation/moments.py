"""Means and sizes of arrays whose last axis is the outputs."""

import numpy as np


def rms(values: np.ndarray, axis: int | tuple[int, ...] = 0) -> np.ndarray:
    with np.errstate(over="ignore"):
        return np.sqrt(np.mean(values**2, axis=axis))


def typical_size(values: np.ndarray) -> np.ndarray:
    """For each output, a mean of the values' sizes that a few large ones do not rule."""
    return np.sqrt(abs(values)).reshape(-1, values.shape[-1]).mean(0) ** 2


def mixed(predicted: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and standard deviation of `predicted` [members, ..., outputs], under `weights` [members, outputs]."""
    weights = np.expand_dims(weights, tuple(range(1, predicted.ndim - 1)))
    predicted = np.where(weights > 0, predicted, 0)
    mean = (predicted * weights).sum(0)
    return mean, np.sqrt(((predicted - mean) ** 2 * weights).sum(0))
