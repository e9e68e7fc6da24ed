"""A coordinate network that follows the field's mesh, and spends its steps where the field is hard.

A mesh is fine where its maker expects detail. So beside each coordinate the network gets that coordinate's rank among
the points, in which a leading edge is as wide as a flat flank.
"""

from dataclasses import replace

import numpy as np
import torch
from scipy.interpolate import PchipInterpolator
from torch import Tensor

from trainables.families.base import Allocation, Batch, Network
from trainables.families.field_settings import FieldNetSettings
from trainables.families.mirror import with_mirror_images
from trainables.layers import Net
from trainables.model import fit_alone
from trainables.task import Arrays, Rows, Task

PIECES = 64  # of each rank's spline; a power of two, for bisection
RESOLUTION = 1e-5  # of a coordinate's range: values that are closer differ by rounding
MOST_ROWS = 500_000  # a fit of a few seconds learns no more from more
PILOT_SHARE, MOST_PILOT_STEPS, MOST_REPEATS = 0.1, 2000, 30


class FieldNet(Network[FieldNetSettings]):
    def training_rows(self, task: Task[FieldNetSettings]) -> Rows:
        rows = with_mirror_images(task.train) if task.settings.mirror else task.train
        rng = np.random.default_rng([task.seed, 9])
        return rows[np.sort(rng.choice(len(rows), MOST_ROWS, replace=False))] if len(rows) > MOST_ROWS else rows

    def allocate(self, task: Task[FieldNetSettings], x: np.ndarray, y: np.ndarray) -> Allocation:
        repeats = repeats_by_error(task) if task.settings.sampling == "hard" else None
        return Allocation(fixed=rank_splines(x, task.train.coordinates or tuple(range(x.shape[1]))), repeats=repeats)

    def encode(self, x: Tensor, fixed: dict[str, Tensor]) -> Tensor:
        picks = fixed["picks"].to(x.dtype)
        return torch.cat([super().encode(x, fixed), ranks(x @ picks, fixed) @ picks.T], 1)

    def losses(self, nets: list[Net], batch: Batch) -> tuple[Tensor, None]:
        return batch.squared_error(nets[0](batch.x)), None

    def predict(self, nets: list[Net], x: Tensor, fixed: dict[str, Tensor]) -> Tensor:
        return nets[0](x)[:, 0]


def repeats_by_error(task: Task[FieldNetSettings]) -> np.ndarray:
    """Importance sampling: rows are drawn in proportion to a short pilot fit's error, plus its mean.

    Their weights fall to match, so the loss is the same but its gradient is less noisy.
    """
    settings, rows = task.settings, task.train
    steps = int(np.clip(PILOT_SHARE * settings.total_steps(len(rows)), 1, MOST_PILOT_STEPS))
    brief = settings.model_copy(update={"sampling": "even", "mirror": False, "steps": steps})  # the images are there
    pilot = fit_alone(replace(task, settings=brief))
    spread, served = rows.y.std(0), settings.served(rows.outputs)
    with np.errstate(all="ignore"):  # the pilot may be exact, or have diverged
        errors = np.linalg.norm(((pilot.predict(rows.x) - rows.y) / np.where(spread > 0, spread, 1))[:, served], axis=1)
        return np.nan_to_num(1 + errors / errors.mean(), nan=1).clip(1, MOST_REPEATS).round().astype(int)


def rank_splines(x: np.ndarray, coordinates: tuple[int, ...]) -> Arrays:
    """For each coordinate, a rising cubic spline from its value to its rank among the distinct values."""
    shares, knots, cubics = np.linspace(0, 1, PIECES + 1), [], []
    for column in x[:, list(coordinates)].T:
        step = RESOLUTION * np.ptp(column)
        values = np.unique((column / step).round()) * step if step else np.array([0.0, 1.0])
        knots.append(np.quantile(values, shares))
        cubics.append(PchipInterpolator(knots[-1], 12**0.5 * (shares - 0.5)).c.T)  # scaled to a variance of 1
    return {"picks": np.eye(x.shape[1])[:, list(coordinates)], "knots": np.array(knots), "cubics": np.array(cubics)}


def ranks(at: Tensor, splines: dict[str, Tensor]) -> Tensor:
    """[rows, coordinates] to the same. Past the training range, a rank stays at its end."""
    knots, cubics = splines["knots"].to(at.dtype), splines["cubics"].to(at.dtype).flatten(0, 1)
    at = torch.maximum(torch.minimum(at, knots[:, -1]), knots[:, 0])
    starts = knots[:, :-1].flatten()
    piece = PIECES * torch.arange(len(knots), device=at.device)
    for stride in (PIECES >> shift for shift in range(1, PIECES.bit_length())):
        piece = piece + stride * (at >= starts[piece + stride]).long()
    offset, (cube, square, slope, value) = at - starts[piece], cubics[piece].unbind(2)
    return ((cube * offset + square) * offset + slope) * offset + value
