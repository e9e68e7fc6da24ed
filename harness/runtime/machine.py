"""The cores and memory that this process may use, which on a shared node are fewer than it can see."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from harness.study.orders import Capacity
from harness.study.plan import Plan
from trainables.errors import UserError

_ROOT = Path("/")
_DRIVER_BYTES, _WORKER_BYTES = 0.7e9, 0.5e9  # their imports
_MEBIBYTE = 2**20


def usable_cores() -> int:
    limits = [len(os.sched_getaffinity(0)), *_slurm("SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE")[:1]]
    for group in _control_groups("cpu"):
        quota = _numbers(group / "cpu.max") or _numbers(group / "cpu.cfs_quota_us", group / "cpu.cfs_period_us")
        if quota and quota[0] > 0:
            limits.append(quota[0] // quota[1])
    return max(1, min(limits))


def usable_memory() -> int:
    """In bytes."""
    limits = [psutil.virtual_memory().total]
    limits += [size * _MEBIBYTE for size in _slurm("SLURM_MEM_PER_NODE")]
    limits += [size * _MEBIBYTE * usable_cores() for size in _slurm("SLURM_MEM_PER_CPU")]
    for group in _control_groups("memory"):
        limits += _numbers(group / "memory.max") + _numbers(group / "memory.limit_in_bytes")
    return min(limits)


def _slurm(*names: str) -> list[int]:
    """Not every site enforces what a job was given."""
    return [int(value) for name in names if (value := os.environ.get(name, "")).isdecimal() and int(value)]


def _control_groups(controller: str) -> Iterator[Path]:
    """This process's group and those above it, under either version of cgroups. A limit on any of them holds."""
    with suppress(OSError):
        for line in (_ROOT / "proc/self/cgroup").read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                group = Path(name.lstrip("/"))
                yield from (_ROOT / "sys/fs/cgroup" / controllers / above for above in (group, *group.parents))


def _numbers(*files: Path) -> list[int]:
    """Empty if a file is missing, or says `max`."""
    try:
        return [int(word) for file in files for word in file.read_text().split()]
    except (OSError, ValueError):
        return []


def local_capacity(plan: Plan, most_workers: int) -> Capacity:
    """A worker for each core, or as many as memory has room for."""
    cores, asked = usable_cores(), plan.spec.resources.cores
    if asked and asked > cores:
        raise UserError(f"resources.cores={asked}, but this machine has {cores} for this process. Lower it.")
    table_bytes = 8 * len(plan.table.frame) * (len(plan.table.features) + len(plan.table.outputs))
    room = usable_memory() - _DRIVER_BYTES - 8 * table_bytes
    idle_worker = _WORKER_BYTES + 4 * table_bytes
    largest_fit = max(config.memory for config in plan.listed_configurations())
    workers = max(1, min(asked or min(cores, int(room // (idle_worker + largest_fit))), most_workers))
    return Capacity(workers, pack_memory=min(Capacity.pack_memory, room / workers - idle_worker))
