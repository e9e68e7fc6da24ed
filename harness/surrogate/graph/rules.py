"""What each of torch's basic operations does, in the steps that a graph has. Arguments keep torch's names."""

import math
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
import torch

from harness.surrogate.graph.arrays import Value, elementwise, entries, gathered, rearranged, reduced, where

# These only move the entries of their floating-point arguments, and fill the rest with 0.
MOVES = {
    *("cat", "stack", "repeat", "flip", "roll", "tril", "triu", "diag_embed", "index_select", "index", "gather"),
    *("take", "embedding", "slice_backward", "select_backward", "diagonal_backward", "slice_scatter", "select_scatter"),
}
# These are views, or use only the shape and the type of their argument.
NO_ARITHMETIC = {
    *("_unsafe_view", "unsafe_split", "squeeze", "unsqueeze", "transpose", "t", "detach"),
    *("zeros_like", "ones_like", "full_like", "empty_like", "new_zeros", "new_ones", "new_full", "new_empty"),
}


def _sigmoid(x: Value) -> Value:
    return 1 / (1 + np.exp(-x))


def _gelu(x: Value, approximate: str = "none") -> Value:
    if approximate == "tanh":
        return x * _sigmoid(x * (x * x * 0.044715 + 1) * math.sqrt(8 / math.pi))
    return x * (elementwise("erf", x / math.sqrt(2)) + 1) / 2


def _softmax(x: Value, dim: int, half_to_float: bool) -> Value:
    grown = np.exp(x - reduced("amax", x, dim))
    return grown / reduced("sum", grown, dim)


def _clamp(x: Value, low: Value = None, high: Value = None) -> Value:
    x = x if low is None else np.maximum(x, low)
    return x if high is None else np.minimum(x, high)


def _power(x: Value, exponent: Value) -> Value:
    if isinstance(exponent, int | float) and exponent in (1, 2, 3):
        return reduce(np.multiply, [x] * int(exponent))
    return x**exponent


def _sign(x: Value) -> Value:
    return np.less(0, x) - np.less(x, 0)


def _truncated(x: Value) -> Value:
    return _sign(x) * np.floor(abs(x))


def _converted(x: Value, dtype: torch.dtype | None = None, **_: Any) -> Value:
    if dtype == torch.bool:
        return where(x, 1, 0)
    return x if dtype is None or dtype.is_floating_point else _truncated(x)


def _divided(a: Value, b: Value, rounding_mode: str | None = None) -> Value:
    return {None: lambda x: x, "floor": np.floor, "trunc": _truncated}[rounding_mode](a / b)  # type: ignore[operator]


def _affine(bias: Value, a: Value, b: Value, beta: float = 1, alpha: float = 1) -> Value:
    return a @ b * alpha + bias * beta


def _mean(x: Value, dim: Any = None, *_: Any, **__: Any) -> Value:
    total = reduced("sum", x, dim)
    return total / (entries(x).size / entries(total).size)


def _variance(x: Value, dim: Any = None, correction: float | None = None, **_: Any) -> Value:
    squares = reduced("sum", _power(x - _mean(x, dim), 2), dim)
    return squares / (entries(x).size / entries(squares).size - (1 if correction is None else correction))


def _product(x: Value, dim: int, *_: Any, **__: Any) -> Value:
    return reduce(np.multiply, [rearranged(x, lambda array, n=n: array.take(n, dim)) for n in range(x.shape[dim])])


def _reduction(operation: str) -> Callable[..., Value]:
    return lambda x, dim=None, *_, **__: reduced(operation, x, dim)


def _added_at(base: Value, index: Any, source: Value) -> Value:
    """As `numpy.add.at`: each entry of `base` gathers those of `source` that are meant for it, and sums them."""
    size = entries(base).size
    targets = np.arange(size).reshape(base.shape)[index]
    source = rearranged(source, lambda array: np.broadcast_to(array, targets.shape))
    order = np.argsort(targets, axis=None)
    ordered = targets.ravel()[order]
    turn = np.arange(len(order)) - np.searchsorted(ordered, ordered)
    labels = np.zeros((size, turn.max() + 1), int)
    labels[ordered, turn] = order + 1
    return base + rearranged(reduced("sum", gathered([source], labels), 1), lambda array: array.reshape(base.shape))


def _index_add(base: Value, dim: int, index: np.ndarray, source: Value, alpha: float = 1) -> Value:
    return _added_at(base, (*[slice(None)] * (dim % len(base.shape)), index), source * alpha)


def _index_put(base: Value, indices: list[Any], source: Value, accumulate: bool = False, *_: Any) -> Value:
    index = tuple(slice(None) if part is None else part for part in indices)
    if not accumulate:
        kept = np.ones(base.shape)
        kept[index] = 0
        base = where(kept, base, 0)
    return _added_at(base, index, source)


def _search(ordered: np.ndarray, x: Value, right: bool = False, side: str | None = None, **_: Any) -> Value:
    x = rearranged(x, lambda array: array[..., None])
    ordered = ordered if ordered.ndim == 1 else ordered[..., None, :]
    return reduced("sum", 1 - np.less(x, ordered) if right or side == "right" else np.less(ordered, x), -1)


RULES: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in ("exp", "log", "sqrt", "sin", "tanh", "floor", "maximum", "minimum")},
    "add": lambda a, b, alpha=1: a + b * alpha,
    "sub": lambda a, b, alpha=1: a - b * alpha,
    "rsub": lambda a, b, alpha=1: b - a * alpha,
    "mul": np.multiply,
    "div": _divided,
    "pow": _power,
    "neg": np.negative,
    "abs": np.absolute,
    "sign": _sign,
    "sgn": _sign,
    "reciprocal": lambda x: 1 / x,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "log1p": lambda x: np.log(x + 1),
    "expm1": lambda x: np.exp(x) - 1,
    "cos": lambda x: np.sin(x + math.pi / 2),
    "erf": lambda x: elementwise("erf", x),
    "relu": lambda x: np.maximum(x, 0),
    "sigmoid": _sigmoid,
    "silu": lambda x: x / (1 + np.exp(-x)),
    "gelu": _gelu,
    "_softmax": _softmax,
    "clamp": _clamp,
    "clamp_min": np.maximum,
    "clamp_max": np.minimum,
    "lt": np.less,
    "gt": lambda a, b: np.less(b, a),
    "le": lambda a, b: 1 - np.less(b, a),
    "ge": lambda a, b: 1 - np.less(a, b),
    "eq": np.equal,
    "ne": lambda a, b: 1 - np.equal(a, b),
    "isnan": lambda x: 1 - np.equal(x, x),
    **dict.fromkeys(("logical_and", "bitwise_and"), np.multiply),
    **dict.fromkeys(("logical_or", "bitwise_or"), np.maximum),
    **dict.fromkeys(("logical_not", "bitwise_not"), lambda x: 1 - x),
    "where": where,
    "masked_fill": lambda x, mask, value: where(mask, value, x),
    "clone": lambda x, **_: x,
    "copy": lambda _, source, *__: source,
    "_to_copy": _converted,
    **dict.fromkeys(("mm", "bmm"), np.matmul),
    **dict.fromkeys(("addmm", "baddbmm"), _affine),
    "mv": lambda matrix, vector: rearranged(vector, lambda array: array[None]) @ rearranged(matrix, np.transpose),
    **{name: _reduction(name) for name in ("sum", "amax", "argmax")},
    "any": _reduction("amax"),
    **dict.fromkeys(("amin", "all"), lambda x, dim=None, *_: -reduced("amax", -x, dim)),
    "argmin": lambda x, dim=None, *_: reduced("argmax", -x, dim),
    "mean": _mean,
    "var": _variance,
    "prod": _product,
    "index_add": _index_add,
    **dict.fromkeys(("index_put", "_index_put_impl"), _index_put),
    "searchsorted": _search,
}
