"""A Kármán-Trefftz airfoil of chord 1, the O-grid that its conformal map gives, and its exact incompressible flow."""

from dataclasses import dataclass, replace

import numpy as np

from harness.data.su2.mesh import OGrid

# The solver's pressure zigzags at the sharp trailing edge and its two neighbours, so the tables leave them out.
KEPT = slice(2, -1)


@dataclass(frozen=True)
class AirfoilGrid(OGrid):
    """The images of circles round a centre. The first passes through 1, which maps to the trailing edge."""

    wall_points: int = 192
    layers: int = 40
    centre_x: float = -0.055  # sets the thickness
    centre_y: float = 0.025  # sets the camber
    trailing_edge_angle: float = 12.0  # degrees
    far_field: float = 200.0  # radii of the first circle: about 50 chords

    @property
    def centre(self) -> complex:
        return complex(self.centre_x, self.centre_y)

    def mapped(self, zeta: np.ndarray) -> np.ndarray:
        """The Kármán-Trefftz map, which tends to the identity far away."""
        power = 2 - self.trailing_edge_angle / 180
        ratio = ((zeta - 1) / (zeta + 1)) ** power
        return power * (1 + ratio) / (1 - ratio)

    def circle(self) -> np.ndarray:
        return self.centre + (1 - self.centre) * self.unit_circle()

    def rings(self) -> np.ndarray:
        outward = np.linspace(0, 1, self.layers + 1)
        # Flat cells at the wall: square ones lose a tenth of the stagnation pressure.
        radii = self.far_field ** (0.06 * outward + 0.3 * outward**2 + 0.64 * outward**4)
        rings = self.mapped(self.centre + np.outer(radii, self.circle() - self.centre))
        chordwise = self.mapped(self.refined_to(4096).circle()).real  # so that every grid has one shape
        return (rings - chordwise.min()) / np.ptp(chordwise)

    def refined_to(self, wall_points: int) -> "AirfoilGrid":
        return replace(self, wall_points=wall_points, layers=self.layers * wall_points // self.wall_points)

    def incompressible_cp(self, alpha: float) -> np.ndarray:
        """Exact potential flow at the `KEPT` wall points, with the Kutta condition."""
        zeta, step = self.circle()[KEPT], 1e-7
        angle, kutta_angle = np.angle(zeta - self.centre), np.angle(1 - self.centre)
        on_circle = 2 * (np.sin(angle - np.radians(alpha)) - np.sin(kutta_angle - np.radians(alpha)))
        stretch = np.abs(self.mapped(zeta + step) - self.mapped(zeta - step)) / (2 * step)
        return 1 - (on_circle / stretch) ** 2
