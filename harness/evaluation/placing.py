"""How a table's cases were placed. A design makes a held-out case harder than the next run will be."""

from collections.abc import Callable

import numpy as np

from harness.evaluation.neighbours import nearest, tree_of

_CHANCE_NEARNESS, _MOST_CASES, _PROBES = 0.85, 20_000, 500
_LEAST_NEARNESS = 0.5  # noise and shocks leave errors that fall more slowly than the distance
_FEWEST_STEPS, _STEP_RATIO = 4, 2.6  # steps may halve, or go 1, 2, 5; those of a sample differ by more

Axis = Callable[[np.ndarray], np.ndarray]


def even_axis(levels: np.ndarray) -> Axis:
    """The logarithm if the sorted `levels` are spaced more evenly in it, as Reynolds numbers often are."""

    def unevenness(places: np.ndarray) -> float:
        return np.diff(places).std() / np.ptp(places)

    return np.log if levels[0] > 0 and unevenness(np.log(levels)) < unevenness(levels) else np.asarray


def _places(conditions: np.ndarray) -> np.ndarray:
    """The conditions that vary, each from 0 to 1 along its even axis."""
    places = conditions[:, np.ptp(conditions, axis=0) > 0].astype(float)
    for column in places.T:
        column[:] = even_axis(np.unique(column))(column)
    return (places - places.min(0)) / np.ptp(places, axis=0)


def nearness_of_new(conditions: np.ndarray) -> float:
    """A new case's distance from the table over a held-out case's, from their `conditions` [cases, inputs]. At most 1.

    A space-filling design keeps its cases apart, so holding one out leaves a wider gap than the next run meets.
    """
    if len(conditions) > _MOST_CASES or not (points := _places(conditions)).size:
        return 1.0
    tree, margin, rng = tree_of(points), 1 / len(points), np.random.default_rng(0)
    held_out = nearest(tree, rng.permutation(points)[:_PROBES], 2)[0][:, 1].mean()
    new = nearest(tree, rng.uniform(-margin, 1 + margin, (_PROBES, points.shape[1])), 1)[0].mean()
    return max(float(new / max(new, _CHANCE_NEARNESS * held_out)), _LEAST_NEARNESS)


def ends_of_steps(conditions: np.ndarray) -> np.ndarray:
    """bool [cases]: the first and the last, if the cases step through one condition. Otherwise none.

    Holding out an end tests extrapolation, and its error can swamp those of the cases between the ends.
    """
    places = _places(conditions)
    steps = np.diff(np.sort(places.ravel()))
    stepped = places.shape[1] == 1 and len(steps) >= _FEWEST_STEPS
    stepped &= bool((np.maximum(steps[1:], steps[:-1]) < _STEP_RATIO * np.minimum(steps[1:], steps[:-1])).all())
    return np.asarray(stepped & np.isin(places, (0, 1)).any(1))
