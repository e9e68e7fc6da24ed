"""The executor on Ray Tune: one trial carries out one order, on a core or on a share of a GPU."""

import math
import os
import pickle
import time
from contextlib import ExitStack, suppress
from dataclasses import replace
from queue import Empty
from typing import TYPE_CHECKING, Any

from harness.runtime.cluster import connect
from harness.study.orders import Capacity, Failure, Order, Reply, Worker
from harness.study.plan import Plan
from trainables.errors import UserError

if TYPE_CHECKING:
    from harness.runtime.tune_loop import Event, TuneLoop

_WAIT = 0.1
_TO_START = 5.0  # seconds that the first worker waits for the others
_TO_STOP = 2.5  # seconds that a cancelled worker gets, which is about what a new one takes to start
_GPU_FAILURES = 3  # in a row, after which the GPUs are given up
_TUNE_SETTINGS = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1e9",
    "RAY_AIR_NEW_OUTPUT": "0",
}


class TuneExecutor:
    """It changes the process that it runs in, as Ray does, so it belongs in a command's own."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self._stack = plan, ExitStack()
        self._loop: TuneLoop | None = None
        self._offered = Capacity(cores=0)
        self._datasets: dict[str, Any] = {}
        self._actors: dict[str, Any] = {}  # by trial, as are the next four
        self._idle: dict[str, Worker] = {}
        self._busy: dict[str, Worker] = {}
        self._dismissed: dict[str, float] = {}  # when each is to be killed, if it has not stopped by then
        self._unusable: set[str] = set()  # they keep their share of a bad GPU, so that Ray does not offer it again
        self._gpu_names: set[str] = set()
        self._gpu_problem, self._ready_at = "", math.inf
        self._false_starts = self._gpu_failures = 0

    def _started(self) -> "TuneLoop":
        if self._loop is None:
            cluster = self._stack.enter_context(connect(self.plan))
            from harness.runtime.tune_loop import TuneLoop  # a run with nothing to train needs no Ray

            offered = self._offered = cluster.capacity
            workers = {0.0: offered.cores} | ({offered.gpu_share: offered.gpu_workers} if offered.gpu_workers else {})
            os.environ.update(_TUNE_SETTINGS, TUNE_MAX_PENDING_TRIALS_PG=str(2 * sum(workers.values())))
            self._loop = TuneLoop(workers, cluster.scratch)
            self._stack.callback(self._loop.stop)
        return self._loop

    def capacity(self) -> Capacity:
        self._started()
        usable = self._offered.gpu_workers - len(self._unusable) if self._gpu_names else 0
        return replace(self._offered, gpu_workers=usable, gpu_share=self._offered.gpu_share if usable else 0.0)

    def devices(self) -> str:
        capacity = self.capacity()
        words = capacity.cores_in_words
        if capacity.gpu_workers:
            shares = f"{capacity.gpu_workers} × {capacity.gpu_share:g} of {' or '.join(sorted(self._gpu_names))}"
            words = f"{shares}, and {words}"
        return f"{words} (a GPU is not used: {self._gpu_problem})" if self._gpu_problem else words

    def idle_workers(self) -> list[Worker]:
        """None until all cores have started, or a while has passed since the first did.

        Tune hands a finished trial's process to any waiting trial, and ends the one that was starting for it. So
        short orders would keep the slower workers from ever starting.
        """
        if self._idle and self._ready_at == math.inf:
            self._ready_at = time.monotonic() + _TO_START
        if sum(not worker.gpu_memory for worker in self._idle.values()) >= self._offered.cores:
            self._ready_at = 0.0
        return list(self._idle.values()) if time.monotonic() >= self._ready_at else []

    def send(self, worker: Worker, order: Order) -> None:
        import ray

        if order.condition not in self._datasets:
            self._datasets[order.condition] = ray.put(self.plan.datasets[order.condition])
        self._busy[worker.name] = self._idle.pop(worker.name)
        self._actors[worker.name].take.remote(order, self._datasets[order.condition])

    def cancel(self, worker: Worker) -> None:
        if self._busy.pop(worker.name, None):
            self._dismiss(worker.name, _TO_STOP)

    def _dismiss(self, trial: str, seconds: float) -> None:
        self._idle.pop(trial, None)
        self._dismissed[trial] = time.monotonic() + seconds
        if seconds:
            self._actors[trial].dismiss.remote()

    def receive(self) -> list[tuple[Worker, Reply]]:
        import ray

        events, found = self._started().events, []
        with suppress(Empty):
            event = events.get(timeout=_WAIT)
            while True:
                if isinstance(event, Exception):
                    raise event
                found += self._hear(event)
                event = events.get_nowait()
        for trial, deadline in self._dismissed.items():
            if time.monotonic() >= deadline and trial in self._actors:
                ray.kill(self._actors.pop(trial))
        return found

    def _hear(self, event: "Event") -> list[tuple[Worker, Reply]]:
        trial, result = event.trial, event.result
        worker, reply = self._busy.get(trial), None
        if result is None:
            reply = self._died(event)
        elif trial not in self._dismissed:
            self._actors[trial] = event.actor
            if "reply" in result:
                reply = pickle.loads(result["reply"])
            elif worker is None:
                self._greeted(event, result)
        if worker and reply and reply.last:
            del self._busy[trial]
            self._order_ended(event, reply)
        if result is None or result["done"]:
            for known in (self._actors, self._idle, self._dismissed):
                known.pop(trial, None)
        return [(worker, reply)] if worker and reply else []

    def _greeted(self, event: "Event", greeting: dict[str, Any]) -> None:
        if event.gpu_share and not self._offered.gpu_workers:
            self._dismiss(event.trial, 0)
        elif "problem" in greeting:
            self._gpu_problem = greeting["problem"]
            self._unusable.add(event.trial)
            if len(self._unusable) >= self._offered.gpu_workers:
                self._give_up_gpus(greeting["problem"])
        else:
            self._idle[event.trial] = Worker(event.trial, greeting.get("gpu_memory"))
            if event.gpu_share:
                self._gpu_names.add(greeting["gpu"])
            else:
                self._false_starts = 0

    def _order_ended(self, event: "Event", reply: Reply) -> None:
        poisoned = reply.failure is not None and reply.failure.poisoned
        if poisoned and event.result is not None:
            self._dismiss(event.trial, 0)
        if event.gpu_share and reply.failure and poisoned:
            self._gpu_failed(reply.failure.cause)
        elif event.gpu_share:
            self._gpu_failures = 0

    def _died(self, event: "Event") -> Reply:
        if event.trial not in self._busy and event.trial not in self._dismissed:
            if event.gpu_share:
                self._gpu_failed(event.cause)
            elif (count := self._false_starts + 1) > 2 * self._offered.cores + 3:
                fix = "Install the same version of this package on every node."
                raise UserError(f"Workers cannot start: {event.cause} {fix}")
            else:
                self._false_starts = count
        return Reply(failure=Failure(f"Its worker died: {event.cause}", poisoned=True))

    def _gpu_failed(self, cause: str) -> None:
        self._gpu_failures += 1
        if self._gpu_failures >= _GPU_FAILURES and self._offered.gpu_workers:
            self._give_up_gpus(f"it keeps failing, with {cause}")

    def _give_up_gpus(self, problem: str) -> None:
        self._gpu_problem = problem
        self._started().workers[self._offered.gpu_share] = 0
        self._offered = replace(self._offered, gpu_workers=0)
        for trial in [*self._unusable, *(trial for trial, worker in self._idle.items() if worker.gpu_memory)]:
            self._dismiss(trial, 0)
        self._unusable.clear()

    def close(self) -> None:
        self._actors.clear()
        self._datasets.clear()
        self._stack.close()
