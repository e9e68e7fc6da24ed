"""The loop of fitting, suggesting and solving, against Sobol points: python -m benchmarks.next_runs [SECONDS [DRAWS]]

Each function has a sharp rise. Errors are RMSE over the standard deviation, on 2,000 new points.
"""

import sys
from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.stats import gmean, qmc

import harness
from benchmarks.common import Row, row

Solver = Callable[..., np.ndarray]
ROUNDS = 4
FUNCTIONS: dict[str, tuple[int, Solver]] = {
    "drag rise": (2, lambda a, m: 0.2 * a**2 + 40 * np.maximum(m + 0.3 * a - 0.9, 0) ** 3 + 0.1 * m),
    "stall": (2, lambda a, r: a - 0.6 * a / (1 + np.exp(-40 * (a - 0.6 - 0.2 * np.sqrt(r))))),
    "resonance": (2, lambda a, b: 1 / (1 + 150 * (a - 0.35) ** 2 + 60 * (b - 0.7) ** 2) + 0.2 * a * b),
    "buffet": (3, lambda a, m, t: 0.2 * a * t + np.logaddexp(0, 25 * (m + 0.4 * a + 0.2 * t - 1.15)) ** 2 / 60),
}


def errors(inputs: int, solver: Solver, seconds: float, seed: int) -> dict[str, float]:
    """The loop starts from Sobol points, and doubles their number."""
    sobol, start = qmc.Sobol(inputs, seed=seed).random(256), 8 * inputs
    test = np.random.default_rng(seed).random((2_000, inputs))

    def fit(x: np.ndarray) -> "harness.surrogate.Surrogate":
        return harness.fit(x, solver(*x.T), seconds=seconds, quiet=True, resources={"cores": 1})

    def error(x: np.ndarray) -> float:
        true = solver(*test.T)
        return float(np.sqrt(np.mean((fit(x).predict(test).ravel() - true) ** 2)) / true.std())

    x = sobol[:start]
    for _ in range(ROUNDS):
        x = np.vstack([x, fit(x).suggest(start // ROUNDS)])
    return {"suggested": error(x), "as many Sobol": error(sobol[: len(x)]), "twice as many": error(sobol[: 2 * len(x)])}


def measure(seconds: float = 2, draws: int = 3) -> list[Row]:
    rows = []
    for case, (inputs, solver) in FUNCTIONS.items():
        found = pd.DataFrame([errors(inputs, solver, seconds, seed) for seed in range(int(draws))])
        rows += [row(f"{case}, {16 * inputs} runs", way, float(gmean(found[way])), "error") for way in found]
    return rows


if __name__ == "__main__":
    results = pd.DataFrame(measure(*map(float, sys.argv[1:]))).pivot(index="case", columns="way", values="value")  # type: ignore[arg-type]
    print(results.to_string(float_format="{:.4f}".format))
