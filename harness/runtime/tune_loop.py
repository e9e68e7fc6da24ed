"""Ray Tune's loop, in a thread of its own. It keeps trials running, and passes on all that they say."""

import threading
import warnings
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from queue import SimpleQueue
from typing import Any
from unittest import mock

import ray
from ray import tune
from ray.tune.experiment import Trial
from ray.tune.search import Searcher

from harness.runtime.tune_trial import PackTrial


@dataclass(frozen=True)
class Event:
    trial: str
    gpu_share: float
    actor: Any
    result: dict[str, Any] | None  # None if its worker died
    cause: str = ""


class _EmptyTrials(Searcher):
    """Keeps a trial waiting behind each worker. Without one, Tune would end the worker's process after its order."""

    def __init__(self, workers: dict[float, int]) -> None:
        super().__init__()
        self.workers, self.shares = workers, dict[str, float]()

    def suggest(self, trial_id: str) -> dict[str, Any] | None:
        live = Counter(self.shares.values())
        wanted = [share for share, count in self.workers.items() if live[share] < 2 * count]
        if not wanted:
            return None
        self.shares[trial_id] = min(wanted, key=lambda share: live[share] / self.workers[share])
        return {"gpu_share": self.shares[trial_id]}

    def on_trial_complete(self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False) -> None:
        self.shares.pop(trial_id, None)

    def save(self, checkpoint_path: str) -> None:
        """The store is the only record: every run starts a fresh Tuner."""


class _Over(BaseException):
    """Leaves Tune's loop at once, past its handlers, which would save state that nothing reads."""


class TuneLoop(tune.Callback):
    """`workers` gives their number for each share of a GPU, with 0 for a core. It may be changed while they run."""

    def __init__(self, workers: dict[float, int], scratch: Path) -> None:
        self.workers, self.scratch = workers, scratch
        self.events: SimpleQueue[Event | Exception] = SimpleQueue()
        self._trials: list[Trial] = []
        self._stopping = False
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def __reduce__(self) -> Any:
        return tune.Callback, ()  # the Tuner pickles its callbacks

    def stop(self) -> None:
        self._stopping = True
        self._thread.join(2)
        for trial in self._trials:
            if not trial.is_finished() and (actor := trial.temporary_state.ray_actor):
                ray.kill(actor)

    def _run(self) -> None:
        warnings.filterwarnings("ignore", module="ray")
        try:
            # To count them for its usage report, Tune would import every tracking library that is installed.
            with mock.patch("ray.air._internal.usage.tag_callbacks"):
                tune.run(
                    tune.with_resources(PackTrial, _resources),
                    name="packs",
                    search_alg=_EmptyTrials(self.workers),
                    num_samples=-1,
                    reuse_actors=True,
                    callbacks=[self],
                    storage_path=str(self.scratch / "tune"),
                    verbose=0,
                )
        except _Over:
            pass
        except Exception as error:
            self.events.put(error)

    def on_trial_result(self, iteration: int, trials: list[Trial], trial: Trial, result: dict, **info: Any) -> None:
        self.events.put(Event(trial.trial_id, trial.config["gpu_share"], trial.temporary_state.ray_actor, dict(result)))
        result.pop("reply", None)  # or Tune would keep it for as long as it runs

    def on_trial_error(self, iteration: int, trials: list[Trial], trial: Trial, **info: Any) -> None:
        lines = reversed(str(trial.get_error() or "").strip().splitlines())
        cause = next((line.strip() for line in lines if "Error" in line or "killed" in line), "no cause given")
        self.events.put(Event(trial.trial_id, trial.config["gpu_share"], None, None, cause[:500]))

    def on_step_end(self, iteration: int, trials: list[Trial], **info: Any) -> None:
        self._trials = trials
        if self._stopping:
            raise _Over


def _resources(config: dict[str, Any]) -> tune.PlacementGroupFactory:
    """A worker on a GPU borrows its core from an idle worker, so every core can also train when the GPU does not."""
    share = config["gpu_share"]
    return tune.PlacementGroupFactory([{"GPU": share} if share else {"CPU": 1}])
