"""A fully connected network that learns from gradients too, through displaced copies of its training rows.

A row (x, y) with slope g along input j yields two more, (x ± h e_j, y ± h g). Fitting all three fits the value and its
central difference, at the speed of an ordinary network. The step h sets how far the gradients are trusted.
"""

import numpy as np
import torch
from torch import Tensor

from trainables.families.base import Batch, ExtraRows, Network
from trainables.families.network_settings import GradientFCNSettings
from trainables.layers import Net
from trainables.task import Rows, Task

MOST_ENTRIES = 2**24  # of the displaced copies; past it, a random share of the slopes is used
LONGEST_STEP = 0.6  # standard deviations: further out, a tangent says little
_SPACING_PROBES = 64


class GradientFCN(Network[GradientFCNSettings]):
    def extra_rows(self, task: Task[GradientFCNSettings], rows: Rows) -> ExtraRows | None:
        if rows.gradients is None or not (known := np.isfinite(rows.gradients).any(1)).any():
            return None
        rng, spread = np.random.default_rng([task.seed, 3]), rows.x.std(0)
        along = known.any(0)
        step = task.settings.displacement * spacing(rows.x[:, along] / spread[along], rng)
        steps = spread * min(step, LONGEST_STEP)
        slopes = np.argwhere(known)
        most = MOST_ENTRIES // (2 * (self.fan_in + self.outputs))
        if len(slopes) > most:
            slopes = rng.choice(slopes, most, replace=False)
        source, axis = np.repeat(slopes, 2, axis=0).T
        moves = steps[axis] * np.tile([1, -1], len(slopes))
        # The measured rows are repeated, so that their copies, which ignore curvature, do not drown them.
        repeats = np.tile(np.arange(len(rows)), max(0, len(source) // (8 * len(rows)) - 1))
        everyone = np.concatenate([source, repeats])
        x, y = rows.x[everyone], rows.y[everyone]
        x[np.arange(len(source)), axis] += moves
        y[: len(source)] += moves[:, None] * rows.gradients[source, :, axis]
        return ExtraRows(everyone, x, y)

    def losses(self, nets: list[Net], batch: Batch) -> tuple[Tensor, None]:
        predicted = nets[0](batch.x)
        targets = torch.where(batch.y.isnan(), predicted.detach(), batch.y)  # an unknown slope costs nothing
        return batch._replace(y=targets).squared_error(predicted), None

    def predict(self, nets: list[Net], x: Tensor, fixed: dict[str, Tensor]) -> Tensor:
        return nets[0](x)[:, 0]


def spacing(points: np.ndarray, rng: np.random.Generator) -> float:
    """The median distance from a point to the nearest other one."""
    distances = (np.linalg.norm(points - probe, axis=1) for probe in rng.choice(points, _SPACING_PROBES))
    return float(np.median([each.min(where=each > 1e-4, initial=np.inf) for each in distances]))
