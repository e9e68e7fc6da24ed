"""Several fits as one torch module."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from trainables.families import family
from trainables.model import Model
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

    weights: Tensor  # [parts, outputs]

    def __init__(self, parts: Sequence[Part]) -> None:
        super().__init__()
        settings = [family(part.family)(**part.settings) for part in parts]
        self.smooth = all(own.smooth for own in settings)
        self.fits = nn.ModuleList(Model(own, part.arrays) for own, part in zip(settings, parts, strict=True))
        self.register_buffer("weights", torch.tensor(np.array([part.weights for part in parts], float)))

    def _weighted_fits(self) -> Iterator[tuple[Any, np.ndarray]]:
        return zip(self.fits, self.weights.cpu().numpy(), strict=True)

    def forward(self, x: Tensor) -> Tensor:
        return (torch.stack([fit(x) for fit in self.fits], 1) * self.weights).sum(1)

    def predict(self, x: np.ndarray) -> np.ndarray:
        """As `forward`, but each part takes the rows in chunks of the size that suits it."""
        return reduce(np.add, (fit.predict(x) * weights for fit, weights in self._weighted_fits()))

    def jacobian(self, x: np.ndarray) -> np.ndarray:
        """[rows, outputs, features]."""
        return reduce(np.add, (fit.jacobian(x) * weights[:, None] for fit, weights in self._weighted_fits()))

    def predict_with_spread(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The prediction, and its standard error as far as the parts' disagreement shows it."""
        each = [(fit.predict(x), weights) for fit, weights in self._weighted_fits()]
        mean = reduce(np.add, (y * weights for y, weights in each))
        variance = reduce(np.add, ((y - mean) ** 2 * weights for y, weights in each))
        return mean, np.sqrt(variance / np.maximum(sum(weights > 0 for _, weights in each) - 1, 1))
