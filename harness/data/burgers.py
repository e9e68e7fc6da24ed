"""Burgers' equation u_t + u u_x = v u_xx, from an exact solution."""

import numpy as np
import pandas as pd

LOW, HIGH, POINTS = 0.2, 4.8, 24
PAPER_FAST_FLOW = 3.5


def velocity(t: np.ndarray, x: np.ndarray, v: np.ndarray) -> np.ndarray:
    """u = (x/t) / (1 + sqrt(t/t0) exp(x²/4vt)) with t0 = exp(1/8v), in logarithms so that nothing overflows."""
    exponent = np.log(t) / 2 - 1 / (16 * v) + x * x / (4 * v * t)
    return x / t * np.exp(-np.logaddexp(0, exponent))


def burgers_frame() -> pd.DataFrame:
    """The paper's table: every input from 0.2 to 4.8 in steps of 0.2."""
    axis = np.linspace(LOW, HIGH, POINTS).round(10)
    t, x, v = (grid.ravel() for grid in np.meshgrid(axis, axis, axis, indexing="ij"))
    return pd.DataFrame({"t": t, "x": x, "v": v, "u": velocity(t, x, v)})


def fresh_frame(ranges: int = 9, rows_each: int = 200) -> pd.DataFrame:
    """Points off the grid, equally many in each range of u (0 to 0.5, 0.5 to 1, and so on up to 4.5)."""
    rng = np.random.default_rng(0)
    t, x, v = rng.uniform(LOW, HIGH, (3, 400_000))
    # Fast flow lives at early times alone, where uniform draws would almost never land.
    t[len(t) // 20 :] = LOW * (HIGH / LOW) ** rng.random(len(t) - len(t) // 20) ** 3
    frame = pd.DataFrame({"t": t, "x": x, "v": v, "u": velocity(t, x, v)})
    return frame.groupby(np.minimum(frame["u"] // 0.5, ranges - 1)).head(rows_each).reset_index(drop=True)
