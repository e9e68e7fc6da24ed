"""The search phase: whose turn it is to propose, whether there is time for the proposal, and when to end."""

import math

from harness.study.budget import REFIT_SHARE, Budget, Timing
from harness.study.growth import learned_choices, remember_choices
from harness.study.observer import Observers
from harness.study.orders import Worker
from harness.study.packing import Job
from harness.study.plan import Fit, Plan
from harness.study.pruning import OpenCandidates
from harness.study.records import Status
from harness.study.scheduler import Scheduler
from harness.study.search import Candidate, Search
from trainables.hashing import digest

_GRACE = 0.04  # the share of the seconds by which running fits may pass the deadline
_FEW_ROWS = 300  # up to which a timed search ends once it has stalled


class SearchPhase:
    def __init__(self, plan: Plan, scheduler: Scheduler, timing: Timing, observers: Observers) -> None:
        self.plan, self.spec, self.scheduler, self.ledger = plan, plan.spec.search, scheduler, scheduler.ledger
        learned = learned_choices(plan, self.ledger.store)
        self.searches = [Search(plan, space, self.ledger.store, learned.get(space.name, [])) for space in plan.spaces]
        self.budget = Budget(self.spec.seconds, timing, self.ledger.store, digest([s.key for s in self.searches]))
        self.open = OpenCandidates(plan, scheduler, observers)
        self.accepted: list[Candidate] = []  # in the order of their acceptance
        self.stalled = False
        self._protected: set[Candidate] = set()
        scheduler.oldest_first = bool(self.spec.seconds) or not plan.grids
        self._replay()

    @property
    def candidates(self) -> list[Candidate]:
        return [candidate for search in self.searches for candidate in search.candidates.values()]

    @property
    def best(self) -> float:
        return min(search.best for search in self.searches)

    def _replay(self) -> None:
        """Take up what earlier runs proposed, and the whole of an untimed grid."""
        for search in self.searches:
            while (search.remembered or (search.on_grid and not self.spec.seconds)) and (found := search.propose()):
                if self._was_finished(found):
                    self._protected.add(found)
                self._accept(found)
            search.closed |= self.budget.used_up

    def _was_finished(self, candidate: Candidate) -> bool:
        """Then the clock does not apply to it: further seeds must not turn a result into none."""
        stored = [self.ledger.stored[fit.id] for fit in candidate.fits if fit.id in self.ledger.stored]
        search_ended = self.budget.used_up or candidate.search.has_ended_before(candidate)
        return search_ended and bool(stored) and all(record.ok for record in stored)

    def _accept(self, candidate: Candidate) -> None:
        candidate.search.accept(candidate)
        self.accepted.append(candidate)
        self.open.start(candidate, more_time=not self.budget.used_up)

    def finished(self) -> bool:
        self.budget.save_now_and_then()
        if self.spec.seconds and self._seconds_left() < -_GRACE * self.spec.seconds and self._has_result():
            self._cut()
        return not self.ledger.open and all(search.exhausted for search in self.searches)

    def close(self) -> None:
        rejected = any(search.rejected for search in self.searches)
        self.budget.save(used_up=rejected or self.stalled or self._seconds_left() < 0)
        for search in self.searches:
            search.mark_ended()
        remember_choices(self.plan, self.ledger.store, self.candidates)

    def progress(self) -> float:
        share = self.scheduler.progress()
        if self.spec.trials and not self.plan.grids:
            share = (len(self.accepted) - len(self.open.awaited)) / (self.spec.trials * len(self.searches))
        if self.spec.seconds and not self.budget.used_up:
            share = max(share if self.spec.trials else 0, self.budget.spent / self.spec.seconds)
        return min(share, 1.0)

    def returned(self, fit: Fit) -> None:
        self.open.returned(fit)

    def feed(self, worker: Worker) -> None:
        """Ask Optuna as late as possible, so that it knows the most. A GPU needs more at once to be kept busy."""
        if self.scheduler.capacity.gpu_workers:
            ahead = self.scheduler.capacity.cores + (self.spec.trials or 32) * len(self.searches) // 8
        else:
            ahead = 0
        while not self.scheduler.queue.kinds or len(self.open.awaited) < ahead:
            if not (open_searches := [search for search in self.searches if not search.exhausted]):
                return
            if self._has_stalled():
                self.stalled = True
                return self._close_searches()
            search = min(open_searches, key=self._turn)
            if (candidate := search.propose()) is None:
                continue
            if self._has_time_for(candidate):
                self._accept(candidate)
            else:
                search.reject(candidate)

    def _turn(self, search: Search) -> float:
        """Models get equal numbers of trials. Of a budget in seconds, the second best gets half as much, and so on."""
        if not self.spec.seconds:
            return len(search.candidates)
        if not self.accepted and not any(other.rejected for other in self.searches):
            # The cheapest goes first. It shows how fast the machine is, and leaves a model whatever the deadline cuts.
            return search.first.cost if self.plan.may_win(search.first) else math.inf
        if not search.candidates:  # models start in the study's order, and a dear one waits for those before it
            before = self.searches[: self.searches.index(search)]
            return sum(not other.rejected for other in before) * search.first.cost * self.plan.seeds / 2
        known = math.isfinite(search.best)
        rank = 1 + sum(other.best < search.best for other in self.searches) if known else len(self.searches) / 2
        return rank * sum(candidate.cost for candidate in search.candidates.values()) / search.space.schema.search_share

    def _has_stalled(self) -> bool:
        """On few rows, trials that gain less than the noise of the validation cases only chase that noise."""
        if not self.spec.seconds or self.spec.trials or self.plan.grids or len(self.plan.table.frame) > _FEW_ROWS:
            return False
        patience = round(20 + self.spec.seconds / 3)
        values = [candidate.objective for candidate in self.accepted if candidate not in self.open.awaited]
        if len(values) <= patience or any(search.listed and not search.exhausted for search in self.searches):
            return False
        return min(values[-patience:]) > min(values[:-patience]) * (1 - len(self.plan.table.frame) ** -0.5)

    def _seconds_left(self, *further: Candidate) -> float:
        """For the search, once the winner's refit has its part."""
        if not self.spec.seconds or not self.plan.spec.winner.refit:
            return self.budget.left
        # A Gaussian process of all rows can take much longer than its folds did.
        refits = [Job(candidate.refit) for candidate in [*self.accepted, *further] if candidate.may_win]
        slowest = [self.scheduler.speeds.on_core([job]) for job in sorted(refits, key=lambda job: job.cost)[-3:]]
        shared = sum(slowest) / self.scheduler.capacity.cores
        return self.budget.left - max(REFIT_SHARE * self.spec.seconds, shared, *slowest)

    def _has_time_for(self, candidate: Candidate) -> bool:
        if not self.spec.seconds or self.scheduler.placement(*candidate.fits).seconds <= self._seconds_left(candidate):
            return True
        return not self._has_result() and not self.ledger.open and self._is_last_hope(candidate)

    def _is_last_hope(self, candidate: Candidate) -> bool:
        """However short the time, there must be a winner, so one of the cheapest models is trained regardless."""
        firsts = [search.first for search in self.searches if not search.exhausted]
        cheapest = min((config.cost for config in firsts if self.plan.may_win(config)), default=math.inf)
        few_tried = len(self.accepted) < 4 * len(self.searches)
        return few_tried and candidate.configurations[0].cost <= 2 * cheapest

    def _has_result(self) -> bool:
        return any(math.isfinite(candidate.objective) and candidate.may_win for candidate in self.accepted)

    def _close_searches(self) -> None:
        for search in self.searches:
            search.closed = True

    def _cut(self) -> None:
        self._close_searches()
        if late := [candidate for candidate in self.open.awaited if candidate not in self._protected]:
            self.scheduler.withdraw([fit for candidate in late for fit in candidate.fits if fit.id in self.ledger.open])
            for candidate in late:
                self.open.stop(candidate, Status.OUT_OF_TIME, Status.OUT_OF_TIME.value)
