"""Packs of unlike shapes, trained side by side. On a GPU each has a stream of its own, so their small steps overlap."""

import math
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

import torch

from trainables.pack import Pack
from trainables.task import Arrays, Outcome, Task

_TURN_STEPS = 16  # a turn is queued in less time than it takes to run, so the other streams still have work
_WARM_STEPS, _TIMED_SECONDS = 8, 0.2


class SideBySide:
    """All the tasks go from step `start` to `stop`, or each to its own end."""

    def __init__(
        self,
        tasks: Sequence[Task],
        device: str,
        start: int = 0,
        stop: int | None = None,
        checkpoints: Sequence[Arrays] = (),
    ) -> None:
        self.device, self.start, self.stop = device, start, stop
        by_shape: dict[Any, list[int]] = {}
        for index, task in enumerate(tasks):
            by_shape.setdefault(task.settings.pack_key(), []).append(index)
        self.packs: list[Pack] = []
        self._places: dict[int, tuple[int, int]] = {}  # each task's pack, and its place in that
        for number, members in enumerate(by_shape.values()):
            with self._stream(number):
                self.packs.append(Pack([tasks[index] for index in members], device))
                if checkpoints:
                    self.packs[-1].restore(start, [checkpoints[index] for index in members])
            self._places |= {index: (number, place) for place, index in enumerate(members)}

    def _stream(self, number: int) -> AbstractContextManager[Any]:
        return nullcontext() if self.device == "cpu" else torch.cuda.stream(_gpu_stream(number))

    def _length(self, pack: Pack) -> int:
        return (self.stop or pack.steps) - self.start

    @property
    def progress(self) -> float:
        """From 0 to 1, of the pack that is furthest behind."""
        return min((pack.step - self.start) / length if (length := self._length(pack)) else 1 for pack in self.packs)

    def train(self, progress: float) -> None:
        """Up to that share of each pack's steps, and at least one step further."""
        targets = [
            self.start + min(max(math.ceil(progress * length), pack.step - self.start + 1), length)
            for pack in self.packs
            for length in [self._length(pack)]
        ]
        while behind := [number for number, pack in enumerate(self.packs) if pack.step < targets[number]]:
            for number in behind:
                pack, target = self.packs[number], targets[number]
                with self._stream(number):
                    pack.train(min(target, pack.step + _TURN_STEPS) if behind[1:] else target)

    def outcome(self, index: int) -> Outcome:
        number, place = self._places[index]
        with self._stream(number):
            return self.packs[number].outcome(place)

    def checkpoint(self, index: int) -> tuple[int, Arrays]:
        number, place = self._places[index]
        with self._stream(number):
            return self.packs[number].step, self.packs[number].checkpoint(place)


@cache
def _gpu_stream(number: int) -> "torch.cuda.Stream":
    return torch.cuda.Stream()


def seconds_a_step(tasks: Sequence[Task], device: str) -> float:
    """Of these tasks as one pack, once it has compiled or captured its step."""
    pack = Pack(tasks, device)

    def train(steps: int) -> float:
        started = time.perf_counter()
        pack.train(pack.step + steps)
        pack.weights[0, 0].item()  # waits for the device
        return time.perf_counter() - started

    train(_WARM_STEPS)
    first, seconds = pack.step, 0.0
    while seconds < _TIMED_SECONDS and pack.step < pack.steps:
        seconds += train(max(_WARM_STEPS, pack.step - first))
    return seconds / (pack.step - first) if pack.step > first else math.inf
