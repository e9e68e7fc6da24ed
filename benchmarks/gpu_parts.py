"""The parts of `benchmarks.gpu_check` that measure a route or the peer: python -m benchmarks.gpu_parts WAY DEVICE

Each result is printed as a line of JSON as soon as it is known, so that a crash or a timeout loses only the rest.
"""

import json
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import torch

from benchmarks import engine
from trainables.families import family
from trainables.pack import Pack
from trainables.routes import PlainRoute
from trainables.task import Task

Result = tuple[str, float]  # what was measured, and its value


class Bench:
    """The paper's model on a GPU. On a core, where Triton is interpreted, a model just large enough to run."""

    def __init__(self, device: str) -> None:
        self.device, tiny = device, device == "cpu"
        self.case = engine.Case(2, "1*8", 16, rows=64) if tiny else engine.CASES[0]
        self.pack_sizes = (1,) if tiny else (1, 16, 128, 512)
        self.seconds, self.stride, self.parity_steps = (0.01, 1, 2) if tiny else (1.0, 256, 8)

    def route(self, route: Callable[..., Any], other_families: list[str]) -> Iterator[Result]:
        tasks = engine.tasks_for(self.case, fits=2, steps=800)
        shared = tasks[0].settings.model_dump(include={"widths", "batch_size", "lr", "steps"})
        others = [[replace(task, settings=family(name)(**shared)) for task in tasks] for name in other_families]
        errors = torch.tensor([self.errors(each, route) for each in [tasks, *others]])
        yield from zip(("gradient error", "update error"), errors.amax(0).tolist(), strict=True)
        for fits in self.pack_sizes:
            yield f"steps/s at {fits} fits", self.steps_a_second(fits, route)

    def errors(self, tasks: list[Task], route: Callable[..., Any]) -> tuple[float, float]:
        """Against float64: the relative error of the first gradient, and of several steps' change to the weights."""
        fast, exact = Pack(tasks, self.device, route=route), Pack(tasks, dtype=torch.float64, route=PlainRoute)
        # Zero biases would put a ReLU exactly on its kink wherever all the units below it are off.
        start = fast.weights.cpu() + 0.02 * torch.randn(exact.weights.shape, generator=torch.Generator().manual_seed(0))
        gradients, changes = [], []
        for pack in (fast, exact):
            pack.weights.copy_(start)
            pack.train(1)
            gradients.append(pack.optimiser.state["mean"].cpu().clone())
            pack.train(self.parity_steps)
            changes.append(pack.weights.cpu() - start)
        if (graph := getattr(fast.route, "graph", None)) and graph.obstacle:
            raise RuntimeError(f"No graph for {type(fast.network).__name__}: the step {graph.obstacle}.")
        gradient, update = (float((got - wanted).norm() / wanted.norm()) for got, wanted in (gradients, changes))
        return gradient, update

    def steps_a_second(self, fits: int, route: Callable[..., Any]) -> float:
        # As in a study, the fits share a few seeds, and are scored on their validation rows as they go.
        tasks = engine.tasks_for(self.case, fits, steps=400_000)
        pack = Pack([replace(task, seed=task.seed % 5) for task in tasks], self.device, route=route)

        def advance() -> int:
            before = pack.step
            pack.train(before + self.stride)
            if not pack.weights.isfinite().all():  # which also waits for the device
                raise RuntimeError("The weights are no longer finite.")
            return fits * (pack.step - before)

        return engine.rate(advance, self.seconds)

    def jax(self, precision: str) -> Iterator[Result]:
        from benchmarks.stock_jax import jax  # which first keeps JAX from taking all of the GPU's memory

        if self.device == "cuda" and jax.default_backend() != "gpu":
            raise RuntimeError("JAX sees no GPU. Install it with: pip install 'jax[cuda12]'")
        with jax.default_matmul_precision({"float32": "highest", "tf32": "tensorfloat32"}[precision]):
            for fits in self.pack_sizes:
                yield f"steps/s at {fits} fits", engine.jax_peer(self.case, fits, self.seconds)


def measure(way: str, device: str) -> Iterator[Result]:
    kind, _, precision = way.partition(" ")
    if kind == "JAX":
        return Bench(device).jax(precision)
    if kind == "Triton":
        from trainables.kernels.gpu import TritonRoute

        return Bench(device).route(partial(TritonRoute, precision=precision), [])
    return Bench(device).route(PlainRoute, ["fcn", "local", "cgan"])


if __name__ == "__main__":
    torch.set_num_threads(1)
    for result in measure(*sys.argv[1:]):
        print(json.dumps(result), flush=True)
