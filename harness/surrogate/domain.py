"""Where the training rows lie, and how far a new row is from them."""

from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from harness.data.spacing import are_round
from harness.evaluation.neighbours import tree_of
from harness.evaluation.placing import ends_of_steps
from harness.surrogate import envelope, holes

if TYPE_CHECKING:
    from scipy.spatial import KDTree

MAX_ANCHORS = 20_000
CHOSEN_LEVELS = 8  # the most levels of an input that was set by hand
_JITTER = 0.1  # of its spread over the table: a measured condition drifts a little within its case
_FLOAT32, _ROUND_OFF = 1e-7, 1e-13  # relative
_MOST_SLACK = 1e-3  # of a range, which a large offset can make smaller than a step of float32
_absent = partial(np.zeros, 0)


@dataclass(frozen=True)
class Domain:
    """Distances are measured with each input's range as 1. A model of format 1 has only the first four fields."""

    low: np.ndarray  # [features]
    high: np.ndarray  # [features]
    anchors: np.ndarray  # [rows, features]: the distinct training rows, thinned if there are many
    reach: np.ndarray  # [rows]: how far from each anchor the data extend
    cases: np.ndarray = field(default_factory=_absent)  # int [rows]
    sweep_reach: np.ndarray = field(default_factory=_absent)  # [rows]: as `reach`, among the swept columns alone
    directions: np.ndarray = field(default_factory=_absent)  # [directions, features]
    extents: np.ndarray = field(default_factory=_absent)  # [directions]
    tolerances: np.ndarray = field(default_factory=_absent)  # [directions]

    @classmethod
    def learn(cls, x: np.ndarray, cases: np.ndarray | None = None) -> "Domain":
        """`cases` is equal for the rows of one case. Without it, each row is its own."""
        box = cls(x.min(0), x.max(0), x, _absent())
        every = box.unit(x)
        kept = _thinned(every) if len(x) > MAX_ANCHORS else np.arange(len(x))
        kept = kept[np.unique(x[kept], axis=0, return_index=True)[1]]
        anchors, points = x[kept], every[kept]
        cases = np.unique(kept if cases is None else cases[kept], return_inverse=True)[1]

        spacings, sweep_reach = holes.spacing(points), _absent()
        if (swept := swept_columns(points, cases)).any():
            # A new case is as far from the others as they are from each other. That reach would hide a body's inside.
            spacings = np.maximum(spacings, holes.spacing(case_means(points[:, ~swept], cases))[cases])
            sweep_reach = holes.reaches(points[:, swept], cases, holes.spacing(points[:, swept]))
        reach = holes.reaches(points, cases, spacings)

        directions = envelope.choose_directions(points, cases.max() + 1)
        tolerances = envelope.tolerances(points, cases, directions)
        chosen = np.array([*map(was_chosen, anchors.T)])
        chosen[~swept] |= ends_of_steps(anchors[np.unique(cases, return_index=True)[1]][:, ~swept]).any()
        tolerances[np.flatnonzero(np.tile(chosen, 2))] = 0  # each axis up, and each axis down
        extents = envelope.extents(every, directions)
        return cls(box.low, box.high, anchors, reach, cases, sweep_reach, directions, extents, tolerances)

    @cached_property
    def _size(self) -> np.ndarray:
        return np.maximum(abs(self.low), abs(self.high))

    @cached_property
    def _varies(self) -> np.ndarray:
        return self.high - self.low > _ROUND_OFF * self._size

    @cached_property
    def _span(self) -> np.ndarray:
        return np.where(self._varies, self.high - self.low, np.where(self._size > 0, self._size, 1))

    def unit(self, x: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return ((x - self.low) / self._span).clip(-1e100, 1e100)

    @cached_property
    def tree(self) -> "KDTree":
        return tree_of(self.unit(self.anchors))

    @cached_property
    def levels(self) -> list[np.ndarray]:
        """Each column's distinct values."""
        return [np.unique(column) for column in self.anchors.T]

    @cached_property
    def lines(self) -> list[np.ndarray]:
        """As `levels`, less those of runs that were added between a grid's lines. Format 1 knew of none."""
        from harness.data.levels import added_rows  # plain prediction need not wait for this import

        kept = ~added_rows(self.anchors.T) if len(self.cases) else slice(None)
        return [np.unique(column) for column in self.anchors[kept].T]

    @cached_property
    def swept(self) -> np.ndarray:
        """bool [features]: the columns that vary within a case. The others are its conditions."""
        return swept_columns(self.unit(self.anchors), self.cases)

    def distance(self, x: np.ndarray) -> np.ndarray:
        """How far each row lies past the envelope, plus how far into a hole. It is 0 within the data."""
        return self._overshoot(x, self.extents) + self._depth(x)

    def beyond(self, x: np.ndarray) -> np.ndarray:
        """As `distance`, less the overshoot that new cases of the same kind must be expected to have."""
        return self._overshoot(x, self.extents + self.tolerances) + self._depth(x)

    def past_ranges(self, x: np.ndarray) -> np.ndarray:
        """How far each row lies past the inputs' ranges, as the RMS over the inputs."""
        return self._past_box(x) / np.sqrt(len(self.low))

    @cached_property
    def _slack(self) -> np.ndarray:
        return np.minimum(_FLOAT32 * self._size / self._span, _MOST_SLACK) + _ROUND_OFF

    def _past_box(self, x: np.ndarray) -> np.ndarray:
        points = self.unit(x)
        return np.linalg.norm(points - points.clip(-self._slack, self.unit(self.high) + self._slack), axis=1)

    def _overshoot(self, x: np.ndarray, limits: np.ndarray) -> np.ndarray:
        if not len(self.directions):
            return self._past_box(x)
        return envelope.overshoot(self.unit(x), self.directions, limits + abs(self.directions) @ self._slack)

    def _depth(self, x: np.ndarray) -> np.ndarray:
        boxed = x.clip(self.low, self.high)
        depth = self._depth_at(self.unit(boxed))
        # Between the lines of a coarse grid is no hole, however fine the grid is along them.
        if (doubtful := depth > 0).any():
            on_lines = np.column_stack([*map(holes.snapped, boxed[doubtful].T, self.levels)])
            depth[doubtful] = np.minimum(depth[doubtful], self._depth_at(self.unit(on_lines)))
        return depth

    def _depth_at(self, points: np.ndarray) -> np.ndarray:
        depth = holes.depth(self.tree, self.reach, points)
        if not len(self.sweep_reach):
            return depth
        return np.maximum(depth, holes.depth(self._sweep_tree, self.sweep_reach, points[:, self.swept]))

    @cached_property
    def _sweep_tree(self) -> "KDTree":
        return tree_of(self.unit(self.anchors)[:, self.swept])


def case_means(values: np.ndarray, cases: np.ndarray) -> np.ndarray:
    """[cases, columns], for `cases` that count from 0."""
    return np.column_stack([np.bincount(cases, column) for column in values.T]) / np.bincount(cases)[:, None]


def swept_columns(points: np.ndarray, cases: np.ndarray) -> np.ndarray:
    """bool [columns]. No column counts as swept unless another is left to tell the cases apart."""
    if len(cases):
        spread = points.std(0)
        swept = (points - case_means(points, cases)[cases]).std(0) > _JITTER * spread + _FLOAT32
        if (~swept & (spread > _FLOAT32)).any():
            return swept
    return np.zeros(points.shape[1], bool)


def was_chosen(column: np.ndarray) -> bool:
    """Whether the values are the levels of a designed table, not a sample."""
    levels = np.unique(column)
    return len(levels) <= min(CHOSEN_LEVELS, len(column) / 3) and are_round(levels)


def _thinned(points: np.ndarray) -> np.ndarray:
    """Row numbers, drawn evenly over space so that sparse regions keep their rows."""
    rng, features = np.random.default_rng(0), points.shape[1]
    cells = np.floor(points * 0.999 * max(2, int((MAX_ANCHORS / 4) ** (1 / features)))).astype(np.int64)
    _, cell, crowd = np.unique(cells @ rng.integers(2**40, size=features), return_inverse=True, return_counts=True)
    return np.argpartition(rng.random(len(points)) * crowd[cell], MAX_ANCHORS)[:MAX_ANCHORS]
