"""The progress bar."""

import sys
import threading
import time
from collections.abc import Callable

from tqdm import tqdm

from harness.runtime.terminal import size_in_words
from harness.study.folder import Study
from harness.study.observer import Observer, Progress
from harness.study.plan import Plan

_WAITING = "Waiting for Ray to free a core. Ctrl-C stops, and the same command resumes."


class _Bar(tqdm):
    monitor_interval = 0  # tqdm's monitor is a thread that would outlast the study
    _lock = threading.RLock()  # and its usual lock fixes multiprocessing's start method


class ProgressBar(Observer):
    """It appears only if there is something to train. `news` gives a further line to say, once there is one."""

    def __init__(self, news: Callable[[], str] = str) -> None:
        self.news = news
        self._bar: _Bar | None = None
        self._said: set[str] = set()
        self._moving_since = time.monotonic()

    def started(self, plan: Plan, store_identity: str) -> None:
        self.plan = plan

    def progressed(self, progress: Progress) -> None:
        if self._bar is None:
            self._say(f"{self.plan.spec.name}: {size_in_words(self.plan)}", *self.plan.notes)
            form = "{percentage:3.0f}%|{bar}| {elapsed}{postfix}"
            watched = sys.stderr.isatty() or "ipykernel" in sys.modules
            self._bar = _Bar(total=1.0, bar_format=form, mininterval=0.3 if watched else 30, miniters=0, leave=False)
        self._say(self.news(), _WAITING if progress.waiting else "")
        seconds, total = self.plan.spec.search.seconds, self.plan.most_fits
        if progress.share:
            seconds = seconds or (time.monotonic() - self._moving_since) / progress.share
        else:
            self._moving_since = time.monotonic()  # the time that workers take to start says nothing of the rest
        left = tqdm.format_interval(seconds * (1 - progress.share)) if seconds else "?"
        self._bar.set_postfix_str(f"{left} left, {progress.fits}{f'/{total}' if total else ''} fits", refresh=False)
        self._bar.update(progress.share - self._bar.n)

    def _say(self, *lines: str) -> None:
        for line in lines:
            if line and line not in self._said:
                self._said.add(line)
                _Bar.write(line, sys.stderr)

    def finished(self, study: Study) -> None:
        self.abandoned()

    def abandoned(self) -> None:
        if self._bar is not None:
            self._bar.close()
