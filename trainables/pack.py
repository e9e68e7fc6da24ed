"""The pack: many fits of one shape, trained as one tensor program."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from trainables.batches import BatchOrder, learning_rates
from trainables.families.base import Network
from trainables.layers import build_nets, initial_weights
from trainables.member import Member
from trainables.model import make_outcome
from trainables.optimisers import OPTIMISERS, Adam
from trainables.routes import Route, fastest_route
from trainables.settings import NetworkSettings
from trainables.task import Arrays, Outcome, Task

_ORDER_ENTRIES = 2**22  # the most row numbers drawn at a time
_DIAGNOSED_ROWS = 8192


def evaluation_steps(total: int) -> np.ndarray:
    """The step counts at which a fit is scored on its validation rows: every 1/8 to 1/64 of its training."""
    count = 8 * int(np.clip(total // 2500, 1, 8))
    return np.unique(-(-total * np.arange(1, count + 1) // count))


class Pack:
    """Fits with the same `pack_key` and number of steps. Each has its own seed, rows, allocation and learning rate."""

    def __init__(
        self,
        tasks: Sequence[Task[NetworkSettings]],
        device: str = "cpu",
        dtype: torch.dtype = torch.float32,
        route: Callable[[Network, Adam, Tensor], Route] = fastest_route,
    ) -> None:
        settings, first = tasks[0].settings, tasks[0].train
        if len({(task.settings.pack_key(), task.settings.total_steps(len(task.train))) for task in tasks}) > 1:
            raise ValueError("The fits of one pack must have the same shape and the same number of steps.")
        self.tasks, self.step, self.steps = tasks, 0, settings.total_steps(len(first))
        outputs = len(settings.served(first.outputs))
        self.network: Network = settings.implementation()(settings, len(first.features), outputs)
        self.members = [Member(task, self.network, dtype) for task in tasks]

        def stacked(parts: list[Tensor]) -> Tensor:
            return pad_sequence(parts, batch_first=True).to(device, dtype)

        self.rows = stacked([member.rows for member in self.members])
        for member, rows in zip(self.members, self.rows, strict=True):
            member.rows = rows[: len(member.rows)]  # one copy of a large table is enough
        self.watched_x = stacked([member.watched_x for member in self.members])[:, None]
        self.fixed = {key: stacked([torch.tensor(m.fixed[key]) for m in self.members]) for key in self.members[0].fixed}
        self.orders, numbers = _batch_orders(self.members, [task.seed for task in tasks])
        self.order_numbers = torch.tensor(numbers, device=device)

        self.weights = stacked([torch.tensor(initial_weights(self.network.stacks, task.seed)) for task in tasks])
        decay = self.weights.new_tensor([task.settings.weight_decay for task in tasks])
        self.optimiser = OPTIMISERS[settings.optimizer](self.weights, self.network.stacks, decay)
        self.route = route(self.network, self.optimiser, self.rows)

        self.evaluations = evaluation_steps(self.steps)
        self.best = self.weights.clone()
        self.loss_sums = torch.zeros(len(tasks), 2, dtype=torch.float64, device=device)
        self.curves = torch.full((len(tasks), len(self.evaluations), 3), torch.nan, dtype=torch.float64)

    def train(self, until: int | None = None) -> None:
        """Train up to step `until`, or to the end. Where the training is cut makes no difference to its result."""
        until = self.steps if until is None else min(until, self.steps)
        settings = self.network.settings
        stride = max(1, _ORDER_ENTRIES // (len(self.members) * settings.streams * settings.batch_size))
        while self.step < until:
            point = int(np.searchsorted(self.evaluations, self.step, side="right"))
            if point and not self.curves[:, point - 1, 2].isfinite().any():
                self.step = until  # every fit has diverged
                return
            refresh = self.optimiser.next_refresh(self.step)
            stop = min(until, int(self.evaluations[point]), self.step + stride, refresh or until)
            self._advance(stop)
            if stop == refresh:
                self.optimiser.refresh()
            if stop == self.evaluations[point]:
                self._evaluate(point)

    def _advance(self, stop: int) -> None:
        drawn = torch.from_numpy(np.stack([order.take(self.step, stop) for order in self.orders]))
        order = drawn.to(self.weights.device)[self.order_numbers].transpose(1, 2)
        rates = np.stack([learning_rates(member.settings, self.step, stop, self.steps) for member in self.members])
        self.loss_sums += self.route.advance(order, rates, self.step)
        self.step = stop

    def _predict_watched(self) -> Tensor:
        stacks, activation = self.network.stacks, self.network.settings.activation
        # A core is fastest on one fit at a time, whose activations fit its cache.
        units = self.watched_x.shape[2] * max(stack.copies * max(stack.sizes) for stack in stacks)
        size = max(1, (2**17 if self.weights.is_cpu else 2**25) // units)
        parts = []
        for start in range(0, len(self.members), size):
            at = slice(start, start + size)
            fixed = {name: values[at] for name, values in self.fixed.items()}
            parts.append(
                self.network.predict(build_nets(self.weights[at], stacks, activation), self.watched_x[at], fixed)
            )
        return torch.cat(parts).cpu()

    def _evaluate(self, point: int) -> None:
        predictions = zip(self.members, self._predict_watched(), strict=True)
        errors = self.curves.new_tensor([member.validation_error(predicted) for member, predicted in predictions])
        earlier = self.curves[:, :, 2].nan_to_num(torch.inf, torch.inf).amin(1)
        improved = (errors < earlier).to(self.weights.device)
        self.best.copy_(torch.where(improved[:, None], self.weights, self.best))
        self.curves[:, point, :2] = self.loss_sums.cpu() / (self.step - (self.evaluations[point - 1] if point else 0))
        self.curves[:, point, 2] = errors
        self.loss_sums.zero_()

    def _state(self) -> dict[str, Tensor]:
        progress = {"weights": self.weights, "best": self.best, "loss_sums": self.loss_sums, "curve": self.curves}
        return progress | self.optimiser.state

    def checkpoint(self, fit: int) -> Arrays:
        """All that one fit needs to go on from this step, in this pack or in any other."""
        return {name: values[fit].cpu().numpy().copy() for name, values in self._state().items()}

    def restore(self, step: int, checkpoints: Sequence[Arrays]) -> None:
        self.step = step
        for name, values in self._state().items():
            values.copy_(torch.tensor(np.stack([checkpoint[name] for checkpoint in checkpoints])))

    def outcome(self, fit: int) -> Outcome:
        member, reached = self.members[fit], self.evaluations <= self.step
        curve = np.column_stack([self.evaluations, self.curves[fit].numpy()])[reached]
        weights = self.best if member.settings.keep == "best" and len(curve) else self.weights
        diverged = not bool(self.weights[fit].isfinite().all()) or not np.isfinite(curve).all()
        if self.step == self.steps and not diverged and member.error_of_mean > 0:
            error = curve[:, 3].min() if weights is self.best else curve[-1, 3]
            diverged = bool(error > self.network.divergence_ratio * member.error_of_mean)
        arrays = {"weights": weights[fit].cpu().numpy().copy(), **member.fixed, **member.transforms.arrays}
        outcome = make_outcome(self.tasks[fit], arrays, weights.shape[1], self._figures(member.rows, weights[fit]))
        return replace(outcome, diverged=diverged, curve=curve)

    def _figures(self, rows: Tensor, weights: Tensor) -> dict[str, float]:
        network, rows = self.network, rows[:: -(-len(rows) // _DIAGNOSED_ROWS)]
        nets = build_nets(weights[None], network.stacks, network.settings.activation)
        return network.diagnose(nets, rows[None, None, :, : network.fan_in], rows[:, -2])


def _batch_orders(members: list[Member], seeds: list[int]) -> tuple[list[BatchOrder], list[list[int]]]:
    """The distinct orders, and which of them each stream of each fit follows. Each is then drawn only once."""
    numbers: dict[tuple[int, bytes], int] = {}
    followed = [
        [numbers.setdefault((seed, pool.astype(np.int32).tobytes()), len(numbers)) for pool in member.pools]
        for member, seed in zip(members, seeds, strict=True)
    ]
    size = members[0].settings.batch_size
    return [BatchOrder(np.frombuffer(pool, np.int32), size, seed) for seed, pool in numbers], followed
