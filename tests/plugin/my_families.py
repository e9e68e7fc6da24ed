"""Families from outside the package: the one in docs/extending.md, and one that misbehaves on demand."""

import os
import signal
from pathlib import Path

import numpy as np
import torch

from trainables.families.base import Estimator
from trainables.families.fcn import FCN
from trainables.settings import NetworkSettings, Settings


class RidgeSettings(Settings):
    code = "my_families:Ridge"

    penalty: float = 1e-3


class Ridge(Estimator[RidgeSettings]):
    def fit(self, x, y, seed):
        x = np.column_stack([x, np.ones(len(x))])
        solution = np.linalg.solve(x.T @ x + self.settings.penalty * np.eye(x.shape[1]), x.T @ y)
        return {"weight": solution[:-1].T, "bias": solution[-1]}

    def module(self, arrays):
        linear = torch.nn.Linear(self.features, self.outputs, dtype=torch.float64)
        linear.load_state_dict(arrays)
        return linear.requires_grad_(False)


class TroubledSettings(NetworkSettings):
    code = "my_families:Troubled"

    trouble: str
    marker: str = ""


class Troubled(FCN):
    poisoned = False  # as a process is after an error of CUDA

    def allocate(self, task, x, y):
        if self.settings.trouble == "poisons once" and not Path(self.settings.marker).exists():
            Path(self.settings.marker).touch()
            Troubled.poisoned = True
        if Troubled.poisoned:
            raise RuntimeError("CUDA error: an illegal memory access was encountered")
        if self.settings.trouble == "dies once" and not Path(self.settings.marker).exists():
            Path(self.settings.marker).touch()
            os.kill(os.getpid(), signal.SIGKILL)
        if self.settings.trouble == "seed 1 fails" and task.seed == 1:
            raise RuntimeError("seed 1 is cursed")
        return super().allocate(task, x, y)

    def losses(self, nets, batch):
        if self.settings.trouble == "memory" and len(batch.x) > 1:
            Path(self.settings.marker).touch()
            torch.empty(2**60, dtype=torch.uint8)
        return super().losses(nets, batch)


class NeighboursSettings(Settings):
    code = "my_families:Neighbours"


class Neighbours(Estimator[NeighboursSettings]):
    """Which rows it looks up depends on the row that it is asked for."""

    def fit(self, x, y, seed):
        return {"x": x, "y": y}

    def module(self, arrays):
        return NearestThree(arrays)


class NearestThree(torch.nn.Module):
    def __init__(self, arrays):
        super().__init__()
        for name, values in arrays.items():
            self.register_buffer(name, values)

    def forward(self, x):
        return self.y[(x[:, None] - self.x).square().sum(2).topk(3, largest=False).indices].mean(1)
