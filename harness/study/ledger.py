"""Where each fit of this run stands: ended, paused at a checkpoint, or still to train. It alone writes fits."""

import time
from dataclasses import replace

from harness.study.observer import Observers
from harness.study.plan import Fit
from harness.study.records import Entry, FitRecord, Status
from harness.study.store import Store, pack_arrays


class Ledger:
    def __init__(self, store: Store, observers: Observers = ()) -> None:
        self.store, self.observers = store, observers
        self.stored, self.checkpoints = store.records(), store.records(checkpoints=True)
        self.ended: dict[str, FitRecord] = {}  # by fit, whether this run trained it or an earlier one
        self.open: dict[str, Fit] = {}
        self.trained = 0

    def enter(self, fit: Fit, search: str | None = None, more_time: bool = True) -> None:
        """Take over the fit's stored result, or else open it.

        A fit is tried again if it failed, if another search pruned it, or if it ran out of time and there is more.
        """
        record = self.stored.get(fit.id)
        settled = record is not None and (
            record.status in (Status.OK, Status.DIVERGED)
            or (record.status is Status.PRUNED and record.search == search)
            or (record.status is Status.OUT_OF_TIME and not more_time)
        )
        if record and settled:
            self._announce(fit, record)
        else:
            self.open[fit.id] = fit

    def step_of(self, fit: Fit) -> int:
        return self.checkpoints[fit.id].step if fit.id in self.checkpoints else 0

    def latest(self, fit: Fit) -> FitRecord | None:
        return self.ended.get(fit.id) or self.checkpoints.get(fit.id)

    def pause(self, entries: list[Entry]) -> None:
        entries = list(map(self._continued, entries))
        self.store.put(entries, checkpoints=True)
        self.checkpoints |= {entry.fit: entry.record for entry in entries}

    def finish(self, entries: list[Entry]) -> None:
        entries = list(map(self._continued, entries))
        self.store.put(entries)
        for entry in entries:
            self.checkpoints.pop(entry.fit, None)
            self.trained += 1
            self._announce(self.open.pop(entry.fit), entry.record)

    def give_up(self, fits: list[Fit], status: Status, cause: str, search: str | None = None) -> None:
        """End fits early, with their validation errors so far. One that has already diverged is recorded as such."""
        now, entries = time.time(), []
        for fit in fits:
            record = self.checkpoints.pop(fit.id, None) or FitRecord(status, now, now)
            if record.status is not Status.DIVERGED:
                record = replace(record, status=status, cause=cause, search=search)
            entries.append(Entry(fit.id, record, pack_arrays({})))
        self.finish(entries)

    def _continued(self, entry: Entry) -> Entry:
        """A fit that was trained in parts adds up their seconds, and keeps its objective at each rung."""
        if (earlier := self.checkpoints.get(entry.fit)) is None:
            return entry
        return replace(
            entry, record=replace(entry.record, seconds=entry.record.seconds + earlier.seconds, rungs=earlier.rungs)
        )

    def _announce(self, fit: Fit, record: FitRecord) -> None:
        self.ended[fit.id] = record
        for observer in self.observers:
            observer.fit_ended(fit, record)
