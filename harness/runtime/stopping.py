"""Ctrl-C and SIGTERM end a command within a few seconds, whatever Ray or MLflow are in the middle of."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_CLEAN_UP_SECONDS = 3.5


@contextmanager
def stoppable(message: str) -> Iterator[None]:
    received: list[int] = []
    leaving = threading.Lock()

    def leave() -> None:
        with leaving:
            print(f"\n{message}", file=sys.stderr, flush=True)
            os._exit(128 + received[0])

    def stop(number: int, frame: object) -> None:
        if not received:  # a second signal must not cut the clean-up short
            received.append(number)
            threading.Timer(_CLEAN_UP_SECONDS, leave).start()
            raise KeyboardInterrupt

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    try:
        yield
    finally:
        if received:  # libraries turn the interrupt into errors of their own, so its type says nothing
            leave()
