"""MLflow's copy of a study: one run for the study, under it one for each configuration, under those one a fit.

A thread delivers them, so training never waits for MLflow. Every delivery can be repeated, and each run of a study
offers all its fits again, so whatever MLflow missed reaches it later.
"""

import logging
import math
import os
import re
import threading
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Any

from filelock import FileLock

from harness.evaluation.metrics import over_seeds
from harness.runtime.guard import redact
from harness.study.plan import Configuration, Fit, Plan
from harness.study.store import Record

_RUN_STATUS = {"ok": "FINISHED", "diverged": "FINISHED", "pruned": "KILLED", "failed": "FAILED"}
_CURVES = ("L_f", "L_c", "val_mse_curve")
_DEFAULTS = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",  # the tracker retries, without holding up the end of a run
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "20",
    "MLFLOW_CONFIGURE_LOGGING": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
}


def metric_key(name: str) -> str:
    """A name that MLflow accepts. Other characters are spelled by their code, so two names never merge."""
    metric, colon, column = name.partition(":")
    spelled = re.sub(r"[^\w -]", lambda match: f".{ord(match[0]):x}.", column).replace("..", ".")
    return (f"{metric}/{spelled.removeprefix('.')}" if colon else metric)[:250]


class Tracker:
    def __init__(self, plan: Plan, identity: str, versions: dict[str, str]) -> None:
        self.plan, self.identity, self.out = plan, identity, Path(plan.spec.out).expanduser().resolve()
        self.uri = plan.spec.tracking.uri or f"sqlite:///{self.out / 'mlflow.db'}"
        self.tags = {"harness.data_hash": plan.data_hash} | {f"version.{name}": v for name, v in versions.items()}
        self.experiment: str | None = None
        self.problem: str | None = None
        self._runs: dict[str, Any] | None = None  # by their harness.key
        self._tasks: deque[Callable[[], None]] = deque([self._open_study])
        self._wake, self._closing = threading.Event(), False
        self._thread = threading.Thread(target=self._deliver, daemon=True)

    def start(self) -> None:
        if self._thread.ident is None:
            for key, value in _DEFAULTS.items():
                os.environ.setdefault(key, value)
            # Here and not in the thread: Tune imports MLflow too, and two threads at once leave it half made.
            import mlflow.store.tracking.sqlalchemy_store  # noqa: F401

            for name in ("mlflow", "alembic", "urllib3"):
                logging.getLogger(name).setLevel(logging.CRITICAL)
            self._thread.start()

    def _later(self, task: Callable[[], None]) -> None:
        self._tasks.append(task)
        self._wake.set()

    def fit(self, fit: Fit, record: Record) -> None:
        if not fit.refit:
            self._later(lambda: self._log_fit(fit, record))

    def configuration(self, config: Configuration, records: list[Record]) -> None:
        self._later(lambda: self._log_configuration(config, records))

    def progress(self, figures: dict[str, float], seconds: int) -> None:
        self._later(lambda: self._log(self._study_run(), [(key, value, seconds) for key, value in figures.items()]))

    def finish(self, folder: Path, files: list[str], figures: dict[str, float], succeeded: bool) -> None:
        """Deliver all that is left. If MLflow cannot be reached, `problem` says why."""

        def task() -> None:
            run = self._study_run()
            self._log(run, [(key, value, 0) for key, value in figures.items()])
            for name in files:
                self._client.log_artifact(run, str(folder / name))
            self._end(f"study {self.plan.data_hash}", "FINISHED" if succeeded else "FAILED")
            self._end_unfinished()

        self._close(task, None)

    def abandon(self) -> None:
        """Leave no run RUNNING, if that can be done at once."""
        self._tasks = deque()
        if self._thread.ident is not None:
            self._close(self._end_unfinished, 1.5)

    def _close(self, last: Callable[[], None], patience: float | None) -> None:
        self._tasks.append(last)
        self._closing = True
        self._wake.set()
        self.start()
        self._thread.join(patience)

    def _deliver(self) -> None:
        failures_while_closing = 0
        while self._tasks or not self._closing:
            tasks = self._tasks
            if not tasks:
                self._wake.wait()
                self._wake.clear()
                continue
            try:
                if self._runs is None:
                    self._connect()
                tasks[0]()
                tasks.popleft()
                self.problem, failures_while_closing = None, 0
            except Exception as error:
                self.problem, self._runs = redact(str(error)).strip().partition("\n")[0][:300], None
                failures_while_closing += self._closing
                if failures_while_closing == 2:
                    return
                time.sleep(0.5 if self._closing else 2)

    def _connect(self) -> None:
        from mlflow import MlflowClient

        with FileLock(self.out / ".mlflow.lock"):  # studies that share `out` must not both create the database
            if not self.plan.spec.tracking.uri:
                self._create_database()
            self._client = MlflowClient(self.uri)
            self.experiment = self._experiment()
        runs: dict[str, Any] = {}
        token = None
        while token != "":
            mine = f"tags.`harness.store` = '{self.identity}'"
            page = self._client.search_runs([self.experiment], mine, page_token=token)
            runs |= {run.data.tags["harness.key"]: _summary(run) for run in page}
            token = page.token or ""
        self._runs = runs

    def _create_database(self) -> None:
        """Under another name first: a kill in the middle of MLflow's migrations would leave it unusable."""
        from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

        final, partial = self.out / "mlflow.db", self.out / f".mlflow-{os.getpid()}-{time.time_ns()}.db"
        if not final.exists():
            for left in self.out.glob(".mlflow-*"):
                left.unlink()
            SqlAlchemyStore(f"sqlite:///{partial}", (self.out / "mlflow.artifacts").as_uri()).engine.dispose()
            partial.replace(final)

    def _experiment(self) -> str:
        name = self.plan.spec.name
        if found := self._client.get_experiment_by_name(name):
            if found.lifecycle_stage != "active":
                self._client.restore_experiment(found.experiment_id)
            return found.experiment_id
        location = None if self.uri.startswith("http") else (self.out / "mlflow.artifacts" / name).as_uri()
        return self._client.create_experiment(name, location, {"mlflow.experimentKind": "custom_model_development"})

    def _run(self, key: str, name: str, kind: str, parent: str | None = None, started: float | None = None) -> str:
        assert self._runs is not None and self.experiment is not None
        if key not in self._runs:
            tags = self.tags | {"harness.store": self.identity, "harness.key": key, "harness.kind": kind}
            tags |= {"mlflow.parentRunId": parent} if parent else {}
            started_ms = int(1000 * (started or time.time()))
            self._runs[key] = _summary(self._client.create_run(self.experiment, started_ms, tags, name[:250]))
        return self._runs[key]["id"]

    def _study_run(self) -> str:
        return self._run(f"study {self.plan.data_hash}", self.plan.spec.name, "study")

    def _open_study(self) -> None:
        self._client.update_run(self._study_run(), "RUNNING")
        self._state(f"study {self.plan.data_hash}")["status"] = "RUNNING"

    def _state(self, key: str) -> dict[str, Any]:
        return (self._runs or {}).get(key, {})

    def _is_delivered(self, key: str, version: str) -> bool:
        return self._state(key).get("version") == version and self._state(key)["status"] != "RUNNING"

    def _log_fit(self, fit: Fit, record: Record) -> None:
        version, status = f"{record['status']} {record['ended']}", _RUN_STATUS[record["status"]]
        if self._is_delivered(fit.id, version) and self._state(fit.id)["status"] == status:
            return
        config = fit.config
        parent = self._run(config.key, config.name, "configuration", self._study_run(), record["started"])
        run = self._run(fit.id, f"{config.name} seed={fit.seed}", "fit", parent, record["started"])
        figures = record["figures"] | {key: record[key] for key in ("parameters", "seconds") if key in record}
        metrics = [(key, value, 0) for key, value in figures.items()]
        for index, key in enumerate(_CURVES, 1):
            if any(point[index] for point in record["curve"]):
                metrics += [(key, point[index], int(point[0])) for point in record["curve"]]
        tags = {
            "harness.version": version,
            "harness.status": record["status"],
            "harness.cause": record.get("cause", ""),
        }
        self._log(run, metrics, _parameters(config) | {"seed": fit.seed}, tags, record["ended"])
        self._end(fit.id, status, record["ended"])

    def _log_configuration(self, config: Configuration, records: list[Record]) -> None:
        ended = max(record["ended"] for record in records)
        if self._is_delivered(config.key, version := f"{len(records)} {ended}"):
            return
        sound = [record["figures"] for record in records if record["status"] == "ok"]
        keys = [key for key in (sound[0] if sound else []) if key.endswith(("_mse", "_mae"))]
        metrics = [(key, over_seeds([figures[key] for figures in sound]), len(records)) for key in keys]
        run = self._run(config.key, config.name, "configuration", self._study_run())
        self._log(run, metrics, _parameters(config), {"harness.version": version}, ended)
        self._end(config.key, "FINISHED", ended)

    def _log(
        self,
        run: str,
        metrics: list[tuple[str, float, int]],
        parameters: dict[str, Any] | None = None,
        tags: dict[str, str] | None = None,
        at: float | None = None,
    ) -> None:
        from mlflow.entities import Metric, Param, RunTag

        stamp = int(1000 * (at or time.time()))
        self._client.log_batch(
            run,
            [Metric(metric_key(key), value, stamp, step) for key, value, step in metrics if math.isfinite(value)],
            [Param(key, str(value)) for key, value in (parameters or {}).items()],
            [RunTag(key, value[:5000]) for key, value in (tags or {}).items() if value],
        )

    def _end(self, key: str, status: str, at: float | None = None) -> None:
        self._client.set_terminated(self._state(key)["id"], status, int(1000 * (at or time.time())))
        self._state(key)["status"] = status

    def _end_unfinished(self) -> None:
        for key, state in (self._runs or {}).items():
            if state["status"] == "RUNNING":
                self._end(key, "KILLED")


def _summary(run: Any) -> dict[str, Any]:
    return {"id": run.info.run_id, "status": run.info.status, "version": run.data.tags.get("harness.version")}


def _parameters(config: Configuration) -> dict[str, Any]:
    condition = {"condition": config.condition} if config.condition else {}
    return {"model": config.model, "family": config.family, **condition, **config.settings.in_effect()}
