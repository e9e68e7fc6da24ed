"""A route takes a pack through training steps. The plain one is the definition; kernels are faster ways to it."""

import os
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from trainables.families.base import Batch, Network
from trainables.graphs import StepGraph
from trainables.layers import build_nets
from trainables.optimisers import Adam


class Route(Protocol):
    """Built from a network, an optimiser (which holds the weights) and the training rows.

    The rows are [fits, rows, fan_in + outputs + 2]: scaled inputs, scaled outputs, the label and the weight.
    """

    def advance(self, order: Tensor, rates: np.ndarray, done: int) -> Tensor:
        """Take the steps after the first `done`, and return each fit's summed L_f and L_c, [fits, 2].

        `order` is int32 [fits, steps, streams, batch_size] on the rows' device, with -1 after a short batch. `rates` is
        [fits, steps].
        """


class PlainRoute:
    """Batched products and autograd, for any family. On a GPU, a step is replayed from a CUDA graph."""

    def __init__(self, network: Network, optimiser: Adam, rows: Tensor) -> None:
        self.network, self.optimiser, self.rows = network, optimiser, rows
        settings, fits = network.settings, len(rows)
        # A graph reads and writes fixed addresses, so a step's arguments live in these.
        self.order = rows.new_zeros(fits, settings.streams, settings.batch_size, dtype=torch.int64)
        self.rate, self.sums = rows.new_zeros(fits), rows.new_zeros(fits, 2)
        self.count = rows.new_zeros((), dtype=torch.float64)
        self.graph = StepGraph() if rows.is_cuda and network.capturable else None

    def advance(self, order: Tensor, rates: np.ndarray, done: int) -> Tensor:
        all_rates = torch.as_tensor(rates, device=self.rows.device)
        self.sums.zero_()
        self.count.fill_(done)
        for step in range(order.shape[1]):
            self.order.copy_(order[:, step])
            self.rate.copy_(all_rates[:, step])
            if self.graph:
                self.graph.run(self._step)
            else:
                self._step()
        return self.sums.clone()

    def batch(self) -> Batch:
        fan_in, size = self.network.fan_in, self.order.shape[2]
        picked = self.rows[torch.arange(len(self.rows), device=self.rows.device)[:, None, None], self.order.clamp(0)]
        present = (self.order >= 0).to(picked.dtype)
        share = present / (present.sum(2, keepdim=True) * self.order.shape[1])
        draw = self.count.long() * size + torch.arange(size, device=self.rows.device)
        return Batch(
            picked[..., :fan_in], picked[..., fan_in:-2], picked[..., -2], share, share * picked[..., -1], draw
        )

    def _step(self) -> None:
        weights = self.optimiser.weights.detach().requires_grad_()
        nets = build_nets(weights, self.network.stacks, self.network.settings.activation)
        losses = torch.stack([loss for loss in self.network.losses(nets, self.batch()) if loss is not None], 1)
        (gradient,) = torch.autograd.grad(losses.sum(), weights)
        self.sums[:, : losses.shape[1]] += losses.detach()
        self.optimiser.update(gradient, self.rate, self.count.add_(1))


def fastest_route(network: Network, optimiser: Adam, rows: Tensor) -> Route:
    """Each kernel is imported only when it is wanted, since its compiler is slow to load."""
    if rows.dtype != torch.float32:
        return PlainRoute(network, optimiser, rows)
    if rows.is_cpu:
        from trainables.kernels.cpu import CpuRoute

        if CpuRoute.covers(network):
            return CpuRoute(network, optimiser, rows)
    elif rows.is_cuda and os.environ.get("HARNESS_TRITON") == "1":  # opt-in: so far it has run in the interpreter only
        from trainables.kernels.gpu import TritonRoute

        if TritonRoute.covers(network):
            return TritonRoute(network, optimiser, rows)
    return PlainRoute(network, optimiser, rows)
