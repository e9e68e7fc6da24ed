"""A saved model without torch, whose import takes longer than all else that predicting a small file does."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from harness.surrogate.columns import Columns
from harness.surrogate.domain import Domain
from harness.surrogate.field import Field
from harness.surrogate.folder import damaged, read_folder, section_of
from harness.surrogate.graph.runtime import Graph
from harness.surrogate.graph.storage import from_arrays

_MOST_ENTRIES = 5e8  # of a graph's values over all rows: about a second, which is what importing torch costs


@dataclass(frozen=True)
class QuickModel:
    """`predict` and `outside` as a Surrogate has them, from the graph that was saved with it."""

    graph: Graph
    columns: Columns
    domain: Domain
    field: Field | None

    def suits(self, frame: pd.DataFrame) -> bool:
        return len(frame) * self.graph.row_entries <= _MOST_ENTRIES

    def predict(self, frame: pd.DataFrame) -> pd.DataFrame:
        x, form = self.columns.read(frame)
        return self.columns.answer(self.graph(x), form)

    def outside(self, frame: pd.DataFrame) -> np.ndarray:
        return self.domain.beyond(self.columns.read(frame)[0]) > 0


def load_quick(folder: Path) -> QuickModel | None:
    """None if the folder has no graph, as in format 1."""
    contents, arrays = read_folder(folder)

    section = partial(section_of, arrays)

    if not section("graph"):
        return None
    columns = Columns(contents.inputs, contents.outputs, contents.categories)
    try:
        graph, domain = from_arrays(section("graph")), Domain(**section("domain"))
        field = Field.restored(section("field"), columns)
        if len(domain.low) != len(columns.features) or graph(domain.low[None]).shape != (1, len(columns.outputs)):
            raise ValueError("the numbers of columns differ")
    except (ValueError, TypeError, LookupError) as error:
        raise damaged(folder, f"its manifest does not fit its arrays ({error}).") from None
    return QuickModel(graph, columns, domain, field)
