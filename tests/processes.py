"""Running the real command, and looking at what it leaves behind."""

import os
import socket
import sqlite3
import subprocess
import sys
import time
import urllib.request
import uuid
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import pandas as pd
import psutil

PLUGIN = Path(__file__).parent / "plugin"


class Run:
    """`python -m harness.run`. A mark in the environment identifies every process that descends from it."""

    def __init__(self, *words, cwd, prefix=(), python=sys.executable, **environment):
        self.mark = uuid.uuid4().hex
        self.log = Path(cwd) / f"{self.mark}.log"
        paths = os.pathsep.join([os.environ["PYTHONPATH"], str(PLUGIN)])
        environment = os.environ | {"HARNESS_TEST_MARK": self.mark, "PYTHONPATH": paths, "SPT_NOENV": "1"} | environment
        with self.log.open("w") as log:
            command = [*prefix, python, "-m", "harness.run", *map(str, words)]
            self.process = subprocess.Popen(
                command, cwd=cwd, env=environment, stdout=log, stderr=log, start_new_session=True
            )

    def __enter__(self):
        return self

    def __exit__(self, *error):
        for process in self.family():
            with suppress(psutil.Error):
                process.kill()
        self.process.wait()

    @property
    def output(self):
        return self.log.read_text()

    def finish(self, status=0, seconds=400):
        assert self.process.wait(seconds) == status, self.output
        assert "Traceback" not in self.output
        assert "SIGTERM received" not in self.output  # the start of Ray's native stack trace
        self.leaves_no_process()
        return self.output

    def family(self):
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("HARNESS_TEST_MARK") == self.mark:
                    found.append(process)
        return found

    def leaves_no_process(self):
        wait_until(lambda: not self.family(), lambda: [process.name() for process in self.family()], 20)

    def wait_until(self, condition):
        wait_until(lambda: condition() or self.process.poll() is not None, lambda: self.output)
        assert self.process.poll() is None, self.output


def wait_until(condition, explain=str, seconds=200):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, explain()
        time.sleep(0.05)


def query(database, sql):
    with closing(sqlite3.connect(f"file:{database}?mode=rw", uri=True, timeout=30)) as db:
        return pd.read_sql(sql, db)


def stored_fits(folder):
    try:
        return len(query(folder / "study.db", "select id from fits"))
    except (sqlite3.Error, pd.errors.DatabaseError):
        return 0


def mlflow_runs(database, experiment):
    """Each run's status and harness tags, read straight from MLflow's tables."""
    tables = "runs join tags using (run_uuid) join experiments e using (experiment_id)"
    tags = query(database, f"select run_uuid, status, key, value from {tables} where e.name = '{experiment}'")
    return tags.pivot(index=["run_uuid", "status"], columns="key", values="value").reset_index("status")


def assert_one_run_a_fit(database, folder):
    runs, results = mlflow_runs(database, folder.name), pd.read_parquet(folder / "results.parquet")
    assert sorted(runs.loc[runs["harness.kind"] == "fit", "harness.key"]) == sorted(results["fit"])
    assert (runs["harness.kind"] == "configuration").sum() == results["config"].nunique()
    assert "RUNNING" not in set(runs["status"])


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def activated():
    """The environment of a shell in which this Python's commands come first."""
    return os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


def mlflow_server(folder, port):
    stores = f"--backend-store-uri sqlite:///{folder}/server.db --artifacts-destination {folder}/artifacts"
    return serving(f"mlflow server {stores}", folder, port)


@contextmanager
def serving(command, folder, port):
    """One of MLflow's servers, from its shell command."""
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    environment = activated() | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    command += f" --host 127.0.0.1 --port {port} --workers 1"
    server = psutil.Popen(command, shell=True, cwd=folder, env=environment, **quiet)

    def answers():
        with suppress(OSError):
            return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://127.0.0.1:{port}/health")

    try:
        wait_until(answers)
        yield
    finally:
        processes = [server, *server.children(recursive=True)]
        for process in processes:
            process.kill()
        psutil.wait_procs(processes, 5)
