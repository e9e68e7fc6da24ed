"""The paper's multi-task model: k function networks f, mixed by k context networks c."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from trainables.allocators import allocate
from trainables.families.base import Allocation, Batch, Network
from trainables.families.network_settings import ClusterNetSettings
from trainables.layers import Net
from trainables.task import Task

ACTIVE = 0.1  # a cluster counts as active where its c is above this


class ClusterNet(Network[ClusterNetSettings]):
    """L_f reaches only f and L_c only c, so one step on their sum is the paper's two alternating steps.

    With `allocator: none` there are no labels and no L_c, and L_f trains the gates as well.
    """

    def allocate(self, task: Task[ClusterNetSettings], x: np.ndarray, y: np.ndarray) -> Allocation:
        if task.settings.allocator == "none":
            return Allocation()
        return Allocation(allocate(task.settings, task.train, x, y, task.seed))

    def gates(self, logits: Tensor) -> Tensor:
        return logits.softmax(1) if self.settings.gate == "softmax" else logits.sigmoid()

    def clusters(self, nets: list[Net], x: Tensor) -> tuple[Tensor, Tensor]:
        """f [fits, k, rows, outputs] and c [fits, k, rows, 1]."""
        return nets[0](x), self.gates(nets[1](x))

    def losses(self, nets: list[Net], batch: Batch) -> tuple[Tensor, Tensor | None]:
        labelled, logits = self.settings.allocator != "none", nets[1](batch.x)
        c = self.gates(logits.detach() if labelled else logits)
        function_loss = batch.squared_error((nets[0](batch.x) * c).sum(1, keepdim=True))
        if not labelled:
            return function_loss, None
        logits = logits[..., 0]
        chosen = (batch.label == torch.arange(self.settings.k, device=c.device)[:, None]).to(c.dtype)
        if self.settings.gate == "softmax":
            surprise = -chosen * logits.log_softmax(1)
        else:
            surprise = functional.binary_cross_entropy_with_logits(logits, chosen, reduction="none")
        return function_loss, (surprise * batch.share).sum((1, 2))

    def predict(self, nets: list[Net], x: Tensor, fixed: dict[str, Tensor]) -> Tensor:
        f, c = self.clusters(nets, x)
        return (f * c).sum(1)

    def diagnose(self, nets: list[Net], x: Tensor, labels: Tensor) -> dict[str, float]:
        c = self.gates(nets[1](x))[0, :, :, 0]
        figures = {"gate_top": c.amax(0), "gate_single": (c > ACTIVE).sum(0) == 1}
        if self.settings.allocator != "none":
            figures["gate_agreement"] = c.argmax(0) == labels
        return {name: float(values.double().mean()) for name, values in figures.items()}
