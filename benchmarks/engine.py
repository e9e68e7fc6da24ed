"""Model-steps a second on one core, or on one GPU: the product's training loop against its peers.

All do the same work in float32: shuffled batches, both losses, Adam. The product also scores its validation rows
as it goes, which the peers are spared. Compiling is left out for all.
"""

import importlib.util
import os
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context

import numpy as np
import torch

from benchmarks import stock_torch
from benchmarks.common import Row, row, smooth_table
from trainables.families import family
from trainables.pack import Pack
from trainables.routes import PlainRoute, fastest_route
from trainables.settings import parse_widths
from trainables.task import Rows, Task

SECONDS = 1.0
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


@dataclass(frozen=True)
class Case:
    k: int  # 0 for an FCN
    widths: str
    batch: int = 128
    activation: str = "relu"
    rows: int = 11_008
    inputs: int = 3
    outputs: int = 1

    def __str__(self) -> str:
        model = f"k={self.k}" if self.k else "FCN"
        table = f"{self.rows:,} rows, {self.inputs}→{self.outputs}"
        return f"{model}, {self.widths} {self.activation}, batch {self.batch}, {table}"


CASES = [
    Case(4, "3*64"),
    Case(2, "1*8", 32, rows=320),
    Case(7, "100-50-25", 100, "tanh", 5_000, 6, 4),
    Case(3, "6*40", 512, "gelu", 204_800, 12, 2),
    Case(0, "4*256", 256, "silu", 51_200, 5, 3),
]


def rate(advance: Callable[[], int], duration: float = SECONDS) -> float:
    """`advance` trains a little and returns the model-steps that it took. Its first call may compile."""
    advance()
    started, steps = time.perf_counter(), 0
    while (seconds := time.perf_counter() - started) < duration:
        steps += advance()
    return steps / seconds


def tasks_for(case: Case, fits: int, steps: int) -> list[Task]:
    values = smooth_table(case.rows * 9 // 8, case.inputs, case.outputs)
    x, y = np.hsplit(values.to_numpy(), [case.inputs])
    rows = Rows(x, y, y > 9, list(values)[: case.inputs], list(values)[case.inputs :])
    keys = {"widths": case.widths, "activation": case.activation, "batch_size": case.batch, "lr": 1e-4}
    keys |= {"k": case.k, "allocator": "partition", "partition_dim": "x1"} if case.k else {}
    settings = family("clusternet" if case.k else "fcn")(steps=steps, **keys)
    return [Task(settings, seed, rows[: case.rows], rows[case.rows :], np.ones(case.outputs)) for seed in range(fits)]


def product(case: Case, fits: int, route: Callable) -> float:
    def seconds(steps: int) -> float:
        pack, started = Pack(tasks_for(case, fits, steps), DEVICE, route=route), time.perf_counter()
        pack.train()
        return time.perf_counter() - started

    seconds(8)
    steps = 100
    while (took := seconds(steps)) < SECONDS:
        steps = int(steps * min(20, 1.5 * SECONDS / took))
    return fits * steps / took


def _arrays(case: Case) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    x, y = np.hsplit(smooth_table(case.rows, case.inputs, case.outputs).to_numpy(np.float32), [case.inputs])
    return x, y, (x[:, 1] * case.k).astype(np.int64).clip(0, max(case.k - 1, 0))


def jax_peer(case: Case, fits: int, duration: float = SECONDS) -> float:
    from benchmarks import stock_jax

    advance = stock_jax.trainer(*_arrays(case), case.k, parse_widths(case.widths), case.activation, case.batch, fits)
    return rate(advance, duration)


def torch_peer(case: Case) -> float:
    x, y, labels = (torch.tensor(array, device=DEVICE) for array in _arrays(case))
    model = stock_torch.Surrogate(case.inputs, parse_widths(case.widths), case.outputs, case.k, case.activation)
    optimiser = torch.optim.Adam(model.to(DEVICE).parameters(), 1e-4, fused=True)
    few = slice(0, 40 * case.batch)
    return rate(lambda: stock_torch.epoch(model, optimiser, x[few], y[few], labels[few], case.batch))


def large_product() -> float:
    a = torch.rand(1024, 1024, device=DEVICE)
    by_torch = rate(lambda: 2 * 1024**3 * bool((a @ a)[0, 0]))
    b = a.cpu().numpy()
    return max(by_torch, rate(lambda: 2 * 1024**3 * bool((b @ b)[0, 0]))) / 1e9


def _all() -> list[Row]:
    torch.set_num_threads(1)
    found = []
    for case in CASES:
        # On a core, JAX gets the better of a lone fit and a pack of 8.
        for fits in (1, 16, 128, 512) if DEVICE == "cuda" else (1,):
            name = f"{case}, {fits} fits" if DEVICE == "cuda" else str(case)
            rates = {"product": product(case, fits, fastest_route)}
            if importlib.util.find_spec("jax"):
                rates["JAX"] = max(jax_peer(case, count) for count in ([fits] if DEVICE == "cuda" else [1, 8]))
            rates["plain route"] = product(case, fits if DEVICE == "cuda" else 8, PlainRoute)
            rates["stock PyTorch"] = torch_peer(case)
            found += [row(name, way, value, "steps/s") for way, value in rates.items()]
            found += [row(name, "over JAX", rates["product"] / rates["JAX"], "×")] if "JAX" in rates else []
    paper = 6 * 128 * 4 * (3 * 64 + 2 * 64 * 64 + 64) / 1e9
    return [*found, row("the first, at the rate of a large sgemm", "product", large_product() / paper, "steps/s")]


def measure() -> list[Row]:
    """In a process that is pinned to one core from its start, since JAX would otherwise take them all."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores if DEVICE == "cuda" else {max(cores)})
    try:
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            return pool.submit(_all).result()
    finally:
        os.sched_setaffinity(0, cores)
