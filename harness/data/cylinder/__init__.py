"""Steady laminar flow past a cylinder at Reynolds number 40, as solved by SU2."""

from pathlib import Path

import pandas as pd

TABLE = Path(__file__).with_name("table.parquet")
PROVENANCE = Path(__file__).with_name("provenance.json")
MACH_NUMBERS = tuple(hundredths / 100 for hundredths in range(10, 25))


def cylinder_frame() -> pd.DataFrame:
    """The paper's table, x, y, Ma → P, Cp, Fx, Fy: 400 wall points a Mach number, anticlockwise from the rear."""
    return pd.read_parquet(TABLE)
