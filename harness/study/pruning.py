"""Takes each accepted candidate through its rungs, to its end or until the pruner stops it."""

import math

from harness.evaluation.ranking import geometric_mean, pooled
from harness.study.observer import Observers
from harness.study.plan import Fit, Plan
from harness.study.records import Status
from harness.study.scheduler import Scheduler
from harness.study.search import Candidate

_RUNG_PARTS = (4, 2)  # the pruner looks after a quarter and after half of the training
_FEWEST_STEPS = 100


class OpenCandidates:
    def __init__(self, plan: Plan, scheduler: Scheduler, observers: Observers) -> None:
        self.plan, self.scheduler, self.ledger, self.observers = plan, scheduler, scheduler.ledger, observers
        self.awaited: dict[Candidate, set[str]] = {}  # each one's fits that are queued or with a worker
        self._candidate_of: dict[str, Candidate] = {}

    def start(self, candidate: Candidate, more_time: bool) -> None:
        for fit in candidate.fits:
            self.ledger.enter(fit, candidate.search.key, more_time)
            self._candidate_of[fit.id] = candidate
        self._move_on(candidate)

    def returned(self, fit: Fit) -> None:
        candidate = self._candidate_of[fit.id]
        self.awaited[candidate].discard(fit.id)
        if not self.awaited[candidate]:
            self._move_on(candidate)

    def stop(self, candidate: Candidate, status: Status, cause: str) -> None:
        self.ledger.give_up(self._open_fits(candidate), status, cause, candidate.search.key)
        self._conclude(candidate)

    def _open_fits(self, candidate: Candidate) -> list[Fit]:
        return [fit for fit in candidate.fits if fit.id in self.ledger.open]

    def _statuses(self, fits: list[Fit]) -> set[Status]:
        return {self.ledger.ended[fit.id].status for fit in fits if fit.id in self.ledger.ended}

    def _move_on(self, candidate: Candidate) -> None:
        waiting, statuses = self._open_fits(candidate), self._statuses(candidate.fits)
        if waiting and Status.OUT_OF_TIME in statuses:
            return self.stop(candidate, Status.OUT_OF_TIME, Status.OUT_OF_TIME.value)
        if waiting and Status.PRUNED in statuses:
            return self.stop(candidate, Status.PRUNED, "pruned with its other seeds")
        steps, next_rung = candidate.configurations[0].steps, None
        rungs = [steps // part for part in _RUNG_PARTS] if self.plan.spec.prunes and steps >= _FEWEST_STEPS else []
        for number, rung in enumerate(rungs):
            if any(self.ledger.step_of(fit) < rung for fit in waiting):
                next_rung = rung
                break
            value = None if number in candidate.reported else self._objective_at(candidate, rung)
            # A candidate with a fit that has ended passed the pruner before, so its value is only reported.
            if value is not None and candidate.search.should_prune(candidate, number, value) and not statuses:
                reason = "another of its seeds diverged" if math.isinf(value) else "it was behind the others"
                return self.stop(candidate, Status.PRUNED, f"pruned after {rung} of {steps} steps: {reason}")
        if not waiting:
            return self._conclude(candidate)
        behind = [fit for fit in waiting if next_rung is None or self.ledger.step_of(fit) < next_rung]
        self.awaited[candidate] = {fit.id for fit in behind}
        for fit in behind:
            self.scheduler.submit(fit, next_rung)

    def _objective_at(self, candidate: Candidate, rung: int) -> float | None:
        """Over the seeds. Each fit's record keeps its own value, for a later run to replay."""
        records = [record for fit in candidate.fits if (record := self.ledger.latest(fit))]
        for record in records:
            if record.step == rung:
                objective = record.figures[self.plan.spec.search.objective]
                record.rungs[str(rung)] = math.inf if record.status is Status.DIVERGED else objective
        values = [value for record in records if not math.isnan(value := record.rungs.get(str(rung), math.nan))]
        if not values:
            return None
        return math.inf if math.inf in values else geometric_mean(values)

    def _conclude(self, candidate: Candidate) -> None:
        self.awaited.pop(candidate, None)
        records = {
            config.key: [self.ledger.ended[fit.id] for fit in self.plan.fits(config)]
            for config in candidate.configurations
        }
        steering = records[candidate.configurations[0].key]
        statuses, objective = {record.status for record in steering}, None
        if statuses == {Status.OK}:
            objective = pooled([record.figures for record in steering], self.plan.spec.search.objective)
        elif statuses & {Status.DIVERGED, Status.FAILED}:
            objective = math.inf
        candidate.search.tell(candidate, objective, max(record.parameters or math.inf for record in steering))
        for config in candidate.configurations:
            for observer in self.observers:
                observer.configuration_ended(config, records[config.key])
