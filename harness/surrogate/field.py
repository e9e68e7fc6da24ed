"""Whole fields: where a model's cases share their points, the conditions alone stand for all of those points."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import Any

import numpy as np
import pandas as pd

from harness.data.table import Table, encode
from harness.reading.columns import normalised
from harness.surrogate.columns import Columns, frame_or_array
from trainables.errors import UserError
from trainables.families.snapshots import Snapshots
from trainables.task import Arrays

MOST_ROWS = 50_000_000
JUDGED_POINTS = 64  # a case that is offered to `suggest` is judged at so many of its points


@dataclass(frozen=True)
class Field:
    conditions: list[str]
    coordinates: list[str]
    categories: dict[str, list[str]]
    points: pd.DataFrame | None  # None if each case has its own

    @classmethod
    def of(cls, table: Table) -> "Field | None":
        if not table.coordinates:
            return None
        conditions = [name for name in table.inputs if name not in table.coordinates]
        coordinates = [name for name in table.inputs if name in table.coordinates]
        x, located = table.x, np.array([n in coordinates for n in table.inputs for _ in table.categories.get(n, [n])])
        snapshots = Snapshots.sort(x[:, ~located], x[:, located])
        points = table.frame[coordinates].iloc[_rows_of_one_field(snapshots)] if snapshots.share_points else None
        return cls(conditions, coordinates, table.categories, None if points is None else points.reset_index(drop=True))

    def arrays(self, inputs: list[str]) -> Arrays:
        points = {} if self.points is None else {"points": encode(self.points, self.coordinates, self.categories)}
        return {"is_coordinate": np.isin(inputs, self.coordinates)} | points

    @classmethod
    def restored(cls, arrays: Arrays, columns: Columns) -> "Field | None":
        if not arrays:
            return None
        names, located = np.array(columns.inputs, object), arrays["is_coordinate"]
        conditions, coordinates = names[~located].tolist(), names[located].tolist()
        points = Columns(coordinates, [], columns.categories).decode(arrays["points"]) if "points" in arrays else None
        return cls(conditions, coordinates, columns.categories, points)

    def are_conditions(self, rows: pd.DataFrame | np.ndarray) -> bool:
        """Whether the rows locate no point. An array must then have one column for each condition."""
        if isinstance(rows, np.ndarray):
            return rows.ndim in (1, 2) and rows.shape[-1] == len(self.conditions)
        return not {normalised(str(name)) for name in rows} & set(map(normalised, self.coordinates))

    def read(self, cases: pd.DataFrame | np.ndarray) -> pd.DataFrame:
        """The checked conditions, under the model's names, with rows numbered from 0."""
        if not self.conditions:
            return pd.DataFrame(index=range(1))
        columns = Columns(self.conditions, [], self.categories)
        return columns.decode(columns.read(cases)[0])

    def completed(self, frame: pd.DataFrame) -> pd.DataFrame:
        """`frame` with all its columns, and if it locates no points, with each of its rows at every shared one."""
        if not self.are_conditions(frame):
            return frame
        self.read(frame)  # while a bad cell can still be traced to its line
        return self.at_points(frame)

    def at_points(self, cases: pd.DataFrame, most: int | None = None) -> pd.DataFrame:
        """Each row of `cases` at each of the shared points, or at `most` of them."""
        if self.points is None:
            raise UserError(
                f"This model's cases did not share their points, so give {', '.join(map(repr, self.coordinates))} "
                "as well as the conditions: a row for each point."
            )
        points = self.points.iloc[:: -(-len(self.points) // most)] if most else self.points
        if len(cases) * len(points) > MOST_ROWS:
            raise UserError(f"Ask for {MOST_ROWS // len(points):,} whole fields at a time at most, not {len(cases):,}.")
        return cases.merge(points, how="cross")


def _rows_of_one_field(snapshots: Snapshots) -> np.ndarray:
    """The rows of a case of the usual size, in their order, and then a row for each point that it lacks."""
    sizes = np.bincount(snapshots.snapshot)
    usual = np.flatnonzero(snapshots.snapshot == np.argmax(sizes == np.bincount(sizes).argmax()))
    lacking = np.flatnonzero(~np.isin(snapshots.point, snapshots.point[usual]))
    return np.concatenate([usual, lacking[np.unique(snapshots.point[lacking], return_index=True)[1]]])


def _whole_cases(field: Field | None, rows: Any) -> pd.DataFrame | np.ndarray | None:
    """`rows` as a frame or an array, if they hold a field's conditions alone."""
    if field is None or rows is None:
        return None
    try:
        rows = frame_or_array(rows)
    except ValueError:
        return None  # the model's columns will say what is wrong
    return rows if field.are_conditions(rows) else None


def on_whole_fields(method: Callable[..., Any]) -> Callable[..., Any]:
    """Let a method of `Surrogate` take conditions alone.

    A frame then comes back with the inputs before the outputs, a row a point. If the conditions came as an array, the
    answer's rows become [cases, points], or [points] for an array of one axis.
    """

    @wraps(method)
    def extended(model: Any, rows: Any, *args: Any, **kwargs: Any) -> Any:
        cases = _whole_cases(model.field, rows)
        if cases is None:
            return method(model, rows, *args, **kwargs)
        points = model.field.at_points(model.field.read(cases))[model.inputs]

        def arranged(answer: Any) -> Any:
            if isinstance(answer, tuple):
                return tuple(map(arranged, answer))
            if isinstance(cases, np.ndarray):
                return np.asarray(answer).reshape(*cases.shape[:-1], len(model.field.points), *answer.shape[1:])
            return pd.concat([points, answer], axis=1) if isinstance(answer, pd.DataFrame) else answer

        return arranged(method(model, points, *args, **kwargs))

    return extended


def suggest_cases(field: Field | None, suggest: Callable[[Any], pd.DataFrame], among: Any) -> pd.DataFrame:
    """`suggest(among)`, but for a field a row of conditions a case, unless the user offered points."""
    if field is not None and field.conditions and among is None:
        return suggest(None)[field.conditions]
    cases = _whole_cases(field, among)
    if field is None or cases is None:
        return suggest(among)
    conditions = field.read(cases)
    offered = field.at_points(conditions, JUDGED_POINTS)
    chosen = pd.unique(suggest(offered).index * len(conditions) // len(offered))
    return conditions.iloc[chosen].set_axis(chosen if isinstance(cases, np.ndarray) else cases.index[chosen])
