"""The data of one study: its table, that table's hash, and a dataset for each condition."""

import hashlib
from dataclasses import replace

import numpy as np
import pandas as pd

from harness.data.dataset import Dataset, make_dataset
from harness.data.loading import Frames, load_table
from harness.data.splits import SMALL_TABLE, make_split, split_column
from harness.data.table import Table
from search_spaces.study import ConditionSpec, StudySpec
from trainables.errors import UserError
from trainables.hashing import digest


def load_study_table(spec: StudySpec, frames: Frames | None = None) -> Table:
    """The table, with the column that the split needs even if it is no input.

    `frames` stand in for the sources of those names.
    """
    splits = [spec.split, *(condition.split for condition in spec.conditions.values() if condition.split)]
    column = next((split.column for split in splits if split.column), None)
    table = load_table(spec.data, frames)
    if column is None or spec.data.group:
        return table
    try:
        split_column(table, column)
    except UserError:
        return replace(load_table(spec.data.model_copy(update={"group": column}), frames), group=None)
    return table


def table_hash(table: Table, spec: StudySpec) -> str:
    # Burgers' table is computed, and the last bit of exp differs between processors.
    precision = np.float32 if spec.data.source == "burgers" else np.float64
    parts: list[object] = [_content_hash(table.frame, precision), list(table.frame), table.inputs, table.outputs]
    parts += [table.group, table.features]
    if table.coordinates or table.gradient_columns or table.cheap:  # other tables keep their hash of format 1
        cheap = [(_content_hash(frame, precision), list(frame)) for frame in table.cheap]
        parts += [table.coordinates, table.gradient_columns, cheap]
    return digest(*parts)


def _content_hash(frame: pd.DataFrame, precision: type) -> str:
    content = hashlib.sha256()
    for _, column in frame.items():
        numeric = column.dtype.kind in "fiub"
        content.update(column.to_numpy(precision).tobytes() if numeric else "\0".join(map(str, column)).encode())
    return content.hexdigest()


def make_datasets(table: Table, spec: StudySpec, format1_folds: int | None = None) -> dict[str, Dataset]:
    """By the condition's name. `format1_folds` asks for the split of a study stored in format 1, with that default."""
    folds = format1_folds or (5 if len(table.frame) <= SMALL_TABLE and not spec.seeds else 9)
    burgers = spec.data.source == "burgers" and sorted(table.features) == ["t", "v", "x"]
    undegraded: dict[str, Dataset] = {}
    datasets = {}
    for name, condition in (spec.conditions or {"": ConditionSpec()}).items():
        split = condition.split or spec.split
        if (key := split.model_dump_json()) not in undegraded:
            undegraded[key] = make_dataset(table, make_split(table, split, folds), spec.tail, burgers)
        datasets[name] = replace(undegraded[key], condition=condition)
    return datasets
