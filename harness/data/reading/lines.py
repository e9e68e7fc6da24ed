"""A text file as numbered lines, held in Arrow so that a million of them are searched at once."""

import codecs
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import charset_normalizer
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trainables.errors import UserError

# A table has too few letters to tell one 8-bit code page from another; `encoding` names any other.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]


@dataclass(frozen=True)
class Lines:
    path: Path
    text: pa.Array
    numbers: np.ndarray

    @property
    def place(self) -> str:
        return f"{self.path}, line"

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, which: slice | np.ndarray) -> "Lines":
        if isinstance(which, slice):
            return Lines(self.path, self.text[which], self.numbers[which])
        return self if which.all() else Lines(self.path, self.text.filter(which), self.numbers[which])

    def __iter__(self) -> Iterator[tuple[int, str]]:
        return zip(self.numbers.tolist(), self.text.to_pylist(), strict=True)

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
    text = _decode(path, encoding).lstrip("\ufeff").rstrip("\x1a")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    split = pc.split_pattern(pa.array([text.replace("\0", "")], pa.large_string()), "\n").flatten()
    lines = Lines(path, split, np.arange(1, len(split) + 1))
    return lines[~lines.match(r"^[\s\pZ,;]*$")]


def _decode(path: Path, encoding: str | None) -> str:
    try:
        candidates = [codecs.lookup(encoding).name] if encoding else _ENCODINGS
    except LookupError:
        raise UserError(f"There is no encoding {encoding!r}. Name one such as cp1251, shift_jis or gbk.") from None
    decoded = charset_normalizer.from_bytes(path.read_bytes(), cp_isolation=candidates, threshold=1.0).best()
    if decoded is None:
        raise UserError(
            f"{path} is not text in a usual encoding, nor Parquet or xlsx. Export it as CSV, or name its encoding, "
            "as in data.encoding=shift_jis."
        )
    return str(decoded)
