"""A table's cases: the independent results, of one row or thousands, that are held out whole. See docs/cases.md."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from harness.data.levels import Inputs, combined, count, is_constant_within, keeping_together, with_near_repeats
from harness.data.sweeps import MANY_CASES, Sweeps, consecutive_sweeps, find_designs, find_sweeps
from harness.data.table import Table
from harness.data.vocabulary import is_coordinate, is_incidence, noun_for
from harness.reading.origin import FILE, ZONE

FEWEST_CASES = 5  # with fewer, a fold would train on two


@dataclass(frozen=True)
class Cases:
    numbers: np.ndarray  # int [rows]: each row's case, numbered from 0
    keys: pd.DataFrame  # [rows]: the columns whose values identify a case
    noun: str  # in the plural, such as "propellers"
    definition: str  # such as "whole values of PropName"
    swept: tuple[str, ...] = ()  # the inputs that vary within a case
    grid: tuple[str, ...] = ()  # the inputs whose values in a held-out case also occur in other cases
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return count(self.numbers)

    @property
    def description(self) -> str:
        return f"new {self.noun}: {self.definition}"

    @property
    def identities(self) -> np.ndarray:
        """uint64 [cases]: a hash that other cases, the order of rows and columns, and the outputs leave alone."""
        # Adding 0.0 makes -0.0 equal to it, and a whole number equal whether it was read as one or not.
        columns = {name: key + 0.0 if key.dtype.kind in "fiu" else key for name, key in sorted(self.keys.items())}
        hashes = pd.util.hash_pandas_object(pd.DataFrame(columns), index=False).to_numpy()
        identities = np.full(len(self), np.iinfo(np.uint64).max, np.uint64)
        np.minimum.at(identities, self.numbers, hashes)
        return identities


def find_cases(table: Table) -> Cases:
    """The outermost level of the table that has enough cases to hold out."""
    inputs = Inputs(table.frame[table.inputs])
    levels = [cases for cases in _levels(table, inputs) if len(cases) > 1 and not _are_labels(cases, inputs)]
    many = [cases for cases in levels if len(cases) >= MANY_CASES]
    enough = [cases for cases in levels if len(cases) >= FEWEST_CASES]
    if enough:
        # Levels that nearly agree count as one, and the first has the best name.
        fewest = min(map(len, many)) if many else max(map(len, enough))
        return next(cases for cases in many or enough if len(cases) <= 1.1 * fewest)
    rows = _single_rows(inputs)
    if not levels:
        return rows
    finest = max(levels, key=len)
    note = (
        f"The table has only {len(finest)} {finest.noun} ({finest.definition}), too few to hold out, so single rows "
        f"are. The errors hold within these {finest.noun}. On new ones they may be far larger."
    )
    return replace(rows, noun="rows", definition=f"points within the same {len(finest)} {finest.noun}", notes=(note,))


def row_cases(table: Table) -> Cases:
    """A case for each row and its repeats."""
    return _single_rows(Inputs(table.frame[table.inputs]))


def column_cases(table: Table, name: str) -> Cases:
    """A case for each value of a column."""
    inputs = Inputs(table.frame[table.inputs])
    return _named(inputs, table.frame[[name]], pd.factorize(table.frame[name], sort=True)[0])


def _levels(table: Table, inputs: Inputs) -> list[Cases]:
    """Every grouping that could be the cases: those with a name first."""
    runs = find_sweeps(inputs, table.coordinates)
    if runs and inputs.without_added is not inputs and not find_sweeps(inputs.without_added, table.coordinates):
        runs = None  # a grid, which the added runs make look like ragged sweeps
    found = []
    if runs:
        found.append(_at_fixed_inputs(runs, noun_of_sweep(runs.swept, table.coordinates)))
        if designs := find_designs(runs):
            two_sides = count(runs.groups) <= 2 * count(designs.groups) and found[0].noun == "fields"
            found.append(_at_fixed_inputs(designs, "fields" if two_sides else "designs"))
    named = [cases for keys in _naming_columns(table) if (cases := _by_name(inputs, keys, runs)) is not None]
    if not runs and not named and (stretches := consecutive_sweeps(inputs)):
        groups, swept = stretches
        noun, definition = noun_of_sweep([swept], []), f"whole sweeps of {swept}"
        found.append(Cases(keeping_together(groups, inputs.repeats), inputs.frame, noun, definition, (swept,)))
    return named + found


def _naming_columns(table: Table) -> list[pd.DataFrame]:
    names = [[name] for name in table.identifiers]
    if FILE in table.identifiers and ZONE in table.identifiers:
        names.append([FILE, ZONE])
    return [table.identifiers[columns] for columns in names]


def _by_name(inputs: Inputs, keys: pd.DataFrame, runs: Sweeps | None) -> Cases | None:
    """The cases that unused columns name. None if they name something else, such as a tap or a day."""
    groups = combined(pd.factorize(column, sort=True)[0] for _, column in keys.items())
    fixed = Sweeps(inputs, _fixed_within(inputs, groups))
    from_files = bool({FILE, ZONE} & set(keys))
    if any(map(is_coordinate, fixed.fixed)) and not any(map(is_coordinate, fixed.swept)):
        return None
    if runs and not from_files and not (fixed.fixed and set(fixed.fixed) <= set(runs.fixed)):
        return None
    if count(groups) < MANY_CASES and not runs and not (from_files and (fixed.fixed or len(inputs.names) == 1)):
        return None
    if fixed.fixed and count(fixed.groups) >= min(count(groups), max(FEWEST_CASES, count(groups) / 4)):
        # Names that share their conditions are repeats of one case.
        cases = _at_fixed_inputs(fixed, noun_of_sweep(fixed.swept, []) if from_files else noun_for(keys.columns[-1]))
        if len(cases) >= 0.9 * count(groups):
            return replace(cases, definition=_whole_values(keys))
        return None if runs else cases
    return None if runs else _named(inputs, keys, groups)


def _named(inputs: Inputs, keys: pd.DataFrame, groups: np.ndarray) -> Cases:
    fixed = _fixed_within(inputs, groups)
    swept = tuple(name for name in inputs.frame if name in inputs.names and name not in fixed)
    numbers = keeping_together(groups, inputs.repeats)
    return Cases(numbers, keys, noun_for(keys.columns[-1]), _whole_values(keys), swept)


def _at_fixed_inputs(sweeps: Sweeps, noun: str) -> Cases:
    frame = sweeps.inputs.frame
    fixed, swept = ([name for name in frame if name in names] for names in (sweeps.fixed, sweeps.swept))
    numbers = with_near_repeats(sweeps.groups, frame[fixed]) if fixed else sweeps.groups
    grid = _grid_lines(sweeps.inputs, fixed, count(numbers)) if sweeps.fill >= 0.5 else ()
    return Cases(numbers, frame[fixed], noun, f"all rows at one {listed(fixed)}", tuple(swept), grid)


def _single_rows(inputs: Inputs) -> Cases:
    numbers = with_near_repeats(inputs.repeats, inputs.frame[inputs.names]) if inputs.names else inputs.repeats
    if count(numbers) <= FEWEST_CASES:
        numbers = inputs.repeats
    definition = "single rows" if count(numbers) == len(numbers) else "single rows with their repeats"
    varying = [name for name in inputs.frame if name in inputs.names]
    if grid := _grid_lines(inputs.without_added, varying, count(numbers)):
        definition += f", at the table's values of {listed(grid)}"
    return Cases(numbers, inputs.frame, "runs", definition, grid=grid)


def _grid_lines(inputs: Inputs, names: list[str], cases: int) -> tuple[str, ...]:
    few = [name for name in names if not inputs.is_label(name) and 3 <= inputs.level_count(name) <= cases / 3]
    return tuple(name for name in few if np.median(np.bincount(inputs.levels(name))) > 1)


def _fixed_within(inputs: Inputs, groups: np.ndarray) -> list[str]:
    return [name for name in inputs.names if is_constant_within(groups, inputs.levels(name))]


def _are_labels(cases: Cases, inputs: Inputs) -> bool:
    """Whether holding a case out would mostly hold out a text input's value, of which a model can know nothing."""
    labels = [name for name in inputs.names if inputs.is_label(name) and name not in cases.swept]
    return any(inputs.level_count(name) > 0.6 * len(cases) for name in labels)


def noun_of_sweep(swept: Sequence[str], coordinates: list[str]) -> str:
    if coordinates or any(map(is_coordinate, swept)):
        return "fields"
    return "polars" if any(map(is_incidence, swept)) else "sweeps"


def _whole_values(keys: pd.DataFrame) -> str:
    return {FILE: "whole files", ZONE: "whole zones"}.get(keys.columns[-1], f"whole values of {keys.columns[-1]}")


def listed(names: Sequence[str]) -> str:
    if len(names) > 5:
        return f"{', '.join(names[:3])} and {len(names) - 3} more inputs"
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
