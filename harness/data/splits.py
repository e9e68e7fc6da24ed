"""Which cases are for testing, and which fold of the others a seed validates on."""

import hashlib
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from harness.data.cases import FEWEST_CASES, Cases, column_cases, find_cases, row_cases
from harness.data.grids import fills_its_grid, shared_points
from harness.data.levels import count
from harness.data.table import Table
from harness.reading.columns import find_column
from search_spaces.study import SplitSpec
from trainables.errors import UserError, suggest
from trainables.hashing import digest

_TINY_TABLE = 100  # rows; such fits cost little, and each case that a fold withholds costs accuracy
_PLENTY_OF_CASES = 5000  # a third of them covers every region


@dataclass(frozen=True, kw_only=True)
class Split:
    test: np.ndarray  # bool [rows]
    cases: np.ndarray  # int [rows]: each row's case, numbered from 0, test rows included
    identities: np.ndarray  # uint64 [cases]: they alone decide where a case goes
    folds: int
    seed: int
    description: str  # of the test rows, such as "new propellers: whole values of PropName"
    noun: str  # for the cases, in the plural
    swept: tuple[str, ...] = ()  # the inputs that vary within a case
    grid: tuple[str, ...] = ()  # the inputs whose held-out values lie on lines that training cases share
    full_grid: bool = False  # whether every node has been run, so that a new case must lie between the lines
    notes: tuple[str, ...] = ()  # what the user should be told

    @property
    def holds_out_nodes(self) -> bool:
        """Whether the cases themselves lie on a grid, and not only the points of their sweeps."""
        return not set(self.grid) <= set(self.swept)

    @property
    def default_seeds(self) -> int:
        """One for each fold, so that every case is validated, unless there are plenty."""
        plenty = len(self.identities) > _PLENTY_OF_CASES
        return min(self.folds, max(3, self.folds // 3)) if plenty else self.folds

    @property
    def fingerprint(self) -> str:
        """Equal for two splits of a table only if every seed gets the same rows from both."""
        content = hashlib.sha256(self.test.tobytes() + self.identities[self.cases].tobytes())
        return digest(content.hexdigest(), self.folds, self.seed)

    def validation(self, seed: int) -> np.ndarray:
        """bool [non-test rows]. Successive seeds take successive folds; after the last, the folds are drawn anew."""
        cases = self.cases[~self.test]
        known = np.flatnonzero(np.bincount(cases))
        validating = np.zeros(len(self.identities), bool)
        validating[known] = self._ranks(known, seed // self.folds) * self.folds // len(known) == seed % self.folds
        return validating[cases]

    def scaling_rows(self, seed: int) -> np.ndarray:
        """bool [non-test rows]: errors are divided by their range. It is the same for every seed."""
        return np.ones((~self.test).sum(), bool)

    def _ranks(self, cases: np.ndarray, draw: int) -> np.ndarray:
        return _shuffled_ranks(self.identities[cases], [self.seed, 3, draw])


def make_split(table: Table, spec: SplitSpec) -> Split:
    name = split_column(table, spec.column) if spec.column else table.group
    if spec.kind == "random":
        cases = replace(row_cases(table), noun="rows")
        test, description = _drawn(cases, spec), "random rows"
    elif name is not None:
        cases = column_cases(table, name)
        test, description = _by_column(table.frame[name], cases, spec)
    elif spec.kind or spec.values:
        key = f"split.kind={spec.kind}" if spec.kind else "split.values"
        raise UserError(f"{key} needs a column. Add split.column=NAME.")
    else:
        cases = find_cases(table)
        test, description = _drawn(cases, spec), cases.description
    known, rows = len(pd.unique(cases.numbers[~test])), int((~test).sum())
    _refuse_too_few(known, rows, None if spec.kind == "random" else name)
    return Split(
        test=test,
        cases=cases.numbers,
        identities=cases.identities,
        folds=min(spec.folds or _default_folds(cases, known), known),
        seed=spec.seed,
        description=description,
        noun=cases.noun,
        swept=cases.swept,
        grid=cases.grid + shared_points(table, cases),
        full_grid=spec.kind != "random" and fills_its_grid(table, cases),
        notes=cases.notes,
    )


def split_column(table: Table, name: str) -> str:
    return table.inputs[-1] if name == "last input" else find_column(name, list(table.frame))


def chosen_rows(column: pd.Series, spec: SplitSpec) -> tuple[np.ndarray | None, str]:
    """The rows that `spec` picks for testing by their value, and their description. None if they are to be drawn."""
    if spec.kind == "extrapolate":
        return _far_end(column, spec), f"the {spec.side}est values of {column.name}"
    if spec.kind == "interpolate":
        return _inner_values(column, spec), f"values of {column.name} inside its range"
    return _named(column, spec.values) if spec.values else None, f"whole groups of {column.name}"


def with_values(description: str, held_out: pd.Series) -> str:
    if len(values := held_out.unique()) > 6:
        return description
    return f"{description} ({', '.join(v if isinstance(v, str) else f'{v:.10g}' for v in sorted(values))})"


def _by_column(column: pd.Series, cases: Cases, spec: SplitSpec) -> tuple[np.ndarray, str]:
    chosen, description = chosen_rows(column, spec)
    if chosen is None:
        test, description = _drawn(cases, spec), cases.description
    else:
        test = np.isin(cases.numbers, cases.numbers[chosen])
    return test, with_values(description, column[test])


def _default_folds(cases: Cases, known: int) -> int:
    if len(cases) > _PLENTY_OF_CASES:
        return 9
    if len(cases.numbers) > _TINY_TABLE:
        return 5
    return known if known <= 12 else 10


def _refuse_too_few(cases: int, rows: int, column: str | None) -> None:
    if column and (cases < 2 or rows < 5):
        raise UserError(
            f"Beside the test rows there are only {cases} groups of {column!r} (groups that repeat each other's inputs "
            "are one); a study needs 2, with 5 rows. Add groups, make the column an input, or set split.kind=random."
        )
    if not column and (cases < FEWEST_CASES - 1 or rows < 5):
        raise UserError(
            f"Beside the test rows there are only {rows} rows, with {cases} distinct sets of inputs; "
            f"a study needs 5, with {FEWEST_CASES - 1}. Add rows."
        )


def _drawn(cases: Cases, spec: SplitSpec) -> np.ndarray:
    size = max(1, round(count(cases.numbers) * spec.test))
    return (_shuffled_ranks(cases.identities, [spec.seed, 4]) < size)[cases.numbers]


def _shuffled_ranks(identities: np.ndarray, seed: list[int]) -> np.ndarray:
    """Each one's place in a random order, in which any two keep their order whatever others are added."""
    salt = np.random.SeedSequence(seed).generate_state(1, np.uint64)
    ranks = np.empty(len(identities), int)
    ranks[np.argsort(pd.util.hash_array(identities ^ salt))] = np.arange(len(identities))
    return ranks


def _ordered(column: pd.Series) -> np.ndarray:
    if not pd.api.types.is_numeric_dtype(column):
        raise UserError(f"{column.name!r} holds text, which has no order to split along. Use split.kind=group.")
    return column.to_numpy(float)


def _far_end(column: pd.Series, spec: SplitSpec) -> np.ndarray:
    values = _ordered(column) * (1 if spec.side == "high" else -1)
    return values >= np.sort(values)[-max(1, round(len(values) * spec.test))]


def _inner_values(column: pd.Series, spec: SplitSpec) -> np.ndarray:
    """The rows at evenly spaced distinct values, never the lowest or the highest."""
    distinct = np.unique(_ordered(column))
    places = np.linspace(0, len(distinct) - 1, max(1, round(len(distinct) * spec.test)) + 2)[1:-1]
    return np.isin(column, distinct[np.clip(places.round().astype(int), 1, len(distinct) - 2)])


def _named(column: pd.Series, values: list[str]) -> np.ndarray:
    chosen = np.zeros(len(column), bool)
    for value in values:
        if pd.api.types.is_numeric_dtype(column):
            found = np.isclose(column, pd.to_numeric(value, errors="coerce"), rtol=1e-9, atol=0)
        else:
            found = (column == value).to_numpy()
        if not found.any():
            known = [str(option) for option in column.unique()[:50]]
            raise UserError(f"split.values: no row has {column.name} = {value}. {suggest(value, known)}")
        chosen |= found
    return chosen
