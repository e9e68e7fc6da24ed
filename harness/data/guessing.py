"""The roles that `harness.describe` proposes for columns that were given none."""

import re

import numpy as np
import pandas as pd

from harness.data.cells import Column, bad_rows
from harness.data.findings import telling_columns
from harness.data.vocabulary import is_bookkeeping, is_condition, is_coordinate, is_on_surface, is_result

_GRADIENT_PATTERNS = (
    "d{output}_d{input}",
    "d{output}/d{input}",
    "d{output}d{input}",
    "d({output})/d({input})",
    "d_{output}_d_{input}",
    "grad_{output}_{input}",
)
_MOST_LABELS = 50
_FEWEST_NUMBERED = 3  # such as x1, x2 and x3


def guess_gradients(names: list[str]) -> tuple[str | None, dict[str, tuple[str, str]]]:
    """The usual pattern that most columns follow, and those columns, each with its output and input."""

    def following(pattern: str) -> dict[str, tuple[str, str]]:
        before, between, after = re.split(r"\{\w+\}", pattern)
        found = {}
        for name in names:
            middle = name[len(before) : len(name) - len(after)]
            for match in re.finditer(re.escape(between), middle) if name == before + middle + after else ():
                if {output := middle[: match.start()], by := middle[match.end() :]} <= known:
                    found[name] = output, by
        return found

    known = set(names)
    pattern = max(_GRADIENT_PATTERNS, key=lambda pattern: len(following(pattern)))
    return (pattern, following(pattern)) if following(pattern) else (None, {})


def guess_roles(
    columns: list[Column], inputs: list[str], outputs: list[str], settings: list[str]
) -> tuple[list[str], list[str]]:
    """Fills in whichever list is empty. `settings` are the columns that hold one value for each file or zone."""
    order = [column.name for column in columns]
    free = {c.name: c for c in columns if c.name not in inputs + outputs and c.distinct > 1 and not _is_a_counter(c)}
    numeric = [name for name, column in free.items() if column.is_numeric]
    outputs = outputs or _guess_outputs([name for name in numeric if name not in settings] or numeric, bool(inputs))
    if inputs or not outputs:
        return inputs, outputs
    first_output = min(order.index(name) if name in order else 0 for name in outputs)
    efficiencies = [name for name in order[first_output:] if name.casefold() == "eta" and name not in settings]
    numeric = [name for name in numeric if name not in outputs + efficiencies]
    in_a_field = any(map(is_coordinate, numeric)) and any(map(is_on_surface, outputs))

    def is_input(name: str) -> bool:
        repeats = free[name].distinct <= len(free[name].values) / 3
        if name in settings:
            return not is_result(name)
        if in_a_field and not repeats and not is_coordinate(name):  # a flow variable, such as the local Mach number
            return False
        return order.index(name) < first_output or is_condition(name) or is_coordinate(name)

    usual = [name for name in numeric if is_condition(name) or is_coordinate(name)]
    inputs = [name for name in numeric if is_input(name)] or usual or numeric
    inputs += _further_inputs({column.name: column for column in columns}, list(free), inputs, outputs)
    return [name for name in order if name in inputs], outputs


def stem(name: str) -> str:
    """`cp` for `cp_017`; empty for a name that ends in no number."""
    match = re.fullmatch(r"(\D+?)[_ ]?\d[\d.]*", name)
    return match[1] if match else ""


def _guess_outputs(numeric: list[str], inputs_are_known: bool) -> list[str]:
    if named := [name for name in numeric if is_result(name) or is_result(stem(name))]:
        return named
    stems = [stem(name) for name in numeric]
    if len(set(stems)) > 1 and stems[-1] and stems.count(stems[-1]) > 1:
        return [name for name in numeric if stem(name) == stems[-1]]
    numbered = np.flatnonzero([bool(start) for start in stems])
    if len(numbered) >= _FEWEST_NUMBERED and not stems[-1]:
        return numeric[numbered[-1] + 1 :]
    unusual = [name for name in numeric if inputs_are_known or not (is_condition(name) or is_coordinate(name))]
    return (unusual or numeric)[-1:]


def _further_inputs(columns: dict[str, Column], free: list[str], inputs: list[str], outputs: list[str]) -> list[str]:
    """Labels that say more than the inputs do, and any column without which the same inputs have different outputs."""
    known = [name for name in inputs + outputs if name in columns]
    good = ~bad_rows([columns[name] for name in known])
    frame = pd.DataFrame({name: columns[name].values[good] for name in dict.fromkeys(known + free)})
    frame, found = frame.reset_index(drop=True), list[str]()
    if frame.empty:
        return []
    others = [name for name in free if name not in known]
    labels = sorted((name for name in others if not columns[name].is_numeric), key=lambda n: columns[n].distinct)
    for name in labels[:10]:
        values = columns[name].distinct
        if values <= min(len(frame) / 3, _MOST_LABELS):
            fixed = [other for other in inputs + found if frame.groupby(name)[other].nunique().max() == 1]
            if not fixed or frame.groupby(fixed).ngroups < values / 2:  # else it only names those inputs' values
                found.append(name)
    if inputs + found and frame.duplicated(inputs + found).mean() > 0.1:
        others = [name for name in others if name not in found]
        found += telling_columns(frame[known + found], inputs + found, frame[others])[:1]
    return found


def _is_a_counter(column: Column) -> bool:
    """Whether it only keeps the books: a tap's or a run's number, a date."""
    if is_condition(column.name) or is_coordinate(column.name):
        return False
    may_count_rows = column.is_numeric and len(column.values) > 20 and column.values.iloc[0] in (0, 1)
    return is_bookkeeping(column.name) or bool(may_count_rows and (np.diff(column.values) == 1).all())
