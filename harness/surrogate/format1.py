"""The intervals of a model saved in format 1, which keeps giving the bounds that it always gave."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from harness.evaluation.error_scale import NearbyErrors
from harness.evaluation.intervals import rare_predictions

_NEIGHBOUR_WEIGHTS = 1 / np.arange(3, 15)
_FLOOR = 1e-3  # of the mean error


@dataclass(frozen=True)
class Format1Calibration(NearbyErrors):
    """Conformal by rows, with the nearby errors as the only clue."""

    scores: np.ndarray  # [rows, outputs]
    stray_factor: ClassVar[float] = 1
    roughness_factor: ClassVar[float] = 0
    variance_weight: ClassVar[float] = 0

    @property
    def highest_level(self) -> float:
        return len(self.scores) / (len(self.scores) + 1)

    def half_width(
        self, points: np.ndarray, predicted: np.ndarray, disagreement: np.ndarray, level: float
    ) -> np.ndarray:
        if level > self.highest_level:
            return np.full_like(predicted, np.inf)
        overall = np.array([_quantile(scores, level) for scores in self.scores.T])
        known, asked = rare_predictions(self.predicted, predicted)
        in_tails = [_quantile(scores[rare], level) for scores, rare in zip(self.scores.T, known.T, strict=True)]
        scale = self.around(points, predicted, _NEIGHBOUR_WEIGHTS)[0] + _FLOOR * self.errors.mean(0)
        return np.where(asked, np.maximum(in_tails, overall), overall) * scale

    def bounds(self, predicted: np.ndarray, half_width: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return predicted - half_width, predicted + half_width


def _quantile(scores: np.ndarray, level: float) -> float:
    rank = min(math.ceil((len(scores) + 1) * level - 1e-9), len(scores))
    return float(np.partition(scores, rank - 1)[rank - 1]) if rank else 0.0
