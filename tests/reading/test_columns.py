import pytest

from harness import UserError
from harness.reading.columns import find_column

COLUMNS = [
    "Altitude (ft)",
    "alpha, deg",
    "V [m/s]",
    "beta_deg",
    "CL",
    "Cl",
    "Cd(f)",
    "rms[Rho]",
    "Top Xtr",
    "Δp",
    " q ",
]


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("altitude", "Altitude (ft)"),
        ("Altitude (ft, input)", "Altitude (ft)"),
        (" ALPHA ", "alpha, deg"),
        ("alpha [deg]", "alpha, deg"),
        ("v", "V [m/s]"),
        ("beta", "beta_deg"),
        ("Cl", "Cl"),
        ("RMS[rho]", "rms[Rho]"),
        ("top_xtr", "Top Xtr"),
        ("δP", "Δp"),
        ("q (Pa)", " q "),
    ],
)
def test_found(name, column):
    assert find_column(name, COLUMNS) == column


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("cl", "could be the column 'CL' or 'Cl'"),
        ("alhpa", "Did you mean 'alpha, deg'"),
        ("alpha (rad)", "Did you mean 'alpha, deg'"),
        ("Cd", "no column 'Cd'"),
        ("rms[RhoU]", r"Did you mean 'rms\[Rho\]'"),
        ("zzz", "The columns are 'Altitude"),
    ],
)
def test_not_found(name, message):
    with pytest.raises(UserError, match=message):
        find_column(name, COLUMNS)
