"""Which values count as the same: round-off, a tunnel's jitter about its set points, and repeated runs.

A grouping is an int array [rows] whose groups are numbered from 0, without gaps.
"""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

_WIDEST_JITTER = 0.08  # of a column's range
_NEIGHBOURS, _MOST_POINTS_TO_SEARCH, _MOST_COLUMNS_TO_SEARCH = 12, 50_000, 3
_REPEAT_RATIO = 10  # a point's repeats are this many times nearer to it than any other point is
_MOST_ADDED = 0.3  # of the rows; with more, enough held-out rows lie between the lines to tell the error there


class Inputs:
    """A table's inputs, with each one's levels worked out when first needed."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self.frame = frame
        self.names = sorted(name for name, column in frame.items() if (column != column.iloc[0]).any())
        self._exact: dict[str, np.ndarray] = {}
        self._nominal: dict[str, np.ndarray] = {}

    def __len__(self) -> int:
        return len(self.frame)

    def is_label(self, name: str) -> bool:
        return self.frame[name].dtype.kind not in "fiu"

    def exact(self, name: str) -> np.ndarray:
        if name not in self._exact:
            self._exact[name] = exact_levels(self.frame[name])
        return self._exact[name]

    def levels(self, name: str) -> np.ndarray:
        if name not in self._nominal:
            self._nominal[name] = nominal_levels(self.frame[name], self.exact(name))
        return self._nominal[name]

    def level_count(self, name: str) -> int:
        return count(self.levels(name))

    def groups(self, names: list[str]) -> np.ndarray:
        return combined(map(self.levels, names)) if names else np.zeros(len(self), int)

    @cached_property
    def repeats(self) -> np.ndarray:
        """Groups of rows with the same inputs."""
        groups = np.zeros(len(self), int)
        for name in self.names:
            if count(groups) < len(self):
                groups = combined([self.exact(name), groups])
        return groups

    @cached_property
    def without_added(self) -> "Inputs":
        """Less the rows that were added between the lines of the others. It is itself if there are none."""
        added = added_rows(map(self.exact, self.names))
        return Inputs(self.frame[~added]) if added.any() else self


def added_rows(columns: Iterable[np.ndarray]) -> np.ndarray:
    """bool [rows]: a few scattered runs among others that share their values, as when a grid is refined.

    Each has a value of its own, and most have several: a sweep that has extra points does not count.
    """
    own = np.sum([~pd.Index(column).duplicated(keep=False) for column in columns], axis=0)
    added = own > 0
    return added & (added.sum() <= min(_MOST_ADDED * own.size, 2 * (own > 1).sum()))


def count(groups: np.ndarray) -> int:
    return int(groups.max(initial=-1)) + 1


def combined(groupings: Iterable[np.ndarray]) -> np.ndarray:
    """Rows are together if they are in every grouping. The numbers do not depend on the order of the rows."""
    groups, *others = groupings
    for other in others:
        if count(groups) == len(groups):
            break
        if not is_constant_within(groups, other):
            groups = pd.factorize(groups * count(other) + other, sort=True)[0]
    return groups


def representatives(groups: np.ndarray) -> np.ndarray:
    """A row of each group."""
    rows = np.empty(count(groups), int)
    rows[groups] = np.arange(len(groups))
    return rows


def is_constant_within(groups: np.ndarray, values: np.ndarray) -> bool:
    return bool((values[representatives(groups)][groups] == values).all())


def connected(size: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """A grouping of `size` things, in which each of `first` is with its partner in `second`."""
    links = coo_array((np.ones(len(first), bool), (first, second)), shape=(size, size))
    return connected_components(links, directed=False)[1].astype(int)


def exact_levels(column: pd.Series) -> np.ndarray:
    """The column's values in order, with those that differ by round-off as one."""
    if column.dtype.kind not in "fiu":
        return pd.factorize(column, sort=True)[0]
    values, codes = np.unique(column.to_numpy(float), return_inverse=True)
    extent, gaps = values[-1] - values[0], np.diff(values)
    tolerance = np.clip(1e-4 * abs(values[1:]), 1e-12 * extent, extent * min(1e-6, 0.01 / len(values)))
    return np.concatenate([[0], np.cumsum(gaps > tolerance)])[codes]


def nominal_levels(column: pd.Series, exact: np.ndarray) -> np.ndarray:
    """As `exact`, but values that scatter closely about a few set points count as those set points."""
    if column.dtype.kind not in "fiu" or count(exact) < 6:
        return exact
    values = column.to_numpy(float)[representatives(exact)]
    for axis in [values, np.log(values)] if values[0] > 0 else [values]:
        if (set_points := _set_points(axis)) is not None:
            return set_points[exact]
    return exact


def _set_points(values: np.ndarray) -> np.ndarray | None:
    """The finest grouping of sorted values into narrow bunches with clear gaps between them, if there is one."""
    gaps = np.diff(values)
    widest = np.sort(gaps)[::-1][: min(len(values) // 2, 1000)]
    for place in np.flatnonzero(widest[:-1] > 2 * widest[1:])[::-1]:
        starts = np.flatnonzero(np.concatenate([[True], gaps >= widest[place]]))
        sizes = np.diff(starts, append=len(values))
        width = (values[starts + sizes - 1] - values[starts]).max()
        if width <= min(2 * widest[place], _WIDEST_JITTER * np.ptp(values)) and np.mean(sizes > 1) > 0.7:
            return np.repeat(np.arange(len(starts)), sizes)
    return None


def scaled_points(frame: pd.DataFrame) -> np.ndarray:
    """[rows, columns], each in units of its range. Rows with different labels lie far apart."""
    columns = []
    for _, column in frame.items():
        if column.dtype.kind in "fiu":
            values = column.to_numpy(float)
            columns.append((values - values.min()) / (np.ptp(values) or 1))
        else:
            columns.append(pd.factorize(column, sort=True)[0].astype(float))
    return np.column_stack(columns)


def with_near_repeats(groups: np.ndarray, frame: pd.DataFrame) -> np.ndarray:
    """Joins groups that repeat each other's values in `frame` closely, as a rerun in a tunnel does."""
    size = count(groups)
    if not 3 <= size <= _MOST_POINTS_TO_SEARCH:
        return groups
    distinct = frame.iloc[representatives(groups)]
    points = scaled_points(distinct)
    # A tree is slow in many dimensions, and points that are near in all columns are near in a few.
    variety = distinct.nunique().to_numpy()
    searched = points[:, np.argsort(-variety, kind="stable")[:_MOST_COLUMNS_TO_SEARCH]]
    neighbours = KDTree(searched).query(searched, min(_NEIGHBOURS, size))[1]
    distances = np.column_stack([np.linalg.norm(points[each] - points, axis=1) for each in neighbours.T])
    ordered = np.sort(distances, axis=1)[:, 1:]  # without the point itself
    before_a_leap = (ordered[:, 1:] > _REPEAT_RATIO * ordered[:, :-1]) & (ordered[:, :-1] < 0.02)
    reach = np.where(before_a_leap, ordered[:, :-1], 0).max(axis=1)
    # Chance puts a few points of any scatter close together, and many if only one column is continuous.
    by_chance = 0.5 if (variety > size / 3).sum() <= 1 else 0.15
    if np.mean(reach > 0) < by_chance or (reach > 0).sum() < 6:
        reach = np.where(before_a_leap & (ordered[:, :-1] < 1e-4 * ordered[:, 1:]), ordered[:, :-1], 0).max(axis=1)
    point, place = np.nonzero(distances <= reach[:, None])
    return connected(size, point, neighbours[point, place])[groups]


def keeping_together(groups: np.ndarray, repeats: np.ndarray) -> np.ndarray:
    """The groups, changed so that no rows of one of `repeats` are apart.

    Groups that share a row are joined. Where that would chain many into one, as a wind-off row in every run does,
    only groups that mostly repeat each other are joined, and any other shared row goes to one of its groups.
    """
    if is_constant_within(repeats, groups):
        return groups
    home = np.full(count(repeats), count(groups))
    np.minimum.at(home, repeats, groups)
    homes = home[repeats]
    joined = connected(count(groups), groups, homes)
    if np.bincount(joined).max() > count(groups) / 3:
        pairs, shared = np.unique(groups * count(groups) + homes, return_counts=True)
        group, other = np.divmod(pairs, count(groups))
        mostly = shared > np.bincount(groups)[group] / 2
        joined = connected(count(groups), group[mostly], other[mostly])
    return pd.factorize(joined[homes], sort=True)[0]
