"""Text among a table's rows: the headings of further zones, values stated again, and small tables on the side."""

import re

import numpy as np
import pyarrow.compute as pc

from harness.reading.block import Block
from harness.reading.dialect import split
from harness.reading.header import HEAD_ROWS, Header
from harness.reading.lines import Line, Lines
from harness.reading.numbers import is_number, is_value
from harness.reading.stated import FLOW_VARIABLES, stated_values
from trainables.errors import UserError

_ASSIGNMENT = r"^\s*\pL[^=,;\t]{0,40}=\s*[-+.0-9]"


class Sections:
    """The lines under the names, sorted. What is not shown to be something else stays a row, to be judged as one."""

    def __init__(self, body: Lines, preamble: Lines, header: Header, separator: str) -> None:
        self.body, self.header, self.separator, self.width = body, header, separator, len(header.names)
        worded = preamble[preamble.match(r"[^-+0-9.,;\seE]")]
        self.titles = [(line, text) for line, text in worded if line not in header.lines]
        self.header_cells = [split(text, separator) for line, text in worded if line in header.lines]
        self.headings: dict[int, list[Line]] = {0: self.titles}  # by the position in `body` of the rows below
        self.remarks: list[Line] = []  # these may state values for the rows below
        self.side_tables: list[int] = []
        self.is_row = np.ones(len(body), bool)

        repeated = pc.is_in(body.text, worded.text).to_numpy(zero_copy_only=False)
        stray = repeated | ~body.match(_row_start(header.numeric[0], separator))
        for above in np.flatnonzero(repeated[1:] & ~stray[:-1]):  # a title may start with a number: 4412 root
            stray[above] = self._has_words_for_numbers(self._cells(int(above)))
        if header.numeric[0]:
            stray |= body.match(_ASSIGNMENT)
        if stray.any():
            self._sort(np.flatnonzero(stray), repeated)

    def zones(self, block: Block) -> list[Block]:
        """`block` cut at each heading, unless all say the same, as when files were joined end to end."""
        if self.side_tables:
            block.notes.append(
                f"{block.place} {self.side_tables[0]} starts a side table with other columns. Such tables are not read."
            )
        first, *others = ([_tidy(text) for _, text in heading] for heading in self.headings.values())
        first = first[len(first) - min(len(first), max(map(len, others), default=0)) :]  # less the file's own title
        common = set(first).intersection(*others)
        titles = [next((text for text in heading if text not in common), None) for heading in (first, *others)]
        if not any(titles[1:]):
            return [block]
        starts = np.searchsorted(block.lines, np.append(self.body.numbers, np.inf)[list(self.headings)])
        zones = [block.part(slice(*ends)) for ends in zip(starts, [*starts[1:], None], strict=True)]
        for zone, title in zip(zones, titles, strict=True):
            zone.zone = title and re.sub(r"^\w+ # ?\d+ ", "", title)[:80]  # `Surface # 2 Tail` is the tail
        zones[0].broken, zones[0].notes = block.broken, block.notes
        return zones

    def _sort(self, stray: np.ndarray, repeated: np.ndarray) -> None:
        self.spacing = np.diff(self.body.numbers[:50]).min(initial=2)  # some files leave a blank line after each
        self.title_cells = {tuple(split(text, self.separator)) for _, text in self.titles}
        self.title_words = {word for _, text in self.titles for word in _words(text)}
        self.title_starts = {word for _, text in self.titles for word in _words(text)[:1]}
        self.stated_above = {name for _, text in self.titles for name in stated_values(text)}
        self.subtitle: list[int] = []  # a title between the names and the first row
        for gap in np.split(stray, np.flatnonzero(np.diff(stray) > 1) + 1):
            if len(gap) <= HEAD_ROWS or repeated[gap].any():  # or it is too long for a heading
                self._sort_gap(gap.tolist())
        if len(self.headings) > 1:
            self.headings[0] = self.titles + self._take(self.subtitle)

    def _sort_gap(self, gap: list[int]) -> None:
        """Lines in a run, none of which starts as the rows do."""
        names = self.header_cells[:1]
        last_names = max((at for at in gap if [self._cells(at)] == names), default=-1)
        pending: list[int] = []
        for at in gap:
            if not self.is_row[at]:
                continue
            if self._cells(at) in self.header_cells:
                self.is_row[at] = False
                if [self._cells(at)] == names:
                    self.headings[at], pending = self._take(pending), []
            elif side_rows := self._side_table(at):
                self._take([line for line in pending if self._states(line)])
                self.is_row[[*pending, at, *side_rows]] = False
                self.side_tables.append(int(self.body.numbers[at]))
                pending = []
            elif pending or (at < last_names and self._after_blank(at)) or not self._is_bad_row(at):
                pending.append(at)
        if pending:
            self._sort_text(pending)

    def _sort_text(self, text: list[int]) -> None:
        """Lines that lead to no repeat of the names."""
        below = text[-1] + 1
        unknown = [at for at in text if tuple(self._cells(at)) not in self.title_cells and not self._states(at)]
        unknown = [at for at in unknown if not self._is_bad_row(at)]
        self._take([at for at in text if at not in unknown and not self._is_bad_row(at)])
        next_row = self._cells(below)
        if not unknown or len(next_row) < self.width or sum(map(bool, next_row)) < 2:
            return
        if text[0] == 0:
            self.subtitle = unknown
            return
        titled = bool(self.subtitle) or not self.title_words.isdisjoint(_words(self._line(unknown[0])[1]))
        self._refuse_other_names(unknown[-1], titled)
        column, first_row = self.header.numeric[0], int(self.is_row.argmax()) + len(self.subtitle)
        starts_again = next_row[column : column + 1] == self._cells(first_row)[column : column + 1]
        if titled or starts_again or self._after_blank(text[0]):
            opened = max(self.headings)  # a title may stand under the repeated names
            start = below if self.is_row[opened : text[0]].any() else opened
            self.headings.setdefault(start, []).extend(self._take(unknown))

    def _refuse_other_names(self, at: int, titled: bool) -> None:
        cells, names = self._cells(at), set(self.header.names)
        like_names = len(cells) == self.width > 1 and all(cells) and not any(map(is_value, cells))
        if like_names and (names & set(cells) or (self._after_blank(at) and not titled)):
            problem = "names the columns in a new order" if set(cells) == names else "starts a table of other names"
            raise UserError(f"{self.body.place} {self.body.numbers[at]} {problem}. Give each table its own file.")

    def _side_table(self, at: int) -> list[int]:
        """The rows under these names, if each has a label where the table has a number: totals by component."""
        names, rows = self._cells(at), list[int]()
        if len(names) < 2 or not self._after_blank(at) or any(map(is_value, names)) or self._mirrors_a_title(at):
            return rows
        for row in range(at + 1, len(self.body)):
            cells = self._cells(row)
            fits = self._has_words_for_numbers(cells) and len(cells) >= len(names) and is_value(cells[-1])
            if not fits or self._mirrors_a_title(row) or self._states(row) or (rows and self._after_blank(row)):
                break
            rows.append(row)
        after = at + len(rows) + 1
        leads_to_rows = not self._after_blank(after) and not self._has_words_for_numbers(self._cells(after))
        return [] if leads_to_rows else rows  # then they were names and units

    def _is_bad_row(self, at: int) -> bool:
        cells = self._cells(at)
        filled = list(filter(None, cells))
        if tuple(cells) in self.title_cells or self._states(at):
            return False
        if not any(map(str.isalpha, "".join(cells))) or not cells[0]:
            return True
        if self.header.numeric[0]:  # a label and nothing else is a run that failed
            other_names = not set(cells).isdisjoint(self.header.names) and not any(map(is_value, cells))
            return len(cells) >= self.width and not other_names
        if self._mirrors_a_title(at):
            return False
        mostly_values = 2 * sum(map(is_value, filled)) > len(filled)
        failed_run = len(filled) > 1 and len(set(filled)) == 1
        has_labels = len(self.header.numeric) < self.width
        whole = (len(cells) >= self.width and any(map(is_value, filled))) or (has_labels and len(filled) == self.width)
        return mostly_values or failed_run or whole

    def _states(self, at: int) -> bool:
        text, cells = self._line(at)[1], self._cells(at)
        filled, stated = list(filter(None, cells)), stated_values(text)
        short = len(filled) < self.width
        if re.match(r"\s*[^\W\d][^=,;\t]{0,40}=", text):
            return bool(stated) and ("=" in cells or (short and not any(map(is_number, cells))))
        known = {*self.stated_above, *FLOW_VARIABLES}
        return (
            len(" ".join(filled).split()) <= 3
            and not known.isdisjoint(stated)
            and (short or not self.header.numeric[0])
        )

    def _has_words_for_numbers(self, cells: list[str]) -> bool:
        return any(not is_value(cells[i]) for i in self.header.numeric if i < len(cells))

    def _mirrors_a_title(self, at: int) -> bool:
        return not self.title_starts.isdisjoint(_words(self._line(at)[1])[:1])

    def _after_blank(self, at: int) -> bool:
        return at == len(self.body) or (at > 0 and self.body.numbers[at] - self.body.numbers[at - 1] > self.spacing)

    def _take(self, positions: list[int]) -> list[Line]:
        self.is_row[positions] = False
        lines = [self._line(at) for at in positions]
        self.remarks += lines
        return lines

    def _line(self, at: int) -> Line:
        return int(self.body.numbers[at]), self.body.text[at].as_py()

    def _cells(self, at: int) -> list[str]:
        return split(self._line(at)[1], self.separator) if at < len(self.body) else []


def _row_start(labels: int, separator: str) -> str:
    """A row has a number after its labels, or else lacks that one and has others."""
    number = r"""["']?[-+−]?[.,]?[0-9]"""
    if separator == " ":
        return rf'^\s*(?:(?:"[^"]*"|\S+)\s+){{{min(labels, 100)}}}(?:{number}|(?i:[-+]?nan)\b)'
    label, missing = rf'(?: *"[^"]*" *|[^\{separator}]*)\{separator}', rf"(?i:[-+]?nan|n/?a|) *\{separator}"
    return rf"^(?:{label}){{{min(labels, 100)}}}\s*(?:{number}|{missing}.*[0-9])"


def _tidy(text: str) -> str:
    return " ".join(text.split()).strip(" ,;")


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W\d_]{2,}", text[:200].lower())
