"""Which of the waiting packs go to GPUs, and which to cores."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from harness.study.orders import Capacity
from harness.study.packing import Job, Kind
from harness.study.speeds import Speeds


@dataclass(frozen=True)
class Backlog:
    """The seconds that the running orders still need, in all."""

    cores: float = 0.0
    gpus: float = 0.0


@dataclass(frozen=True)
class Placement:
    on_gpus: list[Kind]  # whole kinds: a step there costs much the same at any width, so splitting gains nothing
    seconds: float  # until all the work is done


def place(kinds: Mapping[Kind, list[Job]], speeds: Speeds, capacity: Capacity, backlog: Backlog) -> Placement:
    """The GPUs get the kinds that they gain most on, as many as ends all the work soonest. That may be none."""
    on_core = {kind: speeds.on_core(jobs) for kind, jobs in kinds.items()}
    on_gpu = {kind: speeds.on_gpu(jobs) for kind, jobs in kinds.items()} if capacity.gpu_workers else {}
    gainful = [kind for kind, seconds in on_gpu.items() if seconds < on_core[kind]]
    gainful.sort(key=lambda kind: on_gpu[kind] / on_core[kind])
    ordered = [*gainful, *(on_core.keys() - set(gainful))]
    # No fit is shared between workers, so the longest that is left to the cores bounds their time.
    longest = [on_core[kind] / len(kinds[kind]) for kind in ordered]
    longest_from = np.maximum.accumulate([0.0, *reversed(longest)])[::-1]

    core_work, gpu_work, longest_on_gpu = backlog.cores + sum(on_core.values()), backlog.gpus, 0.0
    best = Placement([], math.inf)
    for count in range(len(gainful) + 1):
        if count:
            kind = gainful[count - 1]
            core_work, gpu_work = core_work - on_core[kind], gpu_work + on_gpu[kind]
            longest_on_gpu = max(longest_on_gpu, on_gpu[kind])
        seconds = max(
            (core_work + gpu_work) / capacity.cores,  # a worker on a GPU takes a core too
            gpu_work / max(capacity.gpu_workers, 1),
            longest_on_gpu,
            longest_from[count],
        )
        if seconds < best.seconds:
            best = Placement(gainful[:count], float(seconds))
    return best
