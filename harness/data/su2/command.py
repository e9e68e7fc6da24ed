"""What the commands that solve a built-in table again have in common."""

import json
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import Field, PositiveInt

from harness.data.su2.solver import Problem, Solution, case_settings, find_su2, solve
from trainables.schema import Schema


class Options(Schema):
    to: str = Field(min_length=1)
    jobs: PositiveInt = os.cpu_count() or 1

    @property
    def folder(self) -> Path:
        return Path(self.to).expanduser()


def solve_all(problems: Sequence[Problem], options: Options) -> list[Solution]:
    program = find_su2()
    options.folder.mkdir(parents=True, exist_ok=True)
    solutions = []
    with ThreadPoolExecutor(options.jobs) as pool:
        for solution in pool.map(partial(solve, program), problems):
            result = solution.convergence
            print(f"{solution.problem}: drag {result.drag:.4f} after {result.iterations} iterations", flush=True)
            solutions.append(solution)
    return solutions


def write_results(folder: Path, tables: dict[str, pd.DataFrame], sample: Solution, details: dict[str, Any]) -> None:
    """Write each table under its file name, and a provenance.json: the solver of `sample`, and the `details`."""
    for name, table in tables.items():
        table.to_parquet(folder / name, index=False)
    provenance = {"solver": "SU2", "version": sample.version, "settings": case_settings(sample.problem.case), **details}
    (folder / "provenance.json").write_text(json.dumps(provenance, indent=2) + "\n", encoding="utf-8")
    print(f"Wrote {', '.join(tables)} and provenance.json in {folder}")
