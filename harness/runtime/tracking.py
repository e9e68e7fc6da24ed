"""The observer that gives MLflow its copy of a study: a run for the study, for each configuration and for each fit.

A process of its own delivers them, so training never waits for MLflow. Each run of a study offers all its fits again,
so whatever MLflow missed reaches it later.
"""

import json
import math
import pickle
import re
import shlex
import subprocess
import sys
import threading
from collections import Counter
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import numpy as np

from harness.evaluation.ranking import geometric_mean, pooled
from harness.runtime.mlflow_messages import Ending, Message, Opening, Point, Run, StudyProgress
from harness.study import provenance
from harness.study.folder import FILES, MODEL, Study
from harness.study.observer import Observer, Progress
from harness.study.plan import Configuration, Fit, Plan
from harness.study.records import FitRecord, Status
from trainables.hashing import digest

_RUN_STATUS = {Status.OK: "FINISHED", Status.DIVERGED: "FINISHED", Status.FAILED: "FAILED"}
_CURVES = ("L_f", "L_c", "val_mse_curve")
_PROGRESS_EVERY, _MOST_COLUMNS = 10.0, 6
# Without the two variables, MLflow's server takes a folder such as polars/ for a library, and cannot start.
_UI = "PYTHONSAFEPATH=1 UVICORN_APP_DIR=/ mlflow ui"
_START = "import sys; sys.path[:] = sys.argv[1:]; import harness.runtime.mlflow_delivery as d; d.serve()"


def metric_key(name: str) -> str:
    """A name that MLflow accepts. Other characters are spelled by their code, so two names never merge."""
    metric, colon, column = name.partition(":")
    spelled = re.sub(r"[^\w -]", lambda match: f".{ord(match[0]):x}.", column).replace("..", ".")
    return (f"{metric}/{spelled.removeprefix('.')}" if colon else metric)[:250]


class Tracker(Observer):
    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._outbox: SimpleQueue[Message | None] = SimpleQueue()
        self._state: dict[str, str] = {}  # the deliverer's latest word: experiment, study, problem
        self._progress_at = -math.inf
        self._seconds = 0.0

    def started(self, plan: Plan, store_identity: str) -> None:
        self.plan, spec = plan, plan.spec
        command, pipe = [sys.executable, "-P", "-c", _START, *sys.path], subprocess.PIPE
        self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, start_new_session=True)
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()
        threading.Thread(target=self._post, daemon=True).start()
        request = digest(plan.data_hash, spec.model_dump(mode="json", exclude={*provenance.PLACE_KEYS, "resources"}))
        tags = {"harness.store": store_identity, "harness.data_hash": plan.data_hash}
        out = Path(spec.out).expanduser().resolve()
        self._outbox.put(Opening(spec.tracking.uri, out, spec.name, request, tags, _view(plan)))

    def _post(self) -> None:
        assert self._process and self._process.stdin
        with suppress(OSError), self._process.stdin as pipe:
            while message := self._outbox.get():
                pickle.dump(message, pipe)
                pipe.flush()

    def _listen(self) -> None:
        assert self._process and self._process.stdout
        with self._process.stdout as lines:
            for line in lines:
                self._state = json.loads(line)

    def fit_ended(self, fit: Fit, record: FitRecord) -> None:
        if fit.refit:
            return
        figures = record.figures | {"parameters": record.parameters or math.nan, "seconds": record.seconds}
        tags = {"harness.status": record.status.in_results, "harness.cause": record.cause} | _version_tags([record])
        run = Run(
            key=fit.id,
            name=f"{_run_name(fit.config)} seed={fit.seed}",
            started=record.started,
            ended=record.ended,
            status=_RUN_STATUS.get(record.status, "KILLED"),
            parameters=_parameters(fit.config) | {"seed": fit.seed},
            points=_points(figures) + _curve_points(record.curve),
            tags=tags,
            version=f"{record.status.in_results} {record.ended}",
            configuration=(fit.config.key, _run_name(fit.config)),
        )
        self._outbox.put(run)

    def configuration_ended(self, config: Configuration, records: list[FitRecord]) -> None:
        good = [record for record in records if record.ok]
        each = [record.figures for record in good]
        names = [name for name in each[0] if not name.endswith("_rows")] if good else []
        figures = {name: pooled(each, name) for name in names if name.startswith("val_")}
        figures |= {name: geometric_mean(fit[name] for fit in each) for name in names if name.startswith("test_")}
        figures |= {"parameters": good[0].parameters or math.nan} if good else {}
        curves = [record.curve for record in good if len(record.curve) == len(good[0].curve)]
        median = np.median(curves, axis=0).tolist() if curves else []
        started, ended = min(record.started for record in records), max(record.ended for record in records)
        run = Run(
            key=config.key,
            name=_run_name(config),
            started=started,
            ended=ended,
            status="FINISHED",
            parameters=_parameters(config),
            # MLflow draws a section for each prefix, in their order, so the curves come first.
            points=_points(figures) + [(f"curves/{key}", value, step) for key, value, step in _curve_points(median)],
            tags={"harness.configuration": config.name} | _version_tags(records),
            version=f"{len(records)} {ended}",
        )
        self._outbox.put(run)

    def progressed(self, progress: Progress) -> None:
        self._seconds = progress.seconds
        if progress.seconds - self._progress_at > _PROGRESS_EVERY:
            self._progress_at = progress.seconds
            self._outbox.put(StudyProgress(self._progress_points(progress.share, progress.fits, progress.best)))

    def _progress_points(self, share: float, fits: int, best: float) -> list[Point]:
        figures = {"progress": share, "fits_done": fits, f"best_{self.plan.spec.search.objective}": best}
        return _points(figures, int(self._seconds))

    def finished(self, study: Study) -> None:
        assert study.folder is not None
        winner, table = study.summary["winner"] or {}, self.plan.table
        figures = {f"winner_{key}": value for key, value in winner.items() if isinstance(value, float)}
        for name, expected in winner.get("expected", {}).get("outputs", {}).items():
            figures[f"expected_rmse:{name}"] = expected["rmse"]
        best = study.leaderboard[study.spec.search.objective].min()
        members = {member["config"] for member in winner.get("members", [])}
        winning_fits = study.results.loc[study.results["config"].isin(members), "fit"]
        folder = study.folder.resolve()
        ending = Ending(
            outcome=study.summary["outcome"],
            status="FINISHED" if study.succeeded else "FAILED",
            points=_points(figures),
            final_progress=self._progress_points(1.0, len(study.results), best),
            tags={f"version.{name}": version for name, version in study.summary["versions"].items()},
            files=[folder / name for name in FILES if (folder / name).exists()],
            model=folder / MODEL if winner else None,
            winners={fit.partition("-")[0] for fit in winning_fits},
            source=provenance.redact(study.spec.data.source),
            rows=len(table.frame),
            inputs={name: "string" if name in table.categories else "double" for name in table.inputs},
            outputs=table.outputs,
        )
        self._outbox.put(ending)
        self._end(None)

    def abandoned(self) -> None:
        """Leave no run RUNNING, if that can be done at once."""
        self._end(2.0)

    def _end(self, patience: float | None) -> None:
        if self._process is not None:
            if patience:
                self._outbox.put(None)
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(patience)
            self._outbox.put(None)
            self._process.kill()
            self._process.wait()
            self._listener.join()

    def news(self) -> str:
        return f"Watch:  {self._how_to_open()}" if self._state.get("study") else ""

    def closing_words(self) -> str:
        if self._state.get("delivered"):
            return f"MLflow: {self._how_to_open()}"
        problem = self._state.get("problem") or "its process died. The same command delivers them later"
        return f"MLflow: not all runs were delivered: {provenance.redact(problem)}."

    def _how_to_open(self) -> str:
        spec, view = self.plan.spec, f"workflowType=machine_learning&viewStateShareKey={self._state['study']}"
        page = f"/#/experiments/{self._state['experiment']}/runs?{view}"
        if (uri := spec.tracking.uri) and uri.startswith("http"):
            return provenance.redact(uri).rstrip("/") + page
        out = str(Path(spec.out).expanduser())
        if not uri and re.search("[?%#]", out):  # which a URI would read as its own signs
            command = f"cd {shlex.quote(out)} && {_UI} --backend-store-uri sqlite:///mlflow.db"
        else:
            store = provenance.redact(uri) if uri else f"sqlite:///{out}/mlflow.db"
            command = f"{_UI} --backend-store-uri {shlex.quote(store)}"
        return f"{command}   then open http://127.0.0.1:5000{page}"


def _view(plan: Plan) -> dict[str, Any]:
    """A view of MLflow's table of runs: best first, with the metrics and the searched settings as its columns."""
    objective = metric_key(plan.spec.search.objective)
    searched = Counter(key for space in plan.spaces for key in space.searched).most_common(_MOST_COLUMNS)
    columns = [f"metrics.`{name}`" for name in (objective, "test_mse", "parameters")]
    columns += [*(f"params.`{key}`" for key, _ in searched), "tags.`winner`"]
    return {"orderByKey": f"metrics.`{objective}`", "orderByAsc": True, "selectedColumns": columns}


def _run_name(config: Configuration) -> str:
    """A narrow column shows only the first words, so those tell it from the others."""
    return f"{config.model} {config.trial + 1}{config.name.removeprefix(config.model)}"


def _parameters(config: Configuration) -> dict[str, Any]:
    condition = {"condition": config.condition} if config.condition else {}
    return {"model": config.model, "family": config.family, **condition, **config.settings.in_effect()}


def _version_tags(records: list[FitRecord]) -> dict[str, str]:
    return {f"version.{name}": version for name, version in provenance.merged(r.versions for r in records).items()}


def _points(figures: dict[str, float], step: int = 0) -> list[Point]:
    return [(metric_key(name), float(value), step) for name, value in figures.items() if math.isfinite(value)]


def _curve_points(curve: list[list[float]]) -> list[Point]:
    drawn = [column for column in range(1, len(_CURVES) + 1) if any(row[column] for row in curve)]
    return [point for row in curve for point in _points({_CURVES[n - 1]: row[n] for n in drawn}, int(row[0]))]
