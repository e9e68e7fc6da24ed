"""CSV, TSV and aligned columns, which covers SU2 and the rows of most other solver formats."""

import itertools
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from harness.reading.block import Block
from harness.reading.dialect import SEPARATORS, find_separator, has_spaced_labels, header_readings, split
from harness.reading.grid import add_preamble, block_of
from harness.reading.header import HEAD_ROWS, Row, find_header
from harness.reading.lines import Lines, matches
from harness.reading.numbers import is_number
from harness.reading.stated import stated_values
from search_spaces.data import ReadOptions
from trainables.errors import UserError

_COMMENT = r"^\s*(?:[#%!]+|//|```)"
_SPREADSHEET_ERROR = r"^\s*#(?:N/A|[A-Z/0]+[!?]|#+[,;\t])"
_RULE = r"^[\s,;|+:]*[-=_]{3}[-=_\s,;|+:]*$"
_TEXT = pa.large_string()


def is_comment(lines: Lines) -> np.ndarray:
    comment = lines.match(_COMMENT)
    comment[comment] = ~lines[comment].match(_SPREADSHEET_ERROR)
    return comment


def read(lines: Lines, options: ReadOptions) -> list[Block]:
    lines = _join_quoted(lines[~lines.match(_RULE + '|^"?sep=."?$')])
    comment = is_comment(lines)
    comments, plain = lines[comment], lines[~comment]
    first = _first_lines(plain, options.header or 0)
    separator = SEPARATORS[options.separator] if options.separator else find_separator([text for _, text in first])
    if separator == " " and has_spaced_labels([text for _, text in first]):
        plain, separator = plain.replace(r"^\s+|\s+$", "").replace(r"\s{2,}", "\t"), "\t"
        first = list(plain[: len(first)])
    above = comments[comments.numbers < (first[-1][0] if first else 0)][: HEAD_ROWS * 25]
    head = [_row(line, text, separator, comment=False) for line, text in first]
    head = sorted(head + [_row(line, text, separator, comment=True) for line, text in above], key=lambda row: row.line)
    header = find_header(head, lines.place, options.header, ragged=separator != " ")

    start = int(np.searchsorted(plain.numbers, header.data_from))
    preamble, body = list(plain[:start]), plain[start:]
    # Files joined end to end repeat their titles and names.
    titles = plain[:start][plain[:start].match(r"[^-+0-9.,;\seE]")]
    repeated = pc.is_in(body.text, titles.text).to_numpy(zero_copy_only=False)
    statement = body.match(r"^\s*\pL[^=,;\t]{0,40}=\s*[-+.0-9]")
    statement[statement] = [_only_states(text, separator, len(header.names)) for _, text in body[statement]]
    aside = repeated | statement
    block = read_rows(body[~aside], header.names, separator, options)
    remarks = [*preamble, *comments, *body[aside]]
    add_preamble(block, header, head, [(line, text) for line, text in remarks if line not in header.lines], options)
    _note_commented_rows(block, comments[comments.numbers >= header.data_from], separator, len(header.names))
    return [block]


def _first_lines(plain: Lines, header: int) -> list[tuple[int, str]]:
    """Enough to find the table in: forty rows of bare numbers are plenty, and a glob may have thousands of files."""
    head = plain[: int(np.searchsorted(plain.numbers, header)) + HEAD_ROWS]
    bare = head.match(r"^[-+0-9.,;\seEdD]+$") & (head.numbers > header)
    return list(head[: int(np.searchsorted(bare.cumsum(), 40)) + 1])


def read_rows(body: Lines, names: list[str], separator: str, options: ReadOptions) -> Block:
    """One row a line. A line with too few or too many cells is broken: there is no telling which one is astray."""
    columns, fits = _split_all(body, separator, len(names))
    lines, broken, mended = body.numbers[fits], {}, {}
    wordy = [False] * len(names)  # remarks at the end of a row may be left off
    if not fits.all() and separator != " ":
        wordy = [not matches(column, r"^\s*[-+.0-9]").any() for column in columns]
    for line, text in body[~fits]:
        cells = split(_without_remark(text, separator), separator)
        if any(cells[len(names) :]) or not all(wordy[len(cells) :]):
            broken[line] = f"has {len(cells)} value{'s' * (len(cells) != 1)} for {len(names)} columns ({text[:60]!r})"
            if len(cells) < len(names):
                broken[line] += f", so none for {names[-1]!r}"
        else:
            mended[line] = cells + [""] * (len(names) - len(cells))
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
    return Lines(lines.path, pa.array(text, _TEXT), lines.numbers)[keep]


def _row(line: int, text: str, separator: str, comment: bool) -> Row:
    bare = re.sub(_COMMENT, "", text).strip() if comment else _without_remark(text, separator)
    if not comment and not re.search(r"[^\d\s.,;+\-eE]", text):
        return Row(line, split(bare, separator))
    readings = header_readings(bare, separator)
    if comment or bare != text:
        readings += [split(text, separator)] if not comment or re.match(r"#\s*[,;\t]", text) else [bare.split()]
    return Row(line, split(bare, separator), comment, readings, aligned=separator == " " and "  " in bare)


def _without_remark(text: str, separator: str) -> str:
    return re.sub(r"(?<=[\d.])\s+[#!].*", "", text) if separator == " " else text


def _only_states(text: str, separator: str, width: int) -> bool:
    cells = split(text, separator)
    too_short = sum(map(bool, cells)) < width and not any(map(is_number, cells))
    return bool(stated_values(text)) and ("=" in cells or too_short)


def _note_commented_rows(block: Block, comments: Lines, separator: str, width: int) -> None:
    rows = [(line, split(re.sub(_COMMENT, "", text), separator)) for line, text in comments]
    like_rows = [line for line, cells in rows if len(cells) == width and 2 * sum(map(is_number, cells)) >= width]
    if like_rows:
        more = f", as were {len(like_rows) - 1:,} more" if like_rows[1:] else ""
        block.notes.append(f"{block.place} {like_rows[0]} looks like a row but was skipped as a comment{more}.")
