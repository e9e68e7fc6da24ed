"""Each model's search space, bound to a table: its columns, its limits and the sizes that `match` asks for."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import replace
from itertools import islice
from typing import Any

from harness.data.dataset import Dataset
from harness.data.table import Table
from harness.reading.columns import find_column
from search_spaces.space import Choice, Range, Space, spaces
from search_spaces.study import MAX_CONFIGURATIONS, StudySpec
from trainables.decades import spans_decades
from trainables.errors import UserError
from trainables.settings import MAX_WIDTH, parse_widths
from trainables.task import Rows


def bound_spaces(spec: StudySpec, table: Table, dataset: Dataset, most_rows: int) -> tuple[list[Space], list[str]]:
    """The spaces that suit the table, and a sentence for each that is left out for its size."""
    named = {space.name: _with_outputs(_with_partitions(space, table, dataset), table) for space in spaces(spec)}
    known = dataset.rows[~dataset.split.test]
    if spec.search.sampler != "grid":
        named = {name: _without_twin_scales(space, known) for name, space in named.items()}
    kept, notes, reasons = [], [], []
    for space in named.values():
        limit = space.schema.row_limit
        if reason := space.schema.unusable_for(known, len(dataset.cheap)):
            reasons.append(f"{space.name} is left out: {reason.rstrip('.')}.")
        elif limit is not None and most_rows > limit:
            notes.append(f"{space.name} is left out: it takes up to {limit:,} rows, and would get {most_rows:,}.")
        else:
            kept.append(_matched(space, named, table))
    if not kept:
        raise UserError(f"No model is left. {' '.join(notes + reasons)} Add a network, such as models.FCN.family=fcn.")
    if spec.winner.smooth and not any(one.savable and one.smooth for space in kept for one in space.variety()):
        raise UserError("winner.smooth needs a smooth model, and this study has none. Set train.activation=silu.")
    # A timed study offers models for every kind of data, and most of them are not meant for any one table.
    return kept, notes if spec.search.seconds else notes + reasons


def grid(space: Space) -> list[Choice]:
    choices = list(islice(space.grid(), MAX_CONFIGURATIONS + 1))
    if len(choices) > MAX_CONFIGURATIONS:
        fix = "Use fewer choices, or search.sampler=tpe with search.trials"
        raise UserError(f"models.{space.name} has over {MAX_CONFIGURATIONS:,} configurations, the limit. {fix}.")
    return choices


def _with_outputs(space: Space, table: Table) -> Space:
    """`outputs` under the table's own names."""
    given = space.options.get("outputs")
    if not isinstance(given, list):
        return space

    def spelled(names: list[str] | None) -> list[str] | None:
        try:
            return names and [find_column(name, table.outputs) for name in names]
        except UserError as error:
            raise UserError(f"models.{space.name}.outputs: {error}") from None

    first = [start | {"outputs": spelled(start["outputs"])} for start in space.first]
    return replace(space.with_options(outputs=list(map(spelled, given))), first=first)


def _with_partitions(space: Space, table: Table, dataset: Dataset) -> Space:
    """`partition_dim` under the table's own names, with `each input` and `most skewed output` spelled out."""
    given = space.options.get("partition_dim")
    allocators = space.options.get("allocator")
    if not isinstance(given, list) or not isinstance(allocators, list) or "partition" not in allocators:
        return space
    numeric = [name for name in table.inputs if name not in table.categories]
    k = space.options.get("k", [space.schema.model_fields["k"].default])
    fewest = max(2, k.low if isinstance(k, Range) else min(k))
    varying = [name for name in numeric if table.frame[name].nunique() >= fewest]
    skew = table.frame.loc[~dataset.split.test, table.outputs].skew().abs().fillna(0)
    aliases = {"each input": varying or table.features[:1], "most skewed output": [skew.idxmax()]}
    try:
        found = {name: aliases.get(name) or [find_column(name, numeric + table.outputs)] for name in given if name}
    except UserError as error:
        raise UserError(f"models.{space.name}.partition_dim: {error}") from None
    first = [
        start | {"partition_dim": found[start["partition_dim"]][0]} if start.get("partition_dim") else start
        for start in space.first
    ]
    columns = list(dict.fromkeys(column for names in found.values() for column in names))
    return replace(space.with_options(partition_dim=columns), first=first) if columns else space


def _without_twin_scales(space: Space, known: Rows) -> Space:
    """Where no column spans decades, `auto` is `standard`, and a search would train each fit twice."""
    for key, columns in (("input_scale", known.x.T), ("output_scale", known.y.T)):
        scales = space.options.get(key)
        if isinstance(scales, list) and {"auto", "standard"} <= set(scales) and not any(map(spans_decades, columns)):
            kept, twin = sorted(["auto", "standard"], key=scales.index)
            first = [start | {key: kept} if start[key] == twin else start for start in space.first]
            space = replace(space.with_options(**{key: [scale for scale in scales if scale != twin]}), first=first)
    return space


def _matched(space: Space, others: dict[str, Space], table: Table) -> Space:
    """With `match`, one width for each parameter count of the other model, at this model's own depth."""
    if space.match is None:
        return space
    other = others[space.match]
    if other.match or not other.schema.packed:
        raise UserError(f"models.{space.name}.match must name a network with widths of its own.")

    def parameters(settings: Any) -> int:
        return settings.parameters(len(table.features), len(settings.served(table.outputs)))

    sizing = {key: option for key, option in other.options.items() if not isinstance(option, Range) or option.whole}
    counts = {parameters(other.settings(choice)) for choice in grid(replace(other, options=sizing))}
    usual: Any = space.settings(space.complete({}))
    depth = len(parse_widths(usual.widths))

    def size(width: int) -> int:
        return parameters(usual.model_copy(update={"widths": f"{depth}*{width}"}))

    widths = [f"{depth}*{_nearest_width(size, count)}" for count in sorted(counts)]
    options = {key: option for key, option in space.options.items() if key not in ("width", "depth")}
    sized = replace(space, options=options).with_options(widths=list(dict.fromkeys(widths)))
    return replace(sized, first=[sized.complete(start | {"widths": widths[0]}) for start in space.first])


def _nearest_width(size: Callable[[int], int], count: int) -> int:
    above = bisect_left(range(MAX_WIDTH), count, lo=2, key=size)
    return min(above - 1, above, key=lambda width: abs(size(width) - count))
