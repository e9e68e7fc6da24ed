"""One plain PyTorch fit, written well: tensor slicing, fused Adam, and one backward pass for both losses."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

_ACTIVATIONS = {"relu": nn.ReLU, "silu": nn.SiLU, "tanh": nn.Tanh, "gelu": nn.GELU}


class Surrogate(nn.Module):
    """A ClusterNet, or an FCN if k is 0."""

    def __init__(self, inputs: int, widths: tuple[int, ...], outputs: int, k: int, activation: str) -> None:
        super().__init__()

        def network(*sizes: int) -> nn.Module:
            layers = [part for a, b in pairwise(sizes) for part in (nn.Linear(a, b), _ACTIVATIONS[activation]())]
            return nn.Sequential(*layers[:-1])

        self.experts = nn.ModuleList(network(inputs, *widths, outputs) for _ in range(max(k, 1)))
        self.gates = nn.ModuleList(network(inputs, 5, 1) for _ in range(k))

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor | None]:
        if not self.gates:
            return self.experts[0](x), None
        logits = torch.cat([gate(x) for gate in self.gates], 1)
        f = torch.stack([expert(x) for expert in self.experts], 1)
        return (f * logits.detach().softmax(1)[..., None]).sum(1), logits


def epoch(
    model: Surrogate,
    optimiser: torch.optim.Optimizer,
    x: Tensor,
    y: Tensor,
    labels: Tensor,
    batch: int,
    schedule: torch.optim.lr_scheduler.LRScheduler | None = None,
) -> int:
    batches = torch.randperm(len(x), device=x.device).split(batch)
    for rows in batches:
        predicted, logits = model(x[rows])
        loss = functional.mse_loss(predicted, y[rows])
        optimiser.zero_grad()
        (loss if logits is None else loss + functional.cross_entropy(logits, labels[rows])).backward()
        optimiser.step()
        if schedule:
            schedule.step()
    return len(batches)
