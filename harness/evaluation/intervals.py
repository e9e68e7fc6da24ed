"""Intervals: the local scale of the error, times the factor that covers the held-out cases."""

from dataclasses import dataclass, field
from statistics import NormalDist
from typing import ClassVar

import numpy as np

from harness.evaluation.error_scale import ErrorScale
from harness.evaluation.own_variance import second_opinion, weight_of_variance
from trainables.rarity import in_tail

MAX_ROWS = 20_000
FREEDOM, _MEAN_ROOT = 4, 0.8986  # scores are taken to follow Student's t with this freedom; its mean of sqrt(|t|)
_PRIOR_MISSES = 3  # that shape is worth as much as this many scores seen beyond the level
_LEAST_TAIL_ROWS = 30
_OWN_SCALE = 0.85  # of that Student's t, in the standard deviations that a model expects of itself


@dataclass(frozen=True)
class HeldOut:
    """Predictions for rows of the table, each made by fits that did not train on that row's case."""

    rows: np.ndarray  # int [rows]
    predicted: np.ndarray  # [rows, outputs]
    disagreement: np.ndarray | float = 0.0  # [rows, outputs]: the members' weighted standard deviation
    optimism: np.ndarray | float = 1.0  # [outputs]: see `Blend`
    gain: np.ndarray | float = 1.0  # [outputs]: the saved model's error, over that of such a fit


@dataclass(frozen=True)
class Calibration(ErrorScale):
    scores: np.ndarray  # [rows, outputs]: the saved model's errors to expect, over their scale
    cases: np.ndarray  # []: their number
    least: np.ndarray  # [outputs]: for an output that spans decades, its value nearest to 0; otherwise 0
    variance_weight: np.ndarray = field(default_factory=lambda: np.array(0.0))  # []: of the model's own variance
    # How far a model strays between grid lines is one draw of its error there, and may be small by chance.
    stray_factor: ClassVar[float] = 1.25
    roughness_factor: ClassVar[float] = 0.5

    @classmethod
    def calibrate(
        cls, held_out: HeldOut, points: np.ndarray, y: np.ndarray, cases: np.ndarray, least: np.ndarray
    ) -> "Calibration":
        """`points`, `y` and `cases` are those of the held-out rows."""
        kept = np.random.default_rng(0).permutation(len(y))[:MAX_ROWS]
        predicted, disagreement = held_out.predicted[kept], np.broadcast_to(held_out.disagreement, y.shape)[kept]
        errors = abs(predicted - y[kept])
        knees = np.where(least != 0, abs(least) + np.quantile(errors, 0.1, axis=0), 0)
        scale, scores = ErrorScale.learn(points[kept], predicted, errors, disagreement, cases[kept], knees)
        # Members that are better also disagree less, so the scale already holds that part of the gain.
        scores *= held_out.optimism * held_out.gain ** (1 - scale.powers[:, -1])
        count, weight = np.array(len(np.unique(cases[kept]))), np.array(weight_of_variance(*points.shape))
        return cls(**vars(scale), scores=scores, cases=count, least=least, variance_weight=weight)

    @property
    def highest_level(self) -> float:
        """The shape of the scores is trusted a little way past the largest one."""
        return 1 - 1 / (4 * (len(self.scores) + 1))

    def half_width(
        self, points: np.ndarray, predicted: np.ndarray, disagreement: np.ndarray, level: float
    ) -> np.ndarray:
        """[rows, outputs], for rows like the held-out ones."""
        if level > self.highest_level:
            return np.full_like(predicted, np.inf)
        overall = np.array([self._factor(scores, level) for scores in self.scores.T])
        known, asked = rare_predictions(self.predicted, predicted)
        in_tails = [
            self._factor(scores[rare], level) if rare.sum() >= _LEAST_TAIL_ROWS else 0
            for scores, rare in zip(self.scores.T, known.T, strict=True)
        ]
        return np.where(asked, np.maximum(in_tails, overall), overall) * self.at(points, predicted, disagreement)

    def _factor(self, scores: np.ndarray, level: float) -> float:
        """The scores' quantile. With few cases it is erratic, so it is pulled towards that of a fitted shape."""
        from scipy.special import stdtrit  # plain prediction need not wait for this import

        cases = min(int(self.cases), len(scores))
        freedom = 1 / (1 / FREEDOM + 1 / cases)  # the scale's own uncertainty makes the tail heavier
        fitted = (np.sqrt(scores).mean() / _MEAN_ROOT) ** 2 * stdtrit(freedom, (1 + level) / 2)
        misses = (1 - level) * np.sqrt(cases * len(scores))  # a case's rows are neither one score nor independent
        trust = misses / (misses + _PRIOR_MISSES)
        margin = 1 + self.cases**-0.5  # about the quantile's standard error, so that few models fall well short
        return float(np.quantile(scores, level) ** trust * fitted ** (1 - trust) * margin)

    def bounds(self, predicted: np.ndarray, half_width: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The lower and the upper ones. Those of an output that spans decades keep its sign."""
        low, high = predicted - half_width, predicted + half_width
        if self.least.any():
            sign, least = np.sign(self.least), abs(self.least)
            size = predicted * sign
            near = np.maximum(size - half_width, np.where(size > 0, np.minimum(size, least), least) / 10)
            far = np.maximum(size + half_width, np.where(size > 0, 0, least))
            low, high = (
                np.select([sign > 0, sign < 0], [near, -far], low),
                np.select([sign > 0, sign < 0], [far, -near], high),
            )
        return low, high


def rare_predictions(known: np.ndarray, asked: np.ndarray) -> list[np.ndarray]:
    """Whether each value of the two lies in the tail of `known`."""
    return np.split(in_tail(known, np.vstack([known, asked])), [len(known)])


def widened(
    half: np.ndarray, guess: np.ndarray, beyond: np.ndarray, past_ranges: np.ndarray, span: np.ndarray, level: float
) -> np.ndarray:
    """`half` [rows, outputs], widened where no held-out row can vouch for it.

    It allows for a standard error of `guess` at least, and grows with the distance `beyond` [rows] the data.
    It grows `past_ranges` [rows] too: a small table tolerates such rows, but has held out too few of them to tell.
    """
    normal, away = NormalDist().inv_cdf((1 + level) / 2), beyond[:, None]
    growth = 1 + 10 * np.maximum(beyond, past_ranges)[:, None]
    return np.maximum(half, normal * guess) * growth + normal * span * away**2 / (1 + 2 * away)


def with_own_spread(half: np.ndarray, own: np.ndarray, weight: float, level: float) -> np.ndarray:
    """`half` [rows, outputs], moved towards the half width that the model's `own` standard deviation gives."""
    from scipy.special import stdtrit

    return half * second_opinion(half, _OWN_SCALE * stdtrit(FREEDOM, (1 + level) / 2) * own, weight)
