"""A run's temporary folder, and the process that clears up after the run however it ends, SIGKILL included."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

MARK = "HARNESS_SCRATCH"  # in the environment of each process that must end with the run


@contextmanager
def scratch_folder() -> Iterator[Path]:
    # Ray keeps its sockets there, and a socket's path is limited to 107 bytes.
    short = len(os.fsencode(tempfile.gettempdir())) <= 20
    folder = tempfile.mkdtemp(prefix="harness-", dir=None if short else "/tmp")
    # Leaving this block closes the sweeper's input, as this process's death would, and waits for it.
    with subprocess.Popen([sys.executable, "-P", __file__, folder], stdin=subprocess.PIPE, start_new_session=True):
        yield Path(folder)


def _sweep(folder: str) -> None:
    import psutil

    sys.stdin.read()
    found = True
    while found:  # one of them may have been starting another
        found = False
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get(MARK) == folder:
                    process.kill()
                    found = True
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    _sweep(sys.argv[1])
