"""A text file as numbered lines, held in Arrow so that a million of them are searched at once."""

import codecs
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import charset_normalizer
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from harness.reading.limits import MAX_LINE_BYTES, MAX_LINES, check_limit
from trainables.errors import UserError

# In order of trust. A table has too few letters for a guess at its language, so `encoding` names any other.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]

Line = tuple[int, str]  # its number, from 1, and its text


@dataclass(frozen=True)
class Lines:
    path: Path
    text: pa.Array
    numbers: np.ndarray

    @property
    def place(self) -> str:
        return f"{self.path}, line"

    @property
    def sizes(self) -> np.ndarray:
        return pc.binary_length(self.text).to_numpy()

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, which: slice | np.ndarray) -> "Lines":
        if isinstance(which, slice):
            return Lines(self.path, self.text[which], self.numbers[which])
        first, count = int(which.argmax()) if len(which) else 0, np.count_nonzero(which)
        if which[first : first + count].all():  # one run of lines needs no copy
            return self[first : first + count]
        return Lines(self.path, self.text.filter(which), self.numbers[which])

    def __iter__(self) -> Iterator[Line]:
        for start in range(0, len(self), 10_000):
            part = slice(start, start + 10_000)
            yield from zip(self.numbers[part].tolist(), self.text[part].to_pylist(), strict=True)

    def match(self, expression: str) -> np.ndarray:
        return matches(self.text, expression)

    def replace(self, expression: str, replacement: str) -> "Lines":
        return Lines(self.path, pc.replace_substring_regex(self.text, expression, replacement), self.numbers)

    def cut_before(self, starts: np.ndarray) -> list["Lines"]:
        """What precedes the first marked line, and then each marked line with what follows it."""
        edges = [0, *np.flatnonzero(starts), len(self)]
        return [self[edges[i] : edges[i + 1]] for i in range(len(edges) - 1)]


def matches(text: pa.Array, expression: str) -> np.ndarray:
    return pc.match_substring_regex(text, expression).fill_null(False).to_numpy(zero_copy_only=False)


def read_lines(path: Path, encoding: str | None) -> Lines:
    """Every line that is not blank."""
    if path.stat().st_size > MAX_LINE_BYTES:
        _check_lines(path)
    text = _decode(path, encoding).lstrip("\ufeff").rstrip("\x1a")
    if text[:1000].count("\0") > 0.4 * len(text[:1000]):
        raise UserError(f"{path} is binary. Export it as CSV, or if it is UTF-16, set data.encoding=utf-16-le.")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    whole = pa.array([text], pa.large_string())
    if "\0" in text:  # fixed-width exports pad cells with NUL; within a cell it is damage, and stays to be reported
        whole = pc.replace_substring_regex(whole, r"\x00+([\s,;\"]|$)", r"\1")
    del text
    split = pc.split_pattern(whole, "\n").flatten()
    lines = Lines(path, split, np.arange(1, len(split) + 1))
    return lines[~lines.match(r"^[\s\pZ,;]*$")]


def ends_in_mid_line(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 4, 0))
        return file.read().rstrip(b"\0")[-1:] not in b'\n\r\x1a \t"'


def _check_lines(path: Path) -> None:
    """Count and measure the lines a piece at a time, before any of the file is kept."""
    feeds = returns = 0
    unfinished = b""
    with path.open("rb") as file:
        while piece := file.read(MAX_LINE_BYTES + 1 - len(unfinished)):
            piece = unfinished + piece
            unfinished = piece[max(piece.rfind(b"\n"), piece.rfind(b"\r")) + 1 :]
            if len(unfinished) > MAX_LINE_BYTES:
                raise UserError(
                    f"{path}, line {max(feeds, returns) + 1} is longer than the limit of {MAX_LINE_BYTES:,} bytes. "
                    "Put each sample on a line of its own."
                )
            codes = np.frombuffer(piece, np.uint8)
            feeds += int(np.count_nonzero(codes == ord("\n")))
            returns += int(np.count_nonzero(codes == ord("\r")))
    check_limit(str(path), max(feeds, returns), MAX_LINES, "lines")


def _decode(path: Path, encoding: str | None) -> str:
    try:
        candidates = [codecs.lookup(encoding).name] if encoding else _ENCODINGS
    except LookupError:
        raise UserError(f"There is no encoding {encoding!r}. Name one such as cp1251, shift_jis or gbk.") from None
    readings = charset_normalizer.from_bytes(
        path.read_bytes(), cp_isolation=candidates, threshold=math.inf, preemptive_behaviour=False
    )
    decoded = next(
        (one for name in candidates for one in readings if name in one.could_be_from_charset), readings.best()
    )
    if decoded is None:
        raise UserError(f"{path} is not {encoding} text. Correct data.encoding, or leave it out.")
    return str(decoded)
