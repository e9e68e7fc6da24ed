"""Distances for the kernel families, written once for NumPy and torch, in operations that ONNX has in float64."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

Array = Any  # a NumPy array or a tensor
STRIP_ENTRIES = 2**16  # a strip of a kernel matrix stays in the cache
TINY = 2.0**-100  # keeps the slope of a square root finite where a row meets a training row


def library(values: Array) -> Any:
    return np if isinstance(values, np.ndarray) else torch


def squared_distances(a: Array, b: Array) -> Array:
    """[..., rows, features] and [..., centres, features] to [..., rows, centres], all positive, by one product."""
    xp = library(a)
    left = xp.concatenate([a, (a * a).sum(-1)[..., None], xp.ones_like(a[..., :1])], axis=-1)
    right = xp.concatenate([-2 * b, xp.ones_like(b[..., :1]), (b * b).sum(-1)[..., None]], axis=-1)
    return (left @ right.mT).clip(min=TINY)


def strip_height(centres: int) -> int:
    return max(16, STRIP_ENTRIES // centres)


def in_strips(predict: Callable[[Tensor], Tensor], x: Tensor, centres: int) -> Tensor:
    """predict(x), a strip of rows at a time. A GPU need not loop over them, and torch's exporter cannot."""
    if x.is_cuda or torch.compiler.is_exporting():
        return predict(x)
    return torch.cat([predict(strip) for strip in x.split(strip_height(centres))])


def weighted_sum(kernel: Callable[[Tensor, Tensor], Tensor], x: Tensor, centres: Tensor, weights: Tensor) -> Tensor:
    """kernel(x, centres) @ weights."""
    return in_strips(lambda strip: kernel(strip, centres) @ weights, x, len(centres))


def reuse_freed_memory() -> None:
    """Once glibc has freed a block this large, it keeps smaller ones for reuse: that halves the time of a search."""
    np.empty(4_000_000)
