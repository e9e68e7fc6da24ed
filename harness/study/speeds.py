"""How long packs take on this machine's cores and GPUs, as measured while the study runs."""

import math
from collections import defaultdict
from dataclasses import dataclass

from harness.study.orders import StepTimes
from harness.study.packing import Job, Kind

_GPU_START_SECONDS = 1.0  # to prepare a pack's fits and capture its step
_WIDER = 2  # a pack this many times wider than the one that was timed is timed again


@dataclass
class _Pace:
    """Measured seconds over expected ones. Until about a second has been measured, it stays near the prior."""

    expected: float = 0.0
    measured: float = 0.0

    def add(self, expected: float, measured: float) -> None:
        self.expected, self.measured = self.expected + expected, self.measured + measured

    def slowness(self, prior: float = 1.0) -> float:
        return (self.measured + prior) / (self.expected + 1)


class Speeds:
    def __init__(self) -> None:
        self._cores, self._gpus = _Pace(), _Pace()
        self._families: dict[tuple[str, bool], _Pace] = defaultdict(_Pace)
        self._timed: dict[Kind, tuple[int, StepTimes]] = {}  # by shape: the width that was timed, and its times
        self._cores_only: set[Kind] = set()

    def on_core(self, jobs: list[Job]) -> float:
        """Seconds on one core."""
        return sum(map(self._one_on_core, jobs))

    def _one_on_core(self, job: Job) -> float:
        if timed := self._timed.get(job.fit.config.shape):
            return job.steps * timed[1].core
        return job.cost * self._family(job).slowness(self._cores.slowness())

    def _family(self, job: Job) -> _Pace:
        return self._families[job.fit.config.family, job.fit.config.settings.suits_gpu]

    def on_gpu(self, pack: list[Job]) -> float:
        """Seconds for jobs of one kind on a share of a GPU. Infinite unless their shape has been timed there."""
        shape = pack[0].fit.config.shape
        if shape not in self._timed or shape in self._cores_only:
            return math.inf
        width, times = self._timed[shape]
        return (_GPU_START_SECONDS + pack[0].steps * times.gpu * max(1, len(pack) / width)) * self._gpus.slowness()

    def worth_timing(self, pack: list[Job]) -> bool:
        config = pack[0].fit.config
        if not config.settings.suits_gpu or config.shape in self._cores_only:
            return False
        known = config.shape in self._timed and len(pack) <= _WIDER * self._timed[config.shape][0]
        return not known and self.on_core(pack) > 3 * _GPU_START_SECONDS

    def timed(self, pack: list[Job], times: StepTimes) -> None:
        self._timed[pack[0].fit.config.shape] = len(pack), times

    def keep_off_gpus(self, jobs: list[Job]) -> None:
        self._cores_only |= {job.fit.config.shape for job in jobs}

    def ran_on_core(self, pack: list[Job], seconds: float) -> None:
        for pace in (self._cores, self._family(pack[0])):
            pace.add(sum(job.cost for job in pack), seconds)

    def ran_on_gpu(self, expected: float, seconds: float) -> None:
        """Packs that share the chip overlap, or get in each other's way, and only a whole order shows by how much."""
        self._gpus.add(expected / self._gpus.slowness(), seconds)
