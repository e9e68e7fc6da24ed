"""An O-grid round a cylinder of diameter 1 whose front is at the origin."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq

from harness.data.su2.mesh import OGrid

RADIUS = 0.5


@dataclass(frozen=True)
class CylinderGrid(OGrid):
    wall_points: int = 400
    layers: int = 60
    first_cell: float = 0.006
    far_field: float = 100.0

    def radii(self) -> np.ndarray:
        """Each layer is thicker than the last by the one ratio that ends on the far field."""

        def grown(ratio: float) -> np.ndarray:
            return RADIUS + np.append(0, np.cumsum(self.first_cell * ratio ** np.arange(self.layers)))

        return grown(brentq(lambda ratio: grown(ratio)[-1] - self.far_field, 1, 10))

    def rings(self) -> np.ndarray:
        return RADIUS + np.outer(self.radii(), self.unit_circle())
