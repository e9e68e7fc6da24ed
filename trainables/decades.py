"""Which columns the scale `auto` takes logarithms of. It needs no torch, so that a plan can ask."""

import numpy as np

DECADES = 2  # a column that spans fewer is never logged


def spans_decades(column: np.ndarray) -> bool:
    """Whether a column keeps its sign, covers two decades, and is spread more evenly in its logarithms than as it is.

    The last test tells a column that spans decades from one that merely comes near zero.
    """
    sizes = np.abs(column[column != 0])
    if len(sizes) < 3 or column.min() < 0 < column.max() or sizes.max() < 10**DECADES * sizes.min():
        return False
    return abs(_skewness(np.log(sizes))) < _skewness(sizes / sizes.max()) - 1e-9


def _skewness(values: np.ndarray) -> float:
    return float(np.mean(((values - values.mean()) / values.std()) ** 3))
