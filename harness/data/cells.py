"""Judging the cells of the columns that a study or a model uses."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa

from harness.reading import Origin
from harness.reading.columns import UNIT, find_column, matching_columns
from harness.reading.numbers import plain_numbers
from trainables.errors import UserError

_SHOWN = 8
_ALMOST_A_NUMBER = re.compile(rf"[(<>~$€]?[-+−]?\.?\d[-\d.,' _/:]*\)? ?(?:{UNIT.pattern})?", re.IGNORECASE)
_NO_LABEL = re.compile(r"nan|n/a|null|#N/A|#[A-Z/0]+[!?]", re.IGNORECASE)  # "none" may well be one: no flap


class BadCells(UserError):
    """Missing, infinite or non-numeric cells in a column that is used."""


@dataclass(frozen=True)
class Column:
    name: str
    raw: pd.Series
    values: pd.Series  # float64, or text
    bad: np.ndarray
    suspicions: tuple[tuple[np.ndarray, str], ...] = ()  # rows that are bad although they hold a number, and why

    @property
    def is_numeric(self) -> bool:
        return self.values.dtype == float

    @cached_property
    def distinct(self) -> int:
        return int(self.values[~self.bad].nunique())

    def fault(self, row: int) -> str:
        cell = self.raw.iloc[row]
        for rows, why in self.suspicions:
            if rows[row]:
                return f"{self.values.iloc[row]:g} {why}"
        if pd.isna(cell) is True or not str(cell).strip() or self.values.iloc[row] == "":
            return "the value is missing or NaN"
        return "the value is infinite" if np.isinf(self.values.iloc[row]) else f"{str(cell)[:60]!r} is not a number"


def pick(frame: pd.DataFrame, origin: Origin, name: str) -> pd.Series:
    """The column that `name` means, or else the value that the file states under that name, for every row."""
    if frame.columns.is_unique and name in frame.columns and frame.columns.nlevels == 1:
        return frame[name].reset_index(drop=True)
    available = [str(column) for column in frame.columns]
    if not matching_columns(name, available) and matching_columns(name, list(origin.settings)):
        stated = find_column(name, list(origin.settings))
        return pd.Series([origin.settings[stated]] * len(frame), name=stated)
    found = find_column(name, available)
    return frame.iloc[:, available.index(found)].reset_index(drop=True).rename(found)


def as_numbers(raw: pd.Series) -> Column:
    if raw.dtype.kind in "fiub":
        numbers = raw.to_numpy(np.float64, na_value=np.nan)
    else:
        numbers = plain_numbers(pa.array(raw.astype(str).str.strip(), pa.large_string()))
    return Column(str(raw.name), raw, pd.Series(numbers), ~np.isfinite(numbers))


def as_labels(raw: pd.Series) -> Column:
    codes, distinct = pd.factorize(raw if raw.dtype != object else raw.map(_label, na_action="ignore"))
    labels = np.array([*map(_label, distinct), ""], object)[codes]
    return Column(str(raw.name), raw, pd.Series(labels), labels == "")


def _label(value: object) -> str:
    label = str(int(value)) if isinstance(value, float) and value.is_integer() else " ".join(str(value).split())
    return "" if _NO_LABEL.fullmatch(label) else label


def is_text(raw: pd.Series, origin: Origin) -> bool:
    """Whether a column is plainly one of labels. One number among them, or `5 deg`, makes it a faulty numeric one."""
    if raw.name in origin.labels or raw.dtype.kind in "fiubmM":
        return raw.name in origin.labels
    distinct = as_labels(raw).values.drop_duplicates()
    almost = sum(bool(_ALMOST_A_NUMBER.fullmatch(label[:60])) for label in distinct[:200])
    return bool(as_numbers(distinct).values.isna().all()) and 2 * almost <= len(distinct[:200])


def bad_rows(columns: Sequence[Column]) -> np.ndarray:
    return np.logical_or.reduce([column.bad for column in columns])


def list_faults(columns: Sequence[Column], origin: Origin, shown: int = _SHOWN) -> list[str]:
    """The first bad cell of each of the first few bad rows, and how many more rows there are."""
    rows = np.flatnonzero(bad_rows(columns)).tolist() if columns else []
    faults = []
    for row in rows[:shown]:
        column = next(column for column in columns if column.bad[row])
        faults.append(f"{origin.locate(row, column.name)}, column {column.name!r}: {column.fault(row)}.")
    if more := len(rows) - len(faults):
        faults.append(f"{more:,} more {'rows have bad cells' if more > 1 else 'row has a bad cell'}.")
    return faults


def refuse_bad_cells(columns: Sequence[Column], origin: Origin, fix: str) -> None:
    if faults := list_faults(columns, origin):
        raise BadCells("\n".join([*faults, fix]))
