"""Where each accepted configuration stands: which of its fits are finished, paused at a rung, or still to run."""

import math
import time
from collections.abc import Callable

from harness.evaluation.metrics import over_seeds
from harness.study.orders import Entry
from harness.study.packing import Job, Queue
from harness.study.plan import Fit, Plan
from harness.study.search import Candidate
from harness.study.store import Record, Store, pack_arrays

RUNGS = (4, 2)  # the pruner looks after a quarter and after half of the training


class Ledger:
    def __init__(self, plan: Plan, store: Store, queue: Queue) -> None:
        self.plan, self.store, self.queue = plan, store, queue
        self._stored, self._checkpoints = store.records(), store.records(checkpoints=True)
        self.records: dict[str, Record] = {}  # of this run's finished fits, stored earlier or new
        self.open: dict[str, Candidate | None] = {}  # unfinished fits; a refit has no candidate
        self.trained = 0
        self._unreported: dict[Candidate, set[str]] = {}
        self.on_fit: Callable[[Fit, Record], None] = lambda fit, record: None
        self.on_candidate: Callable[[Candidate], None] = lambda candidate: None

    @property
    def open_candidates(self) -> list[Candidate]:
        return list(self._unreported)

    def objective(self, records: list[Record]) -> float:
        if any(record["status"] != "ok" for record in records):
            return math.inf
        return over_seeds([record["figures"][self.plan.spec.search.objective] for record in records])

    def start(self, candidate: Candidate) -> None:
        for fit in candidate.fits:
            self._adopt(fit, candidate)
        self._move_on(candidate)

    def start_refit(self, fit: Fit) -> None:
        self._adopt(fit, None)
        if fit.id in self.open:
            self.queue.add(Job(fit, self.step_of(fit)))

    def _adopt(self, fit: Fit, candidate: Candidate | None) -> None:
        """A failed fit is tried again, and so is one that another search pruned."""
        record = self._stored.get(fit.id, {})
        same_search = candidate is not None and record.get("search") == candidate.search.key
        if record.get("status") in ("ok", "diverged") or same_search:
            self.records[fit.id] = record
            self.on_fit(fit, record)
        else:
            self.open[fit.id] = candidate

    def step_of(self, fit: Fit) -> int:
        return self._checkpoints.get(fit.id, {}).get("step", 0)

    def checkpoint(self, entries: list[Entry]) -> None:
        self.store.put([(fit, self._continued(fit, record), arrays) for fit, record, arrays in entries], True)
        self._checkpoints |= {fit: record for fit, record, _ in entries}

    def _continued(self, fit: str, record: Record) -> Record:
        """A fit that was trained in parts adds up their seconds, and keeps its objective at each rung."""
        earlier = self._checkpoints.get(fit, {})
        record["seconds"] += earlier.get("seconds", 0.0)
        record.setdefault("rungs", earlier.get("rungs", {}))
        return record

    def finish(self, fits: list[Fit], entries: list[Entry]) -> None:
        entries = [(fit, self._continued(fit, record), arrays) for fit, record, arrays in entries]
        self.store.put(entries)
        for fit, (_, record, _) in zip(fits, entries, strict=True):
            self._checkpoints.pop(fit.id, None)
            self.records[fit.id] = record
            self.trained += 1
            del self.open[fit.id]
            self.on_fit(fit, record)

    def give_up(self, fits: list[Fit], status: str, cause: str, search: str | None = None) -> None:
        """Record fits that end early, with their validation errors so far."""
        now = time.time()
        empty = {"figures": {}, "curve": [], "started": now, "ended": now, "seconds": 0.0}
        ending = {"status": status, "cause": cause, "search": search}
        records = [self._checkpoints.pop(fit.id, empty) | ending for fit in fits]
        self.finish(fits, [(fit.id, record, pack_arrays({})) for fit, record in zip(fits, records, strict=True)])

    def returned(self, fit: Fit, candidate: Candidate | None) -> None:
        """A fit's job is over: it is finished or paused. When all of a candidate's are, the candidate moves on."""
        if candidate in self._unreported:
            self._unreported[candidate].discard(fit.id)
            if not self._unreported[candidate]:
                self._move_on(candidate)

    def cut(self, candidate: Candidate, cause: str) -> None:
        self.give_up([fit for fit in candidate.fits if fit.id in self.open], "pruned", cause, candidate.search.key)
        self._conclude(candidate)

    def _move_on(self, candidate: Candidate) -> None:
        waiting = [fit for fit in candidate.fits if fit.id in self.open]
        finished = [self.records[fit.id] for fit in candidate.fits if fit.id in self.records]
        if any(record["status"] == "pruned" for record in finished) and waiting:
            return self.cut(candidate, "pruned with its other seeds")
        steps, stop = getattr(candidate.configurations[0].settings, "steps", None), None
        for rung in [steps // part for part in RUNGS] if self.plan.spec.prunes and steps and steps >= 100 else []:
            number = int(steps // rung == RUNGS[-1])
            if any(self.step_of(fit) < rung for fit in waiting):
                stop = rung
                break
            # A configuration that is partly finished has passed the pruner before, so it is only reported.
            value = None if number in candidate.reported else self._at_rung(candidate, rung)
            if value is not None and candidate.search.should_prune(candidate, number, value) and not finished:
                return self.cut(candidate, f"pruned after {rung} of {steps} steps")
        if not waiting:
            return self._conclude(candidate)
        jobs = [Job(fit, self.step_of(fit), stop) for fit in waiting if stop is None or self.step_of(fit) < stop]
        self._unreported[candidate] = {job.fit.id for job in jobs}
        for job in jobs:
            self.queue.add(job)

    def _at_rung(self, candidate: Candidate, rung: int) -> float | None:
        """The objective over the seeds at that step. Each fit's record keeps its own value, for a later replay."""
        values = []
        for fit in candidate.fits:
            record = self.records.get(fit.id) or self._checkpoints.get(fit.id, {})
            if record.get("step") == rung:
                objective = record["figures"][self.plan.spec.search.objective]
                record["rungs"][str(rung)] = math.inf if record["status"] == "diverged" else objective
            values += [record["rungs"][str(rung)]] if str(rung) in record.get("rungs", {}) else []
        return over_seeds(values) if not all(map(math.isnan, values)) else None

    def _conclude(self, candidate: Candidate) -> None:
        self._unreported.pop(candidate, None)
        records = [self.records[fit.id] for fit in candidate.fits if fit.config.condition == self.plan.reference]
        pruned = any(record["status"] == "pruned" for record in records)
        parameters = max(record.get("parameters", math.inf) for record in records)
        candidate.search.tell(candidate, None if pruned else self.objective(records), parameters)
        self.on_candidate(candidate)
