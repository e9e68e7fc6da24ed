"""The text that `harness.describe` prints."""

import json
import re
import shlex
import unicodedata

import numpy as np
import pandas as pd

from harness.data.cells import BadCells, Column, as_labels, as_numbers, is_text, list_faults, pick
from harness.data.loading import load_table
from harness.data.sources import read_source
from harness.reading import Origin
from harness.reading.columns import split_unit
from harness.reading.origin import FILE, ZONE
from search_spaces.data import DataSpec
from trainables.rarity import TAIL_SHARE, in_tail

_USUAL_INPUTS = re.compile(
    r"alpha|alfa|α|aoa|angle.of.attack|beta|β|re|reynolds|ma|mach|ncrit|altitude|[xyz](/c)?|position|j|rpm|airfoil"
)
_USUAL_OUTPUTS = re.compile(r"c_?[ldmpft]|cmz|cmpitch|lift|drag|thrust|pressure.coefficient")
_TOO_FEW_FOR_A_TAIL = 20


def description(data: DataSpec) -> str:
    frame = read_source(data.source, data)
    origin = Origin.of(frame)
    raws = [pick(frame, origin, name) for name in frame.columns]
    columns = [as_labels(raw) if is_text(raw, origin) or _mostly_text(raw) else as_numbers(raw) for raw in raws]
    inputs, outputs, guessed = _roles(frame, origin, columns, data)
    notes, ending = list(origin.notes), "A study needs an input and an output that vary, and this table lacks them."
    if inputs and outputs:
        mixed = [c.name for c in columns if c.name in inputs and c.values.dtype != float and not is_text(c.raw, origin)]
        chosen = {"inputs": inputs, "outputs": outputs, "categorical": data.categorical or (mixed if guessed else [])}
        data = data.model_copy(update=chosen)
        try:
            notes = load_table(data, {data.source: frame}).notes
        except BadCells as error:
            notes.append(f"A study would stop at these cells:\n  {str(error).replace(chr(10), chr(10) + '  ')}")
        caveat = " (the inputs and outputs are a guess, so check them)" if guessed else ""
        ending = f"To start a study{caveat}:\n{study_command(data)}"
    others = [column for column in columns if column.name not in inputs + outputs]
    if constant := [column.name for column in others if _distinct(column) == 1]:
        notes.append(f"Constant: {', '.join(map(repr, constant))}.")
    if faults := list_faults(others, origin, 3):
        notes.append(f"Bad cells in columns that the study would not use: {' '.join(faults)}")

    roles = dict.fromkeys(inputs, "input") | dict.fromkeys(outputs, "output")
    heading = ["column", "role", "distinct", "bad", "values", f"tail (the rarest {TAIL_SHARE:.0%})"]
    rows = [heading, *(_summary(column, roles.get(column.name, "")) for column in columns)]
    size = f"{data.source}: {len(frame):,} rows, {frame.shape[1]} columns"
    if origin.spans:
        size += f"\nFirst row: {origin.locate(0)}\nLast row: {origin.locate(len(frame) - 1)}"
    if origin.settings:
        size += f"\nAlso stated: {', '.join(f'{name} = {value}' for name, value in origin.settings.items())}"
    listed = "\n".join(["Findings:", *(f"- {note}" for note in notes)]) if notes else "No findings."
    return _printable("\n\n".join([size, _aligned(rows), listed, ending]))


def study_command(data: DataSpec) -> str:
    """Quoted for a POSIX shell, and within that for YAML."""
    given = data.model_dump(exclude_defaults=True)
    words = []
    for key in dict.fromkeys(["source", "inputs", "outputs", *given]):
        value = given[key]
        if isinstance(value, list):
            plain = r"(?!null$)\w[\w./]*"
            value = f"[{','.join(n if re.fullmatch(plain, n) else json.dumps(n, ensure_ascii=False) for n in value)}]"
        words.append(f"data.{key}={'true' if value is True else value}")
    return f"python -m harness.run study=table {shlex.join(words)}"


def _mostly_text(raw: pd.Series) -> bool:
    return 2 * as_numbers(raw).values.notna().sum() < raw.notna().sum()


def _distinct(column: Column) -> int:
    return int(column.values[~column.bad].nunique())


def _roles(
    frame: pd.DataFrame, origin: Origin, columns: list[Column], data: DataSpec
) -> tuple[list[str], list[str], bool]:
    """The inputs and outputs as given, else as the file marks them, else by their names and order."""
    inputs, outputs = ([str(pick(frame, origin, n).name) for n in names] for names in (data.inputs, data.outputs))
    inputs = inputs or [name for name in origin.inputs if name not in outputs]
    outputs = outputs or [name for name in origin.outputs if name not in inputs]
    if inputs and outputs:
        return inputs, outputs, False
    taken = [*inputs, *outputs, FILE, ZONE, data.group and pick(frame, origin, data.group).name]
    free = [column for column in columns if column.name not in taken and _distinct(column) > 1]
    numeric = [column.name for column in free if column.values.dtype == float]
    usual = [column.name for column in free if _USUAL_INPUTS.fullmatch(split_unit(column.name)[0])]
    if not outputs:
        outputs = [name for name in numeric if _USUAL_OUTPUTS.fullmatch(split_unit(name)[0])]
        outputs = outputs or [name for name in numeric if inputs or name not in usual][-1:] or numeric[-1:]
    if not inputs:
        first_output = min((list(frame).index(name) for name in outputs if name in frame), default=0)
        before = [name for name in numeric if list(frame).index(name) < first_output]
        names = {*usual, *before} if len(before) <= 6 or not usual else usual
        inputs = [column.name for column in free if column.name in names and column.name not in outputs]
        inputs = inputs or [name for name in numeric if name not in outputs]
    return inputs, outputs, True


def _summary(column: Column, role: str) -> list[str]:
    good, distinct = column.values[~column.bad], _distinct(column)
    values = tail = ""
    if column.values.dtype != float:
        values = ", ".join(good.drop_duplicates()[:20])
        values = values if len(values) <= 40 else f"{values[:37]}..."
    elif distinct:
        values = f"{good.min():.6g}" + (f" to {good.max():.6g}" if distinct > 1 else "")
        tail = _tail(good.to_numpy()) if distinct >= _TOO_FEW_FOR_A_TAIL and role != "input" else ""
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
    places = [f"below {grid[low]:.4g}"] * bool(rare[0]) + [f"above {grid[high]:.4g}"] * bool(rare[-1])
    return f"{', '.join(places + ['in gaps'] * bool(rare[low:high].any()))}: {rare.mean():.0%} of the range"


def _aligned(rows: list[list[str]]) -> str:
    rows = [[" ".join(cell.split()) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _printable(text: str) -> str:
    """A cell's control codes must not drive the terminal."""
    return "".join(ascii(c)[1:-1] if unicodedata.category(c) == "Cc" and c != "\n" else c for c in text)
