"""What to train next, and what to do with each reply. It knows nothing of Ray."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from harness.study.ledger import Ledger
from harness.study.orders import Order, Reply
from harness.study.packing import Job, Queue
from harness.study.plan import Fit, Plan
from harness.study.search import Candidate, Search
from harness.study.store import Store
from trainables.hashing import digest

ATTEMPTS = 3
REFIT_SHARE = 0.15  # of a timed search, kept for refitting the winner
_CLOSING_SECONDS, _GRACE = 6.0, 0.04  # kept for the report; the share by which running fits may pass the deadline


@dataclass
class _Running:
    jobs: list[Job]
    since: float
    progress: float = 0.0

    @property
    def cost(self) -> float:
        return sum(job.cost for job in self.jobs)


class Scheduler:
    """`refits` is called once, when the search is over, and names the fits that are left to train."""

    def __init__(self, plan: Plan, store: Store, started: float, refits: Callable[[], list[Fit]]) -> None:
        self.plan, self.store, self.spec, self._refits = plan, store, plan.spec.search, refits
        self.queue = Queue(plan)
        self.ledger = Ledger(plan, store, self.queue)
        self.searches = [Search(plan, space, store) for space in plan.spaces]
        self.running: dict[str, _Running] = {}
        self.workers, self.searching = 1, True
        self._cost_done, self._slowness = 0.0, 1.0
        self._clock_key = "clock " + digest([search.key for search in self.searches])
        self._clock = store.note(self._clock_key, {"spent": 0.0, "used_up": 0.0})
        self._zero, self._clock_saved = started - self._clock["spent"], 0.0

    @property
    def candidates(self) -> list[Candidate]:
        return [candidate for search in self.searches for candidate in search.candidates.values()]

    def replay(self) -> None:
        """Take up what earlier runs proposed, and the whole of an untimed grid."""
        for search in self.searches:
            while (search.remembered or (search.on_grid and not self.spec.seconds)) and (found := search.propose()):
                search.accept(found)
                self.ledger.start(found)
            search.closed |= bool(self.spec.seconds and self._clock["used_up"] >= self.spec.seconds)

    def finished(self) -> bool:
        if self.searching and self._seconds_left() < -_GRACE * (self.spec.seconds or 0) and self._has_result():
            self._cut()
        if self.searching and not self.ledger.open and all(search.exhausted for search in self.searches):
            self.searching = False
            self._save_clock()
            for fit in self._refits():
                self.ledger.start_refit(fit)
        return not self.searching and not self.ledger.open

    def progress(self) -> float:
        """From 0 to 1, of the work that was left when this run began."""
        done = self._cost_done + sum(pack.cost * pack.progress for pack in self.running.values())
        known = self._cost_done + sum(pack.cost for pack in self.running.values()) + self.queue.cost
        share = done / known if known else 0.0
        if self.spec.trials and not self.plan.grids:
            told = len(self.candidates) - len(self.ledger.open_candidates)
            share = told / (self.spec.trials * len(self.searches))
        if self.spec.seconds:
            share = max(share if self.spec.trials else 0, (time.monotonic() - self._zero) / self.spec.seconds)
        return min(share, 1.0)

    def next_order(self, worker: str, gpu_memory: float | None = None) -> Order | None:
        self._propose(wide=gpu_memory is not None)
        sampled = bool(self.spec.seconds) or not self.plan.grids
        jobs = self.queue.take(self.workers, gpu_memory, oldest_first=sampled and self.searching)
        if not jobs:
            return None
        self.running[worker] = _Running(jobs, time.monotonic())
        checkpoints = [self.store.packed(job.fit.id, checkpoints=True) for job in jobs if job.start]
        return Order([job.fit for job in jobs], jobs[0].start, jobs[0].stop, checkpoints)

    def receive(self, worker: str, reply: Reply) -> None:
        if (pack := self.running.get(worker)) is None:
            return  # cut short by the deadline
        if reply.error is not None:
            return self.failed(worker, reply.error, reply.hopeless)
        pack.progress = reply.progress
        fits = {job.fit.id: job.fit for job in pack.jobs}
        candidates = {fit: self.ledger.open.get(fit) for fit in fits}
        if reply.checkpoints:
            self.ledger.checkpoint(reply.checkpoints)
        if reply.finished:
            self.ledger.finish([fits[entry[0]] for entry in reply.finished], reply.finished)
        if reply.last:
            del self.running[worker]
            self._cost_done += pack.cost
            measured = (time.monotonic() - pack.since) / pack.cost
            self._slowness += (measured - self._slowness) * pack.cost / (pack.cost + 15)
        for fit, _, _ in reply.finished + (reply.checkpoints if reply.last else []):
            self.ledger.returned(fits[fit], candidates[fit])
        if time.monotonic() - self._clock_saved > 5:
            self._save_clock()

    def failed(self, worker: str, cause: str, hopeless: bool = False) -> None:
        """A pack that failed is split in two, which finds a fit at fault and also mends a lack of memory."""
        pack = self.running.pop(worker, None)
        jobs = [job for job in pack.jobs if job.fit.id in self.ledger.open] if pack else []
        for job in jobs:
            job = replace(job, start=self.ledger.step_of(job.fit), widest=-(-len(jobs) // 2))
            job.failures += len(jobs) == 1
            if job.failures < (1 if hopeless else ATTEMPTS):
                self.queue.add(job)
            else:
                candidate = self.ledger.open[job.fit.id]
                self.ledger.give_up([job.fit], "failed", cause)
                self.ledger.returned(job.fit, candidate)

    def _propose(self, wide: bool) -> None:
        """Ask Optuna as late as possible, so that it knows the most. A GPU needs more at once to be kept busy."""
        ahead = max(2, (self.spec.trials or 32) * len(self.searches) // 8) if wide else 0
        while not self.queue.kinds or len(self.ledger.open_candidates) < ahead:
            if not (open_searches := [search for search in self.searches if not search.exhausted]):
                return
            search = min(open_searches, key=self._turn)
            if (candidate := search.propose()) is None:
                continue
            if self._has_time_for(candidate):
                search.accept(candidate)
                self.ledger.start(candidate)
            else:
                search.reject(candidate)

    def _turn(self, search: Search) -> float:
        """Models get equal numbers of trials. Of a budget in seconds, the second best gets half as much, and so on."""
        if not self.spec.seconds:
            return len(search.candidates)
        known = math.isfinite(search.best)
        rank = 1 + sum(other.best < search.best for other in self.searches) if known else len(self.searches) / 2
        return rank * sum(candidate.cost for candidate in search.candidates.values())

    def _seconds_left(self, *further: Candidate) -> float:
        """For the search, once the report and the winner's refit have theirs."""
        if not self.spec.seconds:
            return math.inf
        kept = _CLOSING_SECONDS
        if self.plan.spec.winner.refit:
            # A Gaussian process of all rows can take much longer than its folds did.
            slowest = sorted(own.refit_cost * self._slowness for own in [*self.candidates, *further])[-3:]
            kept += max(REFIT_SHARE * self.spec.seconds, sum(slowest) / self.workers, *slowest)
        return self.spec.seconds - kept - (time.monotonic() - self._zero)

    def _has_time_for(self, candidate: Candidate) -> bool:
        booked = self.queue.cost + sum(pack.cost * (1 - pack.progress) for pack in self.running.values())
        seconds = max((booked + candidate.cost) / self.workers, candidate.fits[0].config.cost)
        if seconds * self._slowness <= self._seconds_left(candidate):
            return True
        return not self._has_result() and not self.ledger.open and self._is_last_hope(candidate)

    def _is_last_hope(self, candidate: Candidate) -> bool:
        """However short the time, there must be a winner, so one of the cheapest models is trained regardless."""
        firsts = [self.plan.configurations(s.space, s.space.first[0])[0] for s in self.searches if not s.exhausted]
        cheapest = min((config.cost for config in firsts if self.plan.may_win(config)), default=math.inf)
        few_tried = len(self.candidates) < 4 * len(self.searches)
        return few_tried and candidate.fits[0].config.cost <= 2 * cheapest

    def _has_result(self) -> bool:
        return any(own.sound and self.plan.may_win(own.configurations[0]) for own in self.candidates)

    def _cut(self) -> None:
        self.queue.clear()
        self.running.clear()
        for search in self.searches:
            search.closed = True
        for candidate in self.ledger.open_candidates:
            self.ledger.cut(candidate, "out of time")

    def _save_clock(self) -> None:
        """A resumed search goes on with the seconds that it had left, and a finished one is not begun again."""
        if self.spec.seconds and self._clock["used_up"] < self.spec.seconds:
            self._clock_saved = time.monotonic()
            self._clock["spent"] = self._clock_saved - self._zero
            if not self.searching and (any(search.rejected for search in self.searches) or self._seconds_left() < 0):
                self._clock["used_up"] = self.spec.seconds
            self.store.set_note(self._clock_key, self._clock)
