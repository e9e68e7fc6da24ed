"""How fast a saved model predicts: one network, and ensembles. Times are CPU time, on one thread."""

import shutil
import subprocess
import tempfile
import time
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from threadpoolctl import threadpool_limits

from harness.data.burgers import HIGH, LOW, burgers_frame
from harness.data.table import Table
from harness.surrogate import HeldOut, Part, Surrogate
from harness.surrogate.ensemble import Ensemble
from trainables.families import family
from trainables.model import fit_alone
from trainables.task import Rows, Task

TRAINING_ROWS = 2_000
NETWORK = ("fcn", {"widths": "3*64", "activation": "silu", "steps": 20})  # speed does not depend on accuracy
PROCESS = ("gp", {"iterations": 2})
CASES: dict[str, tuple[list[tuple[str, dict[str, Any]]], int]] = {
    "one 3*64 network": ([NETWORK], 1_000_000),
    "five 3*64 networks": ([NETWORK] * 5, 1_000_000),
    "eight local 3*64 experts": ([("local", NETWORK[1] | {"k": 8})], 1_000_000),
    "three networks and a Gaussian process of 2,000 rows": ([NETWORK] * 3 + [PROCESS], 100_000),
}
C_TIMER = """#include <stdio.h>
#include <time.h>
void model_predict(const double *x, double *y);
int main(void) {
    double x[3] = {1, 2, 0.05}, y[1];
    clock_t start = clock();
    for (int call = 0; call < 5000; call++) model_predict(x, y);
    printf("%g", (double) (clock() - start) / CLOCKS_PER_SEC / 5000);
}
"""


def build(recipes: list[tuple[str, dict[str, Any]]]) -> Surrogate:
    table = Table(burgers_frame().sample(2 * TRAINING_ROWS, random_state=0, ignore_index=True), ["t", "x", "v"], ["u"])
    rows = Rows(table.x, table.y, np.zeros(table.y.shape, bool), table.features, table.outputs)
    trained, held = np.arange(len(rows)).reshape(2, -1)
    parts = []
    for seed, (name, settings) in enumerate(recipes):
        task: Task[Any] = Task(family(name)(**settings), seed, rows[trained], rows[held], np.ptp(rows.y, axis=0))
        parts.append(Part(name, settings, fit_alone(task).arrays, np.array([1 / len(recipes)])))
    return Surrogate.create(parts, table, trained, HeldOut(held, Ensemble(parts).predict(rows.x[held])))


def seconds(call: Callable[[], Any], number: int, repeat: int) -> float:
    return float(np.median(timeit.repeat(call, timer=time.process_time, number=number, repeat=repeat))) / number


def seconds_in_c(model: Surrogate, folder: Path) -> float:
    model.export(folder / "model.c")
    (folder / "timer.c").write_text(C_TIMER)
    subprocess.run(["cc", "-O2", "timer.c", "model.c", "-o", "timer", "-lm"], cwd=folder, check=True)
    return float(subprocess.check_output([folder / "timer"]))


def measure() -> list[dict[str, Any]]:
    x = np.random.default_rng(0).uniform(LOW, HIGH, (1_000_000, 3))
    frame, results, threads = pd.DataFrame(x, columns=["v", "x", "t"]), [], torch.get_num_threads()
    torch.set_num_threads(1)
    with threadpool_limits(1), tempfile.TemporaryDirectory() as folder:
        for case, (recipes, rows) in CASES.items():
            model = build(recipes)
            ways = {
                f"{rows:,} rows, DataFrame": (seconds(partial(model.predict, frame[:rows]), 1, 3), "s"),
                "one row, array": (1e6 * seconds(partial(model.predict, x[:1]), 200, 5), "µs"),
                "one row, DataFrame": (1e6 * seconds(partial(model.predict, frame[:1]), 200, 5), "µs"),
                "one row's Jacobian": (1e6 * seconds(partial(model.jacobian, x[:1]), 100, 5), "µs"),
                "10,000 intervals between grid lines": (seconds(partial(model.interval, x[:10_000]), 1, 1), "s"),
            }
            if shutil.which("cc"):
                ways["one row, in C"] = (1e6 * seconds_in_c(model, Path(folder)), "µs")
            results += [{"case": case, "way": way, "value": value, "unit": unit} for way, (value, unit) in ways.items()]
    torch.set_num_threads(threads)
    return results


if __name__ == "__main__":
    print(pd.DataFrame(measure()).to_string(index=False, float_format="{:.2f}".format))
