"""Finding a Gaussian process's hyperparameters in time that grows no faster than the rows."""

import contextlib
import math

import numpy as np
from scipy.optimize import Bounds, minimize

from trainables.families.classical_settings import GPSettings
from trainables.families.gp_kernels import Basis
from trainables.families.gp_likelihood import Hyperparameters, negative_log_likelihood

FIRST_ROWS, FIRST_ITERATIONS, BLOCK_ROWS, MAX_BLOCKS = 250, 25, 400, 6
LOW, HIGH = (-12, -5, -6, -12, -16), (7, 5, 6, 3, 3)  # in the order of Hyperparameters


def search(settings: GPSettings, basis: Basis, y: np.ndarray, rng: np.random.Generator) -> Hyperparameters:
    """A random sample finds the broad shape. Blocks of neighbouring rows then show the fine detail and the noise."""
    rows, features, knots = basis.ramps.shape
    rank = np.arange(len(settings.kernels), dtype=float)  # a second kernel starts out smaller and shorter
    hyper = Hyperparameters(
        rates=np.zeros((1, features, 1)) + rank[:, None, None] - math.log(features) / 2,
        warps=np.zeros((len(rank), features, knots)),
        envelopes=np.zeros((len(rank), features, 2)),
        levels=-2 * rank,
        noise=np.array([-3.0]),
    )
    plain = settings.model_copy(update={"warp": 0, "envelope": False, "iterations": FIRST_ITERATIONS})
    hyper = descend(hyper, plain, basis, y, [rng.permutation(rows)[:FIRST_ROWS]])
    blocks = neighbourhoods(hyper.points(basis)[0].place, rng.permutation(rows), math.ceil(rows / BLOCK_ROWS))
    chosen = [blocks[n] for n in rng.permutation(len(blocks))[:MAX_BLOCKS]]
    # Noise near its floor has no gradient left to climb back by.
    return descend(hyper._replace(noise=hyper.noise.clip(min=-7)), settings, basis, y, chosen)


def neighbourhoods(place: np.ndarray, rows: np.ndarray, count: int) -> list[np.ndarray]:
    """`count` blocks of equal size, by cutting across the widest direction again and again."""
    if count == 1:
        return [rows]
    rows = rows[np.argsort(place[rows, place[rows].std(0).argmax()], kind="stable")]
    cut = len(rows) * (count // 2) // count
    return neighbourhoods(place, rows[:cut], count // 2) + neighbourhoods(place, rows[cut:], count - count // 2)


def descend(
    start: Hyperparameters, settings: GPSettings, basis: Basis, y: np.ndarray, blocks: list[np.ndarray]
) -> Hyperparameters:
    low, high = (
        Hyperparameters(*(np.full_like(part, limit) for part, limit in zip(start, limits, strict=True)))
        for limits in (LOW, HIGH)
    )
    for bound in (low, high):
        bound.warps[:] *= settings.warp > 0
        bound.envelopes[:] *= settings.envelope
        bound.levels[0] = 0
    rows, worst = sum(map(len, blocks)), 1e3

    def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
        with contextlib.suppress(np.linalg.LinAlgError):
            value, gradient = negative_log_likelihood(flat, start, settings, basis, y, blocks)
            return value / rows, gradient / rows
        return worst, np.zeros_like(flat)

    options = {
        "maxiter": settings.iterations,
        "maxfun": settings.iterations * 5 // 4,
        "maxcor": 40,
        "ftol": 1e-6,
        "maxls": 8,
    }
    bounds = Bounds(low.flat(), high.flat())
    return start.like(minimize(objective, start.flat(), jac=True, method="L-BFGS-B", bounds=bounds, options=options).x)
