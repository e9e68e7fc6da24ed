"""Where a table starts among titles, comments and units, and what its columns are called."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import NoReturn

from harness.reading.block import distinct_names
from harness.reading.columns import UNIT
from harness.reading.limits import MAX_COLUMNS, check_limit
from harness.reading.numbers import MISSING, is_number
from trainables.errors import UserError

HEAD_ROWS = 400  # how many rows, comments aside, are searched for the start of the table
HEAD_BYTES = 500_000  # and how much text: split into cells, it takes many times its size


class NoTable(UserError):
    """A file or a sheet without rows of numbers."""


@dataclass(frozen=True)
class Row:
    line: int
    cells: list[str]
    comment: bool = False
    readings: list[list[str]] = field(default_factory=list)  # other ways to split it, were it the header
    aligned: bool = False  # padded into columns, as names are and titles are not


@dataclass(frozen=True)
class Header:
    names: list[str]
    lines: list[int]  # those of the names and their units; none if the columns have no names
    data_from: int
    numeric: tuple[int, ...]  # the positions at which a typical row has numbers


def find_header(rows: list[Row], place: str, line: int | None, ragged: bool = True) -> Header:
    """`line` is the user's word on where the names are. Unless `ragged`, every name must have a value under it."""
    candidates = [row for row in rows if not row.comment and row.line > (line or 0) and "=" not in row.cells]
    patterns = Counter(map(_numeric_columns, candidates))
    numeric = max(patterns, key=lambda pattern: patterns[pattern] * len(pattern) ** 2, default=())
    if not numeric:
        raise NoTable(f"{place.rpartition(', ')[0]} holds no rows of numbers. Check that the export finished.")
    typical = [row for row in candidates if _numeric_columns(row) == numeric]
    width = Counter(len(_trimmed(row.cells)) for row in typical).most_common(1)[0][0]
    check_limit(f"{place} {typical[0].line}", width, MAX_COLUMNS, "columns", "Put each sample on a row of its own.")
    above = [row for row in rows if row.line < typical[0].line]

    def names_in(row: Row) -> list[str] | None:
        readings = [_trimmed(cells) for cells in (row.cells, *row.readings)]
        fitting = [cells for cells in readings if len(cells) == width]
        if ragged and not row.comment and len(readings[0]) > numeric[-1]:
            fitting.append(readings[0])
        if not ragged and row.line != line and _is_sentence(row):
            return None
        return next((cells for cells in fitting if row.line == line or _could_name(cells, numeric)), None)

    if line:
        named = [(row, names_in(row) or row.cells) for row in above if row.line == line]
        if not named:
            raise UserError(f"{place} {line} is empty, so it cannot hold the names. Correct data.header.")
    else:
        named = [(row, names) for row in above if line is None and (names := names_in(row))]
        last_comments = [row.line for row in above if row.comment and re.search(r"\w", "".join(row.cells))][-2:]
        commented = [(row, names) for row, names in named if row.line in last_comments]
        plain = [(row, names) for row, names in named if not row.comment]
        under_a_title = (
            plain and commented and commented[-1] == named[-1] and named[-1][0].aligned > plain[-1][0].aligned
        )
        named = commented if under_a_title or not plain else plain
    if not named:
        return _without_names(above, typical, numeric, width, place, sure=line == 0, ragged=ragged)
    return _with_names(named, above, numeric, width, ragged)


def refuse_a_late_start(place: str, line: int) -> NoReturn:
    raise UserError(
        f"{place} {line} holds numbers, but a table must start within the limit of {HEAD_ROWS} lines and "
        f"{HEAD_BYTES:,} bytes. Set data.header to the number of the line that holds the names."
    )


def _with_names(
    named: list[tuple[Row, list[str]]], above: list[Row], numeric: tuple[int, ...], width: int, ragged: bool
) -> Header:
    if len(named) > 1 and _are_units(named[-1][1]) and not _are_units(named[-2][1]):
        named = named[:-1]
    row, names = next(first for first in named if first[1] == named[-1][1])  # each zone may repeat them
    names, lines = names + [""] * (width - len(names)), [row.line]
    position = above.index(row)
    if ragged and position and len(set(filter(None, names))) < len(list(filter(None, names))):
        names = _under_groups(names, above[position - 1].cells)
    for below in above[position + 1 : position + 2]:
        if _are_units(below.cells) and len(_trimmed(below.cells)) <= len(names):
            units = [unit.strip("()[] ") for unit in below.cells] + [""] * len(names)
            if len(below.cells) >= width or not below.readings:  # or there is no telling whose unit is whose
                names = [f"{n} ({u})" if n and u.strip("-1") else n for n, u in zip(names, units, strict=False)]
            lines.append(below.line)
    return Header(distinct_names(names), lines, lines[-1] + 1, numeric)


def _without_names(
    above: list[Row], typical: list[Row], numeric: tuple[int, ...], width: int, place: str, sure: bool, ragged: bool
) -> Header:
    plain = [row for row in above if not row.comment]
    last = _trimmed(plain[-1].cells) if plain else []
    wordy = len(last) > 1 and not any(map(is_number, last)) and not all(re.match(MISSING, cell) for cell in last)
    if wordy and ragged and not sure:
        raise UserError(
            f"{place} {plain[-1].line} has {len(last)} names, but line {typical[0].line} has {width} values. "
            "Name every column, or set data.header=0 if that line is a title."
        )
    first = next((row for row in plain if _could_be_data(row, numeric, width, ragged)), typical[0])
    counting = [str(i) for i in range(width)]
    counts = width > 2 and _trimmed(first.cells) in (counting, ["", *counting[:-1]])  # as pandas names an array
    if counts and not sure and any("." in cell for row in typical[:3] for cell in row.cells[1:2]):
        raise UserError(
            f"{place} {first.line} counts 0, 1, 2, so it may hold names or values. "
            f"Set data.header={first.line} for names, or data.header=0 for values."
        )
    return Header(distinct_names([""] * width), [], first.line, numeric)


def _numeric_columns(row: Row) -> tuple[int, ...]:
    return tuple(i for i, cell in enumerate(row.cells) if is_number(cell))


def _trimmed(cells: list[str]) -> list[str]:
    return cells[: max((i + 1 for i, cell in enumerate(cells) if cell), default=0)]


def _could_name(cells: list[str], numeric: tuple[int, ...]) -> bool:
    over_numbers = [cells[i] for i in numeric if i or cells[0] or len(numeric) == 1]  # pandas leaves its index unnamed
    words = [cell for cell in over_numbers if not is_number(cell) and not re.match(MISSING, cell)]
    words = [word for word in words if not re.fullmatch(r"[-=_*:]+|#[A-Z/0]+[!?]|=", word)]
    failed_run = len(words) > 1 and len(set(words)) == 1
    return 2 * len(words) > len(over_numbers) and not failed_run and not any(cell.endswith("=") for cell in cells)


def _is_sentence(row: Row) -> bool:
    """Such as `0.0071  Minimum CD value` or `NACA 0012 at Re 3e6`, whose words may be as many as the columns."""
    numbers = [is_number(cell) for cell in row.cells]
    return any(numbers[:1]) or (any(numbers) and not row.aligned)


def _could_be_data(row: Row, numeric: tuple[int, ...], width: int, ragged: bool) -> bool:
    cells = _trimmed(row.cells)
    values = [i for i, cell in enumerate(cells) if is_number(cell) or re.match(MISSING, cell)]
    words = len(cells) - len(values) - (width - len(numeric))  # beyond the labels
    fits = len(cells) == width and "=" not in cells and bool({*values} & {*numeric})
    return len(values) == len(cells) or (fits and (ragged or words <= len(values)))


def _are_units(cells: list[str]) -> bool:
    filled = [cell for cell in cells if cell and cell != "1"]
    units = [cell for cell in filled if UNIT.fullmatch(cell) or re.fullmatch(r"\[.*\]|\(.*\)|(?i:units?)", cell)]
    return bool(units) and 2 * len(units) >= len(filled) and not any(map(is_number, filled))


def _under_groups(names: list[str], groups: list[str]) -> list[str]:
    """`CL, CD, CL, CD` under `wing, , tail, ` gives `wing CL, wing CD, tail CL, tail CD`."""
    if sum(map(bool, groups)) < 2 or "=" in "".join(groups) or len(_trimmed(groups)) > len(names):
        return names
    joined, group = [], ""
    for name, above in zip(names, groups + [""] * len(names), strict=False):
        group = above or group
        joined.append(f"{group} {name}" if names.count(name) > 1 else name)
    return joined
