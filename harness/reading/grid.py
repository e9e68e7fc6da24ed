"""From the cells under a header to a block: the last step for text and workbooks alike."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from harness.reading.block import Block, unnamed
from harness.reading.header import Header, Row
from harness.reading.numbers import is_number, typed_frame
from harness.reading.stated import apply_remarks
from search_spaces.data import ReadOptions
from trainables.errors import UserError

_SUMMARY = re.compile(r"(?:grand |sub)?(?:totals?|sum|summe|average|avg|mean|std\.? ?dev)[.:]?", re.IGNORECASE)


def block_of(names: list[str], columns: list[pa.Array], lines: np.ndarray, place: str, options: ReadOptions) -> Block:
    """Uses `columns` up, which frees their memory one by one."""
    cells = {name: pc.utf8_trim_whitespace(columns.pop(0)) for name in names}
    summaries = _summary_rows(list(cells.values()))
    broken = {int(lines[row]): f"is a summary ({label!r}), not a sample" for row, label in summaries.items()}
    keep = np.zeros(len(lines), bool)
    for position, name in enumerate(names):
        filled = pc.not_equal(cells[name], "").to_numpy(zero_copy_only=False)
        keep |= filled
        if name == unnamed(position) and not filled.any():
            del cells[name]
    keep[[*summaries, *_repeated_headers(cells, lines, place)]] = False
    if not keep.all():
        cells, lines = {name: column.filter(keep) for name, column in cells.items()}, lines[keep]
    return Block(typed_frame(cells, lines, place, options.decimal), lines, place, broken=broken)


def add_preamble(
    block: Block, header: Header, head: list[Row], remarks: list[tuple[int, str]], options: ReadOptions
) -> None:
    """Take stated values from the text around the rows, and own up to what was read as a title."""
    apply_remarks(block, remarks)
    titles = [row for row in head if row.line < min([header.data_from, *header.lines]) and not row.comment]
    rows_of_numbers = [row for row in titles if 2 * sum(map(is_number, row.cells)) > sum(map(bool, row.cells)) > 1]
    if options.header is not None:
        return
    if len(rows_of_numbers) > 1 and header.lines:
        why = f"is above the names on line {header.lines[0]} (data.header can confirm or move them), yet holds numbers"
        block.broken |= {row.line: why for row in rows_of_numbers}
    elif rows_of_numbers and header.lines:
        block.notes.append(
            f"{block.place} {rows_of_numbers[0].line} holds numbers but was not read: it is above the names on line "
            f"{header.lines[0]}. If the names are elsewhere, set data.header."
        )
    elif titles and not header.lines:
        block.notes.append(
            f"{block.place} {titles[-1].line} was read as a title, since it does not give one name a column. "
            "Name the columns with data.names=[...]."
        )


def _repeated_headers(cells: dict[str, pa.Array], lines: np.ndarray, place: str) -> list[int]:
    if not cells:
        return []
    first = next(iter(cells.values()))
    words = [name for name in cells if not is_number(name)]
    repeats = []
    for row in np.flatnonzero(pc.is_in(first, pa.array(words, first.type)).to_numpy(zero_copy_only=False))[:10_000]:
        found = [column[int(row)].as_py() for column in cells.values()]
        if found == list(cells):
            repeats.append(int(row))
        elif set(found) == set(cells):
            raise UserError(f"{place} {lines[row]} names the columns in a new order. Give each table its own file.")
    return repeats


def _summary_rows(columns: list[pa.Array]) -> dict[int, str]:
    """Rows at the foot whose first filled cell says `Total` or the like, unlike any cell above it."""
    found = {}
    for row in range(len(columns[0]) - 1, max(len(columns[0]) - 5, 0), -1):
        column = next((column for column in columns if column[row].as_py()), columns[0])
        label = column[row].as_py()
        if _SUMMARY.fullmatch(label) and pc.index(column, label).as_py() == row:
            found[row] = label
        elif label:
            break
    return found
