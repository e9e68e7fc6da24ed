"""One run of a study into its folder, on either executor."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from harness.study import format1
from harness.study.budget import Timing
from harness.study.evidence import Evidence
from harness.study.folder import Study, claimed
from harness.study.observer import Observers
from harness.study.orders import Executor
from harness.study.phases import run_phases
from harness.study.plan import Plan
from harness.study.saving import last_summary, save
from harness.study.store import Store


def run_into_folder(
    plan: Plan, executor_for: Callable[[Plan], Executor], timing: Timing, observers: Observers, command: str
) -> Study:
    folder = Path(plan.spec.out).expanduser() / plan.spec.name
    with claimed(folder), closing(Store(folder)) as store:
        store.upgrade((last_summary(folder) or {}).get("versions", {"aero-harness": "0.1.0"}))
        plan = format1.continued(plan, store)
        try:
            with closing(executor_for(plan)) as executor:
                evidence = run_phases(plan, store, executor, timing, observers)
            study = save(evidence, plan, folder, command, _write_report)
            for observer in observers:
                observer.finished(study)
        except BaseException:
            for observer in observers:
                observer.abandoned()
            raise
    return study


def _write_report(evidence: Evidence, to: Path) -> None:
    from harness.report.document import write_report  # Matplotlib would hold up the start of training

    write_report(evidence, to)
