"""A study's rows, checked, with the role of each column."""

import io
import json
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from harness.data.cells import Column, as_labels, as_numbers, bad_rows, is_text, list_faults, pick, refuse_bad_cells
from harness.data.findings import findings
from harness.data.sources import read_source
from harness.reading import Origin
from harness.reading.columns import normalised
from search_spaces.data import DataSpec
from trainables.errors import UserError, suggest

MAX_CATEGORIES = 1_000


@dataclass(frozen=True)
class Table:
    frame: pd.DataFrame  # the inputs, the outputs and the group; no missing or infinite cell; rows numbered from 0
    inputs: list[str]
    outputs: list[str]
    categories: dict[str, list[str]] = field(default_factory=dict)  # the sorted values of each text input
    group: str | None = None
    notes: list[str] = field(default_factory=list)  # findings that the user should see, a sentence each

    @property
    def features(self) -> list[str]:
        """The names of `x`'s columns: a numeric input's own, and `name=value` for each value of a text input."""
        return [
            feature
            for name in self.inputs
            for feature in ([f"{name}={v}" for v in self.categories[name]] if name in self.categories else [name])
        ]

    @property
    def x(self) -> np.ndarray:
        return encode(self.frame, self.inputs, self.categories)

    @property
    def y(self) -> np.ndarray:
        return self.frame[self.outputs].to_numpy(np.float64)

    def serialised(self) -> tuple[str, bytes]:
        """The roles as JSON, and the rows."""
        return json.dumps({key: value for key, value in vars(self).items() if key != "frame"}), self.frame.to_parquet()

    @classmethod
    def restored(cls, roles: str, rows: bytes) -> "Table":
        return cls(**json.loads(roles) | {"frame": pd.read_parquet(io.BytesIO(rows))})


def encode(frame: pd.DataFrame, inputs: list[str], categories: dict[str, list[str]]) -> np.ndarray:
    """The inputs as float64 [rows, features], with text inputs one-hot."""
    columns = [
        frame[name].to_numpy()[:, None] == np.array(categories[name], object) if name in categories else frame[name]
        for name in inputs
    ]
    return np.column_stack(columns).astype(np.float64)


def load_table(data: DataSpec) -> Table:
    return table_of(read_source(data.source, data), data)


def table_of(frame: pd.DataFrame, data: DataSpec) -> Table:
    """The columns of `frame` that `data` asks for, checked."""
    origin = Origin.of(frame)
    inputs, outputs = _roles(frame, origin, data)
    categorical = {pick(frame, origin, name).name for name in data.categorical}
    if stray := categorical - {raw.name for raw in inputs}:
        raise UserError(f"data.categorical names {stray.pop()!r}, which is no input. Add it to data.inputs.")
    labelled = [str(raw.name) for raw in inputs if raw.name in categorical or is_text(raw, origin)]
    columns = {str(raw.name): as_labels(raw) if raw.name in labelled else as_numbers(raw) for raw in inputs + outputs}
    group = pick(frame, origin, data.group) if data.group else None
    if group is not None and group.name not in columns:
        columns[str(group.name)] = as_numbers(group) if group.dtype.kind in "fiu" else as_labels(group)

    input_names, output_names = [str(raw.name) for raw in inputs], [str(raw.name) for raw in outputs]
    kept, dropped = _rows_to_keep(list(columns.values()), input_names, origin, data.drop_bad_rows)
    used = pd.DataFrame({name: column.values for name, column in columns.items()}).iloc[kept].reset_index(drop=True)
    unused = frame.drop(columns=list(columns), errors="ignore").iloc[kept]
    found = findings(used, input_names, output_names, unused, lambda row: origin.locate(int(kept[row])))
    categories = {name: _categories(used[name]) for name in labelled}
    group_name = None if group is None else str(group.name)
    return Table(used, input_names, output_names, categories, group_name, origin.notes + dropped + found)


def checked_inputs(frame: pd.DataFrame, inputs: list[str], categories: dict[str, list[str]]) -> pd.DataFrame:
    """A model's inputs, found in `frame` and put under the model's names, with the frame's own index."""
    origin = Origin.of(frame)
    found = [pick(frame, origin, name) for name in inputs]
    _refuse_twice(found, f"The model needs a column for each of {', '.join(map(repr, inputs))}.")
    columns = {
        name: _known_labels(raw, categories[name], origin) if name in categories else as_numbers(raw)
        for name, raw in zip(inputs, found, strict=True)
    }
    refuse_bad_cells(list(columns.values()), origin, "Every input needs a value. Correct or remove these rows.")
    return pd.DataFrame({name: column.values for name, column in columns.items()}).set_axis(frame.index)


def _roles(frame: pd.DataFrame, origin: Origin, data: DataSpec) -> tuple[list[pd.Series], list[pd.Series]]:
    inputs, outputs = ([pick(frame, origin, name) for name in names] for names in (data.inputs, data.outputs))
    taken = [raw.name for raw in inputs + outputs]
    inputs = inputs or [pick(frame, origin, name) for name in origin.inputs if name not in taken]
    outputs = outputs or [pick(frame, origin, name) for name in origin.outputs if name not in taken]
    if not inputs or not outputs:
        needed = " and ".join(f"'data.{k}=[...]'" for k, got in (("inputs", inputs), ("outputs", outputs)) if not got)
        raise UserError(f"Set {needed}. The columns of {data.source} are {', '.join(map(repr, frame.columns))}.")
    _refuse_twice(inputs + outputs, "List each column once, in data.inputs or in data.outputs.")
    return inputs, outputs


def _refuse_twice(columns: list[pd.Series], fix: str) -> None:
    names = [column.name for column in columns]
    if twice := [name for name in names if names.count(name) > 1]:
        raise UserError(f"The column {twice[0]!r} would be used twice. {fix}")


def _rows_to_keep(columns: list[Column], inputs: list[str], origin: Origin, drop: bool) -> tuple[np.ndarray, list[str]]:
    bad = bad_rows(columns)
    fix = "Correct the file, or leave such rows out with data.drop_bad_rows=true."
    if bad.all():
        fix = "No row has a usable value in every chosen column. Correct the file, or choose other columns."
    for column in columns:
        if column.name in inputs and (column.values.isna() & column.raw.notna()).any():
            fix += f" If {column.name!r} holds labels, add it to data.categorical."
    if not drop or bad.all():
        refuse_bad_cells(columns, origin, fix)
    note = f"Dropped {bad.sum():,} of {len(bad):,} rows for bad cells. {' '.join(list_faults(columns, origin, 3))}"
    return np.flatnonzero(~bad), [note] if bad.any() else []


def _categories(labels: pd.Series) -> list[str]:
    values = sorted(labels.unique())
    if len(values) > MAX_CATEGORIES:
        raise UserError(
            f"The text input {labels.name!r} has {len(values):,} values, and the limit is {MAX_CATEGORIES:,}. "
            "If it names the cases, make it data.group instead."
        )
    return values


def _known_labels(raw: pd.Series, known: list[str], origin: Origin) -> Column:
    """Labels as the model spells them: a file that holds only the airfoil 0012 is read as the number 12."""

    def keys(labels: list[str]) -> list[float | str]:
        numbers = as_numbers(pd.Series(labels, dtype=object)).values
        return [
            normalised(label) if np.isnan(number) else number for label, number in zip(labels, numbers, strict=True)
        ]

    column, known_keys = as_labels(raw), keys(known)
    distinct = list(column.values.unique())
    spelled = {"": ""}
    for label, key in zip(distinct, keys(distinct), strict=True):
        if label in known or known_keys.count(key) == 1:
            spelled[label] = label if label in known else known[known_keys.index(key)]
        elif label:
            where = origin.locate(int((column.values == label).argmax()), column.name)
            raise UserError(f"{where}, column {column.name!r}: the model never saw {label!r}. {suggest(label, known)}")
    return Column(column.name, raw, column.values.map(spelled), column.bad)
