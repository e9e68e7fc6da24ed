"""A study on Ray for a Python caller, in a child process: Ray and MLflow change the process that they run in."""

import os
import pickle
import signal
import subprocess
import sys
import threading
import traceback
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TextIO

from harness.data.table import Table
from harness.imports import ignore_data_folders
from harness.runtime.stopping import stoppable
from search_spaces.study import StudySpec
from trainables.errors import UserError

_START = "import pickle, sys; sys.path[:] = pickle.load(sys.stdin.buffer); import harness.runtime.child as c; c.serve()"


@dataclass(frozen=True)
class Request:
    spec: StudySpec
    table: Table
    command: str
    started: float
    quiet: bool


def run_in_child(request: Request) -> Path:
    """The study's folder. What the child prints goes to this process's `sys.stdout` and `sys.stderr`."""
    reading, writing = os.pipe()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    command = [sys.executable, "-P", "-c", _START, str(writing)]
    environment = os.environ | {"PYTHONUNBUFFERED": "1", "PYTHONIOENCODING": "utf-8"}
    child = subprocess.Popen(command, env=environment, pass_fds=[writing], start_new_session=True, **pipes)  # type: ignore[call-overload]
    os.close(writing)
    copiers = [
        threading.Thread(target=_copy, args=pair) for pair in ((child.stdout, sys.stdout), (child.stderr, sys.stderr))
    ]
    with child, open(reading, "rb") as answers:
        try:
            for copier in copiers:
                copier.start()
            child.stdin.write(pickle.dumps(sys.path) + pickle.dumps(request))
            child.stdin.flush()
            answer = answers.read()
            child.wait()
        finally:
            child.terminate()
            child.wait()
            for copier in copiers:
                copier.join()
    if not answer:
        raise RuntimeError(f"The study's process ended with status {child.returncode}. The same call resumes it.")
    if isinstance(result := pickle.loads(answer), Exception):
        raise result
    return result


def _copy(source: IO[bytes], to: TextIO) -> None:
    with open(source.fileno(), encoding="utf-8", errors="replace", newline="", closefd=False) as text:
        while character := text.read(1):
            to.write(character)
            if character in "\r\n":
                to.flush()


def serve() -> None:
    ignore_data_folders()
    os.set_inheritable(int(sys.argv[1]), False)
    request: Request = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    result: Path | Exception | None
    with stoppable("Stopped. Finished fits are kept: the same call resumes."):
        from harness.runtime.on_ray import run_on_ray  # its guard must not reach the caller's process
        from harness.study.plan import Plan

        try:
            result = run_on_ray(
                Plan(request.spec, request.table), request.command, request.started, request.quiet
            ).folder
        except (UserError, OSError) as error:
            result = error
        except Exception:
            result = RuntimeError(f"The study failed in its own process:\n{traceback.format_exc()}")
    with open(int(sys.argv[1]), "wb") as answers:
        pickle.dump(result, answers)


def _stop_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)  # it returns once the parent has gone
    os.kill(os.getpid(), signal.SIGTERM)
