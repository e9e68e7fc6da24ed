import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from tests.samples import make_task, smooth_rows, with_gradients
from trainables.families import BUILT_IN
from trainables.families.base import Batch
from trainables.families.clusternet import ClusterNet
from trainables.families.fcn import FCN
from trainables.families.network_settings import FCNSettings
from trainables.kernels import compiling
from trainables.kernels.cpu import COVERAGE, CpuRoute
from trainables.optimisers import Adam
from trainables.pack import Pack
from trainables.routes import PlainRoute


def random_case(number):
    """Seeded shapes that reach every edge of the tiles: odd widths, short batches and batches of several chunks."""
    rng = np.random.default_rng(number)
    name = ["fcn", "clusternet", "local", "cgan", "clusternet"][number % 5] if number < 40 else "gradient_fcn"
    settings = {
        "widths": "-".join(map(str, rng.choice([1, 5, 8, 17, 50, 64, 67, 256], rng.integers(1, 7), p=WIDTH_ODDS))),
        "activation": ["relu", "silu", "gelu", "tanh"][number % 4],
        "batch_size": int(rng.choice([7, 32, 100, 128, 300])),
        "balance": rng.choice(["none", "weight", "oversample"]),
        "weight_decay": rng.choice([0, 0.1]),
        "periodic": int(rng.choice([0, 0, 2])),
    }
    if name in ("clusternet", "local"):
        settings["k"] = int(rng.integers(1, 10))
    if name == "clusternet":
        settings["gate"], settings["allocator"] = rng.choice(["softmax", "sigmoid"]), rng.choice(["random", "none"])
        settings["gate_widths"] = rng.choice(["1*5", "9-3"])
    rows = smooth_rows(400, int(rng.integers(1, 6)), int(rng.integers(1, 6)))
    return name, with_gradients(rows, missing=0.3), settings


WIDTH_ODDS = [0.03, 0.1, 0.2, 0.2, 0.15, 0.15, 0.12, 0.05]


def both_routes(name, rows, **settings):
    tasks = [make_task(name, seed, rows, lr=1e-3 * (1 + seed), steps=800, **settings) for seed in range(2)]
    fast, exact = Pack(tasks), Pack(tasks, dtype=torch.float64, route=PlainRoute)
    assert isinstance(fast.route, CpuRoute)
    # Zero biases would put a ReLU exactly on its kink wherever all the units below it are off.
    fast.weights += 0.02 * torch.randn(fast.weights.shape, generator=torch.Generator().manual_seed(0))
    exact.weights.copy_(fast.weights)
    return fast, exact


def difference(got, wanted):
    return float((got - wanted).norm() / wanted.norm())


@pytest.mark.parametrize("number", range(44))
def test_gradients_updates_and_losses_equal_the_float64_definition(number):
    name, rows, settings = random_case(number)
    fast, exact = both_routes(name, rows, **settings)
    start = exact.weights.clone()
    fast.train(1), exact.train(1)
    assert difference(fast.optimiser.state["mean"], exact.optimiser.state["mean"]) < 2e-5
    fast.train(6), exact.train(6)
    assert difference(fast.weights - start, exact.weights - start) < 5e-3
    torch.testing.assert_close(fast.loss_sums, exact.loss_sums, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("number", [1, 2, 3, 5, 6, 9])
def test_soap_equals_the_float64_definition(number):
    name, rows, settings = random_case(number)
    fast, exact = both_routes(name, rows, optimizer="soap", **settings)
    fast.train(20)
    # From the same eigenvectors, which rounding alone would turn, and well clear of the gradients' rounding noise.
    fast.optimiser.state["square"] += 1e-8
    exact.restore(20, [fast.checkpoint(fit) for fit in range(2)])
    start = exact.weights.clone()
    fast.train(25), exact.train(25)
    assert difference(fast.weights - start, exact.weights - start) < 1e-3
    for key, wanted in exact.optimiser.state.items():
        assert difference(fast.optimiser.state[key], wanted) < 1e-3


@pytest.mark.parametrize("name", [name for name, schema in BUILT_IN.items() if schema.packed])
def test_every_setting_of_a_shipped_network_is_known_to_the_kernel(name):
    """A new one must be implemented and listed, or its family would lose the kernel unnoticed."""
    settings = BUILT_IN[name]()
    assert all(COVERAGE.implements(key, value) for key, value in settings.model_dump().items())
    assert CpuRoute.covers(settings.implementation()(settings, 3, 1))


def test_an_unknown_setting_or_value_takes_the_plain_route():
    class WithLoss(FCNSettings):
        loss: str | None = None

    task = make_task("fcn")
    assert isinstance(Pack([replace(task, settings=WithLoss())]).route, CpuRoute)
    assert isinstance(Pack([replace(task, settings=WithLoss(loss="huber"))]).route, PlainRoute)
    assert not COVERAGE.implements("activation", "sine")


@pytest.mark.parametrize(
    ("name", "owner", "method"),
    [
        ("fcn", FCN, "losses"),
        ("fcn", Batch, "squared_error"),
        ("fcn", Adam, "direction"),
        ("fcn", FCNSettings, "stacks"),
        ("clusternet", ClusterNet, "gates"),
    ],
)
def test_a_patched_definition_is_the_one_that_runs(name, owner, method, monkeypatch):
    calls, shipped = [], getattr(owner, method)
    monkeypatch.setattr(owner, method, lambda *given: calls.append(1) or shipped(*given))
    pack = Pack([make_task(name, steps=800)])
    pack.train(1)
    assert isinstance(pack.route, PlainRoute)
    assert calls


def test_the_cache_falls_back_to_a_private_temporary_folder_and_then_to_none(tmp_path, monkeypatch):
    def no_home():
        raise RuntimeError("Could not determine home directory.")

    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setattr(Path, "home", no_home)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    folder = compiling.cache_folder()
    assert folder.parent.parent == tmp_path
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))  # not even root can make a folder in it
    assert compiling.cache_folder() == folder
    folder.parent.chmod(0o777)
    assert compiling.cache_folder() is None
    assert compiling.compiled.__wrapped__(add_one, "int64(int64)").ctypes(1) == 2


def test_a_damaged_cache_is_done_without(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    compiling.compiled.__wrapped__(add_one, "int64(int64)")
    (index,) = tmp_path.rglob("*.nbi")
    index.write_bytes(b"")
    assert compiling.compiled.__wrapped__(add_one, "int64(int64)").ctypes(1) == 2


def add_one(number):
    return number + 1


@pytest.mark.long
@pytest.mark.skipif(os.uname().machine != "x86_64", reason="names x86 processors")
@pytest.mark.parametrize(("processor", "features"), [("haswell", "+avx,+avx2,+fma"), ("x86-64", "+sse2")])
def test_processors_with_narrower_vectors(processor, features):
    environment = os.environ | {"NUMBA_CPU_NAME": processor, "NUMBA_CPU_FEATURES": features}
    subprocess.run([sys.executable, "-m", "pytest", "-q", __file__], env=environment, check=True)
