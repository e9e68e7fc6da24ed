"""From sources to a checked table."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from harness.data.cells import as_labels, pick, refuse_bad_cells
from harness.data.checking import checked_table, refuse_expansion
from harness.data.roles import Roles, find_roles, gradient_columns
from harness.data.sources import BUILT_IN, read_source
from harness.data.table import Table
from harness.reading import Origin
from harness.reading.block import distinct_names
from search_spaces.data import DataSpec
from trainables.errors import UserError, suggest

Frames = Mapping[str, pd.DataFrame]


def load_table(data: DataSpec, frames: Frames | None = None) -> Table:
    """`frames` stand in for the sources of those names, and are left as they are."""

    def read(source: str, options: DataSpec) -> pd.DataFrame:
        return _as_if_read(frames[source]) if frames and source in frames else read_source(source, options)

    frame = read(data.source, data)
    if data.source in BUILT_IN and not data.inputs and not data.coordinates:
        data = data.model_copy(update={"coordinates": list(BUILT_IN[data.source].coordinates)})
    origin = Origin.of(frame)
    roles = find_roles(frame, origin, data)
    if data.fidelity:
        *cheap_rows, trusted_rows = _rows_by_fidelity(frame, origin, data)
        table = checked_table(frame, roles, data, trusted_rows)
        levels = [(frame, rows) for rows in cheap_rows]
    else:
        if named := [name for name in data.cheap if name in frame and name not in (frames or {})]:
            raise UserError(
                f"{named[0]!r} is a column. If it labels the fidelities, set data.fidelity={named[0]}, "
                "and list the cheap labels in data.cheap."
            )
        table = checked_table(frame, roles, data, np.ones(len(frame), bool))
        cheap_frames = [read(source, data.model_copy(update={"paired_with": None})) for source in data.cheap]
        levels = [(cheap, np.ones(len(cheap), bool)) for cheap in cheap_frames]
    for name, (cheap, rows) in zip(data.cheap, levels, strict=True):
        try:
            table = _with_cheap(table, name, cheap, rows, data)
        except UserError as error:
            raise type(error)(f"In the cheap table {name!r}: {error}") from None
    return table


def _as_if_read(frame: pd.DataFrame) -> pd.DataFrame:
    """With text for names, rows numbered from 0, and a named index as columns."""
    origin = Origin.of(frame)
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = (frame.reset_index(levels) if levels else frame).reset_index(drop=True)
    names = [" ".join(map(str, name)).strip() if isinstance(name, tuple) else str(name) for name in frame.columns]
    return origin.attach(frame.set_axis(distinct_names(names), axis=1))


def _rows_by_fidelity(frame: pd.DataFrame, origin: Origin, data: DataSpec) -> list[np.ndarray]:
    """bool [rows] for each label in `data.cheap`, and then for the one label that is left."""
    column = as_labels(pick(frame, origin, str(data.fidelity)))
    if not data.drop_bad_rows:
        refuse_bad_cells([column], origin, "Give each row its fidelity, or set data.drop_bad_rows=true.")
    labels = {label.casefold(): label for label in column.values[~column.bad].unique()}
    cheap = [label.casefold() for label in as_labels(pd.Series(data.cheap, dtype=object)).values]
    for label in cheap:
        if label not in labels:
            raise UserError(f"data.cheap: no row has {column.name} = {label}. {suggest(label, labels.values())}")
    trusted = [label for label in labels if label not in cheap]
    if not cheap or len(trusted) != 1:
        raise UserError(
            f"{column.name!r} holds {', '.join(map(repr, list(labels.values())[:10]))}. "
            "List all but the trusted one in data.cheap, cheapest first."
        )
    folded = column.values.str.casefold()
    return [(folded == label).to_numpy() for label in cheap + trusted]


def _with_cheap(table: Table, name: str, frame: pd.DataFrame, rows: np.ndarray, data: DataSpec) -> Table:
    """The table with one more level of fidelity, under its own names and labels."""
    gradients = gradient_columns(data.gradients, frame, table.inputs, table.outputs) if data.gradients else {}
    roles = Roles(table.inputs, table.outputs, list(table.categories), table.coordinates, gradients, None)
    level = checked_table(frame, roles, data, rows)
    if text := [column for column in level.categories if column not in table.categories]:
        raise UserError(f"{text[0]!r} holds text, but numbers in the trusted table. Make them alike.")
    notes = [f"In the cheap table {name!r}: {note}" for note in level.notes if note not in table.notes]
    cheap = level.frame
    for column, labels in table.categories.items():
        cheap[column] = cheap[column].str.casefold().map({label.casefold(): label for label in labels})
        if (unknown := cheap[column].isna()).all():
            raise UserError(f"no value of {column!r} is in the trusted table. Spell them alike.")
        if unknown.any():
            notes.append(f"Left out {unknown.sum():,} rows of {name!r} whose {column!r} is in no trusted row.")
            cheap = cheap[~unknown].reset_index(drop=True)
    refuse_expansion(replace(level, categories=table.categories))
    return replace(
        table,
        cheap=(*table.cheap, cheap),
        notes=table.notes + notes,
        gradient_columns=table.gradient_columns | level.gradient_columns,
    )
