"""What is kept about one fit."""

import json
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any


class Status(StrEnum):
    OK = "ok"
    DIVERGED = "diverged"
    PRUNED = "pruned"
    OUT_OF_TIME = "out of time"
    FAILED = "failed"

    @property
    def in_results(self) -> str:
        """results.parquet counts a fit that ran out of time as pruned, and its `cause` tells the two apart."""
        return Status.PRUNED.value if self is Status.OUT_OF_TIME else self.value


@dataclass(frozen=True)
class FitRecord:
    """Of a fit that has ended, or that is paused at a checkpoint."""

    status: Status
    started: float  # seconds since the epoch
    ended: float
    seconds: float = 0.0  # its share of a worker's time
    parameters: int | None = None
    figures: dict[str, float] = field(default_factory=dict)  # its metrics, and its family's own figures
    curve: list[list[float]] = field(default_factory=list)  # rows of step, L_f, L_c and validation MSE
    cause: str = ""  # why it ended early
    step: int = 0  # of a checkpoint
    rungs: dict[str, float] = field(default_factory=dict)  # its objective at each step where the pruner looked
    search: str | None = None  # the key of the search that stopped it
    place: dict[str, Any] = field(default_factory=dict)  # the node, process and device that trained it
    versions: dict[str, str] = field(default_factory=dict)  # of the packages that trained it

    @property
    def ok(self) -> bool:
        return self.status is Status.OK

    def to_json(self) -> str:
        return json.dumps(vars(self))

    @classmethod
    def from_json(cls, text: str, versions: dict[str, str]) -> "FitRecord":
        """`versions` are for a record of format 1, which has none."""
        stored = {"versions": versions} | json.loads(text)
        late = stored.get("cause") == Status.OUT_OF_TIME  # format 1 stored these as pruned
        return cls(**stored | {"status": Status.OUT_OF_TIME if late else Status(stored["status"])})


@dataclass(frozen=True)
class Entry:
    """A fit as a worker sends it and as the store keeps it."""

    fit: str
    record: FitRecord
    arrays: bytes  # safetensors: its weights and predictions, or its checkpoint
