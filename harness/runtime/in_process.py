"""A study on this process's cores, with no Ray or MLflow, and with no file unless `out` is given."""

from contextlib import closing
from typing import Any

from harness.data.loading import Frames
from harness.data.study_data import load_study_table
from harness.runtime.driver import run_into_folder
from harness.runtime.local_executor import LocalExecutor, one_blas_thread
from harness.runtime.progress import ProgressBar
from harness.study import provenance, selection, winner  # noqa: F401 (loaded now, on the clock, and not past its end)
from harness.study.budget import Timing
from harness.study.folder import Study
from harness.study.phases import run_phases
from harness.study.plan import Plan
from harness.study.store import Store
from harness.surrogate import Surrogate
from search_spaces.study import StudySpec
from trainables.errors import UserError

_OVERRUN = 0.7  # seconds
_REPORT_SECONDS = 2.0
_SECONDS_A_VALUE = 2e-5  # that selecting and calibrating take, for each output of each row


def run_in_process(
    spec: StudySpec, overrides: dict[str, Any], frames: Frames, started: float, quiet: bool
) -> tuple[Study, Surrogate | None]:
    if spec.dry_run or spec.resources.gpu:
        raise UserError(
            "harness.fit trains on cores. For dry_run or resources.gpu, call harness.run_study('table', ...)."
        )
    bar = [] if quiet else [ProgressBar()]
    with one_blas_thread():
        plan = Plan(spec, load_study_table(spec, frames))
        closing_seconds = min(_SECONDS_A_VALUE * plan.table.y.size, 0.2 * (spec.search.seconds or 0))
        if "out" in overrides:
            timing = Timing(started, closing_seconds + _REPORT_SECONDS, _OVERRUN)
            study = run_into_folder(plan, LocalExecutor, timing, bar, provenance.command("table", overrides))
            return study, study.model
        try:
            with closing(Store()) as store, closing(LocalExecutor(plan)) as executor:
                evidence = run_phases(plan, store, executor, Timing(started, closing_seconds, _OVERRUN), bar, False)
        finally:
            for observer in bar:
                observer.abandoned()
    if evidence.model:
        evidence.model.leaderboard = evidence.study.leaderboard
    return evidence.study, evidence.model
