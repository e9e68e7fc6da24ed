"""What every format hands back: runs of rows, each with the line that it came from."""

import unicodedata
from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

StatedValues = dict[str, float | str]


@dataclass
class Block:
    frame: pd.DataFrame
    lines: np.ndarray  # of each row, from 1
    place: str  # what messages put before a line's number: "wing.csv, line"
    zone: str | None = None
    stated: StatedValues = field(default_factory=dict)  # always become columns
    settings: StatedValues = field(default_factory=dict)  # become columns where they differ between blocks
    fallbacks: StatedValues = field(default_factory=dict)  # fill a column that another block brings
    broken: dict[int, str] = field(default_factory=dict)  # lines that are no proper row, and why
    notes: list[str] = field(default_factory=list)
    restated: list[str] = field(default_factory=list)  # columns from values that are stated anew for each run

    def part(self, rows: slice | np.ndarray) -> "Block":
        frame = self.frame.iloc[rows].reset_index(drop=True)
        return replace(self, frame=frame, lines=self.lines[rows], broken={}, notes=[])


def unnamed(position: int) -> str:
    return f"col{position + 1}"


def distinct_names(names: list[str]) -> list[str]:
    """Tidy names. Twins are all renamed, so that asking for either by its bare name is refused as ambiguous."""
    tidy = [" ".join(unicodedata.normalize("NFC", name).split()) or unnamed(i) for i, name in enumerate(names)]
    tidy = [name[1:-1] if len(name) > 2 and name[0] == name[-1] == "'" else name for name in tidy]
    counts = Counter(tidy)
    return [f"{name} (column {i + 1})" if counts[name] > 1 else name for i, name in enumerate(tidy)]


def components(name: str, size: int, symmetric: list[str]) -> list[str]:
    """A name for each part of a vector or a tensor. Programs differ in how they order a `symmetric` tensor."""
    known = {3: list("xyz"), 6: symmetric, 9: [row + column for row in "xyz" for column in "xyz"]}
    return [name] if size == 1 else [f"{name}_{part}" for part in known.get(size, range(size))]
