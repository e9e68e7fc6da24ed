"""A graph of arithmetic steps, run by NumPy. This file needs nothing else, since each .py export holds a copy of it."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

_CHUNK_ENTRIES = 2**20
_UFUNCS = "add subtract multiply divide power maximum minimum negative absolute floor exp log sqrt sin tanh matmul"
FUNCTIONS: dict[str, Callable[..., np.ndarray]] = {name: getattr(np, name) for name in _UFUNCS.split(" ")} | {
    "erf": np.vectorize(math.erf, [float]),
    "less": lambda a, b: (a < b).astype(float),
    "equal": lambda a, b: (a == b).astype(float),
    "where": np.where,
    # Each of these three takes [rows, before, along, after] to [rows, before, after].
    "sum": partial(np.add.reduce, axis=2),
    "amax": partial(np.maximum.reduce, axis=2),
    "argmax": lambda values: values.argmax(2).astype(float),
    "take": lambda values, positions: values.take(positions, 1),  # fixed positions in each row's values
    "lookup": lambda table, positions: table.take(positions.astype(int), mode="clip"),  # computed ones in a fixed table
}


class Step(NamedTuple):
    operation: str  # "input", "constant", "reshape", or one of FUNCTIONS
    operands: list[int]  # earlier steps
    shape: list[int]  # of one row's value; a constant is the same for all rows


class Graph:
    """The first step is the input and the last is the answer. Values are float64, and 0 or 1 for a condition."""

    def __init__(self, steps: list[Any], constants: dict[int, np.ndarray]) -> None:
        self.steps, self.constants = [Step(*step) for step in steps], constants
        self._start: list[Any] = [constants.get(number) for number in range(len(steps))]
        self._calls = [
            (number, _function(step), step.operands) for number, step in enumerate(self.steps) if step.operands
        ]
        self.row_entries = sum(math.prod(step.shape) for step in self.steps if step.operation != "constant")
        self._chunk_rows = max(1, _CHUNK_ENTRIES // self.row_entries)

    def __reduce__(self) -> tuple[Any, ...]:
        return Graph, (self.steps, self.constants)

    @np.errstate(all="ignore")  # a sigmoid overflows on its way to 0, and `where` computes what it then leaves out
    def __call__(self, x: np.ndarray) -> np.ndarray:
        """float64 [rows, features] to [rows, ...]."""
        if len(x) > self._chunk_rows:
            return np.concatenate([self(x[at : at + self._chunk_rows]) for at in range(0, len(x), self._chunk_rows)])
        values = self._start.copy()
        values[0] = x
        value_of = values.__getitem__
        for number, function, operands in self._calls:
            values[number] = function(*map(value_of, operands))
        return values[-1]


def _function(step: Step) -> Callable[..., np.ndarray]:
    shape = (-1, *step.shape)
    return (lambda values: values.reshape(shape)) if step.operation == "reshape" else FUNCTIONS[step.operation]
