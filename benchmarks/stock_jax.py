"""The fastest peer: jit over vmap over scan."""

import os
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # torch shares the GPU
import jax
import jax.numpy as jnp
import optax

jax.config.update("jax_default_matmul_precision", "highest")


def trainer(
    x: Any, y: Any, labels: Any, k: int, widths: tuple[int, ...], activation: str, batch: int, fits: int
) -> Callable[[], int]:
    x, y, labels = map(jnp.asarray, (x, y, labels))
    adam, bend = optax.adam(1e-4), getattr(jax.nn, activation)
    rng, steps = np.random.default_rng(0), 86 if batch <= 128 else 20

    def stack(*sizes: int) -> list[tuple[Any, Any]]:
        shape = (fits, max(k, 1))
        return [
            (jnp.float32(rng.normal(size=(*shape, a, b)) * a**-0.5), jnp.zeros((*shape, 1, b)))
            for a, b in pairwise(sizes)
        ]

    def run(layers: list[tuple[Any, Any]], values: Any) -> Any:
        for weight, bias in layers[:-1]:
            values = bend(values @ weight + bias)
        return values @ layers[-1][0] + layers[-1][1]

    def loss(weights: Any, rows: Any) -> Any:
        f = run(weights[0], x[rows])
        if not k:
            return jnp.mean((f[0] - y[rows]) ** 2)
        log_c = jax.nn.log_softmax(run(weights[1], x[rows]), axis=0)
        error = (f * jax.lax.stop_gradient(jnp.exp(log_c))).sum(0) - y[rows]
        return jnp.mean(error**2) - jnp.take_along_axis(log_c[..., 0], labels[None, rows], 0).mean()

    def step(state: Any, rows: Any) -> tuple[Any, None]:
        change, moments = adam.update(jax.grad(loss)(state[0], rows), state[1])
        return (optax.apply_updates(state[0], change), moments), None

    many = jax.jit(jax.vmap(lambda state, order: jax.lax.scan(step, state, order)[0]), donate_argnums=0)
    weights = [stack(x.shape[1], *widths, y.shape[1]), *([stack(x.shape[1], 5, 1)] if k else [])]
    state = [(weights, jax.vmap(adam.init)(weights))]

    def advance() -> int:
        state[0] = jax.block_until_ready(
            many(state[0], rng.integers(len(x), size=(fits, steps, batch), dtype=np.int32))
        )
        return fits * steps

    return advance
