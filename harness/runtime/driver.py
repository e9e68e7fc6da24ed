"""One run of a study, from its plan to its report."""

import shutil
import time
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import Any

import pandas as pd

from harness.runtime.cluster import connect
from harness.runtime.terminal import Progress, closing_words
from harness.runtime.tracking import Tracker
from harness.study import provenance
from harness.study.evidence import Evidence
from harness.study.folder import FILES, Study, claimed, staged
from harness.study.plan import Fit, Plan
from harness.study.store import FORMAT, Store


def run(plan: Plan, command: str, started: float, quiet: bool = False) -> Study:
    folder = Path(plan.spec.out).expanduser() / plan.spec.name
    with claimed(folder), closing(Store(folder)) as store:
        store.keep_table(plan.data_hash, plan.table)
        tracker = Tracker(plan, store.note("identity"), provenance.versions())
        try:
            study = _Run(plan, folder, store, tracker, started).to_the_end(command, quiet)
            winner = study.summary["winner"] or {}
            figures = {f"winner_{key}": value for key, value in winner.items() if isinstance(value, float)}
            tracker.finish(folder, [*FILES, *(["model"] if winner else [])], figures, study.succeeded)
        except BaseException:
            tracker.abandon()
            raise
    if not quiet:
        print(closing_words(study, tracker, time.monotonic() - started))
    return study


class _Run:
    def __init__(self, plan: Plan, folder: Path, store: Store, tracker: Tracker, started: float) -> None:
        from harness.study.scheduler import Scheduler

        self.plan, self.folder, self.store, self.tracker, self.started = plan, folder, store, tracker, started
        self.scheduler = Scheduler(plan, store, started, self._choose_winner)
        self.ledger = self.scheduler.ledger
        self.ledger.on_fit, self.ledger.on_candidate = tracker.fit, self._track_configurations
        self.winner: Any = None
        self.tracked_at = 0.0

    def to_the_end(self, command: str, quiet: bool) -> Study:
        self.scheduler.replay()
        if not self.scheduler.finished():
            with Progress(self.plan, self.tracker, quiet) as progress:
                self._train(progress)
        if not self.scheduler.candidates:
            raise next(search.refusal for search in self.scheduler.searches if search.refusal)
        return self._conclude(command)

    def _train(self, progress: Progress) -> None:
        def tick(message: str) -> None:
            done, share = len(self.ledger.records), self.scheduler.progress()
            progress.show(share, done, message)
            if time.monotonic() - self.tracked_at > 10:
                self.tracked_at = time.monotonic()
                best = min(search.best for search in self.scheduler.searches)
                figures = {"progress": share, "fits_done": done, f"best_{self.plan.spec.search.objective}": best}
                self.tracker.progress(figures, int(self.tracked_at - self.started))

        most_workers = self.plan.most_fits or 10**6
        with connect(self.plan.spec, most_workers) as cluster:
            from harness.runtime.tune_executor import run_packs

            self.tracker.start()
            self.store.set_note("workers", cluster.workers)
            usage = run_packs(self.scheduler, cluster, tick)
        timing = {"seconds": time.monotonic() - self.started, "fits_trained": self.ledger.trained}
        self.store.set_note("last training", usage | timing | {"hardware": provenance.hardware()})

    def _track_configurations(self, candidate: Any) -> None:
        for config in candidate.configurations:
            self.tracker.configuration(config, [self.ledger.records[Fit(config, s).id] for s in range(self.plan.seeds)])

    def _choose_winner(self) -> list[Fit]:
        from harness.study.selection import select

        sound = sorted((own for own in self.scheduler.candidates if own.sound), key=lambda own: own.values or [])
        self.selection = select(self.plan, [own.configurations[0] for own in sound], self.store)
        members = self.selection.members if self.selection and self.plan.spec.winner.refit else []
        self.refits = [Fit(m.config, seed, True) for m in members for seed in range(1 + m.config.settings.packed)]
        return self.refits

    def _conclude(self, command: str) -> Study:
        from harness.report.document import write_report
        from harness.study.results import curves_frame, results_frame
        from harness.study.winner import make_winner

        candidates, records = self.scheduler.candidates, self.ledger.records
        refits = [fit for fit in self.refits if records[fit.id]["status"] == "ok"]
        self.winner = self.selection and make_winner(self.plan, self.selection, refits, self.store)
        results = results_frame(self.plan, candidates, records)
        predictions = self.winner.predictions if self.winner else pd.DataFrame({"row": []})
        summary = self._summary(command, Counter(results["status"]))
        study = Study(self.folder, self.plan.spec, summary, results, curves_frame(candidates, records), predictions)
        with staged(self.folder) as staging:
            study.write(staging)
            write_report(
                Evidence(study, self.plan.table, self.plan.datasets, self.store, self.winner and self.winner.model),
                staging,
            )
            if self.winner:
                self.winner.model.save(self.folder / "model")
            else:  # an earlier run's model must not pass for this one's; its fits stay in the store
                shutil.rmtree(self.folder / "model", ignore_errors=True)
        return study

    def _summary(self, command: str, counts: Counter[str]) -> dict[str, Any]:
        plan, searches = self.plan, self.scheduler.searches
        refusals = [f"Some proposals could not be trained, such as {own.refusal}" for own in searches if own.refusal]
        unreached = [
            f"{own.space.name} got no turn in the time given."
            for own in searches
            if not own.candidates and not own.refusal
        ]
        return {
            "format": FORMAT,
            "study": plan.spec.name,
            "command": command,
            "winner": self.winner.summary if self.winner else None,
            "fits": {status: counts[status] for status in ("ok", "diverged", "pruned", "failed")},
            "seeds": plan.seeds,
            "data_hash": plan.data_hash,
            "notes": plan.notes + refusals + unreached,
            "importances": {own.space.name: found for own in searches if (found := own.importances())},
            "last_training": self.store.note("last training", {"hardware": provenance.hardware()}),
            "versions": provenance.versions(),
        }
