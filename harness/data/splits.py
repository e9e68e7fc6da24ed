"""Which rows are for testing, and which fold of the others a seed validates on."""

import hashlib
from dataclasses import dataclass

import numpy as np
import pandas as pd

from harness.data.table import Table
from harness.reading.columns import find_column
from search_spaces.study import SplitSpec
from trainables.errors import UserError, suggest
from trainables.hashing import digest

SMALL_TABLE = 5000  # rows; with no `seeds`, a table up to this size is cross-validated


@dataclass(frozen=True)
class Split:
    test: np.ndarray  # bool [rows]
    units: np.ndarray  # [non-test rows]: numbered from 0; the rows of a unit always stay together
    folds: int
    seed: int
    description: str
    cases: np.ndarray  # int [rows]: each row's case, numbered from 0, test rows included

    @property
    def default_seeds(self) -> int:
        return self.folds if len(self.test) <= SMALL_TABLE else 3

    @property
    def fingerprint(self) -> str:
        """Equal for two splits of a table only if every seed gets the same rows from both."""
        return digest(hashlib.sha256(self.test.tobytes() + self.units.tobytes()).hexdigest(), self.folds, self.seed)

    def validation(self, seed: int) -> np.ndarray:
        """bool [non-test rows]. Successive seeds take successive folds; after the last, the folds are drawn anew."""
        count = self.units.max() + 1
        rank = np.random.default_rng([self.seed, 3, seed // self.folds]).permutation(count)
        return (rank * self.folds // count == seed % self.folds)[self.units]


def make_split(table: Table, spec: SplitSpec, folds: int) -> Split:
    name = split_column(table, spec.column) if spec.column else table.group
    kind = spec.kind or ("group" if name else "random")
    conditions = [column for column in table.inputs if column not in table.coordinates]
    same_inputs = table.frame.groupby(conditions, sort=False).ngroup().to_numpy()
    if kind == "random":
        units, description = same_inputs, "random rows"
        test = _draw(units, spec)
    elif name is None:
        raise UserError(f"split.kind={kind} needs a column. Add split.column=NAME.")
    else:
        column = table.frame[name]
        units = _linked(same_inputs, pd.factorize(column)[0])
        if kind == "extrapolate":
            test, description = _far_end(column, spec), f"the {spec.side}est values of {name}"
        elif kind == "interpolate":
            test, description = _inner_values(column, spec), f"values of {name} inside its range"
        else:
            test = _named(column, spec.values) if spec.values else _draw(units, spec)
            description = f"whole groups of {name}"
        test = np.isin(units, units[test])
        if len(held := column[test].unique()) <= 6:
            description += f" ({', '.join(own if isinstance(own, str) else f'{own:.10g}' for own in sorted(held))})"
    others = pd.factorize(units[~test])[0]
    count, least = int(others.max(initial=-1)) + 1, 2 if kind != "random" else 5
    if count < least or len(others) < 5:
        what = (
            "distinct rows" if kind == "random" else f"groups of {name!r} (groups that share a row of inputs are one)"
        )
        fix = "Add rows" if kind == "random" else "Add groups, make the column an input, or set split.kind=random"
        raise UserError(
            f"Beside the test rows there are only {count} {what}; a study needs {least}, with 5 rows. {fix}."
        )
    return Split(test, others, min(spec.folds or folds, count), spec.seed, description, pd.factorize(units)[0])


def split_column(table: Table, name: str) -> str:
    return table.inputs[-1] if name == "last input" else find_column(name, list(table.frame))


def _draw(units: np.ndarray, spec: SplitSpec) -> np.ndarray:
    count = units.max() + 1
    return (np.random.default_rng([spec.seed, 4]).permutation(count) < max(1, round(count * spec.test)))[units]


def _linked(same_inputs: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The groups, with those that share a row of inputs joined."""
    home = np.zeros(same_inputs.max() + 1, int)
    home[same_inputs] = groups
    if (home[same_inputs] == groups).all():
        return groups
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(len(groups)), (groups, home[same_inputs])), shape=(groups.max() + 1,) * 2)
    return connected_components(links, directed=False)[1][groups]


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
