"""Whether an input's distinct values were set by a person or a design, or are a sample. `levels` are sorted."""

from collections.abc import Callable

import numpy as np

_ROUND_DIGITS, _FLOAT32 = 3, 1e-7
_EVEN, _GRADED = 1.3, 2.6  # a step over its neighbour; graded ones may halve, or go 1, 2, 5


def even_axis(levels: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """The logarithm if the levels are spaced more evenly in it, as Reynolds numbers often are."""

    def unevenness(places: np.ndarray) -> float:
        return np.diff(places).std() / np.ptp(places)

    return np.log if levels[0] > 0 and unevenness(np.log(levels)) < unevenness(levels) else np.asarray


def are_round(levels: np.ndarray) -> bool:
    return np.allclose([float(f"{level:.{_ROUND_DIGITS}g}") for level in levels], levels, _FLOAT32, 0)


def are_steps(levels: np.ndarray) -> bool:
    """A small sample is sometimes graded by chance, but then its values are not round."""
    return _steps_within(levels, _EVEN) or (_steps_within(levels, _GRADED) and are_round(levels))


def are_a_sample(levels: np.ndarray) -> bool:
    return not (_steps_within(levels, _GRADED) or are_round(levels))


def _steps_within(levels: np.ndarray, ratio: float) -> bool:
    steps = np.diff(even_axis(levels)(levels))
    return bool((np.maximum(steps[1:], steps[:-1]) < ratio * np.minimum(steps[1:], steps[:-1])).all())
