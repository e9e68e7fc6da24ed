"""Where a frame's rows came from, kept with the frame so that later checks can name file and line."""

import bisect
import json
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from harness.reading.block import Block, StatedValues

FILE, ZONE = "file", "zone"  # the columns that say where a row stood
_KEY = "harness.origin"
Span = tuple[int, str, int]  # rows on consecutive lines: the first row, its place and its line


@dataclass
class Origin:
    rows: int = -1
    spans: list[Span] = field(default_factory=list)
    paired_spans: list[Span] = field(default_factory=list)
    paired_columns: list[str] = field(default_factory=list)
    inputs: list[str] = field(default_factory=list)  # as the files mark them
    outputs: list[str] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)  # the columns that name the file and the zone
    settings: StatedValues = field(default_factory=dict)  # stated above the table, and the same for every row
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, frame: pd.DataFrame) -> "Origin":
        """An empty origin if the frame came from no file, or has since lost or gained rows."""
        origin = cls(**json.loads(frame.attrs.get(_KEY, "{}")))
        return origin if frame.index.equals(pd.RangeIndex(max(origin.rows, 0))) else cls(settings=origin.settings)

    def attach(self, frame: pd.DataFrame) -> pd.DataFrame:
        # As one string: pandas deep-copies attrs at every step, and writes them to Parquet as JSON.
        frame.attrs = {_KEY: json.dumps(vars(self))}
        return frame

    def locate(self, row: int, column: str | None = None) -> str:
        spans = self.paired_spans if column in self.paired_columns else self.spans
        if not spans:
            return f"row {row + 1}"
        first_row, place, line = spans[bisect.bisect_right(spans, row, key=lambda span: span[0]) - 1]
        return f"{place} {line + row - first_row}"


def spans_of(blocks: list[Block]) -> list[Span]:
    spans, offset = [], 0
    for block in blocks:
        starts = np.flatnonzero(np.diff(block.lines, prepend=-1) != 1)
        spans += [(offset + int(row), block.place, int(block.lines[row])) for row in starts]
        offset += len(block.lines)
    return spans
