"""One real run of `smoke` through Ray, Optuna and MLflow, watched from outside."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import psutil
import pytest

from harness.data.burgers import burgers_frame
from tests.processes import Run, assert_one_run_a_fit, wait_until

STRACE = shutil.which("strace")


def is_loopback(text):
    address = ip_address(text)
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


@pytest.fixture(scope="module")
def smoke(tmp_path_factory):
    root = tmp_path_factory.mktemp("smoke")
    home, work, trace = root / "home", root / "work", root / "trace"
    home.mkdir()
    (work / "polars").mkdir(parents=True)  # named like a library that MLflow looks for
    watch = [STRACE, "-f", "--seccomp-bpf", "-qq", "-e", "trace=connect,listen,bind", "-o", trace] if STRACE else []
    seen = SimpleNamespace(listening=set(), tokens=set(), home=home, work=work, trace=trace)
    with tempfile.TemporaryDirectory(dir="/tmp", prefix="t") as scratch:
        places = {
            "HOME": str(home),
            "TMPDIR": scratch,
            "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache"),
        }
        with Run("study=smoke", cwd=work, prefix=watch, **places) as run:

            def look():
                for process in run.family():
                    with suppress(psutil.Error):
                        seen.listening |= {own.laddr.ip for own in process.net_connections() if own.status == "LISTEN"}
                        if process.name() == "gcs_server":
                            seen.tokens.add(
                                tuple(process.environ().get(f"RAY_AUTH_{key}") for key in ("MODE", "TOKEN"))
                            )
                with suppress(subprocess.TimeoutExpired):
                    return run.process.wait(0.5) is not None

            wait_until(look, seconds=400)
            seen.output = run.finish()
        run.log.unlink()
        seen.left_in_scratch = [path.name for path in Path(scratch).iterdir()]
    seen.folder = work / "runs/smoke"
    seen.results = pd.read_parquet(seen.folder / "results.parquet")
    return seen


def test_it_leaves_results_a_report_and_a_model(smoke):
    assert smoke.results["status"].tolist() == ["ok"] * 6
    assert smoke.results["test_mse"].max() < 1e-3
    assert json.loads((smoke.folder / "summary.json").read_text())["winner"]["test_mse"] < 1e-3
    assert "fits best" in (smoke.folder / "report.md").read_text()
    assert "Report: runs/smoke/report.md" in smoke.output
    assert not re.search(r"(?i)\bray\b|warning|INFO", smoke.output)


def test_mlflow_holds_the_study_its_configurations_and_its_fits(smoke):
    import mlflow

    database = smoke.work / "runs/mlflow.db"
    assert_one_run_a_fit(database, smoke.folder)
    client = mlflow.MlflowClient(f"sqlite:///{database}")
    experiment = client.get_experiment_by_name("smoke").experiment_id
    assert f"/#/experiments/{experiment}/runs?workflowType=machine_learning" in smoke.output
    row = smoke.results.query("allocator == 'partition' and seed == 1").iloc[0]
    (fit,) = client.search_runs([experiment], f"tags.`harness.key` = '{row['fit']}'")
    assert (fit.data.params["partition_dim"], fit.data.params["seed"]) == ("x", "1")
    assert {"harness.data_hash", "version.torch"} <= set(fit.data.tags)
    for metric in ("val_mse", "val_mae", "test_mse", "test_mae", "test_tail_mse", "test_tail_mae"):
        assert fit.data.metrics[metric] == row[metric]
    for loss in ("L_f", "L_c"):
        curve = sorted(client.get_metric_history(fit.info.run_id, loss), key=lambda point: point.step)
        assert (curve[-1].step, curve[-1].value < curve[0].value) == (row["steps"], True)
    configuration = client.get_run(fit.data.tags["mlflow.parentRunId"])
    study = client.get_run(configuration.data.tags["mlflow.parentRunId"])
    assert (study.info.run_name, study.info.status) == ("smoke", "FINISHED")
    assert configuration.info.run_name == "MTL 2 allocator=partition"
    assert len(client.get_metric_history(configuration.info.run_id, "curves/L_f")) == len(curve)
    (winner,) = client.search_runs([experiment], "tags.winner = 'yes'")
    assert (
        winner.data.tags["harness.configuration"]
        == json.loads((smoke.folder / "summary.json").read_text())["winner"]["config"]
    )
    final = [study.data.metrics[key] for key in ("progress", "fits_done", "best_val_mse")]
    assert final == [1, 6, pytest.approx(winner.data.metrics["val_mse"])]
    assert (study.inputs.dataset_inputs[0].dataset.name, len(study.outputs.model_outputs)) == ("burgers", 1)
    assert {"report.md", "figures", "model"} <= {item.path for item in client.list_artifacts(study.info.run_id)}
    model = mlflow.pyfunc.load_model(f"{study.info.artifact_uri}/model")
    rows = burgers_frame()[::50]
    assert (model.predict(rows)["u"] - rows["u"]).abs().mean() < 0.1


def test_it_listens_on_loopback_only_with_a_token(smoke):
    assert smoke.listening
    assert all(map(is_loopback, smoke.listening)), smoke.listening
    ((mode, token),) = smoke.tokens
    assert (mode, len(token)) == ("token", 64)


@pytest.mark.skipif(not STRACE, reason="needs strace")
def test_it_connects_nowhere_else(smoke):
    calls = [line for line in smoke.trace.read_text().splitlines() if "connect(" in line and "AF_INET" in line]
    assert calls
    assert [line for line in calls if not is_loopback(re.search('"([^"]+)"', line)[1])] == []


def test_it_writes_nothing_outside_out(smoke):
    assert {path.name for path in smoke.work.iterdir()} == {"polars", "runs"}
    assert [path for path in smoke.home.rglob("*") if path.is_file()] == []
    assert smoke.left_in_scratch == []
