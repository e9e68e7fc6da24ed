"""Experts that train and predict only on their own overlapping regions."""

import numpy as np
import torch
from torch import Tensor

from trainables.allocators import kmeans_centres, partition
from trainables.families.base import Allocation, Batch, Network
from trainables.families.network_settings import LocalSettings
from trainables.layers import Net
from trainables.task import Task


def windows(x: Tensor, borders: Tensor) -> Tensor:
    """Each region's smooth window at each row, [rows, k]: 1 deep inside it, and exactly 0 past the overlap.

    `borders` [features + 1, k, k] maps a row to its depth inside region i, seen from region j, in overlaps.
    """
    features, k = borders.shape[0] - 1, borders.shape[1]
    depth = x[:, :features] @ borders[:-1].flatten(1) + borders[-1].flatten()
    t = ((depth + 1) / 2).clamp(0, 1).unflatten(1, (k, k))
    steps = (t * t * t * (t * (6 * t - 15) + 10)).unbind(2)
    window = steps[0]
    for step in steps[1:]:
        window = window * step
    return window


class LocalExperts(Network[LocalSettings]):
    def allocate(self, task: Task[LocalSettings], x: np.ndarray, y: np.ndarray) -> Allocation:
        scores = _scores(task, x)
        borders = scores[:, :, None] - scores[:, None, :]
        normals = borders[:-1]
        spread = np.einsum("aij,ab,bij->ij", normals, np.atleast_2d(np.cov(x.T)), normals) ** 0.5
        borders /= task.settings.overlap * np.where(spread > 0, spread, 1)
        np.fill_diagonal(borders[-1], 1)
        parts = [windows(part, torch.tensor(borders)) for part in torch.tensor(x).split(16384)]
        window = torch.cat(parts).numpy()
        return Allocation(window.argmax(1), window > 0, {"borders": borders.astype(np.float32)})

    def losses(self, nets: list[Net], batch: Batch) -> tuple[Tensor, None]:
        return batch.squared_error(nets[0](batch.x)), None

    def predict(self, nets: list[Net], x: Tensor, fixed: dict[str, Tensor]) -> Tensor:
        return torch.stack([self._blend(nets[0], fit, x[fit, 0], fixed["borders"][fit]) for fit in range(x.shape[0])])

    def _blend(self, experts: Net, fit: int, x: Tensor, borders: Tensor) -> Tensor:
        window = windows(x, borders)
        window = window / window.sum(1, keepdim=True)
        # With few rows, or on a GPU, running every expert is quicker than sorting the rows, and no shape varies.
        if torch.compiler.is_exporting() or x.shape[0] <= 32 or not x.is_cpu:
            return (experts.part(fit, 0, self.settings.k)(x[None, None])[0] * window.T[:, :, None]).sum(0)
        total = x.new_zeros(x.shape[0], self.outputs)
        for expert in range(self.settings.k):
            inside = (window[:, expert] > 0).nonzero()[:, 0]
            predicted = experts.part(fit, expert, 1)(x[inside][None, None])[0, 0]
            total = total.index_add(0, inside, predicted * window[inside, expert, None])
        return total


def _scores(task: Task[LocalSettings], x: np.ndarray) -> np.ndarray:
    """Affine functions [features + 1, k] of the scaled inputs, of which a row's region has the largest."""
    settings = task.settings
    if settings.allocator == "kmeans":
        centres = kmeans_centres(x, settings.k, task.seed)
        return np.vstack([centres.T, -(centres**2).sum(1) / 2])
    labels, column = partition(settings, task.train), task.train.features.index(str(settings.partition_dim))
    edges = [(x[labels == j, column].max() + x[labels == j + 1, column].min()) / 2 for j in range(settings.k - 1)]
    scores = np.zeros((x.shape[1] + 1, settings.k))
    scores[column], scores[-1, 1:] = np.arange(settings.k), -np.cumsum(edges)
    return scores
