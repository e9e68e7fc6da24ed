"""The executor on real Ray: declared GPUs, a caller's own Ray, and the moment after shutdown."""

import json
import os
import subprocess
import sys

import pytest

from tests.processes import query
from tests.studies import write_study


def run_python(code, *words, cwd):
    environment = {key: value for key, value in os.environ.items() if key != "RAY_ENABLE_AUTO_CONNECT"}
    command = [sys.executable, "-c", code, *map(str, words)]
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=400)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


# The finaliser of Tune's placement groups calls Ray from whichever thread collects it, possibly after the shutdown.
BAD_GPU_AND_LATE_FINALISER = """
import sys, threading
from unittest import mock
from harness.run import main
from harness.runtime import guard
import ray
from ray.air.execution.resources.placement_group import PlacementGroupResourceManager as Manager

groups, managers, make = [], [], Manager.__init__
start, remove = ray.init, ray.util.remove_placement_group
with (
    mock.patch("ray.init", lambda **options: start(**options | {"num_gpus": 1})),
    mock.patch.object(Manager, "__init__", lambda self, *a, **k: (managers.append(self), make(self, *a, **k))[1]),
):
    assert main({"study": sys.argv[1]}) == 0
assert not ray.is_initialized()
assert managers[0]._pg_to_request or managers[0]._acquired_pgs  # so the finaliser has something to remove
with mock.patch("ray.init") as stock, mock.patch("threading.excepthook"):
    finaliser = threading.Thread(target=managers[0].__del__)
    finaliser.start()
    finaliser.join()
assert not stock.called
"""


@pytest.mark.long
def test_a_gpu_that_does_not_work_leaves_all_cores_to_train_and_no_ray_starts_after_the_end(tmp_path, monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    models = {"FCN": {"family": "fcn", "widths": "3*64"}, "RBF": {"family": "rbf"}}
    study = write_study(tmp_path, models=models, train={"steps": 40_000}, seeds=4, resources={"gpu": 1})
    output = run_python(BAD_GPU_AND_LATE_FINALISER, study, cwd=tmp_path)
    usage = json.loads((tmp_path / "runs/wing/summary.json").read_text())["last_training"]
    if usage["gpu_share"]:
        pytest.skip("this machine has a GPU that works")
    assert usage["workers"] == min(len(os.sched_getaffinity(0)), 3)
    for text in (output, usage["device"], (tmp_path / "runs/wing/report.md").read_text()):
        assert "(a GPU is not used: " in text
    places = [
        json.loads(one)["place"] for one in query(tmp_path / "runs/wing/study.db", "select * from fits")["record"]
    ]
    assert {(place["device"], place["gpu_share"], *place["gpu_ids"]) for place in places} == {("cpu", 0)}


# A stand-in for the GPU: the worker that holds a share of it trains on its core, and claims to be quick.
WORKING_GPU = """
import sys
from unittest import mock
from harness.run import main
from harness.runtime import guard
import ray
from harness.runtime import tune_loop

class Pretending(tune_loop.PackTrial):
    def setup(self, config):
        from harness.runtime import gpu
        from harness.study import training

        gpu.claim_gpu = lambda share: gpu.Gpu("Pretend H100", 1e10)
        training.seconds_a_step = lambda tasks, device: 1e-6 if len(tasks) > 1 else 1e-2
        super().setup(config)
        self.device = "cpu"

start = ray.init
with (
    mock.patch("ray.init", lambda **options: start(**options | {"num_gpus": 1})),
    mock.patch.object(tune_loop, "PackTrial", Pretending),
):
    assert main({"study": sys.argv[1]}) == 0
"""


@pytest.mark.long
def test_networks_take_shares_of_a_gpu_while_estimators_take_cores(tmp_path, monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    models = {"FCN": {"family": "fcn", "widths": ["3*64", "3*60", "3*56", "3*52"]}, "RBF": {"family": "rbf"}}
    study = write_study(tmp_path, models=models, train={"steps": 20_000}, seeds=8)
    assert "2 × 0.5 of Pretend H100, and " in run_python(WORKING_GPU, study, cwd=tmp_path)
    records = [json.loads(one) for one in query(tmp_path / "runs/wing/study.db", "select * from fits")["record"]]
    shares = {(bool(one["curve"]), one["place"]["gpu_share"], *one["place"]["gpu_ids"]) for one in records}
    assert {(True, 0.5, "0"), (False, 0)} <= shares <= {(True, 0.5, "0"), (True, 0), (False, 0)}


OWN_RAY = """
import os, sys
from concurrent.futures import ThreadPoolExecutor
from unittest import mock
import harness

def run(name):
    return harness.run_study(sys.argv[1], name=name, quiet=True).succeeded

with ThreadPoolExecutor(2) as pool:
    assert all(pool.map(run, ["first", "second"]))
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
import ray
unwanted = dict.fromkeys(["start_api_server", "start_monitor"], mock.DEFAULT)  # or it asks metadata addresses
with mock.patch.multiple("ray._private.node.Node", **unwanted):
    ray.init(num_cpus=1, include_dashboard=False, _node_ip_address="127.0.0.1")
assert run("on the callers")
assert ray.get(ray.remote(lambda: 7).remote()) == 7
assert len(ray._private.state.jobs()) == 2
ray.shutdown()
assert run("after it")
"""


@pytest.mark.long
def test_studies_run_in_two_threads_and_before_on_and_after_the_callers_own_ray(tmp_path):
    run_python(OWN_RAY, write_study(tmp_path, models={"RBF": {"family": "rbf"}}), cwd=tmp_path)
    assert len(list(tmp_path.glob("runs/*/model/model.json"))) == 4
