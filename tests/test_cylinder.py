import json
import subprocess
import sys
from collections import Counter
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest

from harness.data.cylinder import MACH_NUMBERS, PROVENANCE, cylinder_frame
from harness.data.cylinder.__main__ import CASE, remake
from harness.data.cylinder.mesh import CylinderGrid
from harness.data.su2.solver import Problem, case_settings, check_convergence, read_su2_csv
from trainables.errors import UserError

DENNIS_AND_CHANG_DRAG, FORNBERG_DRAG = 1.522, 1.498  # both for incompressible flow
CONVERGED = "All convergence criteria satisfied.\n| relrms[Rho]| -5.8| < -6| No|\n"
PROBLEM = Problem(CASE, CylinderGrid(), 0.17)


@pytest.fixture(scope="module", params=MACH_NUMBERS)
def wall(request):
    frame = cylinder_frame()
    return frame[frame["Ma"] == request.param].reset_index(drop=True)


@pytest.fixture(scope="module")
def provenance():
    return json.loads(PROVENANCE.read_text())


def force(wall):
    """Drag and lift coefficients: pressure along the inward normal plus friction, round a perimeter of π."""
    normal = (wall[["x", "y"]].to_numpy() - [0.5, 0]) / 0.5
    return np.pi * (wall[["Fx", "Fy"]].to_numpy() - wall[["Cp"]].to_numpy() * normal).mean(axis=0)


def separation_angle(wall):
    """Degrees from the rear to where friction on the upper side changes direction."""
    upper = wall[wall["y"] > 1e-9]
    angle = np.arctan2(upper["y"], upper["x"] - 0.5).to_numpy()
    downstream = upper["Fx"].to_numpy() * np.sin(angle) - upper["Fy"].to_numpy() * np.cos(angle)
    (last,) = np.flatnonzero(np.diff(np.sign(downstream)))
    return np.degrees(np.interp(0, downstream[last : last + 2], angle[last : last + 2]))


@pytest.mark.parametrize("grid", [CylinderGrid(), CylinderGrid(wall_points=7, layers=4, first_cell=0.1, far_field=5)])
def test_cells_tile_the_space_between_wall_and_far_field(grid):
    x, y = grid.points()[grid.cells()].T
    areas = (x * np.roll(y, -1, axis=0) - y * np.roll(x, -1, axis=0)).sum(axis=0) / 2
    unit_polygon = grid.wall_points / 2 * np.sin(2 * np.pi / grid.wall_points)
    assert areas.min() > 0
    assert areas.sum() == pytest.approx(unit_polygon * (grid.far_field**2 - 0.25))
    assert grid.radii()[:2] == pytest.approx([0.5, 0.5 + grid.first_cell])


def test_mesh_file_marks_exactly_the_open_edges():
    grid = CylinderGrid(wall_points=7, layers=4, first_cell=0.1, far_field=5)
    lines = grid.su2_text().splitlines()

    def block(keyword, after="NDIME= 2"):
        start = next(i for i in range(lines.index(after), len(lines)) if lines[i].startswith(keyword))
        return np.loadtxt(lines[start + 1 : start + 1 + int(lines[start].split("=")[1])])

    points, cells = block("NPOIN"), block("NELEM").astype(int)
    assert set(cells[:, 0]) == {9}
    uses = Counter(frozenset(edge) for cell in cells[:, 1:] for edge in zip(cell, np.roll(cell, -1), strict=True))
    for marker, radius in (("wall", 0.5), ("far_field", 5)):
        edges = block("MARKER_ELEMS", after=f"MARKER_TAG= {marker}").astype(int)
        assert set(edges[:, 0]) == {3}
        assert np.linalg.norm(points[edges[:, 1:]] - [0.5, 0], axis=-1) == pytest.approx(radius)
        assert {uses.pop(frozenset(edge)) for edge in edges[:, 1:]} == {1}
    assert set(uses.values()) == {2}


def test_table_has_the_papers_shape():
    frame = cylinder_frame()
    assert list(frame) == ["x", "y", "Ma", "P", "Cp", "Fx", "Fy"]
    assert frame.index.equals(pd.RangeIndex(6000))
    assert np.isfinite(frame.to_numpy()).all()
    assert frame["Ma"].value_counts().to_dict() == {round(0.1 + 0.01 * step, 2): 400 for step in range(15)}


def test_rows_are_the_meshs_wall_points(wall):
    np.testing.assert_allclose(wall[["x", "y"]], CylinderGrid().points()[:400], atol=1e-14)


def test_flow_is_symmetric_about_the_axis(wall):
    mirrored = wall.iloc[-np.arange(400)] * [1, -1, 1, 1, 1, 1, -1]
    np.testing.assert_allclose(mirrored, wall, atol=1e-8)


def test_drag_is_within_two_percent_of_published_values():
    drag, lift = np.transpose([force(wall) for _, wall in cylinder_frame().groupby("Ma")])
    assert lift == pytest.approx(0, abs=1e-8)
    assert drag == pytest.approx(DENNIS_AND_CHANG_DRAG, rel=0.02)
    # Compressibility raises drag, and takes Mach 0.24 to 2.1 % above the lower of the two values.
    assert (np.diff(drag) > 0).all()
    assert drag[:-1] == pytest.approx(FORNBERG_DRAG, rel=0.02)


def test_flow_separates_where_published(wall):
    assert 52 < separation_angle(wall) < 54


def test_pressure_peaks_at_the_front_with_the_viscous_excess(wall):
    front = wall.loc[wall["Cp"].idxmax()]
    assert (front["x"], front["y"]) == pytest.approx((0, 0))
    assert front["Cp"] == pytest.approx(1 + 8 / 40, rel=0.04)  # boundary-layer theory, to first order in 1/Re


def test_pressure_is_in_pascals_for_air_at_reynolds_number_40(wall):
    mach, temperature, gas_constant = wall["Ma"][0], 288.15, 287.058
    viscosity = 1.716e-5 * (temperature / 273.15) ** 1.5 * (273.15 + 110.4) / (temperature + 110.4)
    density = 40 * viscosity / (mach * np.sqrt(1.4 * gas_constant * temperature))
    np.testing.assert_allclose(wall["P"], density * gas_constant * temperature * (1 + 0.7 * mach**2 * wall["Cp"]), 1e-6)


def test_provenance_describes_the_table(wall, provenance):
    (solve,) = (solve for solve in provenance["solves"] if solve["Ma"] == wall["Ma"][0])
    assert solve["residual_drop"] >= 6
    assert force(wall)[0] == pytest.approx(solve["drag"], rel=3e-3)


def test_table_was_solved_with_the_shipped_mesh_and_case(provenance):
    assert provenance["mesh"] == asdict(CylinderGrid())
    assert provenance["settings"] == case_settings(CASE)


def test_reading_the_table_loads_neither_solver_nor_scipy():
    code = "import sys, harness.data.cylinder as c; c.cylinder_frame(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"scipy", "torch", "harness.data.su2.solver"} & set(loaded)


def history(tmp_path, drags):
    residuals = [*np.linspace(0, -6.1, len(drags) - 1), -5.8]
    rows = "".join(f"   {residual},   {drag}\n" for residual, drag in zip(residuals, drags, strict=True))
    (tmp_path / "history.csv").write_text('  "relrms[Rho]"  ,    "CD"    \n' + rows)
    return read_su2_csv(tmp_path / "history.csv")


def test_converged_solve_passes_though_its_exit_table_says_no(tmp_path):
    result = check_convergence(CONVERGED, history(tmp_path, [70, 2] + [1.5] * 10), PROBLEM)
    assert asdict(result) == {"iterations": 12, "residual_drop": 6.1, "final_residual_drop": 5.8, "drag": 1.5}


@pytest.mark.parametrize(
    ("log", "drags", "cause"),
    [
        ("Maximum number of iterations reached before convergence.\nExit Success", [1.5] * 12, "did not converge"),
        (CONVERGED, [1.5] * 11 + ["nan"], "diverged"),
        (CONVERGED, np.linspace(1.51, 1.5, 12), "before its drag settled"),
        (CONVERGED, [1.5] * 3, "before its drag settled"),
    ],
)
def test_unconverged_solve_is_refused(tmp_path, log, drags, cause):
    with pytest.raises(UserError, match=f"Mach 0.17 .*{cause}"):
        check_convergence(log, history(tmp_path, drags), PROBLEM)


def test_missing_su2_is_named_with_its_fix(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(UserError, match=r"SU2_CFD is not on PATH.*conda-forge"):
        remake({"to": str(tmp_path / "out")})
    assert not (tmp_path / "out").exists()


def test_failed_solve_shows_the_solvers_words_and_writes_no_table(tmp_path, monkeypatch):
    program = tmp_path / "SU2_CFD"
    program.write_text("#!/bin/sh\necho 'Release 7.0.0'\necho 'invalid option name' >&2\nexit 1\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(UserError, match=r"(?s)Mach 0.1 with status 1.*invalid option name"):
        remake({"to": str(tmp_path / "out")})
    assert not list((tmp_path / "out").iterdir())
