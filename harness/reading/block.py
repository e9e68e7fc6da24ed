"""What every format hands back: runs of rows, each with the line that it came from."""

import unicodedata
from collections import Counter
from dataclasses import dataclass, field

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
    broken: dict[int, str] = field(default_factory=dict)  # lines that are no proper row, and why
    notes: list[str] = field(default_factory=list)


def unnamed(position: int) -> str:
    return f"col{position + 1}"


def distinct_names(names: list[str]) -> list[str]:
    """Tidy names. Twins are all renamed, so that asking for either by its bare name is refused as ambiguous."""
    tidy = [" ".join(unicodedata.normalize("NFC", name).split()) or unnamed(i) for i, name in enumerate(names)]
    tidy = [name[1:-1] if len(name) > 2 and name[0] == name[-1] == "'" else name for name in tidy]
    counts = Counter(tidy)
    return [f"{name} (column {i + 1})" if counts[name] > 1 else name for i, name in enumerate(tidy)]
