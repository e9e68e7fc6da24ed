"""Which columns of a frame a study's `data` block means."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

import pandas as pd

from harness.data.cells import pick
from harness.reading import Origin
from harness.reading.columns import normalised, split_unit
from search_spaces.data import DataSpec
from trainables.errors import UserError


@dataclass(frozen=True)
class Roles:
    """Each name is spelled as the table spells it."""

    inputs: list[str]
    outputs: list[str]
    categorical: list[str]
    coordinates: list[str]
    gradient_columns: dict[str, list[str]]  # each one's output and input
    group: str | None


def find_roles(frame: pd.DataFrame, origin: Origin, data: DataSpec) -> Roles:
    inputs, outputs = given_columns(frame, origin, data)
    if not inputs or not outputs:
        needed = " and ".join(f"'data.{k}=[...]'" for k, got in (("inputs", inputs), ("outputs", outputs)) if not got)
        raise UserError(f"Set {needed}. The columns of {data.source} are {_listed(frame)}.")
    coordinates = _expand(data.coordinates, frame, origin, set(outputs))
    inputs += [name for name in coordinates if name not in inputs]
    refuse_twice(inputs + outputs, "List each column once, in data.inputs or in data.outputs.")
    if len(set(coordinates)) == len(inputs):
        raise UserError(
            "data.coordinates names every input, so the table is a single case. "
            "Add the conditions of each case to data.inputs, or remove data.coordinates."
        )
    categorical = _expand(data.categorical, frame, origin, set(frame) - set(inputs))
    if stray := [name for name in categorical if name not in inputs]:
        raise UserError(f"data.categorical names {stray[0]!r}, which is no input. Add it to data.inputs.")
    gradients = gradient_columns(data.gradients, frame, inputs, outputs) if data.gradients else {}
    if data.gradients and not gradients:
        example = _filled(data.gradients, outputs[0], inputs[0])
        raise UserError(f"data.gradients names no column, such as {example!r}. The columns are {_listed(frame)}.")
    refuse_twice([*inputs, *outputs, *gradients], "A gradient is neither an input nor an output, so remove it there.")
    group = str(pick(frame, origin, data.group).name) if data.group else None
    return Roles(inputs, outputs, categorical, [name for name in inputs if name in coordinates], gradients, group)


def given_columns(frame: pd.DataFrame, origin: Origin, data: DataSpec) -> tuple[list[str], list[str]]:
    """The inputs and outputs as `data` lists them, else as the file marks them. Either may be empty."""
    named = [*data.inputs, *data.outputs, *filter(None, [data.group, data.fidelity])]
    reserved = {*origin.labels, *_expand([name for name in named if "*" not in name], frame, origin, ())}

    def expanded(skipped: set[str]) -> tuple[list[str], list[str]]:
        outputs = _expand(data.outputs, frame, origin, skipped)
        return _expand(data.inputs, frame, origin, skipped | set(outputs)), outputs

    inputs, outputs = expanded(reserved)
    if data.gradients:
        inputs, outputs = expanded(reserved | set(gradient_columns(data.gradients, frame, inputs, outputs)))
    taken = {*inputs, *outputs}
    return (
        inputs or [name for name in origin.inputs if name not in taken],
        outputs or [name for name in origin.outputs if name not in taken],
    )


def gradient_columns(pattern: str, frame: pd.DataFrame, inputs: list[str], outputs: list[str]) -> dict[str, list[str]]:
    """The columns that the pattern names, each with its output and input. Case and units may differ."""
    if "{input}" not in pattern or ("{output}" not in pattern and len(outputs) > 1):
        raise UserError("data.gradients needs {output} and {input}, as in 'data.gradients=d{output}_d{input}'.")
    exact = {_filled(pattern, output, by): [output, by] for output in outputs for by in inputs}
    found = {name: exact[name] for name in frame if name in exact}
    bare = {name: split_unit(name)[0] for name in (*inputs, *outputs)}
    loose = {
        normalised(_filled(pattern, bare[output], bare[by])): [output, by]
        for name, (output, by) in exact.items()
        if name not in found
    }
    for name in frame:
        if name not in found and (pair := loose.pop(split_unit(name)[0], None)):
            found[name] = pair
    return found


def refuse_twice(names: list[str], fix: str) -> None:
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise UserError(f"The column {twice[0]!r} would be used twice. {fix}")


def _expand(names: list[str], frame: pd.DataFrame, origin: Origin, skipped: Collection[str]) -> list[str]:
    """A `*` stands for any text, unless a column has that very name. It passes over the `skipped` columns."""
    found: list[str] = []
    literal = {normalised(name) for name in frame if "*" in name} | {split_unit(n)[0] for n in frame if "*" in n}
    for name in names:
        if "*" not in name or normalised(name) in literal:
            found.append(str(pick(frame, origin, name).name))
            continue
        free = [column for column in frame if column not in skipped]
        pattern = ".*".join(map(re.escape, re.split(r"\*+", name.strip())))
        matches = [column for column in free if re.fullmatch(pattern, column.strip())]
        matches = matches or [column for column in free if re.fullmatch(pattern, column.strip(), re.IGNORECASE)]
        if not matches:
            raise UserError(f"No column without another role matches {name!r}. The columns are {_listed(frame)}.")
        found = list(dict.fromkeys(found + matches))
    return found


def _filled(pattern: str, output: str, by: str) -> str:
    return pattern.replace("{output}", output).replace("{input}", by)


def _listed(frame: pd.DataFrame) -> str:
    return ", ".join(map(repr, frame.columns[:40])) + (", ..." if frame.shape[1] > 40 else "")
