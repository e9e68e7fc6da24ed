"""Many files and zones as one table, with what sets them apart as columns."""

from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from harness.reading.aviary import split_role
from harness.reading.block import Block, StatedValues
from harness.reading.columns import normalised
from harness.reading.files import find_files, is_pattern, short_names
from harness.reading.formats import read_file
from harness.reading.header import NoTable
from harness.reading.history import last_rows, without_superseded
from harness.reading.limits import check_size
from harness.reading.numbers import typed_frame
from harness.reading.origin import FILE, ZONE, Origin, spans_of
from harness.reading.stated import has_column
from search_spaces.data import ReadOptions
from trainables.errors import UserError


def read_collection(source: str, options: ReadOptions) -> tuple[pd.DataFrame, Origin]:
    found, origin = find_files(source), Origin()
    files = {path: blocks for path in found if (blocks := _usable_blocks(path, options, origin, len(found) > 1))}
    if not files:
        raise UserError(f"{source} holds no usable rows. {' '.join(origin.notes[:1])}")
    if options.last_row:
        files = without_superseded(files, origin)
    blocks = [block for in_file in files.values() for block in in_file]
    _align_names(blocks, origin)
    stated = _stated_columns(blocks, origin)
    rows = [len(block.lines) for block in blocks]
    check_size(source, sum(rows), len(set(stated).union(*(block.frame.columns for block in blocks))))
    frame = pd.concat([block.frame for block in blocks], ignore_index=True) if blocks[1:] else blocks[0].frame
    for name, values in stated.items():
        column = pd.Series(values).repeat(rows).reset_index(drop=True)
        frame[name] = frame[name].fillna(column) if name in frame else column

    rows_of_file = [sum(len(block.lines) for block in in_file) for in_file in files.values()]
    for name, column in _path_values([found[path] for path in files], source).items():
        _add(frame, str(name), column.repeat(rows_of_file), origin)
    if any(len(in_file) > 1 for in_file in files.values()):
        titles = [title for in_file in files.values() for title in _titles(in_file)]
        _add(frame, ZONE, pd.Series(titles).repeat(rows), origin)
        origin.labels.append(ZONE)
    if is_pattern(source):
        _add(frame, FILE, pd.Series(short_names(list(files))).repeat(rows_of_file), origin)
        origin.labels.append(FILE)
    origin.rows, origin.spans = len(frame), spans_of(blocks)
    return frame, origin


def _usable_blocks(path: Path, options: ReadOptions, origin: Origin, one_of_many: bool) -> list[Block]:
    try:
        blocks = read_file(path, options)
        for block in blocks:
            _refuse_or_drop_broken(block, options)
            origin.notes += block.notes
        if not (blocks := [block for block in blocks if block.frame.size]):
            raise NoTable(f"{path} holds no rows of numbers. Check that the export finished.")
    except NoTable as error:
        if not one_of_many:
            raise
        if not options.drop_bad_rows:
            raise UserError(f"{error} To go on without such files, set data.drop_bad_rows=true.") from None
        origin.notes.append(f"{path} was left out: it holds no rows of numbers.")
        return []
    return [last_rows(block) for block in blocks] if options.last_row else blocks


def _refuse_or_drop_broken(block: Block, options: ReadOptions) -> None:
    if not block.broken:
        return
    first, others = min(block.broken), len(block.broken) - 1
    problem = f"{block.place} {first} {block.broken[first]}."
    if others:
        problem += f" {others:,} more are no proper rows."
    if options.paired_with:
        raise UserError(f"{problem} Correct it: dropping a line would misalign the paired files.")
    if not options.drop_bad_rows:
        raise UserError(f"{problem} Correct it, or leave such lines out with data.drop_bad_rows=true.")
    block.notes.append(f"Dropped {others + 1:,} {'lines' if others else 'line'}: {problem}")


def _align_names(blocks: list[Block], origin: Origin) -> None:
    """Spell each column as the first file to have it does, and collect the roles that files mark."""
    spelled: dict[str, str] = {}
    for block in blocks:
        marked = [split_role(column) for column in block.frame.columns]
        if len({name for name, _ in marked}) < len(marked):
            marked = [(column, role) for column, (_, role) in zip(block.frame.columns, marked, strict=True)]
        keys = [normalised(name).replace("_", " ") for name, _ in marked]
        counts = Counter(keys)  # Cl and CL may be two columns
        names = [spelled.setdefault(k, n) if counts[k] == 1 else n for k, (n, _) in zip(keys, marked, strict=True)]
        block.frame.columns = pd.Index(names)
        for name, (_, role) in zip(names, marked, strict=True):
            known = origin.inputs if role == "input" else origin.outputs
            known += [name] if role and name not in known else []
    everywhere = dict.fromkeys(name for block in blocks for name in block.frame.columns)
    for block in blocks:
        has = {*block.frame, *block.stated, *block.settings}
        if lacking := [name for name in everywhere if name not in has]:
            origin.notes.append(f"{block.place.rpartition(', ')[0]} lacks {', '.join(map(repr, lacking))}.")
            break


def _stated_columns(blocks: list[Block], origin: Origin) -> dict[str, list[float | str]]:
    stated: list[StatedValues] = [block.fallbacks | block.settings | block.stated for block in blocks]
    always = {name for block in blocks for name in block.stated}
    columns = {}
    names = dict.fromkeys(name for block in blocks for name in block.settings | block.stated)
    check_size(blocks[0].place.rpartition(", ")[0], len(blocks), len(names))
    for name in names:
        values = [of_block.get(name, np.nan) for of_block in stated]
        if all(has_column(block.frame, name) for block in blocks):
            continue
        if name in always or len(set(values)) > 1:
            columns[name] = values
        else:
            origin.settings[name] = values[0]
    return columns


def _path_values(values: list[dict[str, str]], source: str) -> pd.DataFrame:
    cells = {name: pa.array([of_file[name] for of_file in values]) for name in values[0]}
    return typed_frame(cells, np.arange(1, len(values) + 1), f"{source}, file", None)


def _titles(blocks: list[Block]) -> list[str]:
    counts = Counter(block.zone for block in blocks)
    return [
        block.zone if block.zone and counts[block.zone] == 1 else f"{block.zone or ZONE} {number}"
        for number, block in enumerate(blocks, 1)
    ]


def _add(frame: pd.DataFrame, name: str, values: pd.Series, origin: Origin) -> None:
    """The new column gets its name: a path's Mach is the free stream's, while SU2's column of that name is local."""
    values = values.reset_index(drop=True)
    for twin in [column for column in frame.columns if normalised(column) == normalised(name)]:
        if (frame[twin].to_numpy() == values.to_numpy()).all():
            del frame[twin]
        else:
            frame.columns = pd.Index([f"{twin} (in file)" if column == twin else column for column in frame.columns])
            origin.notes.append(f"The files have a {twin!r} of their own, with other values. It is '{twin} (in file)'.")
    frame[name] = values
