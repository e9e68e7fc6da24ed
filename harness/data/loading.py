"""From sources to a checked table."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from harness.data.cells import Column, as_labels, as_numbers, bad_rows, is_text, list_faults, pick, refuse_bad_cells
from harness.data.findings import findings
from harness.data.roles import Roles, find_roles, gradient_columns
from harness.data.sources import read_source
from harness.data.table import Table
from harness.data.vocabulary import numbers_cases, numbers_points
from harness.reading import Origin
from harness.reading.block import distinct_names
from search_spaces.data import DataSpec
from trainables.errors import UserError, suggest

MAX_CATEGORIES = 1_000
_MOST_UNUSED_COLUMNS = 200  # that are searched for the names of cases

Frames = Mapping[str, pd.DataFrame]


def load_table(data: DataSpec, frames: Frames | None = None) -> Table:
    """`frames` stand in for the sources of those names, and are left as they are."""

    def read(source: str, options: DataSpec) -> pd.DataFrame:
        return _as_if_read(frames[source]) if frames and source in frames else read_source(source, options)

    frame = read(data.source, data)
    origin = Origin.of(frame)
    roles = find_roles(frame, origin, data)
    if data.fidelity:
        *cheap_rows, trusted_rows = _rows_by_fidelity(frame, origin, data)
        table = _checked(frame, roles, data, trusted_rows)
        levels = [(frame, rows) for rows in cheap_rows]
    else:
        if named := [name for name in data.cheap if name in frame and name not in (frames or {})]:
            raise UserError(
                f"{named[0]!r} is a column. If it labels the fidelities, set data.fidelity={named[0]}, "
                "and list the cheap labels in data.cheap."
            )
        table = _checked(frame, roles, data, np.ones(len(frame), bool))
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


def _checked(frame: pd.DataFrame, roles: Roles, data: DataSpec, rows: np.ndarray) -> Table:
    """The table of the marked rows."""
    origin = Origin.of(frame)
    raws = {name: pick(frame, origin, name) for name in (*roles.inputs, *roles.outputs)}
    labelled = [name for name in roles.inputs if name in roles.categorical or is_text(raws[name], origin)]
    columns = {name: as_labels(raw) if name in labelled else as_numbers(raw) for name, raw in raws.items()}
    if roles.group and roles.group not in columns:
        group = pick(frame, origin, roles.group)
        columns[roles.group] = as_numbers(group) if group.dtype.kind in "fiu" else as_labels(group)
    gradients = {name: pair for name, pair in roles.gradient_columns.items() if pair[1] not in labelled}
    columns |= {name: _as_gradients(pick(frame, origin, name)) for name in gradients}
    columns = {name: replace(column, bad=column.bad & rows) for name, column in columns.items()}

    kept, dropped = _rows_to_keep(list(columns.values()), rows, roles.inputs, origin, data.drop_bad_rows)
    used = pd.DataFrame({name: column.values for name, column in columns.items()}).iloc[kept].reset_index(drop=True)
    unused = frame.drop(columns=[column.name for column in columns.values()], errors="ignore").iloc[kept]
    found = findings(used, roles.inputs, roles.outputs, unused, lambda row: origin.locate(int(kept[row])))
    categories = {name: _categories(used[name]) for name in labelled}
    notes = origin.notes + dropped + found
    table = Table(used, roles.inputs, roles.outputs, categories, roles.group, notes, roles.coordinates, gradients)
    return replace(table, identifiers=_identifiers(unused))


def _identifiers(unused: pd.DataFrame) -> pd.DataFrame:
    """The columns that may name cases: text that repeats, and numbers under a name such as `run`."""
    found = {}
    for name, raw in list(unused.items())[:_MOST_UNUSED_COLUMNS]:
        if (raw.dtype.kind not in "fiubmMc" or numbers_cases(str(name))) and not numbers_points(str(name)):
            labels = pd.Categorical(as_labels(raw).values)
            if 2 <= len(labels.categories) <= len(labels) / 1.5:
                found[name] = labels
    return pd.DataFrame(found)


def _with_cheap(table: Table, name: str, frame: pd.DataFrame, rows: np.ndarray, data: DataSpec) -> Table:
    """The table with one more level of fidelity, under its own names and labels."""
    gradients = gradient_columns(data.gradients, frame, table.inputs, table.outputs) if data.gradients else {}
    roles = Roles(table.inputs, table.outputs, list(table.categories), table.coordinates, gradients, None)
    level = _checked(frame, roles, data, rows)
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
    return replace(
        table,
        cheap=(*table.cheap, cheap),
        notes=table.notes + notes,
        gradient_columns=table.gradient_columns | level.gradient_columns,
    )


def _as_gradients(raw: pd.Series) -> Column:
    """Numbers, of which any may be missing."""
    column = as_numbers(raw)
    bad = column.bad.copy()
    bad[bad] = ~as_labels(raw[bad]).bad
    return replace(column, bad=bad)


def _rows_to_keep(
    columns: list[Column], rows: np.ndarray, inputs: list[str], origin: Origin, drop: bool
) -> tuple[np.ndarray, list[str]]:
    bad = bad_rows(columns)
    if not rows.any():
        raise UserError("The table has no rows. Check the source.")
    fix = "Correct the file, or leave such rows out with data.drop_bad_rows=true."
    if bad[rows].all():
        fix = "No row has a usable value in every chosen column. Correct the file, or choose other columns."
    for column in columns:
        if column.name in inputs and (column.values.isna() & column.raw.notna()).any():
            fix += f" If {column.name!r} holds labels, add it to data.categorical."
    if not drop or bad[rows].all():
        refuse_bad_cells(columns, origin, fix)
    note = f"Dropped {bad.sum():,} of {rows.sum():,} rows for bad cells. {' '.join(list_faults(columns, origin, 3))}"
    return np.flatnonzero(rows & ~bad), [note] if bad.any() else []


def _categories(labels: pd.Series) -> list[str]:
    values = sorted(labels.unique())
    if len(values) > MAX_CATEGORIES:
        raise UserError(
            f"The text input {labels.name!r} has {len(values):,} values, and the limit is {MAX_CATEGORIES:,}. "
            "If it names the cases, make it data.group instead."
        )
    return values
