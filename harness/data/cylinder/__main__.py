"""Solve the cylinder table again with SU2, whose SU2_CFD must be on PATH.

    python -m harness.data.cylinder to=FOLDER [jobs=N]

to    where table.parquet and provenance.json are written, once every solve has converged
jobs  how many Mach numbers are solved at once (default: one a core)
"""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from harness.cli import run_command
from harness.data.cylinder import MACH_NUMBERS, TABLE
from harness.data.cylinder.mesh import CylinderGrid
from harness.data.su2.command import Options, solve_all, write_results
from harness.data.su2.solver import Problem, Solution
from search_spaces.parsing import check

CASE = Path(__file__).with_name("case.cfg")
COLUMNS = {
    "x": "x",
    "y": "y",
    "Ma": "Ma",
    "Pressure": "P",
    "Pressure_Coefficient": "Cp",
    "Skin_Friction_Coefficient_x": "Fx",
    "Skin_Friction_Coefficient_y": "Fy",
}


def wall_rows(solution: Solution) -> pd.DataFrame:
    return solution.wall.assign(Ma=solution.problem.mach)[list(COLUMNS)].rename(columns=COLUMNS)


def remake(words: dict[str, Any]) -> None:
    options, grid = check(Options, words), CylinderGrid()
    solutions = solve_all([Problem(CASE, grid, mach) for mach in MACH_NUMBERS], options)
    solves = [{"Ma": solution.problem.mach, **asdict(solution.convergence)} for solution in solutions]
    tables = {TABLE.name: pd.concat(map(wall_rows, solutions))}
    write_results(options.folder, tables, solutions[0], {"mesh": asdict(grid), "solves": solves})


if __name__ == "__main__":
    run_command(remake, __doc__)
