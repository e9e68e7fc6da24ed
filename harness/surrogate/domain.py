"""Where the training rows lie, and how far a new row is from them."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from harness.evaluation.neighbours import nearest, tree_of

if TYPE_CHECKING:
    from scipy.spatial import KDTree

MAX_ANCHORS = 20_000
NEIGHBOURS, REACH, LEAST_REACH = 5, 1.5, 0.05
UNEVEN = 12  # a step between a column's values is a gap once it is this many times the steps beside it
_CLASHES = 1.3  # rounded values let a few cases share one
_ROUNDING = 1e-7  # a training row that went through float32 is still inside


@dataclass(frozen=True)
class Domain:
    """Distances are measured with each input's range as 1."""

    low: np.ndarray  # [features]
    high: np.ndarray  # [features]
    anchors: np.ndarray  # [rows, features]: the distinct training rows, thinned if there are many
    reach: np.ndarray  # [rows]: how far from each anchor the data extend

    @classmethod
    def learn(cls, x: np.ndarray) -> "Domain":
        box = cls(x.min(0), x.max(0), x, np.zeros(0))
        anchors = np.unique(x[_thinned(box.unit(x))] if len(x) > MAX_ANCHORS else x, axis=0)
        points = box.unit(anchors)
        spacing = _spacing(points)
        if columns := case_columns(anchors):  # a new case is as far from the others as they are from each other
            cases, case = np.unique(points[:, columns], axis=0, return_inverse=True)
            spacing = np.maximum(spacing, _spacing(cases)[case])
        return cls(box.low, box.high, anchors, np.maximum(REACH * spacing, LEAST_REACH))

    def unit(self, x: np.ndarray) -> np.ndarray:
        span = np.where(self.high > self.low, self.high - self.low, np.where(self.high != 0, abs(self.high), 1))
        return ((x - self.low) / span).clip(-1e100, 1e100)

    @cached_property
    def tree(self) -> "KDTree":
        return tree_of(self.unit(self.anchors))

    @cached_property
    def levels(self) -> list[np.ndarray]:
        """Each column's distinct values."""
        return [np.unique(column) for column in self.anchors.T]

    def beyond(self, x: np.ndarray) -> np.ndarray:
        """How far each row lies past the inputs' ranges, plus how far into a hole. It is 0 within the data."""
        slack = _ROUNDING * np.maximum(abs(self.low), abs(self.high))
        past = np.linalg.norm(self.unit(x) - self.unit(x.clip(self.low - slack, self.high + slack)), axis=1)
        boxed = x.clip(self.low, self.high)
        depth = self._depth(boxed)
        # Between the lines of a coarse grid is no hole, however fine the grid is along them.
        if (doubtful := depth > 0).any():
            on_lines = np.column_stack([*map(_snapped, boxed[doubtful].T, self.levels)])
            depth[doubtful] = np.minimum(depth[doubtful], self._depth(on_lines))
        return past + depth

    def _depth(self, x: np.ndarray) -> np.ndarray:
        distance, anchor = nearest(self.tree, self.unit(x), 1)
        return (distance - self.reach[anchor])[:, 0].clip(0)


def case_columns(x: np.ndarray) -> list[int]:
    """The columns that change only together, as a design's dimensions do when each design is swept over alpha."""
    codes = [np.unique(column, return_inverse=True)[1] for column in x.T]
    counts = [int(own.max()) + 1 for own in codes]
    blocks = [
        [
            n
            for n, other in enumerate(codes)
            if counts[n] > 1 and len(np.unique(own * len(x) + other)) <= _CLASHES * count
        ]
        for own, count in zip(codes, counts, strict=True)
        if NEIGHBOURS < count <= len(x) / 3
    ]
    return max((block for block in blocks if len(block) > 1), key=len, default=[])


def _spacing(points: np.ndarray) -> np.ndarray:
    spacing = nearest(tree_of(points), points, NEIGHBOURS + 1)[0][:, -1]
    return np.minimum(spacing, 2 * np.quantile(spacing, 0.95))  # a stray row must not claim the void around it


def _snapped(values: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Each value moved to the nearest level, unless it lies in a gap."""
    if len(levels) < 2:
        return values
    steps = np.diff(levels)
    beside = np.pad(steps, 1, "reflect")
    even = steps <= UNEVEN * np.maximum(beside[:-2], beside[2:])
    step = (np.searchsorted(levels, values) - 1).clip(0, len(steps) - 1)
    return np.where(even[step], levels[step + (values - levels[step] > steps[step] / 2)], values)


def _thinned(points: np.ndarray) -> np.ndarray:
    """Row numbers, drawn evenly over space so that sparse regions keep their rows."""
    rng, features = np.random.default_rng(0), points.shape[1]
    cells = np.floor(points * 0.999 * max(2, int((MAX_ANCHORS / 4) ** (1 / features)))).astype(np.int64)
    _, cell, crowd = np.unique(cells @ rng.integers(2**40, size=features), return_inverse=True, return_counts=True)
    return np.argpartition(rng.random(len(points)) * crowd[cell], MAX_ANCHORS)[:MAX_ANCHORS]
