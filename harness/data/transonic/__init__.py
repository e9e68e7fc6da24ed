"""Steady inviscid flow past an airfoil, from subsonic to a strong shock, as solved by SU2."""

from pathlib import Path

import pandas as pd

TABLE = Path(__file__).with_name("table.parquet")
COARSE = Path(__file__).with_name("coarse.parquet")
CHECKS = Path(__file__).with_name("checks.parquet")
PROVENANCE = Path(__file__).with_name("provenance.json")
CONDITIONS, COORDINATES, FORCES = ["Mach", "alpha"], ["x", "y"], ["CL", "CD", "CM"]


def transonic_frame(coarse: bool = False) -> pd.DataFrame:
    """Mach, alpha, x, y → Cp, local_Mach: a row a wall point, from the trailing edge over the top and back."""
    return pd.read_parquet(COARSE if coarse else TABLE).drop(columns=FORCES)


def transonic_forces(coarse: bool = False) -> pd.DataFrame:
    """Mach, alpha → CL, CD, CM: a row a case."""
    return pd.read_parquet(COARSE if coarse else TABLE, columns=CONDITIONS + FORCES).drop_duplicates(ignore_index=True)
