"""A field in wide form, learned in long form, where a shock that moves from output to output is one feature."""

import numpy as np
import torch
from torch import Tensor, nn

from trainables.families.base import Estimator
from trainables.families.field_settings import WideFieldSettings
from trainables.families.inner import fit_inner, inner_model
from trainables.model import Model
from trainables.task import Arrays

_CHUNK_POINTS = 4096


class WideField(Estimator[WideFieldSettings]):
    def fit(self, x: np.ndarray, y: np.ndarray, seed: int) -> Arrays:
        points = long_form(torch.tensor(x), self.outputs).numpy()
        return fit_inner(self.settings.inner, points, y.reshape(-1, 1), seed, coordinates=(self.features,))

    def module(self, arrays: dict[str, Tensor]) -> nn.Module:
        return EveryOutput(inner_model(self.settings.inner, arrays), self.outputs)


def long_form(x: Tensor, outputs: int) -> Tensor:
    """[rows, features] to [rows * outputs, features + 1]: each row once for each output, with that output's place."""
    places = torch.arange(outputs, dtype=x.dtype, device=x.device)[None, :, None]
    return torch.cat([x[:, None].expand(-1, outputs, -1), places.expand(len(x), -1, -1)], 2).flatten(0, 1)


class EveryOutput(nn.Module):
    def __init__(self, network: Model, outputs: int) -> None:
        super().__init__()
        self.network, self.outputs, self.chunk_rows = network, outputs, max(1, _CHUNK_POINTS // outputs)

    def forward(self, x: Tensor) -> Tensor:
        return self.network(long_form(x, self.outputs)).reshape(-1, self.outputs)
