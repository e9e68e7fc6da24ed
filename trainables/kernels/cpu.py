"""The route through the CPU kernels. Fits take turns, many steps at a time, so that each stays in the core's cache."""

import ctypes
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor

from trainables.families.base import Network
from trainables.families.cgan import CGAN, NOISE_DRAWS, noise_bank
from trainables.families.clusternet import ClusterNet
from trainables.families.fcn import FCN
from trainables.families.field_net import FieldNet
from trainables.families.gradient_fcn import GradientFCN
from trainables.families.local import LocalExperts
from trainables.kernels import cpu_families as fields
from trainables.kernels import cpu_layers as layers
from trainables.kernels import cpu_training as training
from trainables.kernels.compiling import compiled
from trainables.kernels.coverage import Coverage
from trainables.kernels.cpu_layers import STRIDE
from trainables.optimisers import Adam, Soap

_GRADIENTS: dict[type, Callable[..., None]] = {
    FCN: fields.separate,
    FieldNet: fields.separate,
    GradientFCN: fields.separate,
    LocalExperts: fields.separate,
    ClusterNet: fields.mixture,
    CGAN: fields.adversarial,
}
_UPDATES = {"adam": training.adam, "soap": training.soap}
_ACTIVATIONS = {"relu": layers.RELU, "silu": layers.SILU, "gelu": layers.GELU, "tanh": layers.TANH}
_TRAIN = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 11, ctypes.c_int64, ctypes.c_int64, ctypes.c_void_p)
COVERAGE = Coverage(
    families=_GRADIENTS,
    any_value_of={"widths", "batch_size", "weight_decay", "k", "gate_widths", "generator_inputs"},
    some_values_of={
        "activation": list(_ACTIVATIONS),
        "optimizer": list(_UPDATES),
        "gate": ["softmax", "sigmoid"],
        "allocator": ["kmeans", "partition", "regime", "random", "none"],
    },
)


class CpuRoute:
    covers = staticmethod(COVERAGE.includes)

    def __init__(self, network: Network, optimiser: Adam, rows: Tensor) -> None:
        self.optimiser, self.rows = optimiser, rows
        self.train, self.find_gradient, self.update = kernels_for(network)
        self.plan, self.work = _lay_out(network)
        self.gradient = torch.zeros(optimiser.weights.shape[1])
        side = max(max(stack.sizes) for stack in network.stacks) + 16
        self.spare = [torch.zeros(side * side) for _ in range(3 if isinstance(optimiser, Soap) else 0)]

    def advance(self, order: Tensor, rates: np.ndarray, done: int) -> Tensor:
        optimiser, losses = self.optimiser, torch.zeros(len(order), 2, dtype=torch.float64)
        order, rates = order.contiguous(), np.ascontiguousarray(rates, np.float64)
        with _denormals_flushed():
            for fit, decay in enumerate(optimiser.decay.tolist()):
                arrays = [values[fit] for values in optimiser.state.values()] + self.spare
                state = np.array([array.data_ptr() for array in arrays], np.uintp)
                numbers = np.array([0, decay, *optimiser.betas, optimiser.epsilon, Soap.memory, 0, 0])
                buffers = [self.plan, optimiser.weights[fit], self.gradient, self.work, state, numbers, self.rows[fit]]
                addresses = map(_address, [*buffers, order[fit], rates[fit]])
                self.train(self.find_gradient, self.update, *addresses, done, order.shape[1], _address(losses[fit]))
        return losses


def kernels_for(network: Network) -> tuple[Callable[..., None], int, int]:
    """The training loop, and the addresses of the gradient and the update that it calls."""
    return (
        _TRAIN(compiled(training.train, training.TRAIN).address),
        compiled(_GRADIENTS[type(network)], training.GRADIENT).address,
        compiled(_UPDATES[network.settings.optimizer], training.UPDATE).address,
    )


@contextmanager
def _denormals_flushed() -> Iterator[None]:
    """A dead unit's moments decay into denormal numbers, which are very slow."""
    were_flushed = sys.float_info.min / 2 == 0  # torch has no getter
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(were_flushed)


def _address(array: Any) -> int:
    return array.data_ptr() if isinstance(array, Tensor) else array.ctypes.data


def _lay_out(network: Network) -> tuple[np.ndarray, Tensor]:
    """The plan that describes the network to the kernels, and the workspace that the plan divides up."""
    settings, stacks, end = network.settings, network.stacks, 0

    def reserve(rows: int) -> int:
        nonlocal end
        end += rows * STRIDE
        return end - rows * STRIDE

    reserve(network.fan_in + network.outputs + 4)
    widest = max(max(stack.sizes) for stack in stacks)
    plan = np.zeros(fields.FIRST_STACK + len(stacks) * fields.STACK_FIELDS, np.int64)
    plan[fields.SCRATCH_AT] = reserve(2 * widest + stacks[0].copies + 3)
    spare = reserve(2 * widest)
    for stack, entry in zip(stacks, plan[fields.FIRST_STACK :].reshape(len(stacks), -1), strict=True):
        units = sum(size + 1 for size in stack.sizes[1:])
        entry[layers.WEIGHTS_AT], entry[layers.COPY_SIZE] = plan[fields.PARAMETERS], stack.size
        plan[fields.PARAMETERS] += stack.copies * stack.size
        entry[layers.UNITS_AT], entry[layers.COPY_UNITS] = reserve(stack.copies * units), units * STRIDE
        if settings.activation != "relu":
            entry[layers.SLOPES_OFFSET] = reserve(stack.copies * units) - entry[layers.UNITS_AT]
        entry[layers.SPARE_AT], entry[layers.SPARE_SIZE] = spare, widest * STRIDE
        entry[layers.ACTIVATION], entry[layers.LAYERS] = _ACTIVATIONS[settings.activation], len(stack.shapes)
        entry[layers.SIZES : layers.SIZES + len(stack.sizes)] = stack.sizes
    plan[fields.FAN_IN], plan[fields.OUTPUTS] = network.fan_in, network.outputs
    plan[fields.STREAMS], plan[fields.BATCH] = settings.streams, settings.batch_size
    plan[fields.COPIES], plan[fields.STACKS] = stacks[0].copies, len(stacks)
    work = torch.ones(end)  # the bias rows are never written, so they stay 1
    if isinstance(network, ClusterNet):
        plan[fields.SIGMOID], plan[fields.LABELLED] = settings.gate == "sigmoid", settings.allocator != "none"
    if isinstance(network, CGAN):
        plan[fields.NOISE_AT], plan[fields.NOISE_DRAWS] = end, NOISE_DRAWS
        bank = noise_bank(network.noise_size)
        work = torch.cat([work, torch.cat([bank, bank[:STRIDE]]).T.flatten()])  # wrapped, so any chunk is contiguous
    return plan, work
