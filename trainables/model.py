"""A trained fit as one torch module, in physical units. Prediction, Jacobians and ONNX all follow from it."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from trainables.families.base import Estimator, Network, as_tensors
from trainables.layers import Net, build_nets, with_periodic
from trainables.scaling import Scaling
from trainables.settings import Settings
from trainables.task import Arrays, Outcome, Task

CHUNK_ENTRIES = 2**16  # rows times units, or times a kernel's centres: a chunk's activations stay in the cache


class Model(nn.Module):
    """float64 [rows, features] to float64 [rows, outputs]. Networks compute in float32 unless `.double()` is called."""

    def __init__(self, settings: Settings, arrays: Arrays) -> None:
        super().__init__()
        self.inputs, self.outputs = Scaling(arrays["input_scaling"]), Scaling(arrays["output_scaling"])
        family = settings.implementation()(settings, len(self.inputs.span), len(self.outputs.span))
        # In the layout of a saved file, so that saving a fit does not change its rounding.
        own = as_tensors({n: np.asarray(a, order="C") for n, a in arrays.items() if not n.endswith("put_scaling")})
        self.core = NetworkCore(family, own) if isinstance(family, Network) else family.module(own)
        widest = max((size for values in [*self.buffers(), *self.parameters()] for size in values.shape), default=1)
        self.chunk_rows = min(max(CHUNK_ENTRIES // widest, 32), 2048)

    def forward(self, x: Tensor) -> Tensor:
        return self.outputs.invert(self.core(self.inputs(x)))

    def _chunks(self, x: np.ndarray) -> Sequence[Tensor]:
        rows = torch.from_numpy(np.array(x, order="C")).to(self.inputs.span.device)
        return rows.split(self.chunk_rows) if len(x) > self.chunk_rows else [rows]

    @torch.inference_mode()
    def predict(self, x: np.ndarray) -> np.ndarray:
        # Filled in place: small results kept between large temporaries would fragment the heap.
        y = np.empty((len(x), len(self.outputs.span)))
        for n, chunk in enumerate(self._chunks(x)):
            y[n * self.chunk_rows : (n + 1) * self.chunk_rows] = self(chunk).cpu().numpy()
        return y

    @torch.inference_mode(False)
    @torch.enable_grad()
    def jacobian(self, x: np.ndarray) -> np.ndarray:
        """[rows, outputs, features]. Rows are independent, so one backward pass an output serves them all."""
        slopes = np.empty((len(x), len(self.outputs.span), x.shape[1]))
        for n, chunk in enumerate(self._chunks(x)):
            for output, total in enumerate(self(chunk.requires_grad_()).sum(0)):
                slope = torch.autograd.grad(total, chunk, retain_graph=True)[0]
                slopes[n * self.chunk_rows : (n + 1) * self.chunk_rows, output] = slope.cpu().numpy()
        return slopes


class NetworkCore(nn.Module):
    """One fit of a network family, on scaled values."""

    def __init__(self, network: Network, arrays: dict[str, Tensor]) -> None:
        super().__init__()
        self.network, self.fixed = network, [name for name in arrays if name != "weights"]
        for name in self.fixed:
            self.register_buffer(name, arrays[name][None])
        self.names: list[list[tuple[str, str]]] = []
        for stack, net in enumerate(build_nets(arrays["weights"][None], network.stacks, network.settings.activation)):
            self.names.append([(f"weight_{stack}_{n}", f"bias_{stack}_{n}") for n in range(len(net.layers))])
            for names, layer in zip(self.names[-1], net.layers, strict=True):
                for name, values in zip(names, layer, strict=True):
                    self.register_buffer(name, values.clone(memory_format=torch.contiguous_format))

    def nets(self) -> list[Net]:
        activation = self.network.settings.activation
        return [
            Net([(getattr(self, weight), getattr(self, bias)) for weight, bias in names], stack.copies, activation)
            for names, stack in zip(self.names, self.network.stacks, strict=True)
        ]

    def encode(self, x: Tensor) -> Tensor:
        """Scaled [rows, features] as the networks take them, [1, 1, rows, fan_in]."""
        return with_periodic(x.to(self.weight_0_0.dtype), self.network.settings.periodic)[None, None]  # type: ignore[arg-type]

    def forward(self, x: Tensor) -> Tensor:
        return self.network.predict(self.nets(), self.encode(x), {name: getattr(self, name) for name in self.fixed})[0]


def learn_scalings(task: Task) -> tuple[Scaling, Scaling]:
    settings = task.settings
    return Scaling.learn(task.train.x, settings.input_scale), Scaling.learn(task.train.y, settings.output_scale)


def with_scalings(arrays: Arrays, inputs: Scaling, outputs: Scaling) -> Arrays:
    return {**arrays, "input_scaling": inputs.stored, "output_scaling": outputs.stored}


def fit_estimator(task: Task) -> Outcome:
    inputs, outputs = learn_scalings(task)
    estimator: Estimator = task.settings.implementation()(task.settings, len(inputs.span), len(outputs.span))
    arrays = estimator.fit(inputs.scale(task.train.x), outputs.scale(task.train.y), task.seed)
    return Outcome(with_scalings(arrays, inputs, outputs), estimator.parameters(arrays))
