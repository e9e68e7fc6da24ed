"""How large an error to expect at a place, up to a constant factor, learned from held-out errors.

The scale is a product of powers of three clues: the errors of the nearest held-out rows, the distance to the nearest
one, and the disagreement among the ensemble's members. The powers are fitted for each output.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from harness.evaluation.cases import bundles
from harness.evaluation.neighbours import nearest, tree_of

if TYPE_CHECKING:
    from scipy.spatial import KDTree

# Nearly flat: the nearest rows' fits trained on the row being scored, so their errors echo its noise, and no new row's.
NEIGHBOUR_WEIGHTS = 1 / np.arange(12, 32)
FOLDS = 10
PRIOR_POWERS, PRIOR_CASES = np.array([0.6, 0.5, 0.45]), 10  # where the powers start, and the cases that this is worth
_CHUNK_ROWS = 16_384
_NEWTON_STEPS = 6


@dataclass(frozen=True)
class NearbyErrors:
    points: np.ndarray  # [rows, features], with each input's range as 1
    predicted: np.ndarray  # [rows, outputs]
    errors: np.ndarray  # [rows, outputs], not negative

    @cached_property
    def span(self) -> np.ndarray:
        return np.ptp(self.predicted, axis=0)

    @cached_property
    def _tree(self) -> "KDTree":
        return tree_of(self._placed(self.points, self.predicted))

    def _placed(self, points: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """Rows are near if their inputs and their predictions are, so that a rare value is judged by rare values."""
        scale = np.where(self.span > 0, self.span, np.inf) * math.sqrt(len(self.span))
        return np.hstack([points, np.nan_to_num(predicted / scale).clip(-1e100, 1e100)])

    def around(self, points: np.ndarray, predicted: np.ndarray, by_rank: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The nearest rows' errors [rows, outputs], weighted `by_rank`, and the least distance [rows] to them."""
        placed = self._placed(points, predicted)
        errors, distances = np.empty_like(predicted), np.empty(len(points))
        for start in range(0, len(placed), _CHUNK_ROWS):
            chunk = slice(start, start + _CHUNK_ROWS)
            rows = nearest(self._tree, placed[chunk], len(by_rank))[1]
            weights = by_rank[: rows.shape[1]]
            errors[chunk] = weights @ self.errors[rows] / weights.sum()
            distances[chunk] = np.linalg.norm(self.points[rows[:, :3]] - points[chunk, None], axis=2).min(1)
        return errors, distances


@dataclass(frozen=True)
class ErrorScale(NearbyErrors):
    """For an output with a knee, `errors` are relative: they are divided by the prediction's size plus the knee."""

    knees: np.ndarray  # [outputs]; 0 where errors are absolute
    offsets: np.ndarray  # [outputs, clues]: added to each clue, since a clue of 0 promises no error of 0
    powers: np.ndarray  # [outputs, clues]

    @classmethod
    def learn(
        cls,
        points: np.ndarray,
        predicted: np.ndarray,
        errors: np.ndarray,
        disagreement: np.ndarray,
        cases: np.ndarray,
        knees: np.ndarray,
    ) -> tuple["ErrorScale", np.ndarray]:
        """The scale, and each row's error over the scale that the other cases alone give it."""
        count, units = len(np.unique(cases)), _units(predicted, knees)
        errors = errors / units
        nearby, distances = errors.copy(), np.zeros(len(errors))
        fold = bundles(cases if count > 1 else np.arange(len(cases)), FOLDS)
        for scored in (fold == number for number in range(fold.max() + 1)):
            if not scored.all():
                others = NearbyErrors(points[~scored], predicted[~scored], errors[~scored])
                nearby[scored], distances[scored] = others.around(points[scored], predicted[scored], NEIGHBOUR_WEIGHTS)

        clues = _clues(nearby, distances, disagreement / units)
        means = clues.mean(0)
        offsets = np.where(means > 0, means, 1) * [
            8 / count + 1e-3,
            0.3,
            0.3,
        ]  # few cases say little of where errors lie
        logs = np.log1p(clues / offsets)
        powers = np.array([_fit_powers(logs[:, n], errors[:, n], count) for n in range(len(knees))]) * (means > 0)
        return cls(points, predicted, errors, knees, offsets, powers), errors / np.exp((logs * powers).sum(2))

    def at(self, points: np.ndarray, predicted: np.ndarray, disagreement: np.ndarray) -> np.ndarray:
        """[rows, outputs]."""
        units = _units(predicted, self.knees)
        clues = _clues(*self.around(points, predicted, NEIGHBOUR_WEIGHTS), disagreement / units)
        return units * np.exp((np.log1p(clues / self.offsets) * self.powers).sum(2))


def _units(predicted: np.ndarray, knees: np.ndarray) -> np.ndarray:
    return np.where(knees > 0, abs(predicted) + knees, 1)


def _clues(nearby: np.ndarray, distances: np.ndarray, disagreement: np.ndarray) -> np.ndarray:
    """[rows, outputs, clues]."""
    return np.stack(np.broadcast_arrays(nearby, distances[:, None], disagreement), axis=2)


def _fit_powers(logs: np.ndarray, errors: np.ndarray, cases: int) -> np.ndarray:
    """The most probable powers, for exponentially distributed `errors` [rows] and the clues' `logs` [rows, clues]."""
    if not errors.any():
        return PRIOR_POWERS
    logs, powers, prior = logs - logs.mean(0), PRIOR_POWERS, PRIOR_CASES / cases
    for _ in range(_NEWTON_STEPS):
        ratios = errors / np.exp(logs @ powers)
        ratios /= ratios.mean()
        slope = logs.T @ ratios / len(errors) - prior * (powers - PRIOR_POWERS)
        curvature = (logs.T * (1 + ratios) / 2) @ logs / len(errors) + prior * np.eye(len(powers))
        powers = (powers + np.linalg.solve(curvature, slope)).clip(0, 1)
    return powers
