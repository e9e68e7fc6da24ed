"""CSV, TSV and aligned columns, which covers SU2 and the rows of most other solver formats."""

import itertools
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from harness.reading.block import Block
from harness.reading.dialect import (
    SEPARATORS,
    find_separator,
    has_spaced_labels,
    header_readings,
    split,
    without_remark,
    without_remarks,
)
from harness.reading.fixed_width import TOUCHING, part_touching
from harness.reading.grid import add_preamble
from harness.reading.header import HEAD_BYTES, HEAD_ROWS, NoTable, Row, find_header, refuse_a_late_start
from harness.reading.limits import MAX_COLUMNS, MAX_LINE_BYTES, check_limit
from harness.reading.lines import Lines
from harness.reading.numbers import is_number
from harness.reading.rows import read_rows
from harness.reading.sections import Sections
from search_spaces.data import ReadOptions

_COMMENT = r"^\s*(?:[#%!]+|//|```)"
_SPREADSHEET_ERROR = r"^\s*#(?:N/A|[A-Z/0]+[!?]|#+[,;\t])"
RULE = r"^[\s,;|+:]*[-=_]{3}[-=_\s,;|+:]*$|^\s*\*{30,}\s*$"
_BARE_NUMBERS = r"^[-+0-9.,;\seEdD]+$"


def is_comment(lines: Lines) -> np.ndarray:
    comment = lines.match(_COMMENT)
    comment[comment] = ~lines[comment].match(_SPREADSHEET_ERROR)
    return comment


def read(lines: Lines, options: ReadOptions) -> list[Block]:
    lines = _join_quoted(lines[~lines.match(RULE + '|^"?sep=."?$')])
    comment = is_comment(lines)
    comments, plain = lines[comment], lines[~comment]
    first = _first_lines(plain, options.header or 0)
    above = _comments_above(comments, first)
    sample = first[first.numbers >= (options.header or 0)].text.to_pylist()
    separator = SEPARATORS[options.separator] if options.separator else find_separator(sample)
    if separator != " ":
        plain = without_remarks(plain, separator)
    elif has_spaced_labels(sample, above.text.to_pylist()):
        plain, separator = plain.replace(r"^\s+|\s+$", "").replace(r"\s{2,}", "\t"), "\t"
    elif first.match(TOUCHING).any():
        plain = part_touching(plain)
    first = plain[: len(first)]
    head = [_row(line, text, separator, comment=False) for line, text in first]
    head = sorted(head + [_row(line, text, separator, comment=True) for line, text in above], key=lambda row: row.line)
    try:
        header = find_header(head, lines.place, options.header, ragged=separator != " ")
    except NoTable:
        _refuse_a_late_start(plain[len(first) :])
        raise

    start = int(np.searchsorted(plain.numbers, header.data_from))
    preamble, body = plain[:start], plain[start:]
    sections = Sections(body, preamble, header, separator)
    block = read_rows(body[sections.is_row], header.names, separator, options)
    if len(first) >= HEAD_ROWS and len(block.broken) > 1 and (block.lines < min(block.broken)).all():
        # Numbered titles were taken for the table.
        _refuse_a_late_start(plain[len(first) :])
    remarks = [*preamble, *comments[comments.match("[0-9]")], *sections.remarks]
    add_preamble(block, header, head, [(line, text) for line, text in remarks if line not in header.lines], options)
    _note_commented_rows(block, comments[comments.numbers >= header.data_from], separator, len(header.names))
    return sections.zones(block)


def _first_lines(plain: Lines, header: int) -> Lines:
    """Enough to find the table in: forty rows of bare numbers are plenty, and a glob may have thousands of files."""
    skipped = int(np.searchsorted(plain.numbers, header))
    head = plain[: skipped + HEAD_ROWS]
    bare = head.match(_BARE_NUMBERS) & (head.numbers > header)
    enough = min(np.searchsorted(bare.cumsum(), 40), np.searchsorted(head.sizes.cumsum(), HEAD_BYTES) + skipped + 2)
    return head[: int(enough) + 1]


def _comments_above(comments: Lines, first: Lines) -> Lines:
    """Those that stand close enough above one of the first lines to hold its names."""
    if not len(comments):
        return comments
    ends = np.searchsorted(comments.numbers, first.numbers)
    near = comments[np.isin(np.arange(len(comments)), ends[:, None] - np.arange(1, 13))]
    return near[: int(np.searchsorted(near.sizes.cumsum(), HEAD_BYTES)) + 1]


def _refuse_a_late_start(rest: Lines) -> None:
    if (bare := rest.match(_BARE_NUMBERS) & rest.match("[0-9]")).any():
        refuse_a_late_start(rest.place, int(rest.numbers[bare.argmax()]))


def _join_quoted(lines: Lines) -> Lines:
    """A quoted cell may hold line breaks; each becomes a space."""
    quoted = np.flatnonzero(lines.match('"'))
    odd = quoted[pc.count_substring(lines.text.take(quoted), '"').to_numpy() % 2 == 1]
    if len(odd) < 2:
        return lines
    text, keep = lines.text.to_pylist(), np.ones(len(lines), bool)
    for start, end in itertools.pairwise(odd):
        opens = re.search(r'(?:^|[,;\t]) *"(?:[^"]|"")*$', text[start]) and not re.match(_COMMENT, text[start])
        if keep[start] and opens and re.match(r'(?:[^"]|"")*" *(?:[,;\t]|$)', text[end]):
            text[start] = " ".join(text[start : end + 1])
            keep[start + 1 : end + 1] = False
            fix = "Close the quote that opens there."
            check_limit(f"{lines.place} {lines.numbers[start]}", len(text[start]), MAX_LINE_BYTES, "characters", fix)
    return Lines(lines.path, pa.array(text, lines.text.type), lines.numbers)[keep]


def _row(line: int, text: str, separator: str, comment: bool) -> Row:
    bare = re.sub(_COMMENT, "", text).strip() if comment else without_remark(text, separator)
    cells = split(bare, separator)
    if len(cells) > MAX_COLUMNS or (not comment and not re.search(r"[^\d\s.,;+\-eE]", text)):
        return Row(line, cells, comment)
    readings = header_readings(bare, separator)
    if comment or bare != text:
        readings += [split(text, separator)] if not comment or re.match(r"#\s*[,;\t]", text) else [bare.split()]
    return Row(line, cells, comment, readings, aligned=separator == " " and "  " in bare)


def _note_commented_rows(block: Block, comments: Lines, separator: str, width: int) -> None:
    rows = ((line, split(re.sub(_COMMENT, "", text), separator)) for line, text in comments[comments.match("[0-9]")])
    like_rows = [line for line, cells in rows if len(cells) == width and 2 * sum(map(is_number, cells)) >= width]
    if like_rows:
        more = f", as were {len(like_rows) - 1:,} more" if like_rows[1:] else ""
        block.notes.append(f"{block.place} {like_rows[0]} looks like a row but was skipped as a comment{more}.")
