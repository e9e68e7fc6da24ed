"""From the cells of a frame to a table that a model can be trained on."""

from dataclasses import replace

import numpy as np
import pandas as pd

from harness.data.cells import Column, as_labels, as_numbers, bad_rows, is_text, list_faults, pick, refuse_bad_cells
from harness.data.findings import findings
from harness.data.gradient_check import without_wrong_gradients
from harness.data.roles import Roles
from harness.data.suspects import constant_value, with_suspects
from harness.data.table import Table
from harness.data.vocabulary import numbers_cases, numbers_points
from harness.reading import Origin
from search_spaces.data import DataSpec
from trainables.errors import UserError

MAX_CATEGORIES = 1_000
MAX_EXPANDED_CELLS, MAX_EXPANSION = 25_000_000, 4  # an array may pass one of these: its size, or that over the table's
_MOST_UNUSED_COLUMNS = 200  # that are searched for the names of cases


def checked_table(frame: pd.DataFrame, roles: Roles, data: DataSpec, rows: np.ndarray) -> Table:
    """The table of the marked rows."""
    origin = Origin.of(frame)
    raws = {name: pick(frame, origin, name) for name in (*roles.inputs, *roles.outputs)}
    labelled = [name for name in roles.inputs if name in roles.categorical or is_text(raws[name], origin)]
    columns = {name: as_labels(raw) if name in labelled else as_numbers(raw) for name, raw in raws.items()}
    if not data.keep_extremes:
        inputs, outputs = ([columns[name] for name in names] for names in (roles.inputs, roles.outputs))
        columns = dict(zip(columns, with_suspects(inputs, outputs, rows), strict=True))
    if roles.group and roles.group not in columns:
        group = pick(frame, origin, roles.group)
        columns[roles.group] = as_numbers(group) if group.dtype.kind in "fiu" else as_labels(group)
    gradients = {name: pair for name, pair in roles.gradient_columns.items() if pair[1] not in labelled}
    columns |= {name: _as_gradients(pick(frame, origin, name)) for name in gradients}
    columns = {name: replace(column, bad=column.bad & rows) for name, column in columns.items()}

    kept, notes = _rows_to_keep(list(columns.values()), rows, roles.inputs, origin, data.drop_bad_rows)
    used = pd.DataFrame({name: column.values for name, column in columns.items()}).iloc[kept].reset_index(drop=True)
    notes += _unify_spellings(used, [name for name in labelled if name not in origin.labels])
    _remove_round_off(used, [name for name in roles.inputs if name not in labelled])
    _remove_round_off(used, roles.outputs)
    unused = frame.drop(columns=[column.name for column in columns.values()], errors="ignore").iloc[kept]
    notes += findings(used, roles.inputs, roles.outputs, unused, lambda row: origin.locate(int(kept[row])))
    table = Table(
        used,
        roles.inputs,
        roles.outputs,
        categories={name: _categories(used[name]) for name in labelled},
        group=roles.group,
        notes=origin.notes + notes,
        coordinates=roles.coordinates,
        gradient_columns=gradients,
        identifiers=_identifiers(unused),
    )
    refuse_expansion(table)
    return without_wrong_gradients(table)


def refuse_expansion(table: Table) -> None:
    """Each value of a text input becomes a column, and each pair of an output and a feature a gradient."""
    rows, features = len(table.frame), len(table.features)
    limit = max(MAX_EXPANDED_CELLS, MAX_EXPANSION * table.frame.size)
    if rows * features > limit:
        name = max(table.categories, key=lambda name: len(table.categories[name]))
        raise UserError(
            f"The text input {name!r} has {len(table.categories[name]):,} values. With a column for each, {rows:,} "
            f"rows make {rows * features:,} cells, and the limit is {limit:,}. If it names the cases, remove it from "
            "data.inputs. Otherwise describe its values by numbers, or use fewer rows."
        )
    if table.gradient_columns and (cells := rows * features * len(table.outputs)) > limit:
        raise UserError(
            f"The gradients of all outputs would fill {cells:,} cells, and the limit is {limit:,}. "
            "Choose fewer outputs, or remove data.gradients."
        )


def _unify_spellings(used: pd.DataFrame, names: list[str]) -> list[str]:
    """Labels that differ only by case become the commonest of them, in place. Returns a note for each column."""
    notes = []
    for name in names:
        counts = used[name].value_counts().sort_index().sort_values(ascending=False, kind="stable")
        usual: dict[str, str] = {}
        spelled = {label: usual.setdefault(label.casefold(), label) for label in counts.index}
        if others := [f"{label!r} as {to!r}" for label, to in spelled.items() if label != to]:
            used[name] = used[name].map(spelled)
            notes.append(f"In {name!r}, labels that differ only by case are one: read {', '.join(others[:3])}.")
    return notes


def _remove_round_off(used: pd.DataFrame, names: list[str]) -> None:
    """In place. Scaled to unit size, round-off would look like a signal."""
    columns = {name: used[name].to_numpy() for name in names}
    scale = max((abs(values).max() for values in columns.values()), default=0)
    for name, values in columns.items():
        if np.ptp(values) > 0 and (value := constant_value(values, scale)) is not None:
            used[name] = value


def _identifiers(unused: pd.DataFrame) -> pd.DataFrame:
    """The columns that may name cases: text that repeats, and numbers under a name such as `run`."""
    found = {}
    for name, raw in list(unused.items())[:_MOST_UNUSED_COLUMNS]:
        if (raw.dtype.kind not in "fiubmMc" or numbers_cases(str(name))) and not numbers_points(str(name)):
            labels = pd.Categorical(as_labels(raw).values)
            if 2 <= len(labels.categories) <= len(labels) / 1.5:
                found[name] = labels
    return pd.DataFrame(found)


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
    if any(column.suspicions for column in columns):
        fix += " If the numbers are real, set data.keep_extremes=true."
    if not drop or bad[rows].all():
        refuse_bad_cells(columns, origin, fix)
    note = f"Dropped {bad.sum():,} of {rows.sum():,} rows for bad cells. {' '.join(list_faults(columns, origin, 3))}"
    return np.flatnonzero(rows & ~bad), [note] if bad.any() else []


def _categories(labels: pd.Series) -> list[str]:
    values = sorted(labels.unique())
    if len(values) > MAX_CATEGORIES:
        raise UserError(
            f"The text input {labels.name!r} has {len(values):,} values, and the limit is {MAX_CATEGORIES:,}. "
            "If it names the cases, remove it from data.inputs."
        )
    return values
