"""A source as one frame: its files, a second source paired with it, and the names that the user gives."""

import pandas as pd

from harness.reading.block import distinct_names, unnamed
from harness.reading.collection import read_collection
from harness.reading.origin import FILE, Origin
from search_spaces.data import ReadOptions
from trainables.errors import UserError


def read_files(source: str, options: ReadOptions) -> pd.DataFrame:
    """A file, a glob or a path pattern such as `M{Mach}/polar.txt`, as one frame that knows its `Origin`."""
    frame, origin = read_collection(source, options)
    if options.paired_with:
        frame = _pair(frame, origin, *read_collection(options.paired_with, options))
    if options.names:
        _rename(frame, origin, options.names)
    return origin.attach(frame)


def _pair(frame: pd.DataFrame, origin: Origin, second: pd.DataFrame, second_origin: Origin) -> pd.DataFrame:
    if len(frame) != len(second):
        raise UserError(
            f"data.source has {len(frame):,} rows and data.paired_with has {len(second):,}. "
            "Files that are paired by row need equally many."
        )
    second = second.drop(columns=FILE) if FILE in frame and FILE in second else second
    second.columns = pd.Index([unnamed(frame.shape[1] + i) if n == unnamed(i) else n for i, n in enumerate(second)])
    shared = [name for name in second if name in frame]
    for name in shared:
        differs = (frame[name] != second[name]) & (frame[name].notna() | second[name].notna())
        if differs.any():
            row = int(differs.argmax())
            raise UserError(
                f"{origin.locate(row)} and {second_origin.locate(row)} differ in {name!r}. "
                "Put the rows in the same order, or rename one of the two columns."
            )
    second = second.drop(columns=shared)
    origin.inputs = origin.inputs or [name for name in frame if name not in (*shared, FILE)]
    origin.outputs = origin.outputs + second_origin.outputs or list(second)
    origin.paired_columns, origin.paired_spans = list(second), second_origin.spans
    origin.notes += second_origin.notes
    return pd.concat([frame, second], axis=1)


def _rename(frame: pd.DataFrame, origin: Origin, names: list[str]) -> None:
    nameless = sum(name == unnamed(i) for i, name in enumerate(frame))
    if len(names) > frame.shape[1] or (nameless == frame.shape[1] and len(names) < nameless):
        raise UserError(f"data.names has {len(names)} names for {frame.shape[1]} columns. Give one name a column.")
    renamed = dict(zip(frame.columns, distinct_names([*names, *frame.columns[len(names) :]]), strict=True))
    frame.columns = pd.Index(renamed.values())
    for listed in (origin.inputs, origin.outputs, origin.paired_columns):
        listed[:] = [renamed.get(name, name) for name in listed]
    origin.notes = [note for note in origin.notes if "data.names" not in note]
