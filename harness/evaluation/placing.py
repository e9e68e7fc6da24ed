"""How a table's cases were placed. A design makes a held-out case harder than the next run will be."""

import numpy as np

from harness.data.spacing import are_steps, even_axis
from harness.evaluation.neighbours import nearest, tree_of

_CHANCE_NEARNESS, _MOST_CASES, _PROBES = 0.85, 20_000, 500
_LEAST_NEARNESS = 0.5  # noise and shocks leave errors that fall more slowly than the distance
_FEWEST_STEPPED = 5


def _varying(conditions: np.ndarray) -> np.ndarray:
    return conditions[:, np.ptp(conditions, axis=0) > 0]


def nearness_of_new(conditions: np.ndarray) -> float:
    """A new case's distance from the table over a held-out case's, from their `conditions` [cases, inputs]. At most 1.

    A space-filling design keeps its cases apart, so holding one out leaves a wider gap than the next run meets.
    """
    conditions = _varying(conditions)
    if not conditions.size or len(conditions) > _MOST_CASES:
        return 1.0
    places = np.column_stack([even_axis(np.unique(column))(column) for column in conditions.T])
    points = (places - places.min(0)) / np.ptp(places, axis=0)
    tree, margin, rng = tree_of(points), 1 / len(points), np.random.default_rng(0)
    held_out = nearest(tree, rng.permutation(points)[:_PROBES], 2)[0][:, 1].mean()
    new = nearest(tree, rng.uniform(-margin, 1 + margin, (_PROBES, points.shape[1])), 1)[0].mean()
    return max(float(new / max(new, _CHANCE_NEARNESS * held_out)), _LEAST_NEARNESS)


def ends_of_steps(conditions: np.ndarray) -> np.ndarray:
    """bool [cases]: the first and the last, if the cases step through one condition. Otherwise none.

    Holding out an end tests extrapolation, and its error can swamp those of the cases between the ends.
    """
    conditions, ends = _varying(conditions), np.zeros(len(conditions), bool)
    if conditions.shape[1] == 1 and len(conditions) >= _FEWEST_STEPPED and are_steps(np.sort(conditions[:, 0])):
        ends[[conditions.argmin(), conditions.argmax()]] = True
    return ends
