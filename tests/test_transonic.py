import json
from dataclasses import asdict, replace
from itertools import groupby

import numpy as np
import pandas as pd
import pytest

from harness.data.su2.solver import case_settings
from harness.data.transonic import CHECKS, CONDITIONS, PROVENANCE, transonic_forces, transonic_frame
from harness.data.transonic.__main__ import CASE, problems
from harness.data.transonic.mesh import KEPT, AirfoilGrid
from trainables.errors import UserError
from trainables.regimes import regimes
from trainables.task import Rows


@pytest.fixture(scope="module")
def walls():
    return dict(list(transonic_frame().groupby(CONDITIONS, sort=False)))


def check_solve(mach, wall_points):
    return pd.read_parquet(CHECKS, filters=[("Mach", "==", mach), ("wall_points", "==", wall_points)])


def upper_side(wall):
    """From the nose to the tail."""
    return wall.iloc[: wall["x"].argmin()].iloc[::-1]


@pytest.mark.parametrize(("name", "coarse"), [("table.parquet", False), ("coarse.parquet", True)])
def test_tables_hold_the_cases_and_points_that_the_command_solves(name, coarse):
    listed, frame = problems()[name], transonic_frame(coarse)
    assert transonic_forces(coarse)[CONDITIONS].values.tolist() == [[each.mach, each.alpha] for each in listed]
    wall = listed[0].grid.points()[: listed[0].grid.wall_points][KEPT]
    np.testing.assert_allclose(frame[["x", "y"]], np.tile(wall, (len(listed), 1)), atol=1e-6)
    provenance = json.loads(PROVENANCE.read_text())
    assert (provenance["mesh"], provenance["settings"]) == (asdict(AirfoilGrid()), case_settings(CASE))
    assert provenance["solves"][name]["least_residual_drop"] >= 5


def test_slow_flow_approaches_the_exact_solution_as_the_mesh_is_refined():
    mach, errors = 0.3, []
    beta = np.sqrt(1 - mach**2)
    for wall_points in (96, 192, 384):
        exact = AirfoilGrid().refined_to(wall_points).incompressible_cp(2)
        karman_tsien = exact / (beta + mach**2 / (1 + beta) * exact / 2)
        errors.append(np.sqrt(np.mean((check_solve(mach, wall_points)["Cp"] - karman_tsien) ** 2)))
    assert errors[2] < errors[1] < 0.012 < errors[0]


def test_peak_pressure_is_the_isentropic_stagnation_pressure(walls):
    for (mach, _), wall in walls.items():
        assert wall["Cp"].max() == pytest.approx(((1 + 0.2 * mach**2) ** 3.5 - 1) / (0.7 * mach**2), rel=0.02)


def test_shocks_obey_rankine_hugoniot(walls):
    ratios = []
    for (mach, _), wall in walls.items():
        local, cp = upper_side(wall)[["local_Mach", "Cp"]].to_numpy().T
        if local.max() > 1.3:
            last, pressure = np.flatnonzero(local > 1)[-1], 1 + 0.7 * mach**2 * cp
            jump = pressure[last + 1 : last + 5].max() / pressure[last - 3]  # the scheme smears it over a few points
            ratios.append(jump / (1 + 7 / 6 * (local[last - 3] ** 2 - 1)))
    assert len(ratios) > 15
    assert ratios == pytest.approx(np.ones(len(ratios)), abs=0.025)


def test_forces_are_the_integrals_of_pressure_and_subsonic_flow_has_no_drag(walls):
    for (_, alpha, *forces), wall in zip(transonic_forces().to_numpy(), walls.values(), strict=True):
        z, cp = (
            np.append(values, values[0]) for values in (wall["x"].values + 1j * wall["y"].values, wall["Cp"].values)
        )
        loads = 1j * np.diff(z) * (cp[1:] + cp[:-1]) / 2
        wind_axes = loads.sum() * np.exp(-1j * np.radians(alpha))
        nose_up = -(np.conj((z[1:] + z[:-1]) / 2 - 0.25) * loads).imag.sum()
        assert [wind_axes.imag, wind_axes.real, nose_up] == pytest.approx(forces, abs=2e-4)
        assert wall["local_Mach"].max() > 1 or abs(forces[1]) < 7e-4


def test_a_mesh_twice_as_fine_gives_the_same_forces_and_shock():
    shipped, fine = check_solve(0.76, 192), check_solve(0.76, 384)
    assert shipped[["CL", "CD", "CM"]].iloc[0].tolist() == pytest.approx(fine[["CL", "CD", "CM"]].iloc[0], rel=0.007)
    shocks = [upper_side(wall).query("local_Mach > 1")["x"].max() for wall in (shipped, fine)]
    assert shocks[0] == pytest.approx(shocks[1], abs=0.01)


def test_regimes_follow_the_solvers_own_mach_number():
    frame = transonic_frame()
    x, y = frame[[*CONDITIONS, "x", "y"]].to_numpy(), frame[["Cp"]].to_numpy()
    rows = Rows(x, y, y > 9, [*CONDITIONS, "x", "y"], ["Cp"], coordinates=(2, 3))
    assert (regimes(rows, 2) == (frame["local_Mach"] > 1)).mean() > 0.995
    for _, wall in frame.assign(regime=regimes(rows, 3)).groupby(CONDITIONS):
        nose = wall["x"].argmin()
        for side in (wall["regime"].iloc[nose::-1], wall["regime"].iloc[nose:]):
            assert [label for label, _ in groupby(side)] in ([0], [0, 1, 2])
    for bad, k, fix in [
        (rows, 4, "k=2 or k=3"),
        (rows[x[:, 0] < 0.601], 2, "subsonic"),
        (replace(rows, outputs=["p"]), 2, "Cp"),
    ]:
        with pytest.raises(UserError, match=fix):
            regimes(bad, k)
