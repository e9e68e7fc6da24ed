"""What a table's cases share, beyond which no held-out row can look: a grid's lines, or the points of a sweep."""

import numpy as np
import pandas as pd

from harness.data.cases import Cases, noun_of_sweep
from harness.data.levels import Inputs, representatives
from harness.data.table import Table

LEAST_ROWS_A_LINE = 4
_FEW_GAPS = 0.02  # of the nodes: a run or two that failed


def shared_points(table: Table, cases: Cases) -> tuple[str, ...]:
    """The swept inputs whose values most cases share, as polars do their angles. A field is used on its own points."""
    if not cases.swept or noun_of_sweep(cases.swept, table.coordinates) == "fields":
        return ()
    numbers = table.frame[list(cases.swept)].select_dtypes("number")
    values, in_a_case = numbers.nunique(), numbers.groupby(cases.numbers).nunique().mean()
    shared = values.between(3, len(numbers) / LEAST_ROWS_A_LINE) & (in_a_case >= values / 2)
    return tuple(numbers.columns[shared])


def fills_its_grid(table: Table, cases: Cases) -> bool:
    """Whether the cases are the nodes of a grid, with none missing between two others. Its edge may be ragged."""
    if not cases.grid:
        return False
    conditions = table.frame[table.inputs].drop(columns=list(cases.swept)).iloc[representatives(cases.numbers)]
    nodes = Inputs(conditions).without_added
    missing = []
    for name in cases.grid:
        lines = pd.Series(nodes.levels(name)).groupby(nodes.groups([other for other in nodes.names if other != name]))
        if lines.size().median() < 2:  # another input is scattered, so a new case can lie on these lines
            return False
        missing.append((lines.max() - lines.min() + 1 - lines.nunique()).sum())
    return bool(np.median(missing) <= _FEW_GAPS * len(nodes))
