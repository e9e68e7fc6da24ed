"""The text that `harness.describe` prints."""

import json
import re
import shlex
import textwrap
import unicodedata

import numpy as np
import pandas as pd

from harness.data.cases import Cases, column_cases, find_cases
from harness.data.cells import BadCells, Column, as_labels, as_numbers, is_text, list_faults, pick
from harness.data.guessing import guess_gradients, guess_roles, stem
from harness.data.loading import load_table
from harness.data.roles import given_columns, gradient_columns
from harness.data.sources import read_source
from harness.data.table import Table
from harness.data.vocabulary import is_condition, is_coordinate
from harness.reading import Origin
from harness.reading.columns import normalised
from search_spaces.data import DataSpec
from trainables.rarity import TAIL_SHARE, in_tail

_TOO_FEW_FOR_A_TAIL = 20
_FEWEST_FOR_A_WILDCARD = 6


def description(data: DataSpec) -> str:
    frame = read_source(data.source, data)
    origin = Origin.of(frame)
    raws = [pick(frame, origin, name) for name in frame.columns]
    columns = [as_labels(raw) if is_text(raw, origin) or _mostly_text(raw) else as_numbers(raw) for raw in raws]
    data, guessed = _with_roles(frame, origin, columns, data)
    roles = dict.fromkeys(data.inputs, "input") | dict.fromkeys(data.outputs, "output")
    notes, cases_found = list(origin.notes), ""
    ending = "A study needs an input and an output that vary, and this table lacks them."
    if data.inputs and data.outputs:
        if data.gradients:
            roles |= dict.fromkeys(gradient_columns(data.gradients, frame, data.inputs, data.outputs), "gradient")
        table, notes = _table_and_notes(frame, data)
        if table is not None:
            cases = column_cases(table, table.group) if table.group else find_cases(table)
            coordinates = table.coordinates or _coordinates(cases)
            roles |= dict.fromkeys(coordinates, "coordinate")
            data = data.model_copy(update={"coordinates": coordinates})
            notes, cases_found = [*notes, *cases.notes], _cases_summary(cases, coordinates)
        shortened = {key: _with_wildcards(getattr(data, key), list(frame)) for key in ("inputs", "outputs")}
        caveat = " (the inputs and outputs are a guess, so check them)" if guessed else ""
        ending = f"To start a study{caveat}:\n{study_command(data.model_copy(update=shortened))}"
    others = [column for column in columns if column.name not in roles]
    if constant := [column.name for column in others if column.distinct == 1]:
        notes.append(f"Constant: {', '.join(map(repr, constant))}.")
    if faults := list_faults(others, origin, 3):
        notes.append(f"Bad cells in columns that the study would not use: {' '.join(faults)}")

    heading = ["column", "role", "distinct", "bad", "values", f"tail (the rarest {TAIL_SHARE:.0%})"]
    rows = [heading, *(_summary(column, roles.get(column.name, "")) for column in columns)]
    size = f"{data.source}: {len(frame):,} rows, {frame.shape[1]} columns"
    if origin.spans:
        size += f"\nFirst row: {origin.locate(0)}\nLast row: {origin.locate(len(frame) - 1)}"
    if origin.settings:
        size += f"\nAlso stated: {', '.join(f'{name} = {value}' for name, value in origin.settings.items())}"
    listed = "\n".join(["Findings:", *(f"- {note}" for note in notes)]) if notes else "No findings."
    return _printable("\n\n".join(filter(None, [size, _aligned(rows), cases_found, listed, ending])))


def study_command(data: DataSpec) -> str:
    """Quoted for a POSIX shell, and within that for YAML."""
    given = data.model_dump(exclude_defaults=True)
    words = []
    for key in dict.fromkeys(["source", "inputs", "outputs", *given]):
        value = given[key]
        if isinstance(value, list):
            plain = r"(?!null$)\w[\w./*]*"
            value = f"[{','.join(n if re.fullmatch(plain, n) else json.dumps(n, ensure_ascii=False) for n in value)}]"
        words.append(f"data.{key}={'true' if value is True else value}")
    return f"python -m harness.run study=table {shlex.join(words)}"


def _mostly_text(raw: pd.Series) -> bool:
    return 2 * as_numbers(raw).values.notna().sum() < raw.notna().sum()


def _with_roles(frame: pd.DataFrame, origin: Origin, columns: list[Column], data: DataSpec) -> tuple[DataSpec, bool]:
    """The inputs and outputs as given, else as the file marks them, else guessed; and whether they were guessed."""
    pattern, gradients = guess_gradients([column.name for column in columns if column.is_numeric])
    inputs, outputs = given_columns(frame, origin, data.model_copy(update={"gradients": data.gradients or pattern}))
    categorical = data.categorical
    if guessed := not (inputs and outputs):
        taken = {*gradients, *(pick(frame, origin, name).name for name in (data.group, data.fidelity) if name)}
        outputs = outputs or list(dict.fromkeys(output for output, _ in gradients.values() if output not in inputs))
        if data.last_row:  # where a history ended is no input
            taken |= {name for name in frame if normalised(name) == "time"}
        free = [column for column in columns if column.name not in taken]
        inputs, outputs = guess_roles(free, inputs, outputs, _settings(frame, origin, data.source))
        mixed = [c.name for c in columns if c.name in inputs and not c.is_numeric and not is_text(c.raw, origin)]
        categorical = categorical or mixed
    usable = any(output in outputs and by in inputs for output, by in gradients.values())
    pattern = data.gradients or (pattern if usable and not {*inputs, *outputs} & set(gradients) else None)
    chosen = {"inputs": inputs, "outputs": outputs, "categorical": categorical, "gradients": pattern}
    return data.model_copy(update=chosen), guessed


def _settings(frame: pd.DataFrame, origin: Origin, source: str) -> list[str]:
    """The columns from the path, and those with one value in each file or zone of several rows."""
    settings = [name for name in frame if f"{{{name}}}" in source]
    if origin.labels and (blocks := frame.groupby(origin.labels)).ngroups <= len(frame) / 2:
        settings += [str(name) for name, most in blocks.nunique().max().items() if most == 1]
    return settings


def _table_and_notes(frame: pd.DataFrame, data: DataSpec) -> tuple[Table | None, list[str]]:
    """Without any bad rows, so that the cases can be shown all the same."""
    try:
        table = load_table(data, {data.source: frame})
    except BadCells as error:
        notes = [*Origin.of(frame).notes, f"A study would stop at these cells:\n{textwrap.indent(str(error), '  ')}"]
        try:
            return load_table(data.model_copy(update={"drop_bad_rows": True}), {data.source: frame}), notes
        except BadCells:
            return None, notes
    return table, table.notes


def _coordinates(cases: Cases) -> list[str]:
    """Of a field, with what else varies within its cases, unless that is an angle or a speed."""
    is_a_field = any(map(is_coordinate, cases.swept))
    return [name for name in cases.swept if not is_condition(name)] if is_a_field else []


def _cases_summary(cases: Cases, coordinates: list[str]) -> str:
    sizes = np.bincount(cases.numbers)
    text = f"Cases: {len(cases):,} {cases.noun}"
    if sizes.max() > 1 and cases.noun != "rows":
        text += f" of {sizes.min():,}{f' to {sizes.max():,}' if np.ptp(sizes) else ''} rows"
    text += f". Errors will be measured on {cases.description}."
    return f"{text}\nThe table holds fields over {', '.join(coordinates)}." if coordinates else text


def _with_wildcards(names: list[str], available: list[str]) -> list[str]:
    """`x*` in place of x01 to x50, where it matches nothing else."""
    for start in dict.fromkeys(filter(None, map(stem, names))):
        matches = [name for name in available if name.startswith(start)]
        first = names.index(matches[0]) if matches and matches[0] in names else 0
        if len(matches) >= _FEWEST_FOR_A_WILDCARD and names[first : first + len(matches)] == matches:
            names = [*names[:first], f"{start}*", *names[first + len(matches) :]]
    return names


def _summary(column: Column, role: str) -> list[str]:
    good, distinct = column.values[~column.bad], column.distinct
    values = tail = ""
    if not column.is_numeric:
        values = ", ".join(good.drop_duplicates()[:20])
        values = values if len(values) <= 40 else f"{values[:37]}..."
    elif distinct:
        values = f"{good.min():.6g}" + (f" to {good.max():.6g}" if distinct > 1 else "")
        tail = _tail(good.to_numpy()) if distinct >= _TOO_FEW_FOR_A_TAIL and role in ("output", "") else ""
    return [column.name, role, f"{distinct:,}", f"{column.bad.sum():,}", values, tail]


def _tail(values: np.ndarray) -> str:
    """Where the rarest values lie, and how much of the range they have to themselves."""
    scale = np.abs(values).max()  # squares of 1e-200 would vanish
    grid = np.linspace(values.min(), values.max(), 2001)
    rare = in_tail(values[:, None] / scale, grid[:, None] / scale)[:, 0]
    common = np.flatnonzero(~rare)
    if not rare.any() or not len(common):
        return ""
    low, high = common[0], common[-1]
    places = {f"below {grid[low]:.4g}": rare[0], f"above {grid[high]:.4g}": rare[-1], "in gaps": rare[low:high].any()}
    return f"{', '.join(place for place, holds in places.items() if holds)}: {rare.mean():.0%} of the range"


def _aligned(rows: list[list[str]]) -> str:
    rows = [[" ".join(cell.split()) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _printable(text: str) -> str:
    """A cell's control codes must not drive the terminal."""
    return "".join(ascii(c)[1:-1] if unicodedata.category(c) == "Cc" and c != "\n" else c for c in text)
