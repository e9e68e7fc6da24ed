"""Faults, each with real processes."""

import json
import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest

from tests.processes import (
    Run,
    assert_one_run_a_fit,
    free_port,
    mlflow_runs,
    mlflow_server,
    query,
    stored_fits,
)
from tests.studies import outcomes, run_here, write_study


def lengthy(folder, packs):
    """Each width makes a short pack of its own, so that an interruption always finds work left."""
    models = {"MTL": {"family": "clusternet", "k": 2, "width": {"low": 24, "high": 23 + packs}, "depth": 2}}
    return write_study(folder, models=models, train={"steps": 6000})


def survive(tmp_path, endings, packs):
    """Each ending is a signal, and whether it waits for a new fit or comes at any moment, start-up included."""
    study, folder, rng = lengthy(tmp_path, packs), tmp_path / "runs/wing", random.Random(0)
    finished = pd.DataFrame({"id": [], "record": []})
    for number, after_a_fit in endings:
        with Run(f"study={study}", cwd=tmp_path) as run:
            if after_a_fit:
                run.wait_until(lambda before=finished: stored_fits(folder) > len(before))
            time.sleep(rng.uniform(0, 0.2 if after_a_fit else 11))
            scratch = {Path(own.cmdline()[-1]) for own in run.family() if "scratch.py" in " ".join(own.cmdline())}
            # A terminal sends Ctrl-C to the whole process group.
            (os.killpg if number == signal.SIGINT else os.kill)(run.process.pid, number)
            if number == signal.SIGKILL:
                run.finish(-signal.SIGKILL)
            else:
                assert "run the same command to resume" in run.finish(128 + number)
        assert len(scratch) >= after_a_fit
        assert not any(path.exists() for path in [*scratch, folder / "summary.json"])
        finished = query(folder / "study.db", "select id, record from fits") if stored_fits(folder) else finished
    with Run(f"study={study}", cwd=tmp_path) as run:
        run.finish()
    assert len(finished.merge(query(folder / "study.db", "select id, record from fits"))) == len(finished) > 0
    assert_one_run_a_fit(tmp_path / "runs/mlflow.db", folder)
    undisturbed = run_here(study, out=tmp_path / "undisturbed").results
    pd.testing.assert_frame_equal(
        outcomes(pd.read_parquet(folder / "results.parquet")), outcomes(undisturbed), rtol=1e-4
    )


@pytest.mark.long
def test_killed_twice_and_stopped_both_ways_it_ends_as_if_undisturbed(tmp_path):
    numbers = [signal.SIGKILL, signal.SIGINT, signal.SIGKILL, signal.SIGTERM]
    survive(tmp_path, [(number, True) for number in numbers], packs=24)


@pytest.mark.long
def test_killed_twenty_times(tmp_path):
    survive(tmp_path, [(signal.SIGKILL, turn % 3 == 2) for turn in range(20)], packs=80)


def test_dying_workers_full_memory_and_a_cursed_fit_cost_only_that_fit(tmp_path):
    models = {
        "Dies": {"family": "troubled", "trouble": "dies once", "marker": str(tmp_path / "died")},
        "Greedy": {"family": "troubled", "trouble": "memory", "marker": str(tmp_path / "ran out")},
        "Poisoned": {"family": "troubled", "trouble": "poisons once", "marker": str(tmp_path / "poisoned")},
        "Cursed": {"family": "troubled", "trouble": "seed 1 fails"},
        "Ridge": {"family": "ridge"},
    }
    with Run(f"study={write_study(tmp_path, models=models, seeds=6)}", cwd=tmp_path) as run:
        assert "Failed: Cursed: RuntimeError: seed 1 is cursed" in run.finish(1)
    assert (tmp_path / "died").exists()
    assert (tmp_path / "ran out").exists()
    assert (tmp_path / "poisoned").exists()
    results = pd.read_parquet(tmp_path / "runs/wing/results.parquet")
    assert (len(results), results.query("status != 'ok'")[["model", "seed"]].values.tolist()) == (30, [["Cursed", 1]])
    assert_one_run_a_fit(tmp_path / "runs/mlflow.db", tmp_path / "runs/wing")
    assert (mlflow_runs(tmp_path / "runs/mlflow.db", "wing")["status"] == "FAILED").sum() == 2  # the fit, and the study


@pytest.mark.long
def test_studies_share_an_out_but_a_second_driver_is_refused(tmp_path):
    study = f"study={write_study(tmp_path, resources={'cores': 1})}"
    with Run(study, cwd=tmp_path) as first, Run(study, "name=other", cwd=tmp_path) as other:
        first.wait_until((tmp_path / "runs/wing/study.db").exists)
        with Run(study, cwd=tmp_path) as second:
            assert "Another run is using" in second.finish(2)
        first.finish(), other.finish()
    for name in ("wing", "other"):
        assert_one_run_a_fit(tmp_path / "runs/mlflow.db", tmp_path / "runs" / name)


def test_a_full_disk_is_named_and_earlier_results_stay_whole(tmp_path):
    """A limit on file size makes writes fail as a full disk does, and needs no root."""
    study = write_study(tmp_path, seeds=1)
    folder = run_here(study).folder
    before = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    code = f"""
import resource
from tests.studies import run_here
from harness.cli import run_command
resource.setrlimit(resource.RLIMIT_FSIZE, ({len(before[folder / "study.db"])},) * 2)
run_command(lambda words: run_here({study!r}, seeds=9), "")
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, "Free some disk space" in done.stderr, "Traceback" in done.stderr) == (2, True, False)
    assert all(path.read_bytes() == content for path, content in before.items() if path.name != "study.db")
    orders = []
    assert run_here(study, seeds=2, orders=orders).succeeded
    assert {fit.seed for order in orders for fit in order.fits} <= {1}


def test_training_outlives_the_mlflow_server_and_the_runs_arrive_later(tmp_path):
    port, folder = free_port(), tmp_path / "runs/wing"
    words = [f"study={lengthy(tmp_path, 4)}", f"tracking.uri=http://me:hunter2@127.0.0.1:{port}"]
    with mlflow_server(tmp_path, port):
        run = Run(*words, cwd=tmp_path)
        run.wait_until(lambda: len(query(tmp_path / "server.db", "select run_uuid from runs")))
    with run:
        assert "The same command delivers them later" in run.finish()
    assert pd.read_parquet(folder / "results.parquet")["status"].tolist() == ["ok"] * 8
    with mlflow_server(tmp_path, port), Run(*words, cwd=tmp_path) as run:
        assert f"MLflow: http://127.0.0.1:{port}/#/experiments/" in run.finish()
    assert_one_run_a_fit(tmp_path / "server.db", folder)
    assert list((tmp_path / "artifacts").rglob("report.md"))
    assert json.loads((folder / "summary.json").read_text())["last_training"]["fits_trained"] == 8
    assert [path for path in tmp_path.rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()] == []


@pytest.mark.parametrize(
    ("word", "message"),
    [("resources.cores=9999", "this machine has"), ("ray.address=127.0.0.1:{port}", "Cannot join the Ray cluster")],
)
def test_what_is_lacking_is_reported_and_not_waited_for(tmp_path, word, message):
    with Run(f"study={write_study(tmp_path)}", word.format(port=free_port()), cwd=tmp_path) as run:
        assert message in run.finish(2)
