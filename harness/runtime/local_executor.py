"""The executor that needs no Ray: workers forked from this process, one for each core.

A fork starts at once with the table and torch in place, can be ended at the deadline in the middle of a solve, and
leaves the caller's threads and settings alone.
"""

import gc
import os
import signal
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, Pipe, wait
from typing import NoReturn

import torch
from threadpoolctl import threadpool_limits

from harness.runtime.machine import local_capacity
from harness.study.orders import Capacity, Failure, Order, Reply, Worker
from harness.study.plan import Plan
from harness.study.training import replies

_WAIT = 0.05
_forking = threading.Lock()
_parent_ends: set[Connection] = set()  # of every executor: a worker that kept one open would outlive its parent
_studies_running, _blas_limit = 0, ExitStack()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """While any thread runs a study. A fork can hang if another thread has BLAS's own threads at work."""
    global _studies_running
    with _forking:
        if not _studies_running:
            _blas_limit.enter_context(threadpool_limits(1, "blas"))
        _studies_running += 1
    try:
        yield
    finally:
        with _forking:
            _studies_running -= 1
            if not _studies_running:
                _blas_limit.close()


@dataclass
class _Process:
    id: int
    connection: Connection
    busy: bool = False


class LocalExecutor:
    def __init__(self, plan: Plan) -> None:
        self.plan, self._capacity = plan, local_capacity(plan, plan.most_fits or 10**6)
        self._workers = [Worker(f"core {number}") for number in range(self._capacity.cores)]
        self._processes: dict[Worker, _Process] = {}

    def capacity(self) -> Capacity:
        return self._capacity

    def devices(self) -> str:
        return self._capacity.cores_in_words

    def idle_workers(self) -> list[Worker]:
        return [worker for worker in self._workers if worker not in self._processes or not self._processes[worker].busy]

    def send(self, worker: Worker, order: Order) -> None:
        if worker not in self._processes:
            self._processes[worker] = self._fork()
        self._processes[worker].busy = True
        with suppress(OSError):  # it has died, which `receive` will find
            self._processes[worker].connection.send(order)

    def receive(self) -> list[tuple[Worker, Reply]]:
        busy = {process.connection: worker for worker, process in self._processes.items() if process.busy}
        ready = wait(busy, _WAIT)
        return [(worker, self._reply_of(worker)) for connection, worker in busy.items() if connection in ready]

    def _reply_of(self, worker: Worker) -> Reply:
        try:
            reply: Reply = self._processes[worker].connection.recv()
        except (EOFError, OSError):
            reply = Reply(failure=Failure("Its worker died, perhaps for lack of memory.", poisoned=True))
        self._processes[worker].busy = not reply.last
        if reply.failure and reply.failure.poisoned:
            self.cancel(worker)
        return reply

    def cancel(self, worker: Worker) -> None:
        if process := self._processes.pop(worker, None):
            with _forking:
                _parent_ends.discard(process.connection)
                process.connection.close()
            with suppress(ProcessLookupError, ChildProcessError):
                os.kill(process.id, signal.SIGKILL)
                os.waitpid(process.id, 0)

    def close(self) -> None:
        for worker in list(self._processes):
            self.cancel(worker)

    def _fork(self) -> _Process:
        # Python 3.12 warns of a fork beside threads. The worker takes none of their locks, and uses one thread.
        with _forking, warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            ours, theirs = Pipe()
            _parent_ends.add(ours)
            if not (process_id := os.fork()):
                _serve(theirs, self.plan)
            theirs.close()
        return _Process(process_id, ours)


def _serve(connection: Connection, plan: Plan) -> NoReturn:
    try:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C ends
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        for end in _parent_ends:
            end.close()
        gc.freeze()  # the caller's objects are neither collected nor copied here
        warnings.simplefilter("ignore")
        os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")  # for the libraries that are yet to load
        torch.set_num_threads(1)
        threadpool_limits(1)
        with torch.inference_mode(False), torch.enable_grad():
            torch.set_default_dtype(torch.float32)
            torch.set_default_device(None)
            while True:
                order: Order = connection.recv()
                for reply in replies(order, plan.datasets[order.condition], "cpu", {"process": os.getpid()}):
                    connection.send(reply)
    finally:
        os._exit(0)  # past the caller's own exit handlers
