"""The rows that a Gaussian process sees, in the units that its priors are stated in."""

import numpy as np
from torch import Tensor, nn

from trainables.task import Arrays


def distinct_rows(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Their places. Exact copies of a row would pass for proof that there is no noise."""
    return np.unique(np.hstack([x, y]), axis=0, return_index=True)[1]


def spread_of(values: np.ndarray) -> np.ndarray:
    """Each column's standard deviation, or 1 if it is constant."""
    return np.where(np.ptp(values, axis=0) > 0, values.std(0), 1)


def standardise(x: np.ndarray, y: np.ndarray) -> tuple[Arrays, np.ndarray]:
    """The arrays of a `StandardisedMean`, whose centres are the standardised x; and the standardised y."""
    origin, spread, mean = x.mean(0), spread_of(x), y.mean(0)
    arrays = {"origin": origin, "spread": spread, "centres": (x - origin) / spread, "mean": mean, "size": y.std(0)}
    return arrays, (y - mean) / spread_of(y)


class StandardisedMean(nn.Module):
    """A posterior mean, of which a subclass gives the part in standard units."""

    origin: Tensor
    spread: Tensor
    centres: Tensor
    mean: Tensor
    size: Tensor

    def __init__(self, arrays: dict[str, Tensor]) -> None:
        super().__init__()
        for name, values in arrays.items():
            self.register_buffer(name, values)

    def forward(self, x: Tensor) -> Tensor:
        return self.mean + self.size * self.standardised((x - self.origin) / self.spread)

    def standardised(self, x: Tensor) -> Tensor:
        raise NotImplementedError
