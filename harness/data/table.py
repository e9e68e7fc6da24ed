"""A study's rows, checked, with the role of each column."""

import io
import json
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from harness.data.cells import Column, as_labels, as_numbers, pick, refuse_bad_cells
from harness.data.roles import refuse_twice
from harness.reading import Origin
from harness.reading.columns import normalised
from trainables.errors import UserError, suggest


@dataclass(frozen=True)
class Table:
    frame: pd.DataFrame  # the inputs, outputs, group and gradients; only gradients may be NaN; rows numbered from 0
    inputs: list[str]
    outputs: list[str]
    categories: dict[str, list[str]] = field(default_factory=dict)  # the sorted values of each text input
    group: str | None = None
    notes: list[str] = field(default_factory=list)  # findings that the user should see, a sentence each
    coordinates: list[str] = field(default_factory=list)  # the inputs that locate a point in a field
    gradient_columns: dict[str, list[str]] = field(default_factory=dict)  # each one's output and input
    cheap: tuple[pd.DataFrame, ...] = ()  # like `frame`, of lower fidelity, cheapest first
    identifiers: pd.DataFrame = field(default_factory=pd.DataFrame)  # unused columns that may name `frame`'s cases

    @property
    def features(self) -> list[str]:
        """The names of `x`'s columns: a numeric input's name, and `name=value` for each value of a text input."""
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

    @property
    def gradients(self) -> np.ndarray | None:
        """float64 [rows, outputs, features], NaN where unknown; None if no column gives any."""
        present = [name for name in self.gradient_columns if name in self.frame]
        if not present:
            return None
        features = self.features
        gradients = np.full((len(self.frame), len(self.outputs), len(features)), np.nan)
        for name in present:
            output, by = self.gradient_columns[name]
            gradients[:, self.outputs.index(output), features.index(by)] = self.frame[name]
        return gradients

    def serialised(self) -> tuple[str, bytes]:
        """The roles as JSON, and the frames as Parquet files end to end."""
        roles = {key: value for key, value in vars(self).items() if key not in ("frame", "identifiers", "cheap")}
        files = [frame.to_parquet() for frame in (self.frame, self.identifiers, *self.cheap)]
        return json.dumps(roles | {"sizes": list(map(len, files))}), b"".join(files)

    @classmethod
    def restored(cls, roles: str, rows: bytes) -> "Table":
        fields, stream = json.loads(roles), io.BytesIO(rows)
        sizes = fields.pop("sizes", [len(rows)])  # format 1 holds one frame
        frame, *others = (pd.read_parquet(io.BytesIO(stream.read(size))) for size in sizes)
        if others:
            fields |= {"identifiers": others[0], "cheap": tuple(others[1:])}
        return cls(**fields | {"frame": frame})


def encode(frame: pd.DataFrame, inputs: list[str], categories: dict[str, list[str]]) -> np.ndarray:
    """The inputs as float64 [rows, features], with text inputs one-hot."""
    widths = [len(categories[name]) if name in categories else 1 for name in inputs]
    x = np.zeros((len(frame), sum(widths)))
    for name, start in zip(inputs, np.cumsum([0, *widths[:-1]]), strict=True):
        if name in categories:
            codes = pd.Index(categories[name]).get_indexer(pd.Index(frame[name]))
            x[np.flatnonzero(codes >= 0), start + codes[codes >= 0]] = 1
        else:
            x[:, start] = frame[name]
    return x


def checked_inputs(frame: pd.DataFrame, inputs: list[str], categories: dict[str, list[str]]) -> pd.DataFrame:
    """A model's inputs, found in `frame` and put under the model's names, with the frame's own index."""
    origin = Origin.of(frame)
    found = [pick(frame, origin, name) for name in inputs]
    refuse_twice(
        [str(raw.name) for raw in found], f"The model needs a column for each of {', '.join(map(repr, inputs))}."
    )
    columns = {
        name: _known_labels(raw, categories[name], origin) if name in categories else as_numbers(raw)
        for name, raw in zip(inputs, found, strict=True)
    }
    refuse_bad_cells(list(columns.values()), origin, "Every input needs a value. Correct or remove these rows.")
    return pd.DataFrame({name: column.values for name, column in columns.items()}).set_axis(frame.index)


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
