"""An O-grid round a body, in SU2's mesh format."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

_LINE, _QUADRILATERAL = 3, 9  # SU2's element codes


@dataclass(frozen=True)
class OGrid(ABC):
    """Points are numbered ring by ring from the wall outwards, and anticlockwise from the rear within a ring."""

    wall_points: int
    layers: int

    @abstractmethod
    def rings(self) -> np.ndarray:
        """x + iy, [layers + 1, wall_points]."""

    def unit_circle(self) -> np.ndarray:
        return np.exp(2j * np.pi * np.arange(self.wall_points) / self.wall_points)

    def points(self) -> np.ndarray:
        """[point, (x, y)]"""
        points = self.rings().ravel()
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
