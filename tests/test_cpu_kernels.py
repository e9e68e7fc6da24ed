import os
import subprocess
import sys

import numpy as np
import pytest
import torch

from tests.samples import make_task, smooth_rows
from trainables.kernels.cpu import CpuRoute
from trainables.pack import Pack
from trainables.routes import PlainRoute


def random_case(number):
    """Seeded shapes that reach every edge of the tiles: odd widths, short batches and batches of several chunks."""
    rng = np.random.default_rng(number)
    name = ["fcn", "clusternet", "local", "cgan", "clusternet"][number % 5]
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
    return name, smooth_rows(400, int(rng.integers(1, 6)), int(rng.integers(1, 6))), settings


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


@pytest.mark.parametrize("number", range(40))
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


@pytest.mark.long
@pytest.mark.skipif(os.uname().machine != "x86_64", reason="names x86 processors")
@pytest.mark.parametrize(("processor", "features"), [("haswell", "+avx,+avx2,+fma"), ("x86-64", "+sse2")])
def test_processors_with_narrower_vectors(processor, features):
    environment = os.environ | {"NUMBA_CPU_NAME": processor, "NUMBA_CPU_FEATURES": features}
    subprocess.run([sys.executable, "-m", "pytest", "-q", __file__], env=environment, check=True)
