"""A trained fit as one torch module, in physical units. Prediction, Jacobians and ONNX all follow from it."""

import numpy as np
import torch
from torch import Tensor, nn

from trainables.families.base import Estimator, Network, as_tensors
from trainables.layers import Net, build_nets, with_periodic
from trainables.scaling import Scaling
from trainables.settings import Settings
from trainables.task import Arrays, Outcome, Task

CHUNK_ROWS = 2048  # a chunk's activations stay in the cache


class Model(nn.Module):
    """float64 [rows, features] to float64 [rows, outputs]. Networks compute in float32 unless `.double()` is called."""

    def __init__(self, settings: Settings, arrays: Arrays) -> None:
        super().__init__()
        self.inputs, self.outputs = Scaling(arrays["input_scaling"]), Scaling(arrays["output_scaling"])
        family = settings.implementation()(settings, len(self.inputs.span), len(self.outputs.span))
        own = as_tensors({name: array for name, array in arrays.items() if not name.endswith("put_scaling")})
        self.core = NetworkCore(family, own) if isinstance(family, Network) else family.module(own)

    def forward(self, x: Tensor) -> Tensor:
        return self.outputs.invert(self.core(self.inputs(x)))

    @torch.inference_mode()
    def predict(self, x: np.ndarray) -> np.ndarray:
        chunks = torch.tensor(x, device=self.inputs.span.device).split(CHUNK_ROWS)
        return torch.cat([self(chunk) for chunk in chunks]).cpu().numpy()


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
