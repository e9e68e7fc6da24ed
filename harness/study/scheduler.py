"""Turns waiting fits into orders, and replies into records. It knows nothing of searches, or of how workers run."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from harness.study.ledger import Ledger
from harness.study.orders import Capacity, Failure, Order, Reply, Worker
from harness.study.packing import Job, Kind, Queue, core_pack_size, widest_pack
from harness.study.placement import Backlog, Placement, place
from harness.study.plan import Fit
from harness.study.records import Status
from harness.study.speeds import Speeds

ATTEMPTS = 3
SIDE_BY_SIDE = 8  # the most packs in one order to a GPU


@dataclass
class _Running:
    jobs: list[Job]
    since: float
    expected: float  # seconds
    timing: bool = False
    progress: float = 0.0

    @property
    def cost(self) -> float:
        return 0.0 if self.timing else sum(job.cost for job in self.jobs)


class Scheduler:
    def __init__(self, ledger: Ledger, now: Callable[[], float] = time.monotonic) -> None:
        self.ledger, self.now = ledger, now
        self.queue, self.speeds, self.capacity = Queue(), Speeds(), Capacity(cores=1)
        self.running: dict[Worker, _Running] = {}
        self.cancelled: list[Worker] = []  # for the executor to be told
        self.oldest_first = False  # else the longest fits go first, so that all workers finish together
        self.orders, self.busy_seconds, self.cost_done = 0, 0.0, 0.0

    def submit(self, fit: Fit, stop: int | None = None) -> None:
        self.queue.add(Job(fit, self.ledger.step_of(fit), stop))

    def withdraw(self, fits: list[Fit]) -> None:
        """Stop training these fits. Others that share an order with them go back into the queue."""
        ids = {fit.id for fit in fits}
        self.queue.remove(ids)
        for worker, order in list(self.running.items()):
            if any(job.fit.id in ids for job in order.jobs):
                self.cancelled.append(worker)
                for job in self._unfinished(self.running.pop(worker)):
                    if job.fit.id not in ids:
                        self.queue.add(job)

    def progress(self) -> float:
        done = self.cost_done + sum(order.cost * order.progress for order in self.running.values())
        known = self.cost_done + sum(order.cost for order in self.running.values()) + self.queue.cost
        return done / known if known else 0.0

    def placement(self, *further: Fit) -> Placement:
        """Of all that waits or runs, and of these fits too."""
        kinds = dict(self.queue.kinds)
        for job in map(Job, further):
            kinds[job.kind] = [*kinds.get(job.kind, []), job]
        left = [(worker, order.expected * (1 - order.progress)) for worker, order in self.running.items()]
        on_gpus = sum(seconds for worker, seconds in left if worker.gpu_memory)
        return place(kinds, self.speeds, self.capacity, Backlog(sum(seconds for _, seconds in left) - on_gpus, on_gpus))

    def may_start(self, worker: Worker) -> bool:
        """A GPU never waits for a core, and the cores then make room for it."""
        return bool(worker.gpu_memory) or len(self.running) < self.capacity.cores

    def next_order(self, worker: Worker) -> Order | None:
        if not self.queue.kinds or not self.may_start(worker):
            return None
        if not worker.gpu_memory:
            packs = self._for_core()
        elif pack := self._to_time(worker.gpu_memory):
            self.running[worker] = _Running(pack, self.now(), 0.0, timing=True)
            return Order([job.fit for job in pack], timing=True)
        else:
            packs = self._for_gpu(worker.gpu_memory)
        if not packs:
            return None
        jobs = [job for pack in packs for job in pack]
        expected = sum(map(self.speeds.on_gpu if worker.gpu_memory else self.speeds.on_core, packs))
        self.running[worker] = _Running(jobs, self.now(), expected)
        self.orders += 1
        checkpoints = [self.ledger.store.packed(job.fit.id, checkpoints=True) for job in jobs if job.start]
        return Order([job.fit for job in jobs], jobs[0].start, jobs[0].stop, checkpoints)

    def _for_core(self) -> list[list[Job]]:
        waiting: dict[Kind, list[Job]] = self.queue.kinds
        cost = self.queue.cost
        if self.capacity.gpu_workers:
            reserved = set(self.placement().on_gpus)
            waiting = {kind: jobs for kind, jobs in waiting.items() if kind not in reserved}
            # What a GPU may yet want is left whole, while there is other work and a GPU is about to time it.
            timed = {kind: jobs for kind, jobs in waiting.items() if not self.speeds.worth_timing(jobs)}
            waiting = timed if timed or any(order.timing for order in self.running.values()) else waiting
            cost = sum(job.cost for jobs in waiting.values() for job in jobs)
        if not waiting:
            return []
        kind = next(iter(waiting)) if self.oldest_first else max(waiting, key=lambda kind: waiting[kind][0].cost)
        size = core_pack_size(waiting[kind][0], cost / self.capacity.cores, self.capacity.pack_memory)
        return [self.queue.take(kind, size)]

    def _to_time(self, memory: float) -> list[Job]:
        """The costliest pack whose speed on a GPU is not known. Its jobs stay in the queue."""
        under_way = {order.jobs[0].fit.config.shape for order in self.running.values() if order.timing}
        packs = [jobs[: widest_pack(jobs[0], memory)] for jobs in self.queue.kinds.values()]
        packs = [pack for pack in packs if pack[0].fit.config.shape not in under_way and self.speeds.worth_timing(pack)]
        return max(packs, key=self.speeds.on_core, default=[])

    def _for_gpu(self, memory: float) -> list[list[Job]]:
        """Whole kinds, as many side by side as memory allows, with a fair part left for the idle GPU workers."""
        kinds = sorted(self.placement().on_gpus, key=lambda kind: -self.speeds.on_gpu(self.queue.kinds[kind]))
        idle = max(
            1, self.capacity.gpu_workers - sum(bool(w.gpu_memory) and not o.timing for w, o in self.running.items())
        )
        packs: list[list[Job]] = []
        for kind in kinds[::idle]:
            jobs = self.queue.kinds[kind]
            size = widest_pack(jobs[0], memory)
            if packs and (len(packs) == SIDE_BY_SIDE or jobs[0].stretch != packs[0][0].stretch or size < len(jobs)):
                continue
            if packs and jobs[0].fit.config.memory > memory:
                continue
            packs.append(self.queue.take(kind, size))
            memory -= len(packs[-1]) * jobs[0].fit.config.memory
        return packs

    def receive(self, worker: Worker, reply: Reply) -> list[Fit]:
        """The fits that are now back from their worker: ended, or paused at the order's stop."""
        if (order := self.running.get(worker)) is None:
            return []
        order.progress, seconds = reply.progress, self.now() - order.since
        if reply.last:
            del self.running[worker]
            self.busy_seconds += seconds
        if reply.failure:
            return self._failed(worker, order, reply.failure)
        if reply.step_times:
            self.speeds.timed(order.jobs, reply.step_times)
            return []
        if reply.checkpoints:
            self.ledger.pause(reply.checkpoints)
        if reply.finished:
            self.ledger.finish(reply.finished)
        if reply.last:
            self.cost_done += order.cost
            if worker.gpu_memory:
                self.speeds.ran_on_gpu(order.expected, seconds)
            else:
                self.speeds.ran_on_core(order.jobs, seconds)
        back = {entry.fit for entry in reply.finished + (reply.checkpoints if reply.last else [])}
        return [job.fit for job in order.jobs if job.fit.id in back]

    def _unfinished(self, order: _Running) -> list[Job]:
        jobs = [] if order.timing else [job for job in order.jobs if job.fit.id in self.ledger.open]
        return [replace(job, start=self.ledger.step_of(job.fit)) for job in jobs]

    def _failed(self, worker: Worker, order: _Running, failure: Failure) -> list[Fit]:
        """A pack that failed is split in two, which finds a fit at fault and also mends a lack of memory."""
        jobs, given_up = self._unfinished(order), []
        if worker.gpu_memory and not (failure.out_of_memory and len(jobs) > 1):
            self.speeds.keep_off_gpus(order.jobs)  # the GPU may be at fault, so no fit is blamed
            for job in jobs:
                self.queue.add(job)
            return []
        for job in jobs:
            job = replace(job, widest=math.ceil(len(jobs) / 2), failures=job.failures + (len(jobs) == 1))
            if job.failures < (1 if failure.hopeless else ATTEMPTS):
                self.queue.add(job)
            else:
                self.ledger.give_up([job.fit], Status.FAILED, failure.cause)
                given_up.append(job.fit)
        return given_up
