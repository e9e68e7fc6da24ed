"""Solve the cylinder table again with SU2, whose SU2_CFD must be on PATH.

    python -m harness.data.cylinder to=FOLDER [jobs=N]

to    where table.parquet and provenance.json are written, once every solve has converged
jobs  how many Mach numbers are solved at once (default: one a core)
"""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import Field, PositiveInt

from harness.cli import run_command
from harness.data.cylinder import MACH_NUMBERS, PROVENANCE, TABLE
from harness.data.cylinder.mesh import OGrid
from harness.data.cylinder.solver import case_settings, find_su2, solve
from search_spaces.parsing import check
from trainables.schema import Schema


class Options(Schema):
    to: str = Field(min_length=1)
    jobs: PositiveInt = os.cpu_count() or 1


def remake(words: dict[str, Any]) -> None:
    options = check(Options, words)
    program, grid, folder = find_su2(), OGrid(), Path(options.to).expanduser()
    folder.mkdir(parents=True, exist_ok=True)
    solutions = []
    with ThreadPoolExecutor(options.jobs) as pool:
        for solution in pool.map(partial(solve, program, grid), MACH_NUMBERS):
            result = solution.convergence
            print(f"Mach {solution.mach:.2f}: drag {result.drag:.4f} after {result.iterations} iterations", flush=True)
            solutions.append(solution)
    provenance = {
        "solver": "SU2",
        "version": solutions[0].version,
        "mesh": asdict(grid),
        "settings": case_settings(),
        "solves": [{"Ma": solution.mach, **asdict(solution.convergence)} for solution in solutions],
    }
    pd.concat([solution.wall for solution in solutions]).to_parquet(folder / TABLE.name, index=False)
    (folder / PROVENANCE.name).write_text(json.dumps(provenance, indent=2) + "\n", encoding="utf-8")
    print(f"Wrote {TABLE.name} and {PROVENANCE.name} in {folder}")


if __name__ == "__main__":
    run_command(remake, __doc__)
