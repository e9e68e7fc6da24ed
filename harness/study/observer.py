"""Observers are told what happens in a study. Nothing depends on them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from harness.study.plan import Configuration, Fit, Plan
from harness.study.records import FitRecord

if TYPE_CHECKING:
    from harness.study.folder import Study


@dataclass(frozen=True)
class Progress:
    share: float  # from 0 to 1, of the work that was left when this run began
    fits: int
    best: float  # the lowest objective so far
    seconds: float
    waiting: bool = False  # no worker has been free for a long time


class Observer:
    def started(self, plan: Plan, store_identity: str) -> None:
        pass

    def fit_ended(self, fit: Fit, record: FitRecord) -> None:
        """Also for each fit that an earlier run trained."""

    def configuration_ended(self, config: Configuration, records: list[FitRecord]) -> None:
        pass

    def progressed(self, progress: Progress) -> None:
        """Many times a second, while there is something to train."""

    def finished(self, study: "Study") -> None:
        pass

    def abandoned(self) -> None:
        """The run ends early, by an error or an interrupt."""


Observers = Sequence[Observer]
