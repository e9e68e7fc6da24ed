"""Excel workbooks (xlsx), with each formula's last computed value."""

import re
import warnings
import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import openpyxl
import pyarrow as pa

from harness.reading.block import Block, distinct_names, unnamed
from harness.reading.columns import normalised
from harness.reading.grid import add_preamble, block_of
from harness.reading.header import HEAD_ROWS, NoTable, Row, find_header, refuse_a_late_start
from harness.reading.limits import MAX_COLUMNS, MAX_IMPLIED_CELLS, MAX_WORKBOOK_BYTES, check_limit
from harness.reading.numbers import AMBIGUOUS, is_number
from harness.reading.stated import stated_values
from search_spaces.data import ReadOptions
from trainables.errors import UserError, suggest


def read(path: Path, options: ReadOptions) -> list[Block]:
    blocks = []
    for title, rows in _load(path, options.sheet).items():
        try:
            block = _read_sheet(rows, f"{path}, sheet {title!r}, row", options)
        except NoTable:
            continue
        block.zone = title
        block.stated |= stated_values(title)
        blocks.append(block)
    if options.sheet is None:  # a sheet of notes may hold a number or two, but is no table
        blocks = [block for block in blocks if block.frame.select_dtypes("number").size > 3] or blocks
    if len(blocks) > 1 and options.sheet != "*":
        raise UserError(
            f"{path} has tables on the sheets {', '.join(repr(block.zone) for block in blocks)}. "
            "Choose one with data.sheet=NAME, or read them all with 'data.sheet=*'."
        )
    return blocks


def _load(path: Path, wanted: str | None) -> dict[str, list[Row]]:
    try:
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        check_limit(f"{path}, unpacked,", unpacked, MAX_WORKBOOK_BYTES, "bytes", "Save the table as CSV or Parquet.")
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):  # of styles, which do not matter
            sheets = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
            chosen = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
            if wanted not in (None, "*"):
                chosen = [sheet for sheet in sheets if normalised(sheet.title) == normalised(wanted)]
            if wanted and not chosen:
                raise UserError(f"{path} has no sheet {wanted!r}. {suggest(wanted, [s.title for s in sheets])}")
            return {sheet.title: list(_rows(sheet, path)) for sheet in chosen}
    except UserError:
        raise
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, SyntaxError, OSError) as error:
        raise UserError(f"{path} is no readable xlsx workbook ({error}). Save it as xlsx or CSV.") from None


def _rows(sheet: Any, path: Path) -> Iterable[Row]:
    sheet.reset_dimensions()  # some programs state a wrong size, which would cut rows off
    cells = characters = 0
    for line, values in enumerate(sheet.iter_rows(values_only=True), 1):
        cells += len(values)
        check_limit(str(path), cells, MAX_IMPLIED_CELLS, "cells or more", "Save the table as CSV or Parquet.")
        if any(row := [_text(value) for value in values]):
            characters += sum(map(len, row))  # a workbook stores a text once, however many cells show it
            check_limit(str(path), characters, MAX_WORKBOOK_BYTES, "characters or more")
            yield Row(line, row, comment=row[0].startswith("# ") and not any(row[1:]))


def _text(value: Any) -> str:
    text = "" if value is None else str(value).strip()
    return text + "0" if isinstance(value, float) and re.match(AMBIGUOUS, text) else text  # a stored number is certain


def _read_sheet(rows: list[Row], place: str, options: ReadOptions) -> Block:
    margin = min((next(i for i, cell in enumerate(row.cells) if cell) for row in rows), default=0)
    rows = [Row(row.line, row.cells[margin:], row.comment) for row in rows]
    head = rows[: sum(row.line < (options.header or 0) for row in rows) + HEAD_ROWS]
    try:
        header = find_header(head, place, options.header)
    except NoTable:
        if late := next((row for row in rows[len(head) :] if sum(map(is_number, row.cells)) > 1), None):
            refuse_a_late_start(place, late.line)
        raise
    body = [row for row in rows if row.line >= header.data_from and not row.comment]
    width = max(len(header.names), *(len(row.cells) for row in body))
    check_limit(place.removesuffix(", row"), width, MAX_COLUMNS, "columns")
    check_limit(place.removesuffix(", row"), width * len(body), MAX_IMPLIED_CELLS, "cells")
    names = distinct_names(header.names + [unnamed(i) for i in range(len(header.names), width)])
    columns = [pa.array([row.cells[i] if i < len(row.cells) else "" for row in body]) for i in range(width)]
    block = block_of(names, columns, np.array([row.line for row in body]), place, options)
    around = [row for row in rows if (row.comment or row.line < header.data_from) and row.line not in header.lines]
    add_preamble(block, header, head, [(row.line, " ".join(row.cells)) for row in around], options)
    return block
