"""Fields: python -m benchmarks.fields [points=5000] [seconds=300] [cases=FOLDER]

Without `cases`: 100 cases of an analytic wing with a moving shock, at so many points each. With it: each field_* in
FOLDER, which holds train.parquet, test.parquet, and a case.json that lists the inputs, outputs and coordinates.
Errors are RMSE over the standard deviation, on cases that the study was not given.
"""

import json
import sys
import threading
import time
import timeit
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

import harness
from benchmarks.common import Row, row
from harness.surrogate import Surrogate


def wing_fields(cases: int, points: int, seed: int = 0) -> pd.DataFrame:
    """Mach, alpha, x, y, z → Cp on a swept, tapered wing. The formula only imitates a transonic flow."""
    stations = round((points / 5) ** 0.5)
    around = points // stations
    angle, span = np.meshgrid(2 * np.pi * (np.arange(around) + 0.5) / around, np.linspace(0, 1, stations))
    chordwise, side, span = (1 + np.cos(angle.ravel())) / 2, np.sign(np.sin(angle.ravel())), span.ravel()
    chord = 1 - 0.5 * span
    surface = {
        "x": 0.8 * span + chord * chordwise,
        "y": 1.6 * span,
        "z": 0.15 * side * chord * np.sqrt(chordwise) * (1 - chordwise),
    }
    fields = []
    for mach, alpha in np.random.default_rng(seed).uniform([0.7, 0], [0.86, 4], (cases, 2)):
        lift = 0.03 * alpha * np.sqrt(1.05 - span**2) * np.sqrt((1 - chordwise) / (chordwise + 0.03))
        speed = np.tanh(9 * np.sqrt(chordwise)) * (1.2 - 0.3 * chordwise) + side * lift
        strength = 5 * (mach - 0.7) + 0.1 * alpha
        shock = 0.2 + 0.55 * np.tanh(strength) * (1 - 0.4 * span**2)
        pocket = np.minimum(1, chordwise / shock) ** 0.7 * (1 - np.tanh((chordwise - shock) / 0.012)) / 2
        cp = (1 - speed**2) / np.sqrt(1 - mach**2) - (side > 0) * np.tanh(2 * strength**2) * pocket
        fields.append(pd.DataFrame({"Mach": mach, "alpha": alpha, **surface, "Cp": cp}))
    return pd.concat(fields, ignore_index=True)


@contextmanager
def largest_process() -> Iterator[list[int]]:
    """A list whose one entry rises to the most memory that this process, or any one that it starts, has held."""
    peak, done, this = [0], threading.Event(), psutil.Process()

    def watch() -> None:
        while not done.wait(0.2):
            for process in [this, *this.children(recursive=True)]:
                with suppress(psutil.Error):
                    peak[0] = max(peak[0], process.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield peak
    finally:
        done.set()


def error(model: Surrogate, test: pd.DataFrame) -> float:
    true = test[model.outputs]
    return float((((model.predict(test) - true) ** 2).mean() ** 0.5 / true.std(ddof=0)).mean())


def measure(points: int = 5000, seconds: float = 300) -> list[Row]:
    frame, coordinates, started = wing_fields(100, points), ["x", "y", "z"], time.perf_counter()
    with largest_process() as peak:
        inputs = ["Mach", "alpha", *coordinates]
        model = harness.fit(frame, inputs=inputs, outputs=["Cp"], coordinates=coordinates, seconds=seconds)
    took, case = time.perf_counter() - started, f"100 fields of {len(frame) // 100:,} points"
    one_field = min(timeit.repeat(lambda: model.predict({"Mach": 0.8, "alpha": 2}), number=1, repeat=5))
    return [
        row(case, "fit", took, "s"),
        row(case, "largest process", peak[0] / 1e9, "GB"),
        row(case, f"predict one field, with {len(model.parts)} fits", one_field, "s"),
        row(case, "10 new fields", error(model, wing_fields(10, points, seed=1)), "error"),
    ]


def measure_cases(folder: Path, seconds: float = 120) -> list[Row]:
    rows = []
    for case in sorted(folder.glob("field_*")):
        roles = json.loads((case / "case.json").read_text())
        columns = {key: roles[key] for key in ("inputs", "outputs", "coordinates")}
        model = harness.fit(pd.read_parquet(case / "train.parquet"), seconds=seconds, **columns)
        rows.append(row(case.name, f"{seconds:g} s", error(model, pd.read_parquet(case / "test.parquet")), "error"))
    return rows


if __name__ == "__main__":
    words = dict(word.split("=", 1) for word in sys.argv[1:])
    if "cases" in words:
        results = measure_cases(Path(words["cases"]), float(words.get("seconds", 120)))
    else:
        results = measure(int(words.get("points", 5000)), float(words.get("seconds", 300)))
    print(pd.DataFrame(results).to_string(index=False, float_format="{:.3g}".format))
