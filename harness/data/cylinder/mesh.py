"""An O-grid round a cylinder of diameter 1 whose front is at the origin, in SU2's mesh format."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq

RADIUS = 0.5
_LINE, _QUADRILATERAL = 3, 9  # SU2's element codes


@dataclass(frozen=True)
class OGrid:
    """Points are numbered ring by ring from the wall outwards, and anticlockwise from the rear within a ring."""

    wall_points: int = 400
    layers: int = 60
    first_cell: float = 0.006
    far_field: float = 100.0

    def radii(self) -> np.ndarray:
        """Each layer is thicker than the last by the one ratio that ends on the far field."""

        def grown(ratio: float) -> np.ndarray:
            return RADIUS + np.append(0, np.cumsum(self.first_cell * ratio ** np.arange(self.layers)))

        return grown(brentq(lambda ratio: grown(ratio)[-1] - self.far_field, 1, 10))

    def points(self) -> np.ndarray:
        """[point, (x, y)]"""
        ring = np.exp(2j * np.pi * np.arange(self.wall_points) / self.wall_points)
        points = RADIUS + np.outer(self.radii(), ring).ravel()
        return np.column_stack([points.real, points.imag])

    def edges(self, ring: int) -> np.ndarray:
        """[edge, (start, end)] round one ring."""
        starts = ring * self.wall_points + np.arange(self.wall_points)
        return np.column_stack([starts, np.roll(starts, -1)])

    def cells(self) -> np.ndarray:
        """[cell, corner], corners anticlockwise."""
        start, end = np.concatenate([self.edges(ring) for ring in range(self.layers)]).T
        return np.column_stack([start, start + self.wall_points, end + self.wall_points, end])

    def su2_text(self) -> str:
        lines = ["NDIME= 2", *_block("NELEM", self.cells(), _QUADRILATERAL), *_block("NPOIN", self.points())]
        lines.append("NMARK= 2")
        for marker, ring in (("wall", 0), ("far_field", self.layers)):
            lines += [f"MARKER_TAG= {marker}", *_block("MARKER_ELEMS", self.edges(ring), _LINE)]
        return "\n".join(lines) + "\n"


def _block(keyword: str, rows: np.ndarray, *prefix: int) -> list[str]:
    return [f"{keyword}= {len(rows)}", *(" ".join(map(str, [*prefix, *row])) for row in rows.tolist())]
