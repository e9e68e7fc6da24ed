"""What a user should know about a table before trusting a model of it."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from harness.reading.columns import normalised


def findings(
    used: pd.DataFrame, inputs: list[str], outputs: list[str], unused: pd.DataFrame, locate: Callable[[int], str]
) -> list[str]:
    """A sentence each. `unused` holds the other columns of the same rows, and `locate` names a row's line."""
    notes = [
        f"The {role} {name!r} is {_shown(used[name].iloc[0])} in every row, so {consequence}."
        for role, names, consequence in (
            ("input", inputs, "a model cannot learn its effect"),
            ("output", outputs, "there is nothing to learn about it"),
        )
        for name in names
        if (used[name] == used[name].iloc[0]).all()
    ]
    points = _keys(used[inputs])
    shared = np.flatnonzero(points.duplicated(keep=False))
    if not len(shared):
        return notes
    points, whole = points.iloc[shared], _keys(used[inputs + outputs].iloc[shared])
    if (repeats := whole.duplicated()).any():
        notes.append(
            f"{_rows(repeats.sum())} the inputs and outputs of an earlier row (first: {locate(repeats.idxmax())}). "
            "They are kept, and rows with the same inputs stay on one side of a split."
        )
    if (conflicts := points.duplicated() & ~repeats).any():
        second = conflicts.idxmax()
        first = (points == points[second]).idxmax()
        place, _, line = locate(second).rpartition(" ")
        pair = f"{locate(first)} and {line if locate(first).rpartition(' ')[0] == place else locate(second)}"
        telling = " or ".join(
            map(repr, telling_columns(used[inputs + outputs].iloc[shared], inputs, unused.iloc[shared]))
        )
        notes.append(
            f"{_rows(conflicts.sum())} the inputs of an earlier row with different outputs (first: {pair}). "
            "A model can only average them. Unless they are repeated measurements, an input is missing"
            + (f": {telling} would tell them apart." if telling else ", such as the side of a surface.")
        )
    return notes


def _keys(frame: pd.DataFrame) -> pd.Series:
    columns = {i: column + 0.0 if column.dtype.kind == "f" else column for i, (_, column) in enumerate(frame.items())}
    return pd.util.hash_pandas_object(pd.DataFrame(columns), index=False)  # adding 0.0 makes -0.0 equal to it


def telling_columns(used: pd.DataFrame, inputs: list[str], unused: pd.DataFrame) -> list[str]:
    """Up to three unused columns that tell most rows with the same inputs apart, those with the fewest values first."""
    points = _keys(used[inputs])
    conflicting = np.flatnonzero(points.duplicated(keep=False).to_numpy() & ~_keys(used).duplicated().to_numpy())
    conflicting = conflicting[np.argsort(points.to_numpy()[conflicting], kind="stable")[:20_000]]
    unused, points = unused.iloc[conflicting], points.iloc[conflicting]
    values = {}
    for name in unused.columns[:50]:
        column = unused[name].astype(str) if unused[name].dtype == object else unused[name]
        left = pd.DataFrame({"point": points.to_numpy(), "extra": column.to_numpy()}).duplicated().sum()
        if left < 0.2 * points.duplicated().sum() and not _is_measured(column):
            values[name] = column.nunique()
    return sorted(values, key=values.__getitem__)[:3]


def _is_measured(column: pd.Series) -> bool:
    """Any other result tells rows apart too, but is no input. A coordinate is."""
    return (
        column.dtype.kind == "f"
        and 3 * column.nunique() > len(column)
        and normalised(str(column.name)) not in list("xyz")
    )


def _rows(count: int) -> str:
    return "1 row repeats" if count == 1 else f"{count:,} rows repeat"


def _shown(value: object) -> str:
    return repr(value) if isinstance(value, str) else f"{value:g}"
