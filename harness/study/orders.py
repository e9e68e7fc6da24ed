"""The protocol between a study and whatever trains its fits: an order goes to a worker, and replies come back."""

from dataclasses import dataclass, field
from typing import Protocol

from harness.study.plan import Fit
from harness.study.records import Entry


@dataclass(frozen=True)
class Worker:
    name: str
    gpu_memory: float | None = None  # the bytes of its share of a GPU; None if it has only a core


@dataclass(frozen=True)
class Capacity:
    cores: int  # how many workers may be busy at once: one that drives a GPU keeps a core busy too
    gpu_workers: int = 0
    gpu_share: float = 0.0  # of each of them
    pack_memory: float = 1.5e9  # the bytes that a pack on a core may take

    @property
    def cores_in_words(self) -> str:
        return f"{self.cores} core{'' if self.cores == 1 else 's'}"


@dataclass(frozen=True)
class Order:
    """Fits of one condition. A core gets one pack, and a GPU may get packs of several shapes to train side by side."""

    fits: list[Fit]
    start: int = 0
    stop: int | None = None  # a step at which to pause for the pruner's verdict
    checkpoints: list[bytes] = field(default_factory=list)
    timing: bool = False  # only measure a step of this pack, on the GPU and on a core

    @property
    def condition(self) -> str:
        return self.fits[0].config.condition


@dataclass(frozen=True)
class StepTimes:
    gpu: float  # seconds a step of the whole pack
    core: float  # seconds a step of one fit


@dataclass(frozen=True)
class Failure:
    cause: str
    hopeless: bool = False  # it would only come again
    out_of_memory: bool = False
    poisoned: bool = False  # every later order would fail in the same process


@dataclass(frozen=True)
class Reply:
    progress: float = 1.0  # of this order
    finished: list[Entry] = field(default_factory=list)
    checkpoints: list[Entry] = field(default_factory=list)
    last: bool = True
    failure: Failure | None = None
    step_times: StepTimes | None = None


class Executor(Protocol):
    """It starts its workers when first asked for them, so a study with nothing left to train starts none."""

    def capacity(self) -> Capacity: ...

    def idle_workers(self) -> list[Worker]: ...

    def send(self, worker: Worker, order: Order) -> None: ...

    def receive(self) -> list[tuple[Worker, Reply]]:
        """Waits a moment for replies. A worker that died gives one with a failure, and is replaced."""

    def cancel(self, worker: Worker) -> None:
        """Drop the worker's order. No further reply to it arrives."""

    def devices(self) -> str:
        """The devices in words, and why any GPU is not used."""

    def close(self) -> None:
        """End the workers. It may be called again."""
