"""Run a torch function on one row, and record its arithmetic as a graph."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.lib.stride_tricks import as_strided
from torch import Tensor, nn
from torch._decomp import decomposition_table
from torch.utils._python_dispatch import TorchDispatchMode

from harness.surrogate.graph.arrays import Traced, Value, as_graph, entries, gathered, looked_up, new_value, rearranged
from harness.surrogate.graph.rules import MOVES, NO_ARITHMETIC, RULES
from harness.surrogate.graph.runtime import Graph

MOST_ROWS = 32  # on so few rows, a family's shapes and branches must not depend on their values


class Untraceable(Exception):
    """Its argument is the torch operation that a graph has no steps for."""


def trace_prediction(module: nn.Module, row: np.ndarray) -> Graph:
    """[features] to [outputs]."""
    with torch.inference_mode(False), torch.no_grad():
        return _trace(lambda x: module(x)[0], row)


def trace_jacobian(module: nn.Module, row: np.ndarray, outputs: int) -> Graph:
    """[features] to [outputs, features]. The row is copied for each output, so that one backward pass serves many."""

    def slopes(x: Tensor, seeds: Tensor) -> Tensor:
        copies = x.expand(len(seeds), -1).clone().requires_grad_()
        return torch.autograd.grad((module(copies) * seeds).sum(), copies)[0]

    with torch.inference_mode(False), torch.enable_grad():
        blocks = torch.eye(outputs, dtype=torch.float64).split(MOST_ROWS)
        return _trace(lambda x: torch.cat([slopes(x, seeds) for seeds in blocks]), row)


def _trace(function: Callable[[Tensor], Tensor], row: np.ndarray) -> Graph:
    x, start, recorder = torch.tensor(row[None]), new_value("input", (), row.shape), _Recorder()
    recorder.write(x, start)
    with recorder:
        y = function(x)
    return as_graph(start, recorder.read(y), tuple(y.shape))


class _Recorder(TorchDispatchMode):
    """It follows memory, not tensors, so views need no rules. Whatever does not depend on the row is a constant."""

    def __init__(self) -> None:
        super().__init__()
        self.memory: dict[int, Traced] = {}  # by a storage's address: what each of its entries holds
        self.kept: list[Tensor] = []  # so that no address is used twice

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or torch imports its compiler, which takes a second

    def follows(self, argument: Any) -> bool:
        if isinstance(argument, list | tuple):
            return any(map(self.follows, argument))
        return isinstance(argument, Tensor) and argument.untyped_storage().data_ptr() in self.memory

    def read(self, argument: Any) -> Value:
        if isinstance(argument, list | tuple):
            return [*map(self.read, argument)]
        if not isinstance(argument, Tensor):
            return argument
        held = self.memory.get(argument.untyped_storage().data_ptr())
        return argument.numpy(force=True) if held is None else held.at(_view(held.positions, argument))

    def write(self, tensor: Tensor, value: Value) -> None:
        storage, size = tensor.untyped_storage(), tensor.numel()
        stored = storage.nbytes() // tensor.element_size()
        value = rearranged(value, lambda a: a.ravel() if a.size == size else np.broadcast_to(a, tensor.shape).ravel())
        if not (tensor.is_contiguous() and size == stored):
            labels = size + 1 + np.arange(stored)
            _view(labels, tensor)[...] = 1 + np.arange(size).reshape(tensor.shape)
            value = gathered([value, self.read(tensor.as_strided([stored], [1], 0))], labels)
        self.kept.append(tensor)
        if isinstance(value, Traced) and size:
            self.memory[storage.data_ptr()] = value
        else:
            self.memory.pop(storage.data_ptr(), None)

    def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, name = kwargs or {}, operation.overloadpacket.__name__.removesuffix("_")
        if operation.is_view or name in NO_ARITHMETIC or not self.follows([*args, *kwargs.values()]):
            return operation(*args, **kwargs)
        if name not in MOVES and name not in RULES:
            if operation not in decomposition_table or name == "_local_scalar_dense":  # that is .item()
                raise Untraceable(operation)
            with self:
                return decomposition_table[operation](*args, **kwargs)
        try:
            if name in MOVES:
                value = self._moved(operation, name, args, kwargs)
            else:
                value = RULES[name](*self.read(args), **{key: self.read(given) for key, given in kwargs.items()})
        except (TypeError, LookupError, ValueError, AttributeError) as error:  # a form that the rule does not cover
            raise Untraceable(operation) from error
        result = operation(*args, **kwargs)
        self.write(result, value)
        return result

    def _moved(self, operation: Any, name: str, args: Any, kwargs: Any) -> Value:
        """Torch itself moves a label for each entry, which shows where the entries go."""
        sources: list[Value] = []
        indices: list[Tensor] = []

        def labelled(argument: Any, index: int) -> Any:
            if isinstance(argument, list | tuple):
                return [labelled(part, index) for part in argument]
            if isinstance(argument, Tensor) and (
                argument.is_floating_point() or not sources or name in ("cat", "stack")
            ):
                start = 1 + sum(entries(source).size for source in sources)
                sources.append(self.read(argument))
                return torch.arange(start, start + argument.numel()).reshape(argument.shape)
            if self.follows(argument):
                indices.append(argument)
                return torch.full_like(argument, index)
            return argument

        def labels(index: int) -> np.ndarray:
            del sources[:], indices[:]
            return operation(*labelled(args, index), **kwargs).numpy()

        first = labels(0)
        if not indices:
            return gathered(sources, first)
        if len(indices) > 1 or indices[0].dtype == torch.bool or isinstance(sources[0], Traced):
            raise Untraceable(operation)
        # A stored table, at an index that depends on the row. Moving the index by 1 shows its stride.
        after = (None,) * _axes_after_index(name, *args)
        index = rearranged(self.read(indices[0]), lambda array: array[(..., *after)])
        return looked_up(entries(sources[0]), index * (labels(1) - first) + (first - 1))


def _axes_after_index(name: str, table: Tensor, place: Any, *_: Any) -> int:
    if name == "index":
        return table.ndim - len(place)
    return table.ndim - 1 - place % table.ndim if name == "index_select" else int(name == "embedding")


def _view(flat: np.ndarray, tensor: Tensor) -> np.ndarray:
    """The entries of `flat` that `tensor` would see, were that its storage."""
    start = int(tensor.storage_offset())
    if tensor.is_contiguous():
        return flat[start : start + tensor.numel()].reshape(tensor.shape)
    return as_strided(flat[start:], tensor.shape, [stride * flat.strides[0] for stride in tensor.stride()])
