"""All that a finished study has saved, as a report reads it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from harness.data.dataset import Dataset
from harness.data.table import Table
from harness.study.folder import Study
from harness.study.store import Store

if TYPE_CHECKING:
    from harness.surrogate import Surrogate


@dataclass(frozen=True)
class Evidence:
    study: Study
    table: Table
    datasets: dict[str, Dataset]  # by condition; the first gave the winner
    store: Store  # each fit's weights, and its predictions for its validation and test rows
    model: "Surrogate | None"
