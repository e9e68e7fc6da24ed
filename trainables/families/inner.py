"""For a family that rearranges its rows, and leaves the learning to another."""

import numpy as np
from torch import Tensor

from trainables.model import Model, fit_alone
from trainables.settings import Settings
from trainables.task import Arrays, Rows, Task

_PREFIX = "inner."


def fit_inner(settings: Settings, x: np.ndarray, y: np.ndarray, seed: int, coordinates: tuple[int, ...] = ()) -> Arrays:
    features, outputs = ([str(n) for n in range(array.shape[1])] for array in (x, y))
    rows = Rows(x, y, np.zeros(y.shape, bool), features, outputs, coordinates=coordinates)
    outcome = fit_alone(Task(settings, seed, rows, rows, np.ones(len(outputs))))
    return {_PREFIX + name: array for name, array in outcome.arrays.items()}


def inner_model(settings: Settings, arrays: dict[str, Tensor]) -> Model:
    """From a fit's arrays, among which are those that `fit_inner` returned."""
    stored = {name.removeprefix(_PREFIX): array.numpy() for name, array in arrays.items() if name.startswith(_PREFIX)}
    return Model(settings, stored)
