"""Python's keywords, frames and arrays as the dotted keys of a study."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from trainables.errors import UserError

if TYPE_CHECKING:
    import pandas as pd

_TABLE_KEYS = ("data.source", "data.cheap")
Names = Sequence[str] | str | None


def dotted(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """`{"train": {"epochs": 5}}` gives `{"train.epochs": 5}`."""
    found: dict[str, Any] = {}
    for name, value in settings.items():
        key = "data.source" if prefix + name == "data" and not isinstance(value, Mapping) else prefix + name
        if isinstance(value, Mapping) and value and key not in _TABLE_KEYS and not any("." in part for part in value):
            found |= dotted(value, f"{key}.")
        elif key in _TABLE_KEYS:
            found[key] = value
        else:  # an Index of columns, or one of NumPy's numbers, is as good as a list or a number
            found[key] = (
                os.fspath(value) if isinstance(value, os.PathLike) else getattr(value, "tolist", lambda v=value: v)()
            )
    return found


def take_frames(keys: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, "pd.DataFrame"]]:
    """The keys with a name in place of each table that is in memory, and those tables by name."""
    frames = {}

    def named(table: Any, name: str) -> str:
        if isinstance(table, str | os.PathLike):
            return os.fspath(table)
        frames[name] = _as_frame(table)
        return name

    found = dict(keys)
    if keys.get("data.source") is not None:
        found["data.source"] = named(keys["data.source"], "<frame>")
    if (cheap := keys.get("data.cheap")) is not None:
        levels = cheap if isinstance(cheap, list | tuple) else [cheap]
        found["data.cheap"] = [named(table, f"<cheap frame {number}>") for number, table in enumerate(levels, 1)]
    return found, frames


def _as_frame(table: Any) -> "pd.DataFrame":
    import pandas as pd  # a mistyped key is answered sooner without it

    frame = table.to_pandas() if hasattr(table, "to_pandas") else table
    if not isinstance(frame, pd.DataFrame | Mapping) and not getattr(getattr(frame, "dtype", None), "names", None):
        raise UserError("A table needs named columns: give a DataFrame, or give arrays as harness.fit(x, y).")
    return frame if isinstance(frame, pd.DataFrame) else pd.DataFrame(frame)


def frame_of(x: Any, y: Any, inputs: Names, outputs: Names) -> tuple["pd.DataFrame", list[str], list[str]]:
    """Inputs and outputs side by side, paired by position, with the names of each."""
    import pandas as pd

    x, y = _columns(x, inputs, "x"), _columns(y, outputs, "y")
    if len(x) != len(y):
        raise UserError(f"x has {len(x):,} rows and y has {len(y):,}. Give a row of y for each row of x.")
    return pd.concat([x, y], axis=1), list(x), list(y)


def _columns(values: Any, names: Names, letter: str) -> "pd.DataFrame":
    import numpy as np
    import pandas as pd

    if not isinstance(values, pd.DataFrame | pd.Series) and np.ndim(values) not in (1, 2):
        raise UserError(f"{letter} has the shape {list(np.shape(values))}. Give [rows] or [rows, columns].")
    frame = pd.DataFrame(values).reset_index(drop=True).infer_objects()
    if names is None and all(isinstance(name, str) for name in frame):
        return frame
    if names is None:
        names = [f"{letter}{n}" for n in range(frame.shape[1])] if frame.shape[1] > 1 else letter
    names = [names] if isinstance(names, str) else list(names)
    if set(names) <= set(frame):
        return frame[names]
    if len(names) != frame.shape[1]:
        raise UserError(f"{letter} has {frame.shape[1]} columns, and {len(names)} names. Give one name a column.")
    return frame.set_axis(names, axis=1)
