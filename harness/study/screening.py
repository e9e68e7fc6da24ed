"""Models that swing between the lines of a gridded table. Held-out rows lie on the same lines, and cannot show it."""

from collections.abc import Iterable

import numpy as np

from harness.surrogate.domain import Domain
from harness.surrogate.grid_lines import Predict, grid_columns, wander

_POINTS, _TIMES_USUAL, _HARMLESS = 200, 5, 0.005


def swinging(models: Iterable[Predict], x: np.ndarray, movable: list[int], span: np.ndarray) -> np.ndarray | None:
    """For each model, whether it strays between the lines far more than most of them do. None if `x` is no grid.

    `movable` lists the columns of `x` that are numbers and not labels.
    """
    domain, rng = Domain.learn(x), np.random.default_rng(0)
    if not (columns := [column for column in grid_columns(domain) if column in movable]):
        return None
    points = domain.anchors[rng.integers(len(domain.anchors), size=_POINTS)]
    for start, column in enumerate(columns):
        lines, own = domain.levels[column], points[start :: len(columns), column]
        above = np.searchsorted(lines, own).clip(1, len(lines) - 1)
        own[:] = (lines[above - 1] + lines[above]) / 2
    strays = np.array([((wander(own, domain, points, own(points)) / span) ** 2).mean(0) ** 0.5 for own in models])
    return (strays > np.maximum(_TIMES_USUAL * np.median(strays, axis=0), _HARMLESS)).any(1)
