"""The data of one study: its table, that table's hash, and a dataset for each condition."""

import hashlib
from dataclasses import replace

import numpy as np
import pandas as pd

from harness.data.dataset import Dataset, make_dataset
from harness.data.format1 import format1_split
from harness.data.levels import representatives
from harness.data.loading import Frames, load_table
from harness.data.sources import BUILT_IN
from harness.data.splits import make_split, split_column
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
    precision = BUILT_IN[spec.data.source].precision if spec.data.source in BUILT_IN else np.float64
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
    undegraded: dict[str, Dataset] = {}
    datasets = {}
    for name, condition in (spec.conditions or {"": ConditionSpec()}).items():
        wanted = condition.split or spec.split
        if (key := wanted.model_dump_json()) not in undegraded:
            split = format1_split(table, wanted, format1_folds) if format1_folds else make_split(table, wanted)
            undegraded[key] = make_dataset(table, split, spec.tail, BUILT_IN.get(spec.data.source))
        datasets[name] = replace(undegraded[key], condition=condition)
    return datasets


def format1_keeps_cases(table: Table, spec: StudySpec) -> bool:
    """Whether the split of format 1 would hold today's cases out whole, so that its errors are honest."""
    for wanted in [condition.split or spec.split for condition in spec.conditions.values()] or [spec.split]:
        cases, old = make_split(table, wanted).cases, format1_split(table, wanted, folds=2).cases
        if np.mean(old[representatives(cases)][cases] != old) > 0.02:  # a stray near repeat changes no error
            return False
    return True
