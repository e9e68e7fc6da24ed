"""Two Ray nodes in network namespaces of their own, joined by one cable and to nothing else."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil
import pytest

from tests.processes import PLUGIN, Run, assert_one_run_a_fit, query, stored_fits, wait_until
from tests.studies import write_study

pytestmark = [pytest.mark.long, pytest.mark.skipif(os.geteuid() or not shutil.which("ip"), reason="needs root and ip")]
HEAD, WORKER = "10.77.0.1", "10.77.0.2"


def ip(*words):
    return subprocess.check_output(["ip", *words], text=True)


def kill_node(namespace):
    for number in ip("netns", "pids", namespace).split():
        with suppress(psutil.Error):
            psutil.Process(int(number)).kill()


@pytest.fixture
def namespaces():
    names = [f"harness{os.getpid()}{role}" for role in "hw"]
    try:
        for name in names:
            ip("netns", "add", name)
        ip("link", "add", "cable", "netns", names[0], "type", "veth", "peer", "cable", "netns", names[1])
        for name, address in zip(names, (HEAD, WORKER), strict=True):
            ip("-n", name, "address", "add", f"{address}/24", "dev", "cable")
            for link in ("lo", "cable"):
                ip("-n", name, "link", "set", link, "up")
        yield names
    finally:
        for name in names:
            kill_node(name)
            ip("netns", "delete", name)


def test_a_study_with_no_shared_files_survives_the_loss_of_a_node(tmp_path, namespaces):
    head, worker = namespaces
    models = {"MTL": {"family": "clusternet", "k": [2, 3]}, "Ridge": {"family": "ridge", "penalty": [1e-3, 1]}}
    study, folder = (
        write_study(tmp_path, models=models, seeds=8, train={"steps": 30_000, "widths": "2*32"}),
        tmp_path / "runs/wing",
    )
    with tempfile.TemporaryDirectory(dir="/tmp", prefix="t", ignore_cleanup_errors=True) as home:
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")  # or Ray asks cloud metadata addresses where it is
        shared = {"HOME": home, "RAY_TMPDIR": home, "RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
        shared["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "1"  # Linux's default, which lets a node leave loopback
        environment = os.environ | shared | {"PYTHONPATH": os.pathsep.join([os.environ["PYTHONPATH"], str(PLUGIN)])}
        start = [str(Path(sys.executable).with_name("ray")), "start", "--num-cpus=1", "--disable-usage-stats"]
        # The worker sees an empty folder where the head has the data, `out` and Ray's files.
        hide = ["sh", "-c", f'mount -t tmpfs none {tmp_path} && mount -t tmpfs none {home} && exec "$@"', "-"]
        for command in (
            [head, *start, "--head", f"--node-ip-address={HEAD}", "--port=6379", "--include-dashboard=false"],
            [worker, *hide, *start, f"--node-ip-address={WORKER}", f"--address={HEAD}:6379"],
        ):
            subprocess.run(["ip", "netns", "exec", *command], env=environment, cwd="/", check=True, timeout=200)

        def nodes_heard():
            records = query(folder / "study.db", "select record from fits")["record"] if stored_fits(folder) else []
            return {json.loads(record)["place"]["node"] for record in records}

        words, inside = [f"study={study}", f"ray.address={HEAD}:6379"], ["ip", "netns", "exec", head]
        with Run(*words, "resources.gpu=0.5", cwd=tmp_path, prefix=inside, **shared) as run:
            assert "there is no GPU" in run.finish(2)
        with Run(*words, cwd=tmp_path, prefix=inside, **shared) as run:
            run.wait_until(lambda: len(nodes_heard()) == 2)
            kill_node(worker)
            assert stored_fits(folder) < 32
            run.finish()
        kill_node(head)
        wait_until(lambda: not ip("netns", "pids", head))
    assert pd.read_parquet(folder / "results.parquet")["status"].tolist() == ["ok"] * 32
    assert_one_run_a_fit(tmp_path / "runs/mlflow.db", folder)
