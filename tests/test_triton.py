"""The GPU kernel against the float64 definition: on CUDA if there is one, and otherwise in Triton's interpreter."""

import os
import re
import subprocess
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib.util import find_spec
from multiprocessing import get_context

import numpy as np
import pytest
import torch

from tests.samples import make_task, smooth_rows
from trainables.pack import Pack
from trainables.routes import PlainRoute

pytestmark = pytest.mark.skipif(not find_spec("triton"), reason="needs Triton")
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def choose_interpreter():
    os.environ["TRITON_INTERPRET"] = "1" if DEVICE == "cpu" else "0"


@pytest.fixture(scope="module")
def apart():
    """Calls a function in another process, since Triton picks the interpreter once, when it is imported."""
    with ProcessPoolExecutor(1, get_context("spawn"), choose_interpreter) as pool:
        yield lambda function, *arguments, **keywords: pool.submit(function, *arguments, **keywords).result()


def triton_pack(tasks, device=DEVICE, **options):
    from trainables.kernels.gpu import TritonRoute

    return Pack(tasks, device, route=partial(TritonRoute, **options))


def make_tasks(name, fits=1, rows=120, features=3, outputs=1, **settings):
    table = smooth_rows(rows, features, outputs)
    return [
        make_task(name, seed, table, lr=1e-3 * (1 + seed), weight_decay=0.5 / (1 + seed), steps=800, **settings)
        for seed in range(fits)
    ]


def differences(name, precision="tf32x3", **settings):
    """The relative errors of the first gradient's worst layer, and of the updates and losses of three steps."""
    from trainables.layers import matrices

    tasks = make_tasks(name, **settings)
    fast, exact = triton_pack(tasks, precision=precision), Pack(tasks, dtype=torch.float64, route=PlainRoute)
    # Zero biases would put a ReLU exactly on its kink wherever all the units below it are off.
    fast.weights += 0.02 * torch.randn(fast.weights.shape, generator=torch.Generator().manual_seed(0)).to(DEVICE)
    start = exact.weights.copy_(fast.weights).clone()

    def error(got, wanted):
        return float((got.cpu() - wanted).norm() / wanted.norm().clamp(1e-30))

    def layers(pack):
        return [layer for stack in matrices(pack.optimiser.state["mean"], pack.network.stacks) for layer in stack]

    fast.train(1), exact.train(1)
    gradient = np.max(list(map(error, layers(fast), layers(exact))))
    fast.train(3), exact.train(3)
    losses = np.max(list(map(error, fast.loss_sums.T, exact.loss_sums.T)))
    return gradient, error(fast.weights.cpu() - start, exact.weights - start), losses


# There are 100 training rows unless `rows` is set, so most cases meet a short batch.
CASES = [
    ("fcn", {"widths": "3*64", "fits": 2, "batch_size": 70, "schedule": "cosine"}),
    ("fcn", {"widths": "256-8-67-17-16-33", "activation": "gelu", "outputs": 3, "batch_size": 64}),
    (
        "fcn",
        {"widths": "1*8", "activation": "tanh", "periodic": 3, "outputs": 17, "batch_size": 1, "precision": "ieee"},
    ),
    ("clusternet", {"k": 2, "widths": "2*40", "batch_size": 128, "balance": "weight"}),
    ("clusternet", {"k": 3, "widths": "9", "activation": "silu", "allocator": "none", "outputs": 2, "batch_size": 40}),
    ("clusternet", {"k": 2, "widths": "8", "activation": "tanh", "gate": "sigmoid", "fits": 2, "batch_size": 7}),
    (
        "clusternet",
        {"k": 1, "widths": "20", "gate": "sigmoid", "allocator": "none", "gate_widths": "20-3", "outputs": 2},
    ),
]
LARGE_CASES = [
    ("clusternet", {"k": 4, "rows": 400, "fits": 2}),
    ("clusternet", {"k": 9, "widths": "8", "allocator": "random", "batch_size": 50}),
    ("fcn", {"widths": "6*256", "activation": "silu", "rows": 600, "batch_size": 300}),
]


@pytest.mark.parametrize(
    ("name", "settings"), CASES + [pytest.param(*case, marks=pytest.mark.long) for case in LARGE_CASES]
)
def test_gradients_updates_and_losses_equal_the_float64_definition(apart, name, settings):
    gradient, update, losses = apart(differences, name, **settings)
    assert gradient < 2e-5
    assert update < 1e-3
    assert losses < 1e-5


def trained(team, cuts, fits, **settings):
    pack = triton_pack(make_tasks("clusternet", fits, **settings), team=team)
    for cut in cuts:
        pack.train(cut)
    return pack.weights.cpu().numpy()


def test_neither_the_team_nor_the_cuts_nor_the_pack_change_a_fit(apart):
    """On a GPU this is the test for races, so it is long there, with more programs than the chip holds."""
    steps, fits, settings = (500, 64, {}) if DEVICE == "cuda" else (2, 2, {"k": 2, "widths": "8", "batch_size": 32})
    alone = apart(trained, 1, [1, steps], 1, **settings)
    np.testing.assert_array_equal(apart(trained, 24, [steps], fits, **settings)[:1], alone)


def test_other_losses_and_optimisers_are_left_to_the_plain_route():
    from trainables.families.fcn import FCN
    from trainables.kernels.gpu import TritonRoute

    def covered(name, kind=None, **settings):
        chosen = make_task(name, **settings).settings
        return TritonRoute.covers((kind or chosen.implementation())(chosen, 3, 1))

    assert covered("fcn") and covered("clusternet")
    assert not any([covered("local"), covered("cgan"), covered("fcn", optimizer="soap")])
    assert not covered("fcn", type("Custom", (FCN,), {}))


def compile_for_hopper(folder, name, precision="tf32x3", **settings):
    """The kernel for sm_90, which needs no device, and its bytes of stack (spills) and its registers."""
    import triton
    from triton.backends.compiler import GPUTarget
    from triton.runtime.jit import mangle_type

    from trainables.kernels.gpu import OPTIONS, train

    pack = triton_pack(make_tasks(name, **settings), "cpu", precision=precision)
    arguments = pack.route.arguments(np.zeros((1, 2, 1, pack.network.settings.batch_size)), np.ones((1, 2)), 0)
    constants = {key: value for key, value in arguments.items() if key.isupper()}
    signature = {key: "constexpr" if key in constants else mangle_type(arguments[key]) for key in train.arg_names}
    aligned = {(at,): [["tt.divisibility", 16]] for at, kind in enumerate(signature.values()) if kind[0] == "*"}
    source = triton.compiler.ASTSource(train, signature, constants, aligned)
    kernel = triton.compile(source, GPUTarget("cuda", 90, 32), OPTIONS)
    (folder / "train.cubin").write_bytes(kernel.asm["cubin"])
    usage = subprocess.check_output(
        [triton.knobs.nvidia.cuobjdump.path, "-res-usage", folder / "train.cubin"], text=True
    )
    return kernel, *(int(re.search(rf"{key}:(\d+)", usage)[1]) for key in ("STACK", "REG"))


def test_the_papers_shape_compiles_for_hopper_and_fits_a_processor_twice(tmp_path, monkeypatch):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    kernel, stack, _ = compile_for_hopper(tmp_path, "clusternet")
    assert "wgmma" in kernel.asm["ptx"]
    assert stack == 0
    assert 2 * kernel.metadata.shared < 227 * 1024
