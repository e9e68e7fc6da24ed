"""Several fits as one torch module."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from harness.evaluation.moments import mixed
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
        self.parts = list(parts)
        self.smooth = all(each.smooth for each in settings)
        self.fits = nn.ModuleList(Model(each, part.arrays) for each, part in zip(settings, parts, strict=True))
        member = np.array([settings.index(each) for each in settings])  # a member's parts have the same settings
        self._members = [np.flatnonzero(member == first) for first in np.unique(member)]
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

    def predict_with_spreads(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The prediction, the standard deviation among members, and the standard error that all the parts betray."""
        weights = self.weights.cpu().numpy()
        each = np.stack([fit.predict(x) for fit, _ in self._weighted_fits()])
        mean, among_parts = mixed(each, weights)
        totals = np.array([weights[parts].sum(0) for parts in self._members])
        means = [
            mixed(each[parts], weights[parts] / np.where(total > 0, total, 1))[0]
            for parts, total in zip(self._members, totals, strict=True)
        ]
        return mean, mixed(np.stack(means), totals)[1], among_parts / np.sqrt(np.maximum((weights > 0).sum(0) - 1, 1))
