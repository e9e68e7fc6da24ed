"""Several fits as one torch module."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from trainables.families import family
from trainables.model import CHUNK_ROWS, Model
from trainables.task import Arrays


@dataclass(frozen=True)
class Part:
    """One fit of an ensemble."""

    family: str
    settings: dict[str, Any]
    arrays: Arrays
    weights: np.ndarray  # [outputs]


class Ensemble(nn.Module):
    """The weighted sum of its parts: float64 [rows, features] to float64 [rows, outputs], in physical units."""

    weights: Tensor  # [parts, 1, outputs]

    def __init__(self, parts: Sequence[Part]) -> None:
        super().__init__()
        settings = [family(part.family)(**part.settings) for part in parts]
        self.smooth = all(own.smooth for own in settings)
        self.fits = nn.ModuleList(Model(own, part.arrays) for own, part in zip(settings, parts, strict=True))
        self.register_buffer("weights", torch.tensor(np.array([part.weights for part in parts], float))[:, None])

    def each(self, x: Tensor) -> Tensor:
        """[parts, rows, outputs]."""
        return torch.stack([fit(x) for fit in self.fits])

    def forward(self, x: Tensor) -> Tensor:
        return (self.each(x) * self.weights).sum(0)

    def _chunks(self, x: np.ndarray) -> Sequence[Tensor]:
        rows = torch.from_numpy(np.array(x, order="C")).to(self.weights.device)
        return rows.split(CHUNK_ROWS) if len(x) > CHUNK_ROWS else [rows]

    @torch.inference_mode()
    def predict(self, x: np.ndarray) -> np.ndarray:
        return np.concatenate([self(chunk).cpu().numpy() for chunk in self._chunks(x)])

    @torch.inference_mode()
    def predict_with_spread(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The prediction, and its standard error as far as the parts' disagreement shows it."""
        others = ((self.weights > 0).sum(0) - 1).clamp(min=1)
        means, spreads = [], []
        for each in map(self.each, self._chunks(x)):
            means.append((each * self.weights).sum(0))
            spreads.append((((each - means[-1]).square() * self.weights).sum(0) / others).sqrt())
        return torch.cat(means).cpu().numpy(), torch.cat(spreads).cpu().numpy()

    @torch.inference_mode(False)
    @torch.enable_grad()
    def jacobian(self, x: np.ndarray) -> np.ndarray:
        """[rows, outputs, features]. Rows are independent, so one backward pass an output serves them all."""
        blocks = []
        for chunk in self._chunks(x):
            totals = self(chunk.requires_grad_()).sum(0)
            blocks.append(torch.stack([torch.autograd.grad(total, chunk, retain_graph=True)[0] for total in totals], 1))
        return torch.cat(blocks).cpu().numpy()
