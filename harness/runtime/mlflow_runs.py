"""A study's runs in MLflow. Every delivery can be repeated, and what a finished study logged never changes.

A command that gives other results than before gets a new run for the study, and new ones for its configurations. A
fit keeps its one run, under the study that first delivered it.
"""

import json
import shutil
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from mlflow import MlflowClient
from mlflow.entities import Dataset, DatasetInput, InputTag, LoggedModelOutput, Metric, Param, RunTag

from harness.runtime.mlflow_database import connect
from harness.runtime.mlflow_messages import Ending, Message, Opening, Point, Run, StudyProgress


@dataclass
class _Known:
    id: str
    status: str
    tags: dict[str, str]


class StudyRuns:
    def __init__(self, opening: Opening) -> None:
        self.opening = opening
        self.link: dict[str, str] = {}  # the experiment and the study's key, once they are known
        self._runs: dict[tuple[str, str], _Known] | None = None
        self._study_key: str | None = None
        self._held: list[Run] = []  # configurations, until it is clear that this is not a finished study again

    def disconnect(self) -> None:
        self._runs = None

    def deliver(self, message: Message) -> None:
        if self._runs is None:
            self._connect()
        if isinstance(message, Run):
            self._fit(message, *message.configuration) if message.configuration else self._configuration(message)
        elif isinstance(message, StudyProgress):
            self._log(self._study(), message.points)
        elif isinstance(message, Ending):
            self._finish(message)

    def _connect(self) -> None:
        self.client: MlflowClient
        self.client, self.experiment = connect(self.opening)
        runs, token, mine = {}, None, f"tags.`harness.store` = '{self.opening.tags['harness.store']}'"
        while token != "":
            page = self.client.search_runs([self.experiment], mine, page_token=token)
            for run in page:
                runs[_identity(run.data.tags)] = _Known(run.info.run_id, run.info.status, run.data.tags)
            token = page.token or ""
        self._runs = runs

    def _run(self, name: str, started: float, tags: dict[str, str]) -> _Known:
        assert self._runs is not None
        tags = self.opening.tags | tags
        if _identity(tags) not in self._runs:
            created = self.client.create_run(self.experiment, int(1000 * started), tags, name[:250])
            self._runs[_identity(tags)] = _Known(created.info.run_id, "RUNNING", tags)
        return self._runs[_identity(tags)]

    def _attempts(self) -> list[_Known]:
        """The study's runs under this command, oldest first."""
        runs, found = self._runs or {}, list[_Known]()
        while run := runs.get((f"{self.opening.request[:8]}-{len(found)}", "")):
            found.append(run)
        return found

    def _study(self) -> _Known:
        """An interrupted run goes on. A finished one is left as it is."""
        reopening = self._study_key is None
        if self._study_key is None:
            finished = sum("harness.outcome" in run.tags for run in self._attempts())
            self._study_key = f"{self.opening.request[:8]}-{finished}"
        tags = {"harness.kind": "study", "harness.key": self._study_key}
        run = self._run(self.opening.experiment, time.time(), tags)
        if reopening and run.status != "RUNNING":
            self.client.update_run(run.id, "RUNNING")
            run.status = "RUNNING"
        if self.link.get("study") != self._study_key:
            view = self.opening.view | {"searchFilter": f"tags.`harness.study` = '{self._study_key}'"}
            self.client.set_experiment_tag(
                self.experiment, f"mlflow.sharedViewState.{self._study_key}", json.dumps(view)
            )
            self.link = {"experiment": self.experiment, "study": self._study_key}
        return run

    def _configuration_run(self, key: str, name: str, started: float) -> _Known:
        parent = self._study().id
        tags = {"harness.kind": "configuration", "harness.key": key, "mlflow.parentRunId": parent}
        return self._run(name, started, tags | {"harness.study": str(self._study_key)})

    def _fit(self, fit: Run, configuration_key: str, configuration_name: str) -> None:
        known = (self._runs or {}).get((fit.key, fit.version))
        if not (known and known.status == fit.status and "harness.status" in known.tags):
            parent = self._configuration_run(configuration_key, configuration_name, fit.started).id
            tags = {"harness.kind": "fit", "harness.key": fit.key, "harness.version": fit.version}
            self._fill(self._run(fit.name, fit.started, tags | {"mlflow.parentRunId": parent}), fit)

    def _configuration(self, configuration: Run) -> None:
        if configuration not in self._held[-1:]:
            self._held.append(configuration)
        if self._study_key is not None:
            self._release_held()

    def _release_held(self) -> None:
        while self._held:
            held = self._held[0]
            run = self._configuration_run(held.key, held.name, held.started)
            if run.status != held.status or run.tags.get("harness.version") != held.version:
                self._fill(run, held)
            del self._held[0]

    def _fill(self, run: _Known, content: Run) -> None:
        tags = content.tags | {"harness.version": content.version}
        self._log(run, content.points, content.parameters, tags, content.ended)
        self._end(run, content.status, content.ended)

    def _finish(self, ending: Ending) -> None:
        same = [run for run in self._attempts() if run.tags.get("harness.outcome") == ending.outcome]
        if same and self._study_key is None:
            self.link = {"experiment": self.experiment, "study": same[-1].tags["harness.key"]}
            return
        study = self._study()
        self._release_held()
        for key in ending.winners:
            self._log(self._configuration_run(key, key, time.time()), [], tags={"winner": "yes"})
        # MLflow shows a metric's value at its highest step, which a resumed study reached in an earlier run.
        step = 1 + max((point.step for point in self.client.get_metric_history(study.id, "progress")), default=0)
        final = [(key, value, max(step, at)) for key, value, at in ending.final_progress]
        self._log(study, ending.points + final, tags=ending.tags)
        for path in ending.files:
            self.client.log_artifact(study.id, str(path))
        self._log_dataset(study, ending)
        if ending.model:
            self._log_model(study, ending, ending.model)
        self._end(study, ending.status)
        self._log(study, [], tags={"harness.outcome": ending.outcome})

    def _log_dataset(self, study: _Known, ending: Ending) -> None:
        columns = _columns(ending.inputs | dict.fromkeys(ending.outputs, "double"))
        dataset = Dataset(
            name=Path(ending.source).name[:200] or "table",
            digest=self.opening.tags["harness.data_hash"][:8],
            source_type="local",
            source=json.dumps({"uri": ending.source}),
            schema=json.dumps({"mlflow_colspec": columns[:500]}),
            profile=json.dumps({"num_rows": ending.rows}),
        )
        self.client.log_inputs(study.id, [DatasetInput(dataset, [InputTag("mlflow.data.context", "train")])])

    def _log_model(self, study: _Known, ending: Ending, folder: Path) -> None:
        """As the run's artifact, and as a logged model, which is what MLflow's pages register."""
        with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".staging-") as scratch:
            copy = Path(shutil.copytree(folder, Path(scratch, "model")))
            descriptor = yaml.safe_load((copy / "MLmodel").read_text()) | {"run_id": study.id, "artifact_path": "model"}
            (copy / "MLmodel").write_text(yaml.safe_dump(descriptor))
            self.client.log_artifact(study.id, str(copy))
            if "harness.model" not in study.tags:
                model = self.client.create_logged_model(self.experiment, "model", source_run_id=study.id).model_id
                self.client.log_model_artifacts(model, str(copy))
                self.client.finalize_logged_model(model, "READY")
                self.client.log_outputs(study.id, [LoggedModelOutput(model, 0)])
                self._log(study, [], tags={"harness.model": model})

    def _log(
        self,
        run: _Known,
        points: list[Point],
        parameters: dict[str, Any] | None = None,
        tags: dict[str, str] | None = None,
        at: float | None = None,
    ) -> None:
        stamp, tags = int(1000 * (at or time.time())), tags or {}
        self.client.log_batch(
            run.id,
            [Metric(key, value, stamp, step) for key, value, step in points],
            [Param(key, str(value)) for key, value in (parameters or {}).items()],
            [RunTag(key, value[:5000]) for key, value in tags.items() if value],
        )
        run.tags = run.tags | tags

    def _end(self, run: _Known, status: str, at: float | None = None) -> None:
        self.client.set_terminated(run.id, status, int(1000 * (at or time.time())))
        run.status = status

    def end_unfinished(self) -> None:
        for run in (self._runs or {}).values():
            if run.status == "RUNNING":
                self._end(run, "KILLED")


def _identity(tags: dict[str, str]) -> tuple[str, str]:
    """A fit has a run for each time that it was trained, and a configuration one for each run of the study."""
    which = {"fit": "harness.version", "configuration": "harness.study"}.get(tags["harness.kind"], "")
    return tags["harness.key"], tags.get(which, "")


def _columns(types: dict[str, str]) -> list[dict[str, Any]]:
    return [{"type": kind, "name": name, "required": True} for name, kind in types.items()]
