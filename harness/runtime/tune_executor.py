"""Ray Tune's side of a study: it places the packs and watches the workers, and the scheduler decides the rest."""

import logging
import pickle
import time
import warnings
from collections.abc import Callable
from typing import Any

import ray
from ray import tune
from ray.tune.experiment import Trial
from ray.tune.search import Searcher

from harness.runtime import guard
from harness.runtime.cluster import Cluster
from harness.runtime.tune_trial import PackTrial
from harness.study.scheduler import Scheduler
from trainables.errors import UserError

_PATIENCE = 30.0  # seconds with no worker, after which the user is told


class _EmptyTrials(Searcher):
    """Keeps a trial waiting behind each worker. Without one, Tune would end the worker's process after its pack."""

    def __init__(self, cluster: Cluster) -> None:
        super().__init__()
        self.cluster, self.live = cluster, 0

    def suggest(self, trial_id: str) -> dict[str, Any] | None:
        if self.live > 2 * self.cluster.workers:
            return None
        self.live += 1
        return {"gpu_share": self.cluster.gpu_share}

    def on_trial_complete(self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False) -> None:
        self.live -= 1

    def save(self, checkpoint_path: str) -> None:
        """The store is the only record: every run starts a fresh Tuner."""


class _Over(BaseException):
    """Leaves Tune's loop at once, past its handlers, which would save state that nothing reads."""


class Dispatcher(tune.Callback):
    def __init__(self, scheduler: Scheduler, cluster: Cluster, on_tick: Callable[[str], None]) -> None:
        self.scheduler, self.cluster, self.on_tick = scheduler, cluster, on_tick
        self.datasets: dict[str, ray.ObjectRef] = {}
        self.gpu_memory: float | None = None
        self.busy, self.packs, self.false_starts = 0.0, 0, 0
        self.first_order: float | None = None
        self.last_heard = time.monotonic()
        self.trials: list[Trial] = []
        self.error: Exception | None = None

    def __reduce__(self) -> Any:
        return tune.Callback, ()  # the Tuner pickles its callbacks, and this one holds open files

    def _hand_over(self, trial: Trial) -> None:
        if self.cluster.gpu_share and self.gpu_memory is None:
            return  # the first idle step reports it
        if order := self.scheduler.next_order(trial.trial_id, self.gpu_memory):
            condition = order.fits[0].config.condition
            if condition not in self.datasets:
                self.datasets[condition] = ray.put(self.scheduler.plan.datasets[condition])
            _actor(trial).take.remote(order, self.datasets[condition])
            self.first_order, self.packs = self.first_order or time.monotonic(), self.packs + 1

    def _guarded(self, action: Callable[[], None]) -> None:
        """Tune would wrap an error of the driver's own, or blame it on the trial."""
        try:
            action()
        except Exception as error:
            self.error = error
            raise _Over from None

    def on_trial_start(self, iteration: int, trials: list[Trial], trial: Trial, **info: Any) -> None:
        self.false_starts, self.last_heard = 0, time.monotonic()
        self._guarded(lambda: self._hand_over(trial))

    def on_trial_result(self, iteration: int, trials: list[Trial], trial: Trial, result: dict, **info: Any) -> None:
        self.last_heard = time.monotonic()
        self._guarded(lambda: self._hear(trial, result))

    def _hear(self, trial: Trial, result: dict[str, Any]) -> None:
        if "reply" in result:
            self.busy += result["busy"]
            self.scheduler.receive(trial.trial_id, pickle.loads(result.pop("reply")))
            if trial.trial_id not in self.scheduler.running and not result["done"]:
                _actor(trial).take.remote(None, None)
        else:
            self.gpu_memory = result["gpu_memory"]
            self._hand_over(trial)

    def on_trial_error(self, iteration: int, trials: list[Trial], trial: Trial, **info: Any) -> None:
        self._guarded(lambda: self._lose(trial))

    def _lose(self, trial: Trial) -> None:
        lines = str(trial.get_error() or "").strip().splitlines()
        detail = next(
            (line.strip() for line in reversed(lines) if "Error" in line or "killed" in line), "no cause given"
        )
        self.false_starts += trial.trial_id not in self.scheduler.running
        if self.false_starts > 2 * self.cluster.workers + 3:
            raise UserError(
                f"Workers cannot start: {detail[:500]} Install the same version of this package on every node."
            )
        self.scheduler.failed(trial.trial_id, f"Its worker died: {detail[:500]}")

    def on_step_end(self, iteration: int, trials: list[Trial], **info: Any) -> None:
        self.trials = trials
        self._guarded(self._tick)

    def _tick(self) -> None:
        if self.scheduler.finished():
            raise _Over
        starved = not self.scheduler.running and time.monotonic() - self.last_heard > _PATIENCE
        wanted = f"{self.cluster.gpu_share:g} of a GPU and a core" if self.cluster.gpu_share else "a core"
        self.on_tick(
            f"Waiting for Ray to free {wanted}. Ctrl-C stops, and the same command resumes." if starved else ""
        )


def run_packs(scheduler: Scheduler, cluster: Cluster, on_tick: Callable[[str], None]) -> dict[str, Any]:
    """Train until the scheduler is finished, and say how the workers were used."""
    scheduler.workers = cluster.workers
    dispatcher = Dispatcher(scheduler, cluster, on_tick)
    environment = {
        "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
        "TUNE_DISABLE_SIGINT_HANDLER": "1",
        "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
        "TUNE_GLOBAL_CHECKPOINT_S": "1e9",
        "TUNE_MAX_PENDING_TRIALS_PG": str(cluster.workers + 1),
        "RAY_AIR_NEW_OUTPUT": "0",
    }
    logging.getLogger("ray").setLevel(logging.CRITICAL)
    with guard.environment(environment), warnings.catch_warnings(action="ignore"):
        try:
            tune.run(
                PackTrial,
                name="packs",
                search_alg=_EmptyTrials(cluster),
                num_samples=-1,
                resources_per_trial={"cpu": 1, "gpu": cluster.gpu_share},
                reuse_actors=True,
                callbacks=[dispatcher],
                storage_path=str(cluster.scratch / "tune"),
                verbose=0,
            )
        except _Over:
            pass
        finally:
            _release(dispatcher.trials)
    if dispatcher.error:
        raise dispatcher.error
    held = cluster.workers * (time.monotonic() - (dispatcher.first_order or 0))
    return {
        "workers": cluster.workers,
        "gpu_share": cluster.gpu_share,
        "packs": dispatcher.packs,
        "busy": dispatcher.busy / held,
    }


def _actor(trial: Trial) -> Any:
    return trial.temporary_state.ray_actor


def _release(trials: list[Trial]) -> None:
    for trial in trials:
        if not trial.is_finished() and (actor := _actor(trial)):
            ray.kill(actor)
