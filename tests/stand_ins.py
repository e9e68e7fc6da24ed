"""Two ways to test the GPU route with no GPU: a device that holds no values, and a CUDA graph that runs on a core."""

from contextlib import contextmanager, nullcontext
from types import SimpleNamespace

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

aten = torch.ops.aten
INDEXING = (aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_)
SYNCS = (aten._local_scalar_dense, aten.nonzero, aten.masked_select, aten.equal, aten._unique2, aten._linalg_eigh)


def tensors_in(*values):
    return [leaf for leaf in tree_leaves(values) if isinstance(leaf, torch.Tensor)]


class OneDevice(TorchDispatchMode):
    """Makes the `meta` device as strict as CUDA: only copies, indices and single numbers may come from the host.

    What is read back from it is all ones.
    """

    def __torch_dispatch__(self, operation, types, arguments=(), keywords=None):
        keywords, kind = keywords or {}, operation.overloadpacket
        if kind is aten._to_copy and arguments[0].is_meta and keywords.get("device") == torch.device("cpu"):
            return torch.ones(arguments[0].shape, dtype=keywords.get("dtype") or arguments[0].dtype)
        if kind is aten._local_scalar_dense and arguments[0].is_meta:
            return torch.ones((), dtype=arguments[0].dtype).item()
        checked = (arguments[0], arguments[2:]) if kind in INDEXING and arguments[0].is_meta else (arguments, keywords)
        devices = {tensor.device for tensor in tensors_in(checked) if tensor.dim() or tensor.is_meta}
        if len(devices) > 1 and kind is not aten.copy_:
            raise RuntimeError(f"{operation} mixes devices")
        return operation(*arguments, **keywords)


class RecordedGraph(TorchDispatchMode):
    """As in a CUDA graph, capture changes nothing, and replay repeats the bare operations on the same memory."""

    def __init__(self):
        super().__init__()
        self.operations, self.overwritten, self.replays = [], [], 0

    def __torch_dispatch__(self, operation, types, arguments=(), keywords=None):
        keywords, kind = keywords or {}, operation.overloadpacket
        if kind in SYNCS or (kind in INDEXING and any(i.dtype == torch.bool for i in tensors_in(arguments[1]))):
            raise RuntimeError(f"{operation} synchronises during capture")
        if kind is aten.lift_fresh:
            raise RuntimeError("a constant comes from the host during capture")
        if operation._schema.is_mutable:
            target = keywords.get("out", arguments[0])
            self.overwritten.append((target, target.clone()))
        result = operation(*arguments, **keywords)
        if not operation.is_view:
            self.operations.append((operation, arguments, keywords, result))
        return result

    @contextmanager
    def capture(self, stream):
        try:
            with self:
                yield
        finally:
            for target, before in reversed(self.overwritten):
                target.detach().copy_(before)

    @torch.no_grad()
    def replay(self):
        self.replays += 1
        for operation, arguments, keywords, result in self.operations:
            for kept, fresh in zip(tensors_in(result), tensors_in(operation(*arguments, **keywords)), strict=True):
                kept.detach().copy_(fresh)


def record_graphs_on_the_cpu(monkeypatch):
    stream = SimpleNamespace(wait_stream=lambda other: None)
    monkeypatch.setattr(torch.cuda, "CUDAGraph", RecordedGraph)
    monkeypatch.setattr(torch.cuda, "graph", RecordedGraph.capture)
    monkeypatch.setattr(torch.cuda, "current_stream", lambda: stream)
    monkeypatch.setattr(torch.cuda, "default_stream", lambda: None)
    monkeypatch.setattr(torch.cuda, "stream", nullcontext)
