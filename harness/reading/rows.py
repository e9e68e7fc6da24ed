"""Lines as rows of cells, split all at once."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from harness.reading.block import Block
from harness.reading.dialect import split, without_remark
from harness.reading.fixed_width import Fields
from harness.reading.grid import block_of
from harness.reading.header import HEAD_ROWS
from harness.reading.limits import MAX_BROKEN_LINES, MAX_COLUMNS, MAX_IMPLIED_CELLS, check_limit
from harness.reading.lines import Lines, matches
from search_spaces.data import ReadOptions
from trainables.errors import UserError

_TEXT = pa.large_string()


def read_rows(body: Lines, names: list[str], separator: str, options: ReadOptions) -> Block:
    """One row a line. A line with too few or too many cells is broken: there is no telling which one is astray."""
    check_limit(str(body.path), len(names), MAX_COLUMNS, "columns")
    columns, fits = _split_all(body, separator, len(names))
    lines, broken, mended = body.numbers[fits], {}, {}
    wordy = [False] * len(names)  # remarks at the end of a row may be left off
    if not fits.all() and separator != " ":
        wordy = [not matches(column, r"^\s*[-+.0-9]").any() for column in columns]
    fields = Fields.of(body[fits]) if separator == " " and not fits.all() else None
    for line, text in body[~fits]:
        bare = without_remark(text, separator)
        cells = split(bare, separator)
        if fields and len(cells) < len(names):
            cells = fields.cut(bare, len(names)) or cells
        if any(cells[len(names) :]) or not all(wordy[len(cells) :]):
            values = "1 value" if len(cells) == 1 else f"{len(cells)} values"
            broken[line] = f"has {values} for {len(names)} columns ({text[:60]!r})"
            if len(cells) < len(names):
                broken[line] += f", so none for {names[-1]!r}"
            if len(broken) > MAX_BROKEN_LINES:
                raise UserError(
                    f"{body.place} {min(broken)} {broken[min(broken)]}, and such lines pass the limit of "
                    f"{MAX_BROKEN_LINES:,}. If the names are on another line, set data.header."
                )
        else:
            mended[line] = cells[: len(names)] + [""] * (len(names) - len(cells))
            check_limit(str(body.path), len(mended) * len(names), MAX_IMPLIED_CELLS, "cells or more on uneven lines")
    if mended:
        lines = np.concatenate([lines, list(mended)])
        order = np.argsort(lines)
        extra = [pa.array([cells[i] for cells in mended.values()], _TEXT) for i in range(len(names))]
        columns = [pa.concat_arrays(pair).take(order) for pair in zip(columns, extra, strict=True)]
        lines = lines[order]
    block = block_of(names, columns, lines, body.place, options)
    block.broken |= broken
    return block


def _split_all(body: Lines, separator: str, width: int) -> tuple[list[pa.Array], np.ndarray]:
    """The columns of the lines that plainly have `width` cells, and which lines those are."""
    if separator == " ":
        words = pc.utf8_split_whitespace(pc.utf8_trim_whitespace(body.text))
        fits = (pc.list_value_length(words).to_numpy() == width) & ~body.match(r"[\"']|\s[#!]")
        words = words if fits.all() else words.filter(fits)
        return [pc.list_element(words, i) for i in range(width)], fits
    if body.match(' "').any():
        body = body.replace(rf'(^|\{separator}) +"', r'\1"')
    if len(body) and body[:HEAD_ROWS].match(rf"\{separator} *$").all():  # a separator ends each line
        width, surplus = max(width, len(split(body.text[0].as_py(), separator))), width
        check_limit(f"{body.place} {body.numbers[0]}", width - 1, MAX_COLUMNS, "columns")
        columns, fits = _parse(body, separator, width)
        empty = np.logical_and.reduce([matches(column, r"^\s*$") for column in columns[surplus:]] + [fits[fits]])
        fits[fits] = empty
        return [column.filter(empty) for column in columns[:surplus]], fits
    return _parse(body, separator, width)


def _parse(body: Lines, separator: str, width: int) -> tuple[list[pa.Array], np.ndarray]:
    fits, names = np.ones(len(body), bool), [str(i) for i in range(width)]
    if not len(body):
        return [pa.array([], _TEXT)] * width, fits

    def set_aside(row: csv.InvalidRow) -> str:
        fits[row.number - 1] = False
        return "skip"

    content = pc.binary_join(pa.LargeListArray.from_arrays([0, len(body)], body.text), pa.scalar("\n", _TEXT))
    longest = pc.max(pc.binary_length(body.text)).as_py()
    table = csv.read_csv(
        pa.BufferReader(content[0].as_buffer()),
        csv.ReadOptions(column_names=names, use_threads=False, block_size=max(1 << 22, 2 * longest)),
        csv.ParseOptions(delimiter=separator, invalid_row_handler=set_aside, newlines_in_values=True),
        csv.ConvertOptions(column_types=dict.fromkeys(names, _TEXT), check_utf8=False),
    )
    if table.num_rows != fits.sum():
        odd = pc.count_substring(body.text, '"').to_numpy() % 2
        raise UserError(f"{body.place} {body.numbers[odd.argmax()]} opens a quote that it does not close. Close it.")
    chunked = table.columns
    del table, content  # so that each column's copy reuses the memory of the one before
    return [chunked.pop(0).combine_chunks() for _ in names], fits
