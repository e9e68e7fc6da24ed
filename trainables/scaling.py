"""Column scaling, learned from training rows alone."""

import numpy as np
import torch
from torch import Tensor, nn

from trainables.settings import Scale


class Scaling(nn.Module):
    """z = (bend(x) - shift) / span for each column, in float64.

    With `log`, bend is asinh(x / knee): a logarithm well above the knee, yet defined at zero and below it.
    A constant column has span 0: it scales to 0 and comes back exactly.
    """

    shift: Tensor
    span: Tensor
    knee: Tensor
    gain: Tensor

    def __init__(self, stored: np.ndarray) -> None:
        super().__init__()
        self.stored = stored  # [3, columns]: shift, span, knee
        self.bent = bool(stored[2].any())
        shift, span, knee = torch.tensor(stored, dtype=torch.float64)
        for name, values in {"shift": shift, "span": span, "knee": knee}.items():
            self.register_buffer(name, values.clone())
        self.register_buffer("gain", torch.where(span > 0, 1 / span, 0))

    @classmethod
    def learn(cls, values: np.ndarray, kind: Scale) -> "Scaling":
        columns = np.ascontiguousarray(values.T)
        knee = np.array([_knee(column) if kind == "log" else 0.0 for column in columns])
        if kind == "log":
            columns = np.arcsinh(columns / knee[:, None])
        low, extent = columns.min(1), np.ptp(columns, axis=1)
        if kind == "minmax":
            return cls(np.stack([low, extent, knee]))
        return cls(np.stack([np.where(extent > 0, columns.mean(1), low), (extent > 0) * columns.std(1), knee]))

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
        grown = torch.exp(x.clamp(-60, 60))
        return self.knee * (grown - 1 / grown) / 2

    def scale(self, values: np.ndarray) -> np.ndarray:
        return self(torch.tensor(values)).numpy()


def _knee(column: np.ndarray) -> float:
    sizes = np.abs(column[column != 0])
    if not len(sizes):
        return 1.0
    if column.min() < 0 < column.max():
        return float(np.median(sizes))
    return float(max(sizes.min(), sizes.max() * 1e-3) / 2)
