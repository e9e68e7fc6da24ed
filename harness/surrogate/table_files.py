"""The files that the model's commands read and write."""

import math
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Any, BinaryIO

import openpyxl
import pandas as pd
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, Cell, WriteOnlyCell

from harness.data.sources import BUILT_IN
from harness.files import replacing
from harness.reading.files import find_files
from trainables.errors import UserError

XLSX_ROWS, XLSX_COLUMNS, XLSX_TEXT = 1_048_575, 16_384, 32_767


def destination(to: str, *sources: str | None) -> Path:
    """The path that `to` names, if a table can be written there without harm to a source."""
    path = Path(to).expanduser()
    if path.suffix.lower() not in WRITERS or path.is_dir():
        raise UserError(f"to={to} must name a file that ends in {' or '.join(WRITERS)}.")
    read = [file for source in sources if source and source not in BUILT_IN for file in find_files(source)]
    if path.exists() and any(path.samefile(file) for file in read):
        raise UserError(f"to={to} is also read as data, and would be overwritten. Choose another name.")
    return path


def write_table(frame: pd.DataFrame, path: Path) -> None:
    frame = frame.copy(deep=False)
    frame.attrs = {}  # they describe the file that was read
    with replacing(path) as file:
        WRITERS[path.suffix.lower()](frame, file)


def _write_xlsx(frame: pd.DataFrame, file: BinaryIO) -> None:
    if len(frame) > XLSX_ROWS or frame.shape[1] > XLSX_COLUMNS:
        raise UserError(f"A sheet holds {XLSX_ROWS:,} rows of {XLSX_COLUMNS:,} columns. Write .csv or .parquet.")
    for text in map(str, [*frame.columns, *frame.select_dtypes(exclude=["number", "bool"]).to_numpy().flat]):
        if ILLEGAL_CHARACTERS_RE.search(text) or len(text) > XLSX_TEXT:
            raise UserError(f"A sheet cannot hold the text {text[:60]!r}. Write .csv or .parquet.")
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    sheet.append([_cell(sheet, name) for name in frame.columns])
    for row in frame.itertuples(index=False, name=None):
        sheet.append([_cell(sheet, value) for value in row])
    book.save(file)


def _cell(sheet: Any, value: Any) -> Cell | float | datetime | None:
    if pd.isna(value) is True:
        return None
    if (pd.api.types.is_number(value) and math.isfinite(value)) or (isinstance(value, datetime) and not value.tzinfo):
        return value
    cell = WriteOnlyCell(sheet, str(value))
    cell.data_type = "s"  # or text that starts with = would become a formula
    return cell


WRITERS: dict[str, Callable[[pd.DataFrame, BinaryIO], Any]] = {
    ".csv": lambda frame, file: frame.to_csv(file, index=False),
    ".parquet": lambda frame, file: frame.to_parquet(file, index=False),
    ".xlsx": _write_xlsx,
}
