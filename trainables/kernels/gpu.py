"""The route through the Triton kernel. So far it has been interpreted and compiled, but has never run on a GPU."""

from contextlib import nullcontext
from itertools import pairwise
from typing import Any, Literal

import numpy as np
import torch
import triton
from torch import Tensor

from trainables.families.base import Network
from trainables.families.clusternet import ClusterNet
from trainables.families.fcn import FCN
from trainables.kernels.coverage import Coverage
from trainables.kernels.triton_layers import ROWS, THIN, UNIT, WIDE
from trainables.kernels.triton_training import COUNTER_STRIDE, train
from trainables.optimisers import Adam
from trainables.settings import Stack

# Without `maxnreg`, ptxas stops at 128 registers for ieee products, and spills.
OPTIONS = {"num_warps": 4, "num_stages": 1, "maxnreg": 255, "enable_fp_fusion": True}
_PROGRAMS_A_PROCESSOR = 2  # as many as its registers hold
COVERAGE = Coverage(
    families=(FCN, ClusterNet),
    any_value_of={"widths", "batch_size", "weight_decay", "k", "gate_widths"},
    some_values_of={
        "activation": ["relu", "silu", "gelu", "tanh"],
        "optimizer": ["adam"],
        "gate": ["softmax", "sigmoid"],
        "allocator": ["kmeans", "partition", "regime", "random", "none"],
    },
)


class TritonRoute:
    """`precision` is that of the products: tf32x3 and ieee have float32's accuracy, and tf32 about three digits.

    `team` is the number of programs that share a fit. It changes the speed, and never the result.
    """

    covers = staticmethod(COVERAGE.includes)

    def __init__(
        self,
        network: Network,
        optimiser: Adam,
        rows: Tensor,
        precision: Literal["tf32x3", "ieee", "tf32"] = "tf32x3",
        team: int | None = None,
    ) -> None:
        if rows.dtype != torch.float32:
            raise ValueError(f"The Triton kernel trains in float32, not {rows.dtype}. Use PlainRoute.")
        self.optimiser, self.rows = optimiser, rows.contiguous()
        settings, copies = network.settings, network.stacks[0].copies
        layers, bands, units = _lay_out(network.stacks)
        sheets = triton.cdiv(settings.batch_size, ROWS.value)
        self.work = rows.new_zeros(len(rows), copies, sheets, units, UNIT.value)
        gated = isinstance(network, ClusterNet)
        self.fixed = {
            "gradients": torch.zeros_like(optimiser.weights),
            "layers": rows.new_tensor(layers, dtype=torch.int32),
            "bands": rows.new_tensor(bands, dtype=torch.int32),
            "team": team or _team(rows, copies * sheets, copies * len(bands)),
            "batch": settings.batch_size,
            "parameters": optimiser.weights.shape[1],
            "fit_entries": rows[0].numel(),
            "copies": copies,
            "units": units,
            "depth": len(network.stacks[0].shapes),
            "layer_count": len(layers),
            "band_count": len(bands),
            "ACTIVATION": settings.activation,
            "GATE": settings.gate if gated else "none",
            "LABELLED": gated and settings.allocator != "none",
            "COPIES": max(8, triton.next_power_of_2(copies)) if gated else 1,
            "PRECISION": precision,
        }

    def advance(self, order: Tensor, rates: np.ndarray, done: int) -> Tensor:
        arguments = self.arguments(order, rates, done)
        # Triton launches on the current device, wherever its arguments are.
        with torch.cuda.device(self.rows.device) if self.rows.is_cuda else nullcontext():
            train[(len(self.rows) * arguments["team"],)](**arguments, **OPTIONS)
        return arguments["sums"].sum((1, 2))

    def arguments(self, order: Tensor, rates: np.ndarray, done: int) -> dict[str, Any]:
        """All that the kernel takes for one launch."""
        optimiser, device = self.optimiser, self.rows.device
        orders = torch.as_tensor(order, dtype=torch.int32, device=device).contiguous()
        rate = torch.as_tensor(rates, dtype=torch.float64, device=device)
        count = done + 1 + torch.arange(order.shape[1], dtype=torch.float64, device=device).expand_as(rate)
        first, second = (1 / (1 - beta**count) for beta in optimiser.betas)
        share = 1 / (orders >= 0).sum((2, 3), dtype=torch.float64)
        return self.fixed | {
            "weights": optimiser.weights,
            "means": optimiser.state["mean"],
            "squares": optimiser.state["square"],
            "rows": self.rows,
            "order": orders,
            "numbers": torch.stack([share, rate * first, rate * optimiser.decay[:, None], second], 2).float(),
            "work": self.work,
            "counters": orders.new_zeros(len(order), 2, COUNTER_STRIDE.value, dtype=torch.int64),
            "sums": rate.new_zeros(*self.work.shape[:3], 2),
            "steps": order.shape[1],
        }


def _team(rows: Tensor, passes: int, updates: int) -> int:
    """A program for each sheet, so that a wide pack has few fits under way and they can stay in the L2 cache.

    A pack too small to fill the chip in that way gets up to a program for each band of weights.
    """
    processors = torch.cuda.get_device_properties(rows.device).multi_processor_count if rows.is_cuda else 1
    resident = _PROGRAMS_A_PROCESSOR * processors
    return min(resident, max(passes, min(updates, resident // len(rows))))


def _padded(size: int) -> int:
    side = THIN.value if size <= THIN.value else WIDE.value
    return triton.cdiv(size, side) * side


def _lay_out(stacks: list[Stack]) -> tuple[list[list[int]], list[tuple[int, int]], int]:
    """The kernel's tables of layers and of bands, and the number of units in a sheet."""
    layers: list[list[int]] = []
    bands: list[tuple[int, int]] = []
    units, stack_at = _padded(stacks[0].sizes[0]), 0
    for stack in stacks:
        below, matrix_at = 0, stack_at  # every stack starts from the inputs, a sheet's first units
        for number, (fan_in, fan_out) in enumerate(pairwise(stack.sizes), 1):
            bands += [(len(layers), top) for top in range(0, fan_in, WIDE.value)]
            layers.append([fan_in, fan_out, matrix_at, stack.size, below, units, int(number < len(stack.shapes))])
            below, units = units, units + _padded(fan_out)
            matrix_at += (fan_in + 1) * fan_out
        stack_at += stack.copies * stack.size
    return layers, bands, units
