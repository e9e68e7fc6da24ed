"""Solve the transonic tables again with SU2, whose SU2_CFD must be on PATH.

    python -m harness.data.transonic to=FOLDER [jobs=N]

to    where the tables and provenance.json are written, once every solve has converged
jobs  how many cases are solved at once (default: one a core)
"""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd
from scipy.stats import qmc

from harness.cli import run_command
from harness.data.su2.command import Options, solve_all, write_results
from harness.data.su2.solver import Problem, Solution
from harness.data.transonic import CHECKS, COARSE, TABLE
from harness.data.transonic.mesh import KEPT, AirfoilGrid
from search_spaces.parsing import check

CASE = Path(__file__).with_name("case.cfg")
LOWEST, HIGHEST = (0.6, 0.0), (0.8, 3.0)  # Mach number, and angle in degrees
CASES, COARSE_CASES = 64, 128
WALL_COLUMNS = {"x": "x", "y": "y", "Pressure_Coefficient": "Cp", "Mach": "local_Mach"}


def problems() -> dict[str, list[Problem]]:
    """By file name. The coarse table has every case of the main one, and as many again between them."""
    grid = AirfoilGrid()
    coarse, fine = grid.refined_to(grid.wall_points // 2), grid.refined_to(grid.wall_points * 2)
    conditions = qmc.scale(qmc.Halton(2, scramble=False).random(COARSE_CASES), LOWEST, HIGHEST).round(4).tolist()
    return {
        CHECKS.name: [Problem(CASE, mesh, mach, 2.0) for mach in (0.3, 0.76) for mesh in (coarse, grid, fine)],
        COARSE.name: [Problem(CASE, coarse, mach, alpha) for mach, alpha in conditions],
        TABLE.name: [Problem(CASE, grid, mach, alpha) for mach, alpha in conditions[:CASES]],
    }


def wall_rows(solution: Solution) -> pd.DataFrame:
    conditions = {"Mach": solution.problem.mach, "alpha": solution.problem.alpha}
    forces = {"CL": solution.forces.CL, "CD": solution.forces.CD, "CM": -solution.forces.CMz}  # nose up is positive
    wall = solution.wall.iloc[KEPT]
    columns = {name: wall[su2_name] for su2_name, name in WALL_COLUMNS.items()}
    return pd.DataFrame(conditions | columns | forces).round(6)


def remake(words: dict[str, Any]) -> None:
    options = check(Options, words)
    solutions = {name: solve_all(listed, options) for name, listed in problems().items()}
    tables = {name: pd.concat(map(wall_rows, solved)) for name, solved in solutions.items()}
    tables[CHECKS.name] = pd.concat(
        wall_rows(solution).assign(wall_points=len(solution.wall)) for solution in solutions[CHECKS.name]
    )
    solves = {
        name: {
            "count": len(solved),
            "most_iterations": max(solution.convergence.iterations for solution in solved),
            "least_residual_drop": min(solution.convergence.residual_drop for solution in solved),
        }
        for name, solved in solutions.items()
    }
    write_results(options.folder, tables, solutions[TABLE.name][0], {"mesh": asdict(AirfoilGrid()), "solves": solves})


if __name__ == "__main__":
    run_command(remake, __doc__)
