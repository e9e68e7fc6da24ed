"""A study on Ray Tune, with MLflow and the terminal watching. Only a process of our own may run it."""

import gc
import importlib
import sys
import time
from typing import Any

from harness.runtime import guard  # noqa: F401
from harness.runtime.driver import run_into_folder
from harness.runtime.progress import ProgressBar
from harness.runtime.terminal import closing_words
from harness.runtime.tracking import Tracker
from harness.runtime.tune_executor import TuneExecutor
from harness.study.budget import Timing
from harness.study.folder import Study
from harness.study.observer import Observer, Progress
from harness.study.plan import Plan

_CLOSING_SECONDS = 6.0  # for the winner, the report and MLflow


class _Preloader(Observer):
    """Imports what the end of the study needs, while this process would only wait for its workers to start."""

    def __init__(self) -> None:
        self.modules = ["harness.study.winner", "harness.report.document"]

    def progressed(self, progress: Progress) -> None:
        if self.modules:
            importlib.import_module(self.modules.pop(0))


def run_on_ray(plan: Plan, command: str, started: float, quiet: bool) -> Study:
    sys.unraisablehook = _unless_from_ray
    tracker = Tracker()
    observers: list[Observer] = [tracker, _Preloader(), *([] if quiet else [ProgressBar(tracker.news)])]
    study = run_into_folder(plan, TuneExecutor, Timing(started, _CLOSING_SECONDS), observers, command)
    if not quiet:
        print(closing_words(study, time.monotonic() - started), tracker.closing_words(), sep="\n")
    gc.freeze()  # or the process takes a third of a second to end
    return study


def _unless_from_ray(unraisable: Any) -> None:
    """Tune's finalisers may run after Ray has shut down, and then have nothing left to release."""
    if not getattr(unraisable.object, "__module__", "").startswith("ray."):
        sys.__unraisablehook__(unraisable)
