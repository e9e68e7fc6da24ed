"""What the benchmarks share."""

import json
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

Row = dict[str, Any]


def row(case: str, way: str, value: float, unit: str) -> Row:
    return {"case": case, "way": way, "value": value, "unit": unit}


def timed(*words: Any, status: int = 0) -> float:
    """The seconds that `python -m WORDS` takes."""
    started = time.perf_counter()
    done = subprocess.run([sys.executable, "-m", *map(str, words)], capture_output=True, text=True)
    if done.returncode != status:
        raise RuntimeError(done.stdout + done.stderr)
    return time.perf_counter() - started


def last_training(folder: Path) -> dict[str, Any]:
    return json.loads((folder / "summary.json").read_text())["last_training"]


def smooth_table(rows: int, inputs: int, outputs: int) -> pd.DataFrame:
    x = np.random.default_rng(0).random((rows, inputs))
    y = {f"y{n}": np.sin(3 * x[:, n % inputs] + n) * x[:, -1] for n in range(outputs)}
    return pd.DataFrame(x, columns=[f"x{n}" for n in range(inputs)]).assign(**y)
