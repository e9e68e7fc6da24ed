"""Which inputs matter: total Sobol' indices of a model, over the rows of its table and not over their bounding box."""

from collections.abc import Callable, Sequence

import numpy as np

_ROUND_OFF = 1e-12
_LEAST_INSIDE = 0.05  # an input whose changes stay inside less often than this cannot be varied alone


def total_indices(
    predict: Callable[[np.ndarray], np.ndarray],
    outside: Callable[[np.ndarray], np.ndarray],
    x: np.ndarray,
    inputs: Sequence[Sequence[int]],
    draws: int,
) -> np.ndarray:
    """Jansen's estimator: half the mean squared change when one input of a row takes another row's value.

    `inputs` lists each input's columns of `x`. A change that leaves the data's envelope does not count. The result is
    [inputs, outputs], as shares of each output's variance, and NaN for an input that cannot be varied alone.
    """
    rng = np.random.default_rng(0)
    # Every row serves before any serves twice, which matters in a small table.
    rows, donors = (x[rng.permutation(np.resize(rng.permutation(len(x)), draws))] for _ in range(2))
    predicted = predict(rows)
    seen = [predicted]
    changes = np.full((len(inputs), predicted.shape[1]), np.nan)
    for number, columns in enumerate(inputs):
        changed = rows.copy()
        changed[:, columns] = donors[:, columns]
        kept, moved = ~outside(changed), (changed != rows).any(1)
        if kept.any() and kept[moved].sum() >= _LEAST_INSIDE * moved.sum():
            seen.append(predict(changed[kept]))
            changes[number] = ((seen[-1] - predicted[kept]) ** 2).mean(0) / 2
    variance = np.vstack(seen).var(0)
    varies = variance > (_ROUND_OFF * predicted.mean(0)) ** 2
    return changes / np.where(varies, variance, np.inf)
