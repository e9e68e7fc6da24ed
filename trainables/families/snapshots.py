"""A field's rows, sorted into snapshots: one for each distinct set of conditions."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from trainables.task import Rows

LEAST_FILLED = 0.7  # snapshots share their points if they have, on average, this share of all distinct points


def distinct(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct rows in the order of their first appearance, and each row's number among them."""
    hashes = np.zeros(len(values), np.uint64)
    for column in values.T:  # adding zero makes -0.0 the same as 0.0
        hashes = pd.util.hash_array(hashes ^ (column + 0.0).view(np.uint64))
    numbers = pd.factorize(hashes)[0]
    return values[np.flatnonzero(np.diff(np.maximum.accumulate(numbers), prepend=-1))], numbers


@dataclass(frozen=True)
class Snapshots:
    conditions: np.ndarray  # [snapshots, other features]
    points: np.ndarray  # [points, coordinates]
    snapshot: np.ndarray  # int [rows]
    point: np.ndarray  # int [rows]

    @classmethod
    def of(cls, rows: Rows) -> "Snapshots":
        return cls.sort(np.delete(rows.x, rows.coordinates, 1), rows.x[:, list(rows.coordinates)])

    @classmethod
    def sort(cls, conditions: np.ndarray, coordinates: np.ndarray) -> "Snapshots":
        (conditions, snapshot), (points, point) = distinct(conditions), distinct(coordinates)
        return cls(conditions, points, snapshot, point)

    @property
    def share_points(self) -> bool:
        return len(self.point) >= LEAST_FILLED * len(self.conditions) * len(self.points)

    def matrix(self, y: np.ndarray) -> np.ndarray:
        """[snapshots, points, outputs]: the mean where rows repeat, and NaN where there is none."""
        shape = len(self.conditions), len(self.points)
        cell = self.snapshot * shape[1] + self.point
        counts = np.bincount(cell, minlength=shape[0] * shape[1])
        sums = np.column_stack([np.bincount(cell, column, len(counts)) for column in y.T])
        return (sums / np.where(counts > 0, counts, np.nan)[:, None]).reshape(*shape, -1)
