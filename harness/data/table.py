"""A study's rows, checked, with the role of each column."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from harness.data.burgers import burgers_frame
from search_spaces.data import BUILT_IN, DataSpec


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


def encode(frame: pd.DataFrame, inputs: list[str], categories: dict[str, list[str]]) -> np.ndarray:
    """The inputs as float64 [rows, features], with text inputs one-hot."""
    columns = [
        frame[name].to_numpy()[:, None] == np.array(categories[name], object) if name in categories else frame[name]
        for name in inputs
    ]
    return np.column_stack(columns).astype(np.float64)


def load_table(data: DataSpec) -> Table:
    return Table(burgers_frame(), *BUILT_IN[data.source])
