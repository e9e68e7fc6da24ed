"""The fits that wait for a worker, and how many of them fit into a pack."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from harness.study.plan import Fit

Kind = tuple[Any, ...]
WIDEST = 1024
_SHORTEST, _LONGEST = 1.5, 20.0  # nominal seconds of a core's pack: an order has a price, and a kill loses a pack


@dataclass(frozen=True)
class Job:
    """A stretch of one fit's training."""

    fit: Fit
    start: int = 0
    stop: int | None = None
    failures: int = 0
    widest: int = WIDEST  # halved each time that a pack of it fails

    @property
    def steps(self) -> int:
        """0 for a family that is fitted in one go."""
        return (self.stop or self.fit.config.steps) - self.start

    @property
    def cost(self) -> float:
        """Nominal seconds on a core."""
        total = self.fit.config.steps
        return self.fit.cost * (self.steps / total if total else 1)

    @property
    def stretch(self) -> Kind:
        """Jobs with the same rows and the same stretch of steps can share an order."""
        return self.fit.config.condition, self.fit.refit, self.start, self.stop

    @cached_property
    def kind(self) -> Kind:
        """Jobs of one kind can share a pack."""
        return *self.stretch, self.fit.config.shape, self.widest


class Queue:
    def __init__(self) -> None:
        self.kinds: dict[Kind, list[Job]] = defaultdict(list)  # oldest first
        self.cost = 0.0

    def add(self, job: Job) -> None:
        self.kinds[job.kind].append(job)
        self.cost += job.cost

    def take(self, kind: Kind, count: int) -> list[Job]:
        taken = self.kinds[kind][:count]
        self._keep(kind, self.kinds[kind][count:])
        return taken

    def remove(self, fits: set[str]) -> None:
        for kind, jobs in list(self.kinds.items()):
            self._keep(kind, [job for job in jobs if job.fit.id not in fits])

    def _keep(self, kind: Kind, jobs: list[Job]) -> None:
        self.cost -= sum(job.cost for job in self.kinds[kind]) - sum(job.cost for job in jobs)
        self.kinds[kind] = jobs
        if not jobs:
            del self.kinds[kind]
        if not self.kinds:
            self.cost = 0.0


def widest_pack(job: Job, memory: float) -> int:
    return max(1, int(min(memory // job.fit.config.memory, job.widest)))


def core_pack_size(job: Job, cost_for_each_core: float, memory: float) -> int:
    """Packs shrink as the queue does, so that all cores finish together."""
    seconds = min(cost_for_each_core, max(cost_for_each_core / 3, _SHORTEST), _LONGEST)
    return max(1, min(round(seconds / job.cost), widest_pack(job, memory)))
