"""A model's columns: whatever a user passes in becomes one array, and answers go back in the same form."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from harness.data.table import Table, checked_inputs, encode
from trainables.errors import UserError


class Columns:
    def __init__(self, inputs: list[str], outputs: list[str], categories: dict[str, list[str]]) -> None:
        self.inputs, self.outputs, self.categories = inputs, outputs, categories
        self.features = Table(pd.DataFrame(), inputs, outputs, categories).features

    @cached_property
    def labelled(self) -> np.ndarray:
        """Whether each feature stands for a value of a text input."""
        return np.array([name in self.categories for name in self.inputs for _ in self.categories.get(name, [name])])

    @cached_property
    def _output_index(self) -> pd.Index:
        return pd.Index(self.outputs)

    def read(self, rows: Any) -> tuple[np.ndarray, pd.Index | int]:
        """float64 [rows, features], and the form of `rows`: a frame's index, or an array's number of axes."""
        try:
            rows = frame_or_array(rows)
        except ValueError as error:
            raise UserError(
                f"These rows make no table ({error}). Give rows or columns that are equally long."
            ) from None
        if isinstance(rows, np.ndarray):
            return self._read_array(rows), rows.ndim
        return self._read_frame(rows), rows.index

    def _read_frame(self, frame: pd.DataFrame) -> np.ndarray:
        names = frame.columns.tolist()
        if not self.categories and len(names) == len(self.inputs) and set(names) == set(self.inputs):
            x = frame.to_numpy()  # the usual frame skips the search for columns, which takes longer than predicting
            if x.dtype.kind in "fiu" and np.isfinite(x).all():
                return x[:, [names.index(name) for name in self.inputs]].astype(np.float64, copy=False)
        return encode(checked_inputs(frame, self.inputs, self.categories), self.inputs, self.categories)

    def _read_array(self, array: np.ndarray) -> np.ndarray:
        if array.ndim in (1, 2):
            x = array[None] if array.ndim == 1 else array
            if x.shape[1] == len(self.features) and x.dtype.kind in "fiub" and np.isfinite(x).all():
                return x.astype(np.float64, copy=False)
            if x.shape[1] == len(self.inputs):
                return self._read_frame(pd.DataFrame(x, columns=self.inputs))
        raise UserError(
            f"The model takes a DataFrame, or an array [rows, {len(self.inputs)}] of finite values with the columns "
            f"{', '.join(map(repr, self.inputs))} in that order. This array has the shape {list(array.shape)}."
        )

    def answer(self, y: np.ndarray, form: pd.Index | int) -> Any:
        """`y` [rows, outputs] in the form that the rows came in."""
        if isinstance(form, int):
            return y[0] if form == 1 else y
        return pd.DataFrame(y, form, self._output_index.view(), copy=False)

    def decode(self, x: np.ndarray) -> pd.DataFrame:
        """[rows, features] as a frame of the inputs."""
        blocks = np.split(
            x, np.cumsum([len(self.categories.get(name, [name])) for name in self.inputs[:-1]], dtype=int), 1
        )
        return pd.DataFrame(
            {
                name: np.array(self.categories[name])[block.argmax(1)] if name in self.categories else block[:, 0]
                for name, block in zip(self.inputs, blocks, strict=True)
            }
        )


def frame_or_array(rows: Any) -> pd.DataFrame | np.ndarray:
    """Whatever has names becomes a frame, so that it is never read by position."""
    if type(rows) is np.ndarray and not rows.dtype.names:  # first, since one row's checks can outlast its prediction
        return rows
    if isinstance(rows, pd.DataFrame):
        return rows
    if isinstance(rows, np.ma.MaskedArray) and rows.dtype.names:
        return pd.DataFrame({name: np.ma.atleast_1d(rows[name]) for name in rows.dtype.names})
    rows = _unmasked(rows)
    if isinstance(rows, pd.Series):
        return rows.to_frame().T.infer_objects()
    if isinstance(rows, Mapping):
        rows = {name: _unmasked(values) for name, values in rows.items()}
        return pd.DataFrame(rows if any(map(np.ndim, rows.values())) else [rows])
    if isinstance(rows, list) and rows and isinstance(rows[0], Mapping | pd.Series):
        return pd.DataFrame(rows)
    if isinstance(rows, np.ndarray) and rows.dtype.names:
        return pd.DataFrame(np.atleast_1d(rows))
    return pd.DataFrame(rows.to_pandas()) if hasattr(rows, "to_pandas") else np.asarray(rows)


def _unmasked(values: Any) -> Any:
    """With NaN for each masked value, so that it is refused as missing. NumPy would hand over what the mask hides."""
    if isinstance(values, np.ma.MaskedArray):
        return np.where(values.mask, np.nan, values.data.astype(object))[()] if values.mask.any() else values.data
    if isinstance(values, list | tuple) and any(isinstance(row, np.ma.MaskedArray) for row in values):
        return [_unmasked(row) for row in values]
    return values
