"""Small tasks that many tests share."""

from dataclasses import replace

import numpy as np

from trainables.families import family
from trainables.rarity import in_tail
from trainables.task import Rows, Task


def smooth_rows(count=300, features=3, outputs=1, seed=0):
    x = np.random.default_rng(seed).uniform(1, 3, (count, features))
    y = np.column_stack([np.sin(x[:, 0] + n) * x[:, -1] + 10 * n for n in range(outputs)])
    return Rows(x, y, in_tail(y, y), [f"x{n}" for n in range(features)], [f"y{n}" for n in range(outputs)])


def with_gradients(rows, missing=0.0):
    """`smooth_rows` with their exact gradients. A random share of those is unknown."""
    angles = rows.x[:, :1] + np.arange(len(rows.outputs))
    gradients = np.zeros((*rows.y.shape, len(rows.features)))
    gradients[:, :, 0] += np.cos(angles) * rows.x[:, -1:]
    gradients[:, :, -1] += np.sin(angles)
    gradients[np.random.default_rng(0).random(gradients.shape) < missing] = np.nan
    return replace(rows, gradients=gradients)


def make_task(name, seed=0, rows=None, **settings):
    rows = smooth_rows() if rows is None else rows
    cut = len(rows) * 5 // 6
    return Task(family(name)(**settings), seed, rows[:cut], rows[cut:], np.ptp(rows.y[:cut], axis=0))
