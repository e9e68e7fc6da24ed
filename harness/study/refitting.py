"""The refit phase: the winner's members, trained again on all rows."""

import math

from harness.study.budget import REFIT_SHARE, Budget
from harness.study.orders import Worker
from harness.study.plan import Configuration, Fit
from harness.study.records import Status
from harness.study.scheduler import Scheduler

_MOST_SEEDS = 5


class RefitPhase:
    def __init__(self, members: list[Configuration], scheduler: Scheduler, budget: Budget, most_fits: int) -> None:
        self.scheduler, self.ledger, self.budget = scheduler, scheduler.ledger, budget
        seeds = min(self._seeds(members), most_fits // max(1, len(members)))
        self.fits = [
            Fit(config, seed, refit=True) for config in members for seed in range(seeds if config.steps else 1)
        ]
        # A resumed run may find the clock run down, and still gets the part that is kept for refitting.
        kept = REFIT_SHARE * (budget.seconds or math.inf) if budget.used_up else 0.0
        self.deadline = budget.timing.now() + max(budget.left, kept) + budget.timing.overrun
        scheduler.oldest_first = True  # so that if time runs out, every member has had its first seed
        for fit in sorted(self.fits, key=lambda fit: (fit.seed, -fit.cost)):
            self.ledger.enter(fit)
            if fit.id in self.ledger.open:
                scheduler.submit(fit)

    def _seeds(self, members: list[Configuration]) -> int:
        """An estimator is refitted once, and a network with as many seeds as the time kept for it allows."""
        took = {config: self.ledger.ended[Fit(config, 0).id].seconds for config in members}
        networks = sum(seconds for config, seconds in took.items() if config.steps)
        if not networks or not self.budget.seconds:
            return _MOST_SEEDS
        others = sum(seconds * config.refit_cost / config.cost for config, seconds in took.items() if not config.steps)
        left = REFIT_SHARE * self.budget.seconds * self.ledger.store.note("workers", 1) - others
        return max(1, min(int(left / networks), _MOST_SEEDS))

    def finished(self) -> bool:
        if self.ledger.open and self.budget.timing.now() > self.deadline:
            late = list(self.ledger.open.values())
            self.scheduler.withdraw(late)
            self.ledger.give_up(late, Status.OUT_OF_TIME, Status.OUT_OF_TIME.value)
        return not self.ledger.open

    def progress(self) -> float:
        return min(self.budget.spent / self.budget.seconds, 1.0) if self.budget.seconds else self.scheduler.progress()

    def feed(self, worker: Worker) -> None:
        """All its fits are queued from the start."""

    def returned(self, fit: Fit) -> None:
        """A refit never pauses."""

    @property
    def succeeded(self) -> list[Fit]:
        return [fit for fit in self.fits if self.ledger.ended[fit.id].ok]

    @property
    def failures(self) -> list[str]:
        """A sentence for each member that lost a refit."""
        sentences = {}
        for fit in self.fits:
            if not (record := self.ledger.ended[fit.id]).ok:
                kept = any(other.config is fit.config for other in self.succeeded)
                instead = "its other refits" if kept else "its cross-validation fits, which did not see every row"
                why = f"failed ({record.cause})" if record.status is Status.FAILED else record.status.value
                why = "ran out of time" if record.status is Status.OUT_OF_TIME else why
                sentences[fit.config.key] = f"A refit of {fit.config.name} {why}, so the model uses {instead}."
        return list(sentences.values())
