"""A table under one condition: its test rows, and each seed's training and validation rows."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from harness.data.cases import find_cases
from harness.data.sources import BuiltIn
from harness.data.splits import Split
from harness.data.table import Table
from harness.reading.columns import find_column
from search_spaces.study import ConditionSpec, threshold
from trainables.errors import UserError
from trainables.rarity import in_tail
from trainables.task import Rows

QUANTILES = (0.25, 0.5, 0.75, 0.95)  # the edges of the bands that errors are reported in
MOST_VALIDATED_POINTS = 100_000  # of a fold of a field: more would cost time and storage, and tell no more


@dataclass(frozen=True)
class Fold:
    train: Rows
    validation: Rows
    validation_rows: np.ndarray  # their numbers in the table
    span: np.ndarray  # [outputs]: errors are divided by it; no condition changes it


@dataclass(frozen=True)
class Dataset:
    rows: Rows  # the whole table, undegraded
    split: Split
    condition: ConditionSpec
    bands: np.ndarray  # [len(QUANTILES), outputs], from the non-test rows
    extra: dict[str, Rows] = field(default_factory=dict)  # further rows to score on, by the prefix of their metrics
    marked_above: float | None = None  # a second, fixed tail to report
    cheap: tuple[Rows, ...] = ()  # tables of lower fidelity, cheapest first

    @property
    def test(self) -> Rows:
        return self.rows[self.split.test]

    @property
    def span(self) -> np.ndarray:
        """Each output's range in the non-test rows: the scale of every scaled error."""
        return span_of(self.rows.y[~self.split.test])

    def fold(self, seed: int) -> Fold:
        numbers, validating = np.flatnonzero(~self.split.test), self.split.validation(seed)
        rows, y, condition = self.rows, self.rows.y[numbers], self.condition
        span, kept = span_of(y[self.split.scaling_rows(seed)]), np.ones(len(numbers), bool)
        if condition.keep_tail < 1:
            rare = rows.rare[numbers]
            kept &= ~rare | _sample(rare, condition.keep_tail, [seed, 5])
        if condition.keep_rows < 1:
            share = condition.keep_rows
            kept &= _sample(validating, share, [seed, 6]) | _sample(~validating, share, [seed, 7])
        if condition.noise:
            noise = np.random.default_rng([seed, 8]).standard_normal(y.shape)
            rows = replace(rows, y=rows.y.copy())
            rows.y[numbers] += condition.noise * y[~validating].std(0) * noise
        train, validation = kept & ~validating, kept & validating
        if train.sum() < 2 or not validation.any():
            raise UserError("A condition leaves too few rows to train and validate on. Raise keep_rows or keep_tail.")
        if rows.coordinates and validation.sum() > MOST_VALIDATED_POINTS:
            validation = _sample(validation, MOST_VALIDATED_POINTS / validation.sum(), [seed, 10])
        return Fold(rows[numbers[train]], rows[numbers[validation]], numbers[validation], span)

    def everything(self) -> Fold:
        """All rows, for the winner's last fit. A few of them stand in as validation rows, to watch for divergence."""
        numbers = np.arange(0, len(self.rows), max(1, len(self.rows) // 256))
        return Fold(self.rows, self.rows[numbers], numbers, self.span)


def span_of(y: np.ndarray) -> np.ndarray:
    extent = np.ptp(y, axis=0)
    return np.where(extent > 0, extent, 1.0)


def _sample(among: np.ndarray, share: float, seed: list[int]) -> np.ndarray:
    """That share of the marked rows. For one seed, a smaller sample is part of a larger one."""
    order = np.random.default_rng(seed).permutation(np.flatnonzero(among))
    chosen = np.zeros(len(among), bool)
    chosen[order[: int(np.ceil(share * len(order)))]] = True
    return chosen


def make_dataset(table: Table, split: Split, thresholds: dict[str, str], built_in: BuiltIn | None = None) -> Dataset:
    """The undegraded dataset."""
    known = table.y[~split.test]
    coordinates = tuple(
        place
        for place, name in enumerate(name for name in table.inputs for _ in table.categories.get(name, [name]))
        if name in table.coordinates
    )

    def rows_of(frame: pd.DataFrame, cases: np.ndarray | None = None) -> Rows:
        part = replace(table, frame=frame)
        y = part.y
        tail = in_tail(known, y)
        for name, text in thresholds.items():
            column, (sign, limit) = table.outputs.index(find_column(name, table.outputs)), threshold(text)
            if not (sign * known[:, column] > sign * limit).any():
                raise UserError(f"tail.{name}: no training row has {name} {text}. Move the threshold.")
            tail[:, column] = sign * y[:, column] > sign * limit
        return Rows(part.x, y, tail, table.features, table.outputs, cases, part.gradients, coordinates)

    def cheap_rows(frame: pd.DataFrame) -> Rows:
        return rows_of(frame, find_cases(replace(table, frame=frame, identifiers=pd.DataFrame())).numbers)

    rows, bands = rows_of(table.frame, split.cases), np.quantile(known, QUANTILES, axis=0)
    dataset = Dataset(rows, split, ConditionSpec(), bands, cheap=tuple(map(cheap_rows, table.cheap)))
    if built_in is None or sorted(table.features) != sorted(built_in.inputs):
        return dataset
    extra = {"fresh": rows_of(built_in.fresh())} if built_in.fresh else {}
    return replace(dataset, extra=extra, marked_above=built_in.marked_above)
