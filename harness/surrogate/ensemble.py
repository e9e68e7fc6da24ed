"""Several fits as one torch module."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from harness.evaluation.moments import mixed
from trainables.families import family
from trainables.model import Model
from trainables.settings import Settings
from trainables.task import Arrays

_LEAST_SAY = 1e-6  # a part that an output does not use still gives its variance, if no other can


@dataclass(frozen=True)
class Part:
    """One fit of an ensemble."""

    family: str
    settings: dict[str, Any]
    arrays: Arrays
    weights: np.ndarray  # [outputs]


class Spreads(NamedTuple):
    """A prediction, and three signs of its error, each [rows, outputs]."""

    predicted: np.ndarray
    disagreement: np.ndarray  # the standard deviation among members
    among_parts: np.ndarray  # the standard error that all the parts betray
    own: np.ndarray  # the standard deviation that the model expects of itself; NaN if no part has a variance


class Ensemble(nn.Module):
    """The weighted sum of its parts: float64 [rows, features] to float64 [rows, outputs], in physical units."""

    weights: Tensor  # [parts, outputs]

    def __init__(self, parts: Sequence[Part]) -> None:
        super().__init__()
        settings = [family(part.family)(**part.settings) for part in parts]
        self.parts = list(parts)
        self.smooth = all(each.smooth for each in settings)
        self._with_variance = [_variance_counts(each, settings) for each in settings]
        self.has_variance = any(self._with_variance)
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

    def predict_with_spreads(self, x: np.ndarray, own: bool = True) -> Spreads:
        """Variances cost more than predictions, so they are left out unless the `own` spread is wanted."""
        weights = self.weights.cpu().numpy()
        each, variances = np.empty((len(weights), len(x), weights.shape[1])), []
        for n, (fit, say) in enumerate(self._weighted_fits()):
            if own and self._with_variance[n]:
                each[n], variance = fit.predict_with_variance(x)
                variances.append((variance, say + _LEAST_SAY))
            else:
                each[n] = fit.predict(x)
        mean, among_parts = mixed(each, weights)
        totals = np.array([weights[parts].sum(0) for parts in self._members])
        means = [
            mixed(each[parts], weights[parts] / np.where(total > 0, total, 1))[0]
            for parts, total in zip(self._members, totals, strict=True)
        ]
        disagreement = mixed(np.stack(means), totals)[1]
        among_parts /= np.sqrt(np.maximum((weights > 0).sum(0) - 1, 1))
        own_spread = np.sqrt(disagreement**2 + _mean_variance(variances, mean.shape))
        return Spreads(mean, disagreement, among_parts, own_spread)


def _mean_variance(variances: list[tuple[np.ndarray, np.ndarray]], shape: tuple[int, ...]) -> np.ndarray:
    """Of parts' variances [rows, outputs], each with its weights [outputs]. It is NaN where no part has one."""
    total, weight = np.zeros((2, *shape))
    for variance, say in variances:
        known = np.isfinite(variance)
        total, weight = total + np.where(known, say * variance, 0), weight + known * say
    return total / np.where(weight > 0, weight, np.nan)


def _variance_counts(part: Settings, parts: Sequence[Settings]) -> bool:
    """A part that lacked the gradients or cheap tables of another would overstate the ensemble's error."""

    def knows_more(settings: Settings) -> bool:
        return settings.uses_gradients or settings.uses_cheap_tables

    return part.has_variance and (knows_more(part) or not any(map(knows_more, parts)))
