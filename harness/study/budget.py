"""A timed study's seconds: how many are left, across the runs that resume it."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

from harness.study.store import Store

REFIT_SHARE = 0.15  # of the seconds, kept for refitting the winner
_SAVE_EVERY = 5.0


@dataclass(frozen=True)
class Timing:
    """What the caller of a study knows about time."""

    started: float
    closing_seconds: float = 0.0  # that it needs once training has ended
    overrun: float = math.inf  # the seconds by which the winner's refit may pass the limit
    now: Callable[[], float] = time.monotonic


class Budget:
    """A resumed search goes on with the seconds that it had left, and a finished one is not begun again."""

    def __init__(self, seconds: float | None, timing: Timing, store: Store, key: str) -> None:
        self.seconds, self.timing, self._store, self._key = seconds, timing, store, f"clock {key}"
        self._clock = store.note(self._key, {"spent": 0.0, "used_up": 0.0})
        self._zero, self._saved = timing.started - self._clock["spent"], timing.started
        self.used_up = seconds is not None and self._clock["used_up"] >= seconds

    @property
    def spent(self) -> float:
        return self.timing.now() - self._zero

    @property
    def left(self) -> float:
        """For training."""
        return math.inf if self.seconds is None else self.seconds - self.timing.closing_seconds - self.spent

    def save_now_and_then(self) -> None:
        if self.timing.now() - self._saved > _SAVE_EVERY:
            self.save(used_up=False)

    def save(self, used_up: bool) -> None:
        self._saved = self.timing.now()
        if self.seconds is not None and not self.used_up:
            self._clock = {"spent": self.spent, "used_up": self.seconds if used_up else self._clock["used_up"]}
            self._store.set_note(self._key, self._clock)
