"""Replaying a training step from a CUDA graph, where that gives what running the step would."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode  # the path that torch's own manual gives

_WARM_UP_STEPS = 3
_INDEXING = ("aten::index", "aten::index_put", "aten::index_put_", "aten::_index_put_impl_")
_log = logging.getLogger(__name__)


class StepGraph:
    """Takes three real steps, then captures one and replays it. A step that cannot be captured is run as it is."""

    def __init__(self) -> None:
        self.graph: torch.cuda.CUDAGraph | None = None
        self.obstacle: str | None = None  # why there will be no graph
        self.traces: list[Trace] = []

    def run(self, step: Callable[[], None]) -> None:
        if len(self.traces) < _WARM_UP_STEPS:
            with _capturing_stream(), Trace() as trace:
                step()
            self.traces.append(trace)
            return
        if self.graph is None and self.obstacle is None:
            self.obstacle = self._foreseen_obstacle() or self._capture(step)
            if self.obstacle:
                _log.warning("Training without a CUDA graph, which is slower: the step %s.", self.obstacle)
        if self.graph is None:
            step()
        else:
            self.graph.replay()

    def _foreseen_obstacle(self) -> str | None:
        """Found before capturing, since a capture that fails can leave CUDA's state unusable."""
        _, second, third = self.traces  # the first step may fill caches
        changes = "changes from one time to the next" if second.calls != third.calls else None
        return second.obstacle or third.obstacle or changes

    def _capture(self, step: Callable[[], None]) -> str | None:
        graph = torch.cuda.CUDAGraph()
        try:
            with _capturing_stream() as stream, torch.cuda.graph(graph, stream=stream):
                step()
        except torch.OutOfMemoryError:
            raise
        except RuntimeError as error:
            return f"could not be captured ({str(error).splitlines()[0]})"
        self.graph = graph
        return None


class Trace(TorchDispatchMode):
    """Notes each operation with its constants, and anything about it that a graph could not replay."""

    def __init__(self) -> None:
        super().__init__()
        self.calls: list[str] = []
        self.obstacle: str | None = None

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or torch imports its compiler, which takes seconds, only to turn it off

    def __torch_dispatch__(self, operation: Any, types: Any, arguments: Any = (), keywords: Any = None) -> Any:
        result = operation(*arguments, **(keywords or {}))
        given = list(_leaves([*arguments, *(keywords or {}).values()]))
        self.calls.append(repr([operation, *(each.shape if isinstance(each, Tensor) else each for each in given)]))
        tensors = [each for each in [*given, *_leaves([result])] if isinstance(each, Tensor)]
        if operation is torch.ops.aten.lift_fresh.default or len({each.device for each in tensors if each.dim()}) > 1:
            self.obstacle = f"moves values between the host and the device ({operation})"
        elif _waits_for_values(operation, arguments):
            self.obstacle = f"waits for values on the device ({operation})"
        return result


def _leaves(values: Any) -> Iterator[Any]:
    for value in values:
        yield from _leaves(value) if isinstance(value, list | tuple) else [value]


def _waits_for_values(operation: Any, arguments: Any) -> bool:
    if operation.name().split(".")[0] in _INDEXING:
        return any(index is not None and index.dtype == torch.bool for index in arguments[1])
    by_tag = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & set(operation.tags)
    return bool(by_tag) or operation.name() in ("aten::_linalg_check_errors", "aten::_linalg_eigh", "aten::_linalg_svd")


@contextmanager
def _capturing_stream() -> Iterator["torch.cuda.Stream"]:
    """The caller's stream, so that packs on different streams share no cuBLAS workspace. The default cannot capture."""
    current = torch.cuda.current_stream()
    stream = _side_stream(current.device) if current == torch.cuda.default_stream() else current
    stream.wait_stream(current)
    with torch.cuda.stream(stream):
        yield stream
    current.wait_stream(stream)


@cache
def _side_stream(device: torch.device) -> "torch.cuda.Stream":
    """One for each device, since every stream keeps a cuBLAS workspace."""
    return torch.cuda.Stream(device)
