"""One SU2 solve: write the case, run it, check that it converged, and read the wall."""

import os
import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from harness.data.su2.mesh import OGrid
from trainables.errors import UserError

SETTLED_ITERATIONS, SETTLED_DRAG = 10, 1e-4


@dataclass(frozen=True)
class Problem:
    case: Path  # SU2's settings, less the Mach number and the angle
    grid: OGrid
    mach: float
    alpha: float | None = None  # degrees; None if the case sets it

    def __str__(self) -> str:
        return f"Mach {self.mach:g}" if self.alpha is None else f"Mach {self.mach:g} and {self.alpha:g} degrees"

    def settings_text(self) -> str:
        angle = "" if self.alpha is None else f"AOA= {self.alpha}\n"
        return f"{self.case.read_text(encoding='utf-8')}MACH_NUMBER= {self.mach}\n{angle}"


@dataclass(frozen=True)
class Convergence:
    iterations: int
    residual_drop: float  # orders of magnitude, at the lowest density residual
    final_residual_drop: float
    drag: float


@dataclass(frozen=True)
class Solution:
    problem: Problem
    version: str
    convergence: Convergence
    wall: pd.DataFrame  # under SU2's names, in the order of the grid's points
    forces: pd.Series  # the last line of the history


def find_su2() -> Path:
    program = shutil.which("SU2_CFD")
    if program is None:
        raise UserError(
            "SU2_CFD is not on PATH. Install it with `micromamba create -n su2 -c conda-forge su2` and add that "
            "environment's bin folder to the end of PATH. Studies need no SU2: they read the shipped table."
        )
    return Path(program).absolute()


def case_settings(case: Path) -> dict[str, str]:
    return dict(re.findall(r"^(\w+)= *(.*)$", case.read_text(encoding="utf-8"), re.MULTILINE))


def solve(program: Path, problem: Problem) -> Solution:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "mesh.su2").write_text(problem.grid.su2_text(), encoding="utf-8")
        (folder / "case.cfg").write_text(problem.settings_text(), encoding="utf-8")
        run = subprocess.run(
            [program, "case.cfg"],
            cwd=folder,
            env=os.environ | {"OMP_NUM_THREADS": "1"},  # the cores go to other solves
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
        )
        version = re.search(r"Release (\S+)", run.stdout)
        if run.returncode or version is None:
            ending = "\n".join(run.stdout.splitlines()[-20:])
            raise UserError(
                f"SU2_CFD failed at {problem} with status {run.returncode}. The case is written for SU2 8.5; "
                f"check that version is installed. Its output ends:\n{ending}"
            )
        history = read_su2_csv(folder / "history.csv")
        convergence = check_convergence(run.stdout, history, problem)
        wall = read_su2_csv(folder / "surface.csv").sort_values("PointID")
    return Solution(problem, version[1], convergence, wall, history.iloc[-1])


def read_su2_csv(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, skipinitialspace=True).rename(columns=str.strip)


def check_convergence(log: str, history: pd.DataFrame, problem: Problem) -> Convergence:
    """SU2 exits with status 0 at its iteration limit too, so its status says nothing of convergence."""
    drop, drag = -history["relrms[Rho]"].to_numpy(), history["CD"].to_numpy()
    if not np.isfinite([drop, drag]).all():
        raise UserError(f"The solve at {problem} diverged. Lower CFL_NUMBER in {problem.case}.")
    # SU2 takes one more step after it converges, so the table that it prints on exit can say "No".
    if "All convergence criteria satisfied" not in log:
        raise UserError(
            f"The solve at {problem} did not converge: its density residual fell {drop.max():.1f} orders in "
            f"{len(history)} iterations. Raise ITER or lower CFL_NUMBER in {problem.case}."
        )
    if len(drag) < SETTLED_ITERATIONS or np.ptp(drag[-SETTLED_ITERATIONS:]) > SETTLED_DRAG:
        raise UserError(
            f"The solve at {problem} stopped before its drag settled. Lower CONV_RESIDUAL_MINVAL in {problem.case}."
        )
    return Convergence(len(history), float(drop.max()), float(drop[-1]), float(drag[-1]))
