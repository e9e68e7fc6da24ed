"""The flow's own regime at each point of a wall, from the free-stream Mach number and the pressure coefficient."""

import numpy as np

from trainables.errors import UserError
from trainables.task import Rows

SUBSONIC, SUPERSONIC, BEHIND_THE_SHOCK = 0, 1, 2
GAMMA = 1.4


def critical_cp(mach: np.ndarray) -> np.ndarray:
    """Where isentropic flow reaches the speed of sound."""
    pressure_ratio = ((2 + (GAMMA - 1) * mach**2) / (GAMMA + 1)) ** (GAMMA / (GAMMA - 1))
    return 2 * (pressure_ratio - 1) / (GAMMA * np.maximum(mach, 1e-6) ** 2)


def regimes(rows: Rows, k: int) -> np.ndarray:
    """With k = 2, subsonic or supersonic. With k = 3, the subsonic rows behind a shock have a label of their own."""
    if k not in (2, 3):
        raise UserError(f"allocator=regime tells 2 or 3 regimes apart, so k cannot be {k}. Set k=2 or k=3.")
    mach = rows.x[:, _place(rows.features, "input", "Mach", "Ma", "M")]
    supersonic = rows.y[:, _place(rows.outputs, "output", "Cp")] < critical_cp(mach)
    labels = np.where(supersonic, SUPERSONIC, SUBSONIC)
    if k == 3:
        labels[_behind(rows, supersonic)] = BEHIND_THE_SHOCK
    if len(np.unique(labels)) < k:
        raise UserError(f"The training rows have fewer than {k} regimes. Use another allocator for subsonic flow.")
    return labels


def _behind(rows: Rows, supersonic: np.ndarray) -> np.ndarray:
    """Past the last supersonic point of the same side: a run of one case's rows that goes one way along the stream."""
    if not rows.coordinates:
        raise UserError("allocator=regime with k=3 needs data.coordinates, whose first input runs along the stream.")
    along = rows.x[:, rows.coordinates[0]]
    new_case = np.count_nonzero(np.diff(np.delete(rows.x, rows.coordinates, 1), axis=0), axis=1) > 0
    downstream = np.diff(along) > 0
    turns = np.append(False, (downstream[1:] != downstream[:-1]) & ~new_case[:-1])
    side = np.append(0, np.cumsum(new_case | turns))
    shock = np.full(side[-1] + 1, -np.inf)
    np.maximum.at(shock, side[supersonic], along[supersonic])
    return np.isfinite(shock[side]) & (along > shock[side])


def _place(names: list[str], role: str, *wanted: str) -> int:
    for place, name in enumerate(names):
        if name.casefold() in map(str.casefold, wanted):
            return place
    raise UserError(
        f"allocator=regime needs an {role} named {wanted[0]}. Rename that column, or use another allocator."
    )
