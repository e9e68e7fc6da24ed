"""Column scaling, learned from training rows alone."""

import numpy as np
import torch
from torch import Tensor, nn

from trainables.settings import Scale


class Scaling(nn.Module):
    """z = (bend(x) - shift) / span for each column, in float64.

    With `log`, bend is asinh(x / knee): a logarithm well above the knee, yet defined at zero and below it. Its inverse
    turns linear a little past the training range, where an exponential would blow a small error up.
    A constant column has span 0: it scales to 0 and comes back exactly.
    """

    shift: Tensor
    span: Tensor
    knee: Tensor
    gain: Tensor
    reach: Tensor

    def __init__(self, stored: np.ndarray) -> None:
        super().__init__()
        self.stored = stored  # [3, columns]: shift, span, knee; with log also the reach, where the inverse turns linear
        self.bent = bool(stored[2].any())
        for name, values in zip(("shift", "span", "knee", "reach"), stored, strict=False):
            self.register_buffer(name, torch.tensor(values, dtype=torch.float64))
        self.register_buffer("gain", torch.where(self.span > 0, 1 / self.span, 0))

    @classmethod
    def learn(cls, values: np.ndarray, kind: Scale) -> "Scaling":
        columns = np.ascontiguousarray(values.T)
        knee = np.array([_knee(column) if kind == "log" else 0.0 for column in columns])
        if kind == "log":
            columns = np.arcsinh(columns / knee[:, None])
        low, extent = columns.min(1), np.ptp(columns, axis=1)
        if kind == "minmax":
            return cls(np.stack([low, extent, knee]))
        reach = [np.abs(columns).max(1) + 0.5] if kind == "log" else []
        return cls(np.stack([np.where(extent > 0, columns.mean(1), low), (extent > 0) * columns.std(1), knee, *reach]))

    def forward(self, x: Tensor) -> Tensor:
        if self.bent:  # asinh, spelled out because ONNX runtimes lack it in float64
            sign = torch.where(x < 0, -1, 1).to(x.dtype)
            size = sign * x / self.knee
            x = sign * torch.log(size + torch.sqrt(size * size + 1))
        return (x - self.shift) * self.gain

    def invert(self, z: Tensor) -> Tensor:
        x = z.double() * self.span + self.shift
        if not self.bent:
            return x
        within = torch.maximum(torch.minimum(x, self.reach), -self.reach)
        grown = torch.exp(within)
        return self.knee * (grown - 1 / grown + (grown + 1 / grown) * (x - within)) / 2

    def scale(self, values: np.ndarray) -> np.ndarray:
        return self(torch.tensor(values)).numpy()


def _knee(column: np.ndarray) -> float:
    sizes = np.abs(column[column != 0])
    if not len(sizes):
        return 1.0
    if column.min() < 0 < column.max():
        return float(np.median(sizes))
    return float(max(sizes.min(), sizes.max() * 1e-3) / 2)
