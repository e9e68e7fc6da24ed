"""The scheduler by itself: declared workers, a simulated clock, and no training."""

import heapq
from collections import Counter
from dataclasses import dataclass, field
from functools import cache

import pytest

from harness.data.study_data import load_study_table
from harness.study.ledger import Ledger
from harness.study.orders import Capacity, Failure, Reply, StepTimes, Worker
from harness.study.plan import Plan
from harness.study.records import Entry, FitRecord, Status
from harness.study.scheduler import Scheduler
from harness.study.store import Store
from search_spaces.loading import load_study
from search_spaces.parsing import parse_words

CORE, GPU = Worker("core"), Worker("gpu", 30e9)


@cache
def fits_of(study, *words):
    spec = load_study(study, parse_words(words))
    plan = Plan(spec, load_study_table(spec))
    return [fit for config in plan.listed_configurations() for fit in plan.fits(config)]


def scheduler_of(fits, capacity, now=lambda: 0.0):
    scheduler = Scheduler(Ledger(Store()), now)
    scheduler.capacity = capacity
    for fit in fits:
        scheduler.ledger.enter(fit)
        scheduler.submit(fit)
    return scheduler


def success(order):
    return Reply(finished=[Entry(fit.id, FitRecord(Status.OK, 0, 0), b"") for fit in order.fits])


@dataclass
class Machine:
    """A core works at the nominal speed. A GPU takes `gpu_step` seconds a step, however wide the pack."""

    cores: int
    gpu_workers: int = 0
    gpu_step: float = 1e-4
    seconds: float = 0.0
    orders: list = field(default_factory=list)

    def run(self, fits):
        scheduler = scheduler_of(fits, Capacity(self.cores, self.gpu_workers), lambda: self.seconds)
        idle = [Worker(f"gpu {n}", 30e9) for n in range(self.gpu_workers)]
        idle, busy = idle + [Worker(f"core {n}") for n in range(self.cores)], []
        while scheduler.ledger.open:
            for worker in sorted(idle, key=lambda worker: not worker.gpu_memory):
                if order := scheduler.next_order(worker):
                    seconds, reply = self.carry_out(worker, order)
                    heapq.heappush(busy, (self.seconds + seconds, worker.name, worker, reply))
                    idle.remove(worker)
            assert len(busy) <= self.cores + self.gpu_workers
            self.seconds, _, worker, reply = heapq.heappop(busy)
            scheduler.receive(worker, reply)
            idle.append(worker)
        assert Counter(fit.id for _, order in self.orders for fit in order.fits) == Counter(fit.id for fit in fits)
        return self

    def carry_out(self, worker, order):
        first = order.fits[0]
        if order.timing:
            return 0.5, Reply(step_times=StepTimes(self.gpu_step, first.cost / first.config.steps))
        self.orders.append((worker, order))
        if not worker.gpu_memory:
            return sum(fit.cost for fit in order.fits), success(order)
        steps = {fit.config.shape: fit.config.steps for fit in order.fits}
        return sum(1 + count * self.gpu_step for count in steps.values()), success(order)

    def on_gpus(self):
        return [order for worker, order in self.orders if worker.gpu_memory]


@pytest.mark.parametrize("cores", [1, 2, 16])
def test_cores_finish_together(cores):
    fits = fits_of("burgers_k_sweep")
    assert Machine(cores).run(fits).seconds < 1.1 * sum(fit.cost for fit in fits) / cores + max(f.cost for f in fits)


@pytest.mark.parametrize(("cores", "gpu_workers"), [(2, 2), (16, 2), (16, 16)])
def test_a_gpu_gets_whole_packs_and_unlike_shapes_together(cores, gpu_workers):
    fits = fits_of("burgers_paper")
    machine = Machine(cores, gpu_workers).run(fits)
    packs = Counter(
        kind for order in machine.on_gpus() for kind in {(order.condition, f.config.shape) for f in order.fits}
    )
    assert set(packs.values()) == {1}
    assert len(packs) <= 14
    assert machine.seconds < Machine(cores).run(fits).seconds / 2
    if gpu_workers == 2:
        assert any(len({fit.config.shape for fit in order.fits}) > 1 for order in machine.on_gpus())


@pytest.mark.parametrize("study", ["burgers_k_sweep", "burgers_paper"])
@pytest.mark.parametrize("cores", [2, 16, 64])
@pytest.mark.parametrize("gpu_step", [2e-5, 3e-4, 2e-3, 0.1])
def test_no_gpu_makes_a_study_slower(study, cores, gpu_step):
    fits = fits_of(study)
    assert Machine(cores, 2, gpu_step).run(fits).seconds <= 1.05 * Machine(cores).run(fits).seconds + 3


def test_estimators_and_soap_stay_on_cores_while_the_gpu_works():
    words = ["models.RBF={family: rbf}", "models.Soap={family: fcn, optimizer: soap, lr: [0.01, 0.02]}"]
    machine = Machine(4, 2).run(fits_of("burgers_k_sweep", *words))
    assert (
        {"MTL"}
        <= {fit.config.model for order in machine.on_gpus() for fit in order.fits}
        <= {"MTL", "FCN", "FCN_equal"}
    )


def test_a_timed_search_learns_what_work_costs_here():
    fits, clock = fits_of("burgers_paper")[:10], [0.0]
    scheduler = scheduler_of(fits, Capacity(1), lambda: clock[0])
    order = scheduler.next_order(CORE)
    clock[0] = 3 * sum(fit.cost for fit in order.fits)
    scheduler.receive(CORE, success(order))
    assert scheduler.placement().seconds == pytest.approx(3 * scheduler.queue.cost, rel=0.05)
    scheduler.capacity = Capacity(1, 1)
    scheduler.next_order(GPU)
    scheduler.receive(GPU, Reply(step_times=StepTimes(gpu=1e-5, core=1e-3)))
    assert scheduler.placement().seconds == pytest.approx(1 + 1e-5 * fits[0].config.steps)


def test_a_failing_pack_is_halved_until_the_fit_at_fault_is_found():
    fits = fits_of("smoke", "seeds=8")
    scheduler, cursed = scheduler_of(fits, Capacity(1)), fits[5]
    while scheduler.ledger.open:
        order = scheduler.next_order(CORE)
        scheduler.receive(CORE, Reply(failure=Failure("boom")) if cursed in order.fits else success(order))
    assert {fit: record.cause for fit, record in scheduler.ledger.ended.items() if not record.ok} == {cursed.id: "boom"}


@pytest.mark.parametrize("out_of_memory", [False, True])
def test_a_failure_on_a_gpu_costs_no_fit(out_of_memory):
    fits = fits_of("burgers_paper")[:10]
    scheduler = scheduler_of(fits, Capacity(2, 1))
    assert scheduler.next_order(GPU).timing
    scheduler.receive(GPU, Reply(step_times=StepTimes(gpu=1e-5, core=1e-3)))
    assert len(scheduler.next_order(GPU).fits) == 10
    assert scheduler.receive(GPU, Reply(failure=Failure("CUDA error", out_of_memory=out_of_memory))) == []
    again = scheduler.next_order(GPU)
    assert len(again.fits) == 5 if out_of_memory else (again is None and scheduler.next_order(CORE))


def test_withdrawn_fits_stop_and_their_neighbours_go_back_into_the_queue():
    fits = fits_of("smoke")[:4]
    scheduler = scheduler_of(fits, Capacity(1))
    order = scheduler.next_order(CORE)
    assert order.fits == fits
    scheduler.withdraw(fits[:2])
    assert (scheduler.cancelled, scheduler.receive(CORE, success(order))) == ([CORE], [])
    assert scheduler.next_order(CORE).fits == fits[2:]
