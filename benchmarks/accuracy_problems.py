"""The problems that accuracy is measured on: training rows, and test rows that no model sees."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from harness.data.loading import load_table
from harness.data.table import Table
from search_spaces.data import DataSpec

# How to read the public tables that docs/performance.md and docs/few_runs.md credit, by their files' names.
TABLES: dict[str, dict[str, Any]] = {
    "airfoil_self_noise.dat": {"inputs": ["Freq", "Angle", "Length", "Vel", "Displ"], "outputs": ["Pressure"]},
    "aviary_aero_free.csv": {},
    "b777_engine_inputs.dat": {"paired_with": "b777_engine_outputs.dat"},
    "crm_wing_rans.csv": {"inputs": ["alpha", "Mach"], "outputs": ["cd", "cl", "cmy"]},
}


@dataclass(frozen=True)
class Problem:
    name: str
    train: pd.DataFrame
    test: pd.DataFrame
    roles: dict[str, Any]  # keys under `data`
    cheap: list[pd.DataFrame] = field(default_factory=list)

    def table(self) -> Table:
        cheap = {f"cheap {n}": frame for n, frame in enumerate(self.cheap)}
        return load_table(DataSpec(source="train", cheap=list(cheap), **self.roles), {"train": self.train} | cheap)

    def score(self, predicted: np.ndarray) -> float:
        """The test RMSE over the test rows' standard deviation, averaged over the outputs."""
        truth = self.test[self.roles["outputs"]].to_numpy(float)
        return float(np.mean(np.sqrt(np.mean((predicted - truth) ** 2, 0)) / truth.std(0)))

    def drawn(self, rows: int, seed: int) -> "Problem":
        """With only some of the training rows, and only their values."""
        roles = {key: self.roles[key] for key in ("inputs", "outputs")}
        return replace(self, train=self.train.sample(rows, random_state=seed), roles=roles, cheap=[])


def problems_in(folder: Path) -> Iterator[Problem]:
    """The folder's cases, or itself if it is one, and those of TABLES that it holds."""
    for path in sorted([*folder.glob("case.json"), *folder.glob("*/case.json")]):
        roles = {key: value for key, value in json.loads(path.read_text()).items() if key in DataSpec.model_fields}
        train, test = (pd.read_parquet(path.with_name(f"{part}.parquet")) for part in ("train", "test"))
        cheap = [pd.read_parquet(file) for file in sorted(path.parent.glob("cheap*.parquet"))]
        yield Problem(path.parent.name, train, test, roles, cheap)
    for name, keys in TABLES.items():
        if (folder / name).exists():
            pair = {"paired_with": str(folder / keys["paired_with"])} if "paired_with" in keys else {}
            yield held_out_fifth(Path(name).stem, load_table(DataSpec(source=str(folder / name), **keys | pair)))


def held_out_fifth(name: str, table: Table) -> Problem:
    frame = table.frame.drop_duplicates(table.inputs)
    test, train = np.split(np.random.default_rng(0).permutation(len(frame)), [len(frame) // 5])
    return Problem(name, frame.iloc[train], frame.iloc[test], {"inputs": table.inputs, "outputs": table.outputs})
