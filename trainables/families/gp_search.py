"""Finding a Gaussian process's hyperparameters by damped Newton steps, in time that grows no faster than the rows."""

import math

import numpy as np

from trainables.families.classical_settings import GPSettings
from trainables.families.gp_kernels import Basis
from trainables.families.gp_likelihood import Hyperparameters, Likelihood, condition

SAMPLE_ROWS, BLOCK_ROWS, POLISH_ROWS = 250, 300, 1500
SAMPLE_STEPS, ATTEMPTS, MAX_RADIUS = 15, 5, 2.0
MAX_MIXED = 6  # inputs; the work grows with their square
# In the order of Hyperparameters: their bounds, and the precisions that their normal priors start from.
LOW, HIGH, PRECISIONS = (-14, -8, -8, -8, -16), (7, 8, 8, 8, 8), (0.05, 4.0, 10.0, 4.0, 0.01)
TOLERANCE = 0.05  # a gain in log likelihood that is not worth another step
PRIOR_COUNT, PRIOR_SQUARE = 0.5, 0.02  # a weak gamma prior, which keeps each learned precision finite


def search(settings: GPSettings, basis: Basis, y: np.ndarray, rng: np.random.Generator) -> Hyperparameters:
    """A random sample finds the broad shape, blocks of neighbours the fine detail, and large blocks polish both."""
    rows, features, knots = basis.ramps.shape
    rank = np.arange(len(settings.kernels), dtype=float)  # a second kernel starts out smaller and shorter
    start = Hyperparameters(
        rates=np.add.outer(rank, np.full(features, -math.log(features) / 2)),
        warps=np.zeros((len(rank), features, knots - 1)),
        mixes=np.zeros((len(rank), features, features)),
        envelopes=np.zeros((len(rank) + 1, features, 2)),
        levels=np.array([*(-2 * rank), -3]),
    )
    if not y.any():
        return start
    descent, order = Descent(settings, basis, y, start), rng.permutation(rows)
    descent.run([order[:SAMPLE_ROWS]], SAMPLE_STEPS)

    # A sample can miss a weak input, a kernel or the noise, and near its floor none has a gradient to climb back by.
    descent.hyper.rates.clip(min=-4, out=descent.hyper.rates)
    descent.hyper.levels.clip(min=-9, out=descent.hyper.levels)
    importance = np.exp(descent.hyper.rates + descent.hyper.levels[:-1, None]).sum(0)
    descent.release(importance)
    place = basis.ramps.sum(2) * importance
    descent.run(neighbourhoods(place, order, math.ceil(rows / BLOCK_ROWS)), settings.iterations)
    if rows > BLOCK_ROWS and settings.polish:
        descent.run(neighbourhoods(place, order, math.ceil(rows / POLISH_ROWS)), settings.polish)
    return descent.hyper


def neighbourhoods(place: np.ndarray, rows: np.ndarray, count: int) -> list[np.ndarray]:
    """`count` blocks of equal size, by cutting across the widest direction again and again."""
    if count == 1:
        return [rows]
    rows = rows[np.argsort(place[rows, place[rows].std(0).argmax()], kind="stable")]
    cut = len(rows) * (count // 2) // count
    return neighbourhoods(place, rows[:cut], count // 2) + neighbourhoods(place, rows[cut:], count - count // 2)


class Descent:
    """Towards the most probable hyperparameters. At first only length scales and sizes are free to move."""

    def __init__(self, settings: GPSettings, basis: Basis, y: np.ndarray, start: Hyperparameters) -> None:
        self.settings, self.basis, self.y, self.hyper = settings, basis, y, start
        self.low, self.high = start.filled(*LOW).flat(), start.filled(*HIGH).flat()
        self.precision = start.filled(*PRECISIONS).flat()
        self.free = start.filled(True, False, False, False, True).flat()
        start.like(self.free).levels[0] = False

    def release(self, importance: np.ndarray) -> None:
        """Free what the settings ask for. One-hot columns have no shape to learn, and only the main inputs mix."""
        free = self.hyper.like(self.free)
        many_valued = np.array([len(np.unique(column)) > 2 for column in self.basis.envelope_terms[:, :, 0].T])
        free.warps[:, many_valued], free.envelopes[:, many_valued] = True, self.settings.envelope
        main = many_valued & (np.argsort(np.argsort(-importance * many_valued)) < MAX_MIXED)
        free.mixes[:] = self.settings.mix & np.outer(main, main) & ~np.eye(len(main), dtype=bool)

    def likelihood(self, flat: np.ndarray, blocks: list[np.ndarray]) -> Likelihood:
        hyper = self.hyper.like(flat)
        return Likelihood([condition(self.settings, hyper, self.basis.take(rows), self.y[rows]) for rows in blocks])

    def run(self, blocks: list[np.ndarray], steps: int) -> None:
        flat, free, radius = self.hyper.flat(), self.free, 1.0
        current = self.likelihood(flat, blocks)
        for step in range(steps):
            gradient, curvature = current.derivatives(free)
            if step > 1:
                self.adapt_priors(flat, curvature)
            gradient, curvature = gradient + (self.precision * flat)[free], curvature + np.diag(self.precision[free])
            unblocked = np.where(gradient > 0, (flat > self.low)[free], (flat < self.high)[free])
            gradient, curvature = gradient[unblocked], curvature[unblocked][:, unblocked]
            for _ in range(ATTEMPTS):
                move, tried = bounded_step(gradient, curvature, radius), flat.copy()
                tried[np.flatnonzero(free)[unblocked]] += move
                tried = tried.clip(self.low, self.high)
                trial = self.likelihood(tried, blocks)
                gain = current.value - trial.value + self.precision @ (flat**2 - tried**2) / 2
                expected = -move @ (gradient + curvature @ move / 2)
                if gain > expected / 2:
                    radius = min(2 * radius, MAX_RADIUS)
                elif gain < expected / 5:
                    radius = float(np.linalg.norm(move)) / 3
                if gain > 0 or expected < TOLERANCE:
                    break
            if gain > 0:
                flat, current = tried, trial
            if gain <= 0 or expected < TOLERANCE:
                break
        self.hyper = self.hyper.like(flat)

    def adapt_priors(self, flat: np.ndarray, curvature: np.ndarray) -> None:
        """MacKay's evidence update, which shrinks away a warp, mix or envelope that the rows do not call for."""
        determined = np.zeros_like(flat)
        precision = self.precision[self.free]
        determined[self.free] = 1 - precision * np.linalg.inv(curvature + np.diag(precision)).diagonal()
        count, values, precisions = (self.hyper.like(array) for array in (determined.clip(0, 1), flat, self.precision))
        for name, group in {"warps": 2, "mixes": (1, 2), "envelopes": (1, 2)}.items():
            square = np.square(getattr(values, name)).sum(group, keepdims=True)
            number = getattr(count, name).sum(group, keepdims=True)
            getattr(precisions, name)[:] = (number + PRIOR_COUNT) / (square + PRIOR_SQUARE)


def bounded_step(gradient: np.ndarray, curvature: np.ndarray, radius: float) -> np.ndarray:
    """Newton's step, damped until it is no longer than `radius`."""
    values, vectors = np.linalg.eigh(curvature)
    steps = -(gradient @ vectors) / (np.abs(values) + np.geomspace(1e-3, 1e12, 200)[:, None])
    return vectors @ steps[np.argmax(np.linalg.norm(steps, axis=1) <= radius)]
