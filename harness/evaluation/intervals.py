"""Locally adaptive conformal intervals: the size of nearby held-out errors, times a calibrated factor."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist
from typing import TYPE_CHECKING

import numpy as np

from harness.evaluation.neighbours import nearest, tree_of
from trainables.rarity import in_tail

if TYPE_CHECKING:
    from scipy.spatial import KDTree

MAX_ROWS = 20_000
NEIGHBOURS, FOLDS = 12, 10
_CHUNK_ROWS = 16_384
_FLOOR = 1e-3  # of the mean error: a run of exact predictions must not promise a zero error beside it


@dataclass(frozen=True)
class HeldOut:
    """Predictions for rows of the table, each made by fits that did not train on that row."""

    rows: np.ndarray  # int [rows]
    predicted: np.ndarray  # [rows, outputs]


@dataclass(frozen=True)
class Calibration:
    points: np.ndarray  # [rows, features], with each input's range as 1
    predicted: np.ndarray  # [rows, outputs]
    errors: np.ndarray  # [rows, outputs], absolute
    scores: np.ndarray  # [rows, outputs]: each error over the size that the other rows led one to expect

    @classmethod
    def learn(cls, points: np.ndarray, predicted: np.ndarray, y: np.ndarray, groups: np.ndarray) -> "Calibration":
        """A row is scored without its own group, whose errors resemble its own more than any will a new group's."""
        rng = np.random.default_rng(0)
        kept = rng.permutation(len(y))[:MAX_ROWS]
        points, predicted, errors = points[kept], predicted[kept], abs(predicted - y)[kept]
        names, group = np.unique(groups[kept], return_inverse=True)
        fold = (rng.permutation(len(names))[group] if len(names) > 1 else np.arange(len(kept))) % FOLDS
        whole, expected = cls(points, predicted, errors, errors), errors.copy()
        for scored in (fold == number for number in np.unique(fold)):
            if not scored.all():
                others = cls(points[~scored], predicted[~scored], errors[~scored], errors[~scored])
                expected[scored] = others.typical_error(points[scored], predicted[scored])
        return replace(whole, scores=errors / np.where(expected > 0, expected, errors.mean(0) + 1e-300))

    @property
    def highest_level(self) -> float:
        return len(self.scores) / (len(self.scores) + 1)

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

    def typical_error(self, points: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        placed, typical = self._placed(points, predicted), np.empty_like(predicted)
        for start in range(0, len(placed), _CHUNK_ROWS):
            rows = nearest(self._tree, placed[start : start + _CHUNK_ROWS], NEIGHBOURS)[1]
            weights = 1 / np.arange(3, rows.shape[1] + 3)
            typical[start : start + _CHUNK_ROWS] = weights @ self.errors[rows] / weights.sum()
        return typical + _FLOOR * self.errors.mean(0)

    def half_width(
        self, points: np.ndarray, predicted: np.ndarray, spread: np.ndarray, beyond: np.ndarray, level: float
    ) -> np.ndarray:
        """[rows, outputs]. `spread` is the error that the model itself betrays; `beyond` is `Domain.beyond`."""
        if level > self.highest_level:
            return np.full_like(predicted, np.inf)
        overall = np.array([_quantile(scores, level) for scores in self.scores.T])
        tail = in_tail(self.predicted, np.vstack([self.predicted, predicted]))
        known, asked = np.split(tail, [len(self.scores)])
        in_tails = [_quantile(scores[rare], level) for scores, rare in zip(self.scores.T, known.T, strict=True)]
        conformal = np.where(asked, np.maximum(in_tails, overall), overall) * self.typical_error(points, predicted)
        # No held-out row speaks for places between a grid's lines or off the data, so these two terms are guesses.
        normal, away = NormalDist().inv_cdf((1 + level) / 2), beyond[:, None]
        return np.maximum(conformal, normal * spread) * (1 + 10 * away) + normal * self.span * away**2 / (1 + 2 * away)


def _quantile(scores: np.ndarray, level: float) -> float:
    """The score that a new one stays within, with probability `level` at least; the largest if there are too few."""
    rank = min(math.ceil((len(scores) + 1) * level - 1e-9), len(scores))
    return float(np.partition(scores, rank - 1)[rank - 1]) if rank else 0.0
