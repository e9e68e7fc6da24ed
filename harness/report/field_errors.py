"""A field's held-out errors, sorted by case and by place. It draws nothing."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from harness.data.table import encode
from harness.report.context import Report
from trainables.families.snapshots import distinct

STEEP_SHARE = 0.05
WIDE_OUTPUTS = 16  # so many outputs whose names differ only in a number are a field in wide form
_STEEP_ROWS = 300_000  # the steepest points are looked for in as many cases as hold these
_CELLS = 16  # along each axis: a curve crosses few of the cells, and a surface most


@dataclass(frozen=True)
class FieldErrors:
    """Each array has a row for each held-out point."""

    conditions: pd.DataFrame  # a row a case
    points: pd.DataFrame
    case: np.ndarray
    outputs: list[str]
    true: np.ndarray
    predicted: np.ndarray
    half_width: Callable[[int], np.ndarray]  # of the 90 % intervals at a case's points

    @cached_property
    def errors(self) -> np.ndarray:
        return self.predicted - self.true

    def rows_of(self, case: int) -> np.ndarray:
        return np.flatnonzero(self.case == case)

    def rmse_by(self, groups: np.ndarray) -> np.ndarray:
        """[groups, outputs]."""
        return np.sqrt(pd.DataFrame(self.errors**2).groupby(groups).mean().to_numpy())

    @cached_property
    def case_rmse(self) -> np.ndarray:
        return self.rmse_by(self.case)

    def median_and_worst(self, output: int) -> dict[str, int]:
        order = np.argsort(self.case_rmse[:, output])
        return {"median": int(order[(len(order) - 1) // 2]), "worst": int(order[-1])}

    @cached_property
    def axes(self) -> list[str]:
        """The coordinates that are lengths or angles, and no mere label of a side."""
        numeric = [name for name in self.points if self.points[name].dtype.kind in "fiu"]
        return [name for name in numeric if self.points[name].nunique() > 2]

    @cached_property
    def is_surface(self) -> bool:
        if len(self.axes) != 2:
            return len(self.axes) > 2
        ranks = self.points[self.axes].iloc[self.rows_of(0)].rank(method="dense", pct=True)
        return len(np.ceil(ranks * _CELLS).drop_duplicates()) > 5 * _CELLS

    def steep_errors(self) -> tuple[np.ndarray, np.ndarray]:
        """Each output's RMSE where it differs most from the nearest points, and those points' share of its error."""
        count = max(2, _STEEP_ROWS * len(self.conditions) // len(self.case))
        cases = [self.rows_of(case) for case in np.random.default_rng(0).permutation(len(self.conditions))[:count]]
        jumps = np.vstack([self._jumps(rows) for rows in cases])
        squares = self.errors[np.concatenate(cases)] ** 2
        steep = np.take_along_axis(squares, jumps.argsort(0)[-max(1, round(STEEP_SHARE * len(jumps))) :], 0)
        return np.sqrt(steep.mean(0)), steep.sum(0) / np.maximum(squares.sum(0), 1e-300)

    def _jumps(self, rows: np.ndarray) -> np.ndarray:
        x = pd.get_dummies(self.points.iloc[rows]).to_numpy(float)
        x = x / np.where(x.std(0) > 0, x.std(0), 1)
        near = KDTree(x).query(x, range(1, min(len(x), 5 if self.is_surface else 3) + 1))[1]
        return np.abs(self.true[rows][near] - self.true[rows, None]).max(1)


def field_errors(report: Report) -> FieldErrors | None:
    """None for a table that is no field."""
    table = report.table
    stems = {re.sub(r"[\d.]+", "*", name) for name in table.outputs}
    is_wide = len(table.outputs) >= WIDE_OUTPUTS and len(stems) == 1
    if report.model is None or not (table.coordinates or is_wide):
        return None
    model, held_out = report.model, report.held_out
    rows, first = np.unique(held_out.rows, return_index=True)  # several seeds may have held a row out
    frame, true, predicted = table.frame[table.inputs].iloc[rows], held_out.true[first], held_out.predicted[first]

    def half_width(chosen: np.ndarray) -> np.ndarray:
        return model.uncertainty(frame.iloc[chosen]).to_numpy()

    if not table.coordinates:
        case, place = np.indices(true.shape).reshape(2, -1)
        points, values = pd.DataFrame({"output number": place + 1}), (true.reshape(-1, 1), predicted.reshape(-1, 1))
        return FieldErrors(frame, points, case, list(stems), *values, lambda one: half_width(np.array([one])).T)
    conditions = [name for name in table.inputs if name not in table.coordinates]
    case = distinct(encode(frame, conditions, table.categories))[1] if conditions else np.zeros(len(frame), int)
    each = frame[conditions].iloc[np.unique(case, return_index=True)[1]]
    points = frame[table.coordinates]
    return FieldErrors(each, points, case, table.outputs, true, predicted, lambda one: half_width(case == one))
