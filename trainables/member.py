"""One fit of a pack, made ready: its scaling, allocation, rows and pools."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from trainables.batches import oversampled
from trainables.families.base import Network, as_tensors
from trainables.rarity import rarity_weights
from trainables.settings import NetworkSettings
from trainables.task import Task
from trainables.transforms import Transforms

WATCHED_ROWS = 4096  # the most validation rows behind a loss curve, pruning and `keep: best`


class Member:
    def __init__(self, task: Task[NetworkSettings], network: Network, dtype: torch.dtype) -> None:
        self.settings = settings = task.settings
        task = replace(task, train=network.training_rows(task))
        self.transforms = transforms = Transforms.learn(task)
        train, self.span = task.train.with_outputs(transforms.served), task.span[transforms.served]
        scaled = transforms.scale_rows(task.train)
        allocation = network.allocate(task, scaled.x, scaled.y)
        self.fixed = allocation.fixed

        def encoded(x: np.ndarray) -> Tensor:
            return network.encode(torch.tensor(x, dtype=dtype), as_tensors(self.fixed))

        x, y, source = scaled.x, scaled.y, np.arange(len(train))
        if extra := network.extra_rows(task, scaled):
            x, y, source = np.vstack([x, extra.x]), np.vstack([y, extra.y]), np.concatenate([source, extra.source])
        labels = np.zeros(len(train)) if allocation.labels is None else allocation.labels
        weights = rarity_weights(train.y) if settings.balance == "weight" else np.ones(len(train))
        repeats = np.ones(len(train), int) if allocation.repeats is None else allocation.repeats
        weights = weights * repeats.mean() / repeats
        targets = np.column_stack([y, labels[source], weights[source]])
        self.rows = torch.cat([encoded(x), torch.tensor(targets, dtype=dtype)], 1)

        regions = np.ones((len(train), 1), bool) if allocation.regions is None else allocation.regions
        self.pools = [np.arange(len(source)).repeat((region * repeats)[source]) for region in regions.T]
        if settings.balance == "oversample":
            self.pools = [oversampled(pool, train.rare[source]) for pool in self.pools]

        watched = task.validation[:: -(-len(task.validation) // WATCHED_ROWS)]
        self.watched_x, self.watched_y = encoded(transforms.inputs.scale(watched.x)), watched.y[:, transforms.served]
        self.error_of_mean = self._error(train.y.mean(0))

    def validation_error(self, scaled: Tensor) -> float:
        return self._error(self.transforms.outputs.invert(scaled[: len(self.watched_y)]).numpy())

    def _error(self, predicted: np.ndarray) -> float:
        with np.errstate(all="ignore"):
            return float(np.mean(((predicted - self.watched_y) / self.span) ** 2))
