"""One run of a study: search, select, refit, and conclude. The executor trains, and the observers are told."""

import math
from typing import Protocol

from harness.study.budget import Timing
from harness.study.evidence import Evidence
from harness.study.ledger import Ledger
from harness.study.observer import Observers, Progress
from harness.study.orders import Executor, Worker
from harness.study.plan import Fit, Plan
from harness.study.provenance import hardware
from harness.study.refitting import RefitPhase
from harness.study.results import conclude
from harness.study.scheduler import Scheduler
from harness.study.searching import SearchPhase
from harness.study.store import Store

_PATIENCE = 30.0  # seconds with no worker, after which the observers are told


class Phase(Protocol):
    """A source of fits to train."""

    def finished(self) -> bool: ...

    def feed(self, worker: Worker) -> None:
        """A worker is idle: submit more fits, if it needs any."""

    def returned(self, fit: Fit) -> None: ...

    def progress(self) -> float: ...


def run_phases(
    plan: Plan, store: Store, executor: Executor, timing: Timing, observers: Observers = (), importances: bool = True
) -> Evidence:
    """`importances` is whether to work out which settings mattered, which only a report shows."""
    store.keep_table(plan.data_hash, plan.table)
    for observer in observers:
        observer.started(plan, store.note("identity"))
    scheduler = Scheduler(Ledger(store, observers), timing.now)
    search = SearchPhase(plan, scheduler, timing, observers)
    training = _Training(scheduler, executor, search, timing, observers)

    training.run(search)
    search.close()
    if not search.candidates:
        raise next(model.refusal for model in search.searches if model.refusal)

    # These need torch, which the workers need not wait for.
    from harness.study.selection import select
    from harness.study.winner import make_winner

    ranked = sorted(
        (one for one in search.candidates if math.isfinite(one.objective)), key=lambda one: one.values or []
    )
    selection = select(plan, [candidate.configurations[0] for candidate in ranked], store)

    members = [member.config for member in selection.members] if selection and plan.spec.winner.refit else []
    refit = RefitPhase(members, scheduler, search.budget, plan.most_saved_fits)
    training.run(refit)
    training.close()

    winner = make_winner(plan, selection, refit.succeeded, store) if selection else None
    study = conclude(search, winner, refit.failures, importances)
    return Evidence(study, plan.table, plan.datasets, store, winner.model if winner else None)


class _Training:
    """The loop that joins a phase, the scheduler and the executor."""

    def __init__(
        self, scheduler: Scheduler, executor: Executor, search: SearchPhase, timing: Timing, observers: Observers
    ) -> None:
        self.scheduler, self.executor, self.search = scheduler, executor, search
        self.timing, self.observers = timing, observers
        self.first_order: float | None = None
        self.last_busy = timing.now()

    def run(self, phase: Phase) -> None:
        scheduler, executor = self.scheduler, self.executor
        while True:
            finished = phase.finished()
            while scheduler.cancelled:
                executor.cancel(scheduler.cancelled.pop())
            if finished:
                return
            self._give_orders(phase)
            for worker, reply in executor.receive() if scheduler.ledger.open or not phase.finished() else []:
                for fit in scheduler.receive(worker, reply):
                    phase.returned(fit)
            self._tell(phase)

    def _give_orders(self, phase: Phase) -> None:
        scheduler = self.scheduler
        if (capacity := self.executor.capacity()) != scheduler.capacity:
            scheduler.capacity = capacity
            scheduler.ledger.store.set_note("workers", capacity.cores)
        for worker in sorted(self.executor.idle_workers(), key=lambda worker: not worker.gpu_memory):
            if scheduler.may_start(worker):
                phase.feed(worker)
            if order := scheduler.next_order(worker):
                self.executor.send(worker, order)
                self.first_order = self.first_order or self.timing.now()

    def _tell(self, phase: Phase) -> None:
        now = self.timing.now()
        if self.scheduler.running:
            self.last_busy = now
        fits, waiting = len(self.scheduler.ledger.ended), now - self.last_busy > _PATIENCE
        progress = Progress(phase.progress(), fits, self.search.best, now - self.timing.started, waiting)
        for observer in self.observers:
            observer.progressed(progress)

    def close(self) -> None:
        """Note how the workers were used, if this run used any, and let them go."""
        scheduler, now = self.scheduler, self.timing.now()
        if self.first_order is not None:
            usage = {
                "workers": scheduler.capacity.cores,
                "gpu_share": scheduler.capacity.gpu_share,
                "device": self.executor.devices(),
                "packs": scheduler.orders,
                "busy": scheduler.busy_seconds / (scheduler.capacity.cores * (now - self.first_order) + 1e-9),
                "seconds": now - self.timing.started,
                "fits_trained": scheduler.ledger.trained,
            }
            scheduler.ledger.store.set_note("last training", usage | {"hardware": hardware()})
        self.executor.close()
