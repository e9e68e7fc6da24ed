"""Where a table comes from: files, or one of the built-in tables."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from harness.data.burgers import PAPER_FAST_FLOW, burgers_frame, fresh_frame
from harness.data.cylinder import cylinder_frame
from harness.data.transonic import CONDITIONS, COORDINATES, FORCES, transonic_forces, transonic_frame
from harness.reading import Origin, read_files
from search_spaces.data import ReadOptions
from search_spaces.parsing import check
from trainables.errors import UserError


@dataclass(frozen=True)
class BuiltIn:
    frame: Callable[[], pd.DataFrame]
    inputs: list[str]
    outputs: list[str]
    fresh: Callable[[], pd.DataFrame] | None = None  # further rows to score on, where an exact solution gives them
    marked_above: float | None = None  # a second, fixed tail to report
    coordinates: tuple[str, ...] = ()  # the inputs that locate a point, unless the study names others
    precision: type = np.float64  # at which it is hashed

    @property
    def roles(self) -> tuple[list[str], list[str]]:
        return self.inputs, self.outputs


BUILT_IN = {
    # It is computed, and the last bit of exp differs between processors.
    "burgers": BuiltIn(burgers_frame, ["t", "x", "v"], ["u"], fresh_frame, PAPER_FAST_FLOW, precision=np.float32),
    "cylinder": BuiltIn(cylinder_frame, ["x", "y", "Ma"], ["P", "Cp", "Fx", "Fy"]),
    "transonic": BuiltIn(transonic_frame, CONDITIONS + COORDINATES, ["Cp"], coordinates=tuple(COORDINATES)),
    "transonic_forces": BuiltIn(transonic_forces, CONDITIONS, FORCES),
}
BUILT_IN |= {
    "transonic_coarse": replace(BUILT_IN["transonic"], frame=partial(transonic_frame, coarse=True)),
    "transonic_coarse_forces": replace(BUILT_IN["transonic_forces"], frame=partial(transonic_forces, coarse=True)),
}


def read_table(source: str | os.PathLike[str], **options: Any) -> pd.DataFrame:
    """A file, a glob, a path pattern such as `M{Mach}/polar.txt`, or a built-in table's name, as one table.

    The options are those of `ReadOptions`. Cells are not judged here: a missing one is NaN, and a column with any
    text in it is text.
    """
    options = {key: os.fspath(value) if isinstance(value, os.PathLike) else value for key, value in options.items()}
    return read_source(os.fspath(source), check(ReadOptions, options))


def read_source(source: str, options: ReadOptions) -> pd.DataFrame:
    if source not in BUILT_IN:
        if not os.path.lexists(source) and (near := get_close_matches(source.casefold(), BUILT_IN, 1, cutoff=0.8)):
            raise UserError(f"There is no file {source}. Did you mean the built-in table {near[0]!r}?")
        return read_files(source, options)
    table = BUILT_IN[source]
    frame = table.frame().copy()
    return Origin(len(frame), inputs=list(table.inputs), outputs=list(table.outputs)).attach(frame)
