"""The process that delivers a study's runs to MLflow, and tries again while MLflow cannot be reached."""

import json
import os
import pickle
import sys
import threading
import time
from contextlib import suppress
from queue import SimpleQueue

from filelock import FileLock

from harness.imports import ignore_data_folders
from harness.runtime import guard  # noqa: F401
from harness.runtime.mlflow_messages import Ending, Message, Opening

_SETTINGS = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",  # the loop here retries, without holding up the end of a run
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "20",
    "MLFLOW_CONFIGURE_LOGGING": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "OPENBLAS_NUM_THREADS": "1",
}
_LAST_TRIES, _TO_LEAVE = 2, 1.5


class _Inbox:
    def __init__(self) -> None:
        self.messages: SimpleQueue[Message | None] = SimpleQueue()
        self.ending, self.abandoned = threading.Event(), False
        threading.Thread(target=self._fill, daemon=True).start()

    def _fill(self) -> None:
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                self.messages.put(message := pickle.load(sys.stdin.buffer))
                if isinstance(message, Ending):
                    self.ending.set()
        self.abandoned = True  # the study was stopped or killed
        self.messages.put(None)
        time.sleep(_TO_LEAVE)
        os._exit(1)


def serve() -> None:
    ignore_data_folders()
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    for stream in (1, 2):  # MLflow's own chatter goes nowhere
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    for name, value in _SETTINGS.items():
        os.environ.setdefault(name, value)
    inbox = _Inbox()
    # Only now, since MLflow reads the settings as it loads.
    from harness.runtime.mlflow_database import explained
    from harness.runtime.mlflow_runs import StudyRuns

    opening = inbox.messages.get()
    if not isinstance(opening, Opening):
        os._exit(1)
    runs, tries_left = StudyRuns(opening), _LAST_TRIES
    with FileLock(opening.out / opening.experiment / ".mlflow.lock"):  # a killed run's deliverer may still be leaving
        message: Message | None = opening
        while message and not inbox.abandoned:
            try:
                runs.deliver(message)
            except Exception as error:
                runs.disconnect()
                print(json.dumps({"problem": explained(error, opening)}), file=answers)
                tries_left -= inbox.ending.is_set()
                if not tries_left:
                    break
                time.sleep(0.5) if inbox.ending.is_set() else inbox.ending.wait(2)
                continue
            delivered, tries_left = isinstance(message, Ending), _LAST_TRIES
            print(json.dumps(runs.link | {"delivered": delivered}), file=answers)
            message = None if delivered else inbox.messages.get()
        with suppress(Exception):
            runs.end_unfinished()
    os._exit(0)
