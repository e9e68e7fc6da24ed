"""Column scaling, learned from training rows alone."""

import numpy as np
import torch
from torch import Tensor, nn

from trainables.decades import spans_decades
from trainables.settings import Scale

ROUND_OFF = 1e-13  # a column whose range is at most this share of its size is constant


class Scaling(nn.Module):
    """z = (bend(x) - shift) / span for each column, in float64. `stored` has a row for each buffer, in order.

    Where the knee is 0, bend(x) is x. Elsewhere it is asinh(x / knee): a logarithm well above the knee, yet defined at
    zero and below it. A constant column has span 0: it scales to 0 and comes back exactly.
    """

    shift: Tensor
    span: Tensor
    knee: Tensor
    reach: Tensor  # past it the inverse turns linear, where an exponential would blow a small error up
    sign: Tensor  # 1 or -1 where the inverse must keep that sign, else 0

    gain: Tensor
    logged: Tensor
    divisor: Tensor

    def __init__(self, stored: np.ndarray) -> None:
        super().__init__()
        self.stored = stored
        rows = np.vstack([stored, np.zeros((5 - len(stored), stored.shape[1]))])
        self.bent, self.signed = bool(rows[2].any()), bool(rows[4].any())
        for name, values in zip(("shift", "span", "knee", "reach", "sign"), rows, strict=True):
            self.register_buffer(name, torch.tensor(values, dtype=torch.float64))
        self.register_buffer("gain", torch.where(self.span > 0, 1 / self.span, 0))
        self.register_buffer("logged", self.knee > 0)
        self.register_buffer("divisor", torch.where(self.logged, self.knee, 1))

    @classmethod
    def learn(cls, values: np.ndarray, kind: Scale) -> "Scaling":
        columns = np.array(values.T, dtype=float, order="C")
        varies = np.ptp(columns, axis=1) > ROUND_OFF * np.abs(columns).max(1)
        knee, sign = np.zeros((2, len(columns)))
        for n in np.flatnonzero(varies):
            if kind == "log":
                knee[n] = _wide_knee(columns[n])
            elif kind == "auto" and spans_decades(columns[n]):
                knee[n], sign[n] = _low_knee_and_sign(columns[n])
        logged = knee > 0
        columns[logged] = np.arcsinh(columns[logged] / knee[logged, None])
        low = columns.min(1)
        if kind == "minmax":
            return cls(np.stack([low, varies * np.ptp(columns, axis=1), knee]))
        axis = None if kind == "shared" else 1  # one scale for all columns keeps the shape of a field in wide form
        shift, span = np.where(varies, columns.mean(axis), low), varies * columns.std(axis)
        return cls(np.stack([shift, span, knee, logged * (np.abs(columns).max(1) + 0.5), sign]))

    def forward(self, x: Tensor) -> Tensor:
        if self.bent:  # asinh, spelled out because ONNX runtimes lack it in float64
            sign = torch.where(x < 0, -1, 1).to(x.dtype)
            size = sign * x / self.divisor
            x = torch.where(self.logged, sign * torch.log(size + torch.sqrt(size * size + 1)), x)
        return (x - self.shift) * self.gain

    def invert(self, z: Tensor) -> Tensor:
        bent = z.double() * self.span + self.shift
        if not self.bent:
            return bent
        within = torch.maximum(torch.minimum(bent, self.reach), -self.reach)
        grown = torch.exp(within)
        x = self.knee * (grown - 1 / grown + (grown + 1 / grown) * (bent - within)) / 2
        if self.signed:
            x = torch.where(self.sign != 0, self.sign * torch.maximum(self.sign * x, self.knee), x)
        return torch.where(self.logged, x, bent)

    def scale(self, values: np.ndarray) -> np.ndarray:
        return self(torch.tensor(values)).numpy()

    def slope(self, values: np.ndarray) -> np.ndarray:
        """dz/dx at `values` [rows, columns]; 0 in a constant column."""
        knee, gain = self.knee.cpu().numpy(), self.gain.cpu().numpy()
        return gain / np.where(knee > 0, np.hypot(values, knee), 1)


def _wide_knee(column: np.ndarray) -> float:
    """The knee of `log`, which is asked to serve any column, and so resolves three decades at most."""
    sizes = np.abs(column[column != 0])
    if column.min() < 0 < column.max():
        return float(np.median(sizes))
    return float(max(sizes.min(), sizes.max() * 1e-3) / 2)


def _low_knee_and_sign(column: np.ndarray) -> tuple[float, float]:
    """A knee so far below every value that the bend is a true logarithm, unless the column has zeros to reach."""
    sizes = np.abs(column[column != 0])
    if len(sizes) < len(column) or sizes.min() < 1e-100 * sizes.max():  # past that, the bend's square would overflow
        return float(max(sizes.min(), 1e-100 * sizes.max()) / 2), 0.0
    return float(sizes.min() / 1000), float(np.sign(column[0]))
