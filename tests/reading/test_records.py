import math

import pytest

from harness import UserError, read_table

BANNER = (
    f'{"-" * 70}\n|   Release 8.1.0  "Harrier"   |\n| Copyright 2012-2024, version 2.1 of the License |\n{"-" * 70}\n'
)


def forces(name, total, share=""):
    parts = f"Pressure (   75%): {0.75 * total:11g} | Friction (  -25%): {0.25 * total:11g} | Momentum (-nan%):    0"
    return f"Total {name}{share}: {total:11g} | {parts}\n"


def su2(alpha):
    return (
        f"{BANNER}\nProblem definition:\n\nCompressible RANS equations.\nTurbulence model: Spalart Allmaras\n"
        f"Mach number: 0.7.\nAngle of attack (AoA): {alpha} deg, and angle of sideslip (AoS): 0 deg.\n"
        "Reynolds number: 6.5e+06.\nThe reference area is 1 m^2.\n-- Input conditions:\nFluid Model: STANDARD_AIR \n"
        "Ref. Temperature: 273.15 K.\nFree-stream static pressure: 101325 Pa.\n"
        "Free-stream velocity: (238.1, 0, 8.3) m/s. Magnitude: 238.2 m/s.\nMach number (non-dim): 0.7\n"
        "Reynolds number (non-dim): 6.5e+06. Re length: 1 m.\n\nForces breakdown:\n\n"
        "NOTE: Multiply forces by the non-dimensional factor: 3557.25, and the reference factor: 1\n\n"
        + forces("CL", alpha / 8)
        + forces("CD", 0.02)
        + "".join(
            f"\nSurface name: {name}\n\n{forces('CL', share * alpha / 8, '    (   50%)')}"
            for name, share in [("wing", 1.25), ("tail 2", -0.25)]
        )
    )


def test_a_glob_of_force_breakdowns_is_a_table_of_totals_and_of_surfaces(write, tmp_path):
    for alpha in (2, 4):
        write(su2(alpha), f"{alpha}/forces_breakdown.dat")
    table = read_table(tmp_path / "*/forces_breakdown.dat").to_dict("list")
    expected = {"alpha": [2, 4], "beta": [0, 0], "Mach": [0.7] * 2, "Re": [6.5e6] * 2, "Re length": [1, 1]}
    expected |= {"CL": [0.25, 0.5], "CD": [0.02] * 2, "CD Friction": [0.005] * 2, "Ref. Temperature": [273.15] * 2}
    expected |= {"wing CL": [0.3125, 0.625], "tail 2 CL": [-0.0625, -0.125]}
    assert {name: table[name] for name in expected} == expected


def avl(alpha):
    return f"""
 ---------------------------------------------------------------
 Vortex Lattice Output -- Total Forces

 Configuration: Glider 2
     # Surfaces =   4

  Sref =  12.000       Cref =  1.2000       Bref =  10.000
 Run case: cruise at 30 m/s

  Alpha = {alpha:9.5f}     pb/2V =  -0.00000     p'b/2V =  -0.00000
  Mach  =     0.100     rb/2V =  -0.00000
  CXtot =   0.01000     Cltot =   0.00200     Cl'tot =   0.00300
  CLtot = {alpha / 10:9.5f}
  CYff  =   0.00000         e = *********    | Plane

                             alpha                beta
                  ----------------    ----------------
 z' force CL |    CLa =   5.100000    CLb =  -0.000000
 z' mom.  Cn'|    Cna =   0.000000    Cnb =   0.060000

                  flap         d01     elevator     d02
 z' force CL |   CLd01 =   0.020000   CLd02 =-0.8000E-02

 Neutral point  Xnp =   0.480000

 Clb Cnr / Clr Cnb  =   1.300000    (  > 1 if spirally stable )
"""


@pytest.mark.parametrize("alphas", [[3], [3, 5]])
def test_each_result_of_avl_is_a_row(read, alphas):
    table = read("".join(map(avl, alphas)))
    assert (table["alpha"], table["CLtot"]) == (alphas, [alpha / 10 for alpha in alphas])
    expected = {"Cltot": 0.002, "Cl'tot": 0.003, "CLa": 5.1, "Cnb": 0.06, "CLd02": -0.008, "Xnp": 0.48}
    assert {name: table[name][-1] for name in expected} == expected
    assert math.isnan(table["e"][0])


@pytest.mark.parametrize(
    "content",
    [
        "Report Name, Value, Unit, \nCL, 0.5, \nDrag, 12.5, N\n",
        '"Name";"Value"\n"CL";0,5\n"Drag (N)";12,5\n',
        "Unit,Value,Quantity,Remark\n-,0.5,CL,steady\nN,12.5,Drag,\n",
        "CL 0.5\nDrag(N) 12.5\n",
        "CL = 0.5\nDrag (N) = 12.5\n",
        "CL: 0,5\r\nDrag (N): 12,5",
    ],
)
def test_names_and_values_are_one_row(read, content):
    assert {name[:4]: values for name, values in read(content).items()} == {"CL": [0.5], "Drag": [12.5]}


def test_a_name_with_two_values_is_not_given_either(read):
    assert read("alpha = 2\nCL = 0.1\nCL = 0.2\n") == {"alpha": [2], "CL (column 2)": [0.1], "CL (column 3)": [0.2]}


@pytest.mark.parametrize(
    "content",
    [
        "foil,CL\nClark Y,0.5\nE387,0.6\n",
        "name,CL\nClark Y,0.5\nE387,0.6\n",
        "Re = 1e5\nMach = 0.1\nspan = 2\nfoil,flap,trip,CL\nClark Y,up,on,0.5\nE387,up,on,0.6\nruns = 2\n",
        "case,flap,trip,CL\nalpha=2,up,on,0.5\nalpha=4,up,on,0.6\n",
        "CL,flap,trip,case\n0.5,up,on,alpha=2\n0.6,up,on,alpha=4\n",
        "CL flap trip case\n0.5 up on alpha=2\n0.6 up on alpha=4\n",
    ],
)
def test_tables_are_not_taken_for_one_result(read, content):
    assert read(content)["CL"] == [0.5, 0.6]


def test_an_export_that_stopped_after_its_names_is_no_result(read):
    with pytest.raises(UserError, match="no rows of numbers"):
        read("Mach = 0.3\nRe = 1e6\nalpha,CL\n")
