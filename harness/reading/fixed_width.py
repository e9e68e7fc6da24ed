"""Columns of fixed width, where a wide number touches its neighbour and a missing one leaves only blanks."""

import re
from collections import Counter
from dataclasses import dataclass

from harness.reading.lines import Lines
from harness.reading.numbers import is_value

TOUCHING = r"(\.[0-9]{3,}(?:[eEdD][-+][0-9]+)?)(-[0-9]*\.[0-9])"  # with fewer decimals it may be a range: 0.5-1.0


def part_touching(lines: Lines) -> Lines:
    # A match uses up the start of the second number, which may in turn touch a third.
    return lines.replace(TOUCHING, r"\1 \2").replace(TOUCHING, r"\1 \2")


@dataclass(frozen=True)
class Fields:
    ends: tuple[int, ...]  # where each column ends in most of the whole rows
    padded: bool  # the values differ in length, so it is no chance that they end there

    @classmethod
    def of(cls, whole_rows: Lines) -> "Fields":
        spans = [[word.span() for word in re.finditer(r"\S+", text)] for _, text in whole_rows[:50]]
        ends = [tuple(end for _, end in row) for row in spans]
        usual = Counter(ends).most_common(1)[0][0] if ends else ()
        return cls(usual, len({tuple(row) for row, end in zip(spans, ends, strict=True) if end == usual}) > 1)

    def cut(self, text: str, width: int) -> list[str] | None:
        """The cells of a line that has too few words, if its signs or its layout show where each lies."""
        cells = re.sub(r"(?i)(?<=[\d.])(?=-\d*\.|-nan)", " ", text).split()
        if len(cells) == width and all(map(is_value, set(cells) - set(text.split()))):
            return cells
        if len(self.ends) != width or text[self.ends[-1] :].strip():
            return None
        fields = zip((0, *self.ends), self.ends, strict=False)
        cells = [text[start:end].ljust(end - start).lstrip() for start, end in fields]
        return cells if all(map(is_value, cells)) and (self.padded or all(cells)) else None
