"""The fits that wait for a worker, and how many of them go into the next pack."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from harness.study.plan import Fit, Plan
from trainables.settings import NetworkSettings

_SHORTEST, _LONGEST = 1.5, 20.0  # nominal seconds of a core's pack: a trial has a price, and a kill loses a pack
_CORE_MEMORY, _WIDEST = 1.5e9, 1024


@dataclass
class Job:
    fit: Fit
    start: int = 0
    stop: int | None = None
    failures: int = 0
    widest: int = _WIDEST  # halved each time that a pack of it fails

    @property
    def cost(self) -> float:
        steps = getattr(self.fit.config.settings, "steps", None)
        return self.fit.config.cost * (((self.stop or steps) - self.start) / steps if steps else 1)

    @property
    def kind(self) -> tuple[Any, ...]:
        """Jobs of one kind can share a pack."""
        config = self.fit.config
        shape = config.settings.pack_key() if isinstance(config.settings, NetworkSettings) else config.key
        return config.condition, shape, self.fit.refit, self.start, self.stop, self.widest


class Queue:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.kinds: dict[tuple[Any, ...], list[Job]] = defaultdict(list)
        self.cost = 0.0

    def __len__(self) -> int:
        return sum(map(len, self.kinds.values()))

    def add(self, job: Job) -> None:
        self.kinds[job.kind].append(job)
        self.cost += job.cost

    def take(self, workers: int, gpu_memory: float | None, oldest_first: bool) -> list[Job]:
        """The next pack. On cores, packs shrink as the queue does, so that all workers finish together.

        On a GPU, a pack is as wide as the memory of its share allows, with something left for the other workers.
        """
        if not self.kinds:
            return []
        kind = next(iter(self.kinds)) if oldest_first else max(self.kinds, key=lambda key: self.kinds[key][0].cost)
        jobs = self.kinds[kind]
        seconds = self.cost / workers
        if gpu_memory is None or not isinstance(jobs[0].fit.config.settings, NetworkSettings):
            seconds = min(seconds, max(seconds / 3, _SHORTEST), _LONGEST)
        by_memory = (gpu_memory or _CORE_MEMORY) // self._bytes(jobs[0].fit)
        count = max(1, int(min(round(seconds / jobs[0].cost), by_memory, jobs[0].widest)))
        taken, self.kinds[kind] = jobs[:count], jobs[count:]
        if not self.kinds[kind]:
            del self.kinds[kind]
        self.cost = self.cost - sum(job.cost for job in taken) if self.kinds else 0.0
        return taken

    def clear(self) -> None:
        self.kinds.clear()
        self.cost = 0.0

    def _bytes(self, fit: Fit) -> int:
        """A generous estimate: the rows in their several forms, the weights with their state, and the activations."""
        settings, table = fit.config.settings, self.plan.table
        features, outputs = len(table.features), len(table.outputs)
        if not isinstance(settings, NetworkSettings):
            return len(table.frame) * 16 * (features + outputs)
        rows = len(table.frame) * (12 * (features + outputs) + 8 * settings.fan_in(features) + 48 * settings.streams)
        units = sum(stack.copies * sum(stack.sizes) for stack in settings.stacks(features, outputs))
        return rows + 100 * settings.parameters(features, outputs) + 16 * units * settings.batch_size
