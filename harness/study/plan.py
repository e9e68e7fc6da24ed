"""A study bound to its table: the datasets, and the configurations that a choice of settings stands for."""

from bisect import bisect_left
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from harness.data.study_data import load_study_table, make_datasets, table_hash
from harness.data.table import Table
from harness.evaluation.metrics import metric_names
from harness.reading.columns import find_column
from search_spaces.space import Choice, Range, Space, spaces
from search_spaces.study import MAX_CONFIGURATIONS, MAX_FITS, MAX_PARAMETERS, StudySpec
from trainables.errors import UserError
from trainables.hashing import digest
from trainables.settings import MAX_STEPS, MAX_WIDTH, NetworkSettings, Settings, parse_widths

_SHARES = 12  # a timed search gives a network's seeds together 1/12 of its seconds on one core, times `effort`
_MOST_EPOCHS = 10_000


@dataclass(frozen=True)
class Configuration:
    """One choice of a model's settings, under one condition."""

    model: str
    family: str
    label: str  # the same under every condition
    condition: str
    settings: Settings
    key: str  # a hash of all that decides its results: data, split, condition and settings
    cost: float  # nominal seconds a fit

    @property
    def name(self) -> str:
        return f"{self.label} @ {self.condition}" if self.condition else self.label


@dataclass(frozen=True)
class Fit:
    config: Configuration
    seed: int
    refit: bool = False  # on all rows, for the saved model

    @property
    def id(self) -> str:
        return f"{self.config.key}-{'all' if self.refit else 'seed'}{self.seed}"


class Plan:
    """Everything that can be checked before training is checked by building one."""

    def __init__(self, spec: StudySpec, table: Table | None = None) -> None:
        self.spec, self.table = spec, table or load_study_table(spec)
        self.notes = list(self.table.notes)
        self.datasets = make_datasets(self.table, spec)
        self.reference = next(iter(self.datasets))  # the condition that steers the search and gives the winner
        self.seeds = spec.seeds or self.datasets[self.reference].split.default_seeds
        self.data_hash = table_hash(self.table, spec)
        self.training_rows = {name: int((~data.split.validation(0)).sum()) for name, data in self.datasets.items()}
        self._first_folds = {name: dataset.fold(0) for name, dataset in self.datasets.items()}
        self._check_objective()
        bound = {space.name: self._bind_columns(space) for space in spaces(spec)}
        self.spaces = [self._sized(space, bound) for space in bound.values() if self._within_row_limit(space)]
        if not self.spaces:
            raise UserError(f"No model is left. {' '.join(self.notes)} Add a network, such as models.FCN.family=fcn.")
        self.grids = {space.name: self._grid(space) for space in self.spaces if spec.search.sampler == "grid"}
        if (fits := self.most_fits) is not None and fits > MAX_FITS:
            raise UserError(f"The study has {fits:,} fits, and the limit is {MAX_FITS:,}. Use fewer seeds or choices.")
        if self.grids:
            self.check_grid()
        if spec.winner.smooth and not any(map(_may_be_smooth, self.spaces)):
            raise UserError("winner.smooth needs a smooth model, and this study has none. Set train.activation=silu.")

    @property
    def most_fits(self) -> int | None:
        """None if only time limits the search."""
        trials = self.spec.search.trials
        count = sum(map(len, self.grids.values())) if self.grids else trials and trials * len(self.spaces)
        return count and count * len(self.datasets) * self.seeds

    def configurations(self, space: Space, choice: Choice, steps: int | None = None) -> list[Configuration]:
        """One for each condition. `steps` stands in for the training budget that a timed search would give."""
        found, shape = [], (len(self.table.features), len(self.table.outputs))
        for name, dataset in self.datasets.items():
            settings, rows = space.settings(choice, dataset.condition.train), self.training_rows[name]
            if isinstance(settings, NetworkSettings):
                if (count := settings.parameters(*shape)) > MAX_PARAMETERS:
                    limit = f"the limit is {MAX_PARAMETERS:,}. Use smaller widths or k"
                    raise UserError(f"{space.label(choice)} has {count:,} parameters, and {limit}.")
                # Steps follow from the undegraded rows, so that they are equal under every degradation.
                timed = None if settings.steps or settings.epochs else steps or self.timed_steps(settings)
                settings = settings.model_copy(update={"steps": timed or min(settings.total_steps(rows), MAX_STEPS)})
            key = digest(self.condition_key(name), space.name, space.family, settings.in_effect())
            cost = settings.cost(rows, *shape)
            found.append(Configuration(space.name, space.family, space.label(choice), name, settings, key, cost))
        return found

    def fits(self, config: Configuration) -> list[Fit]:
        return [Fit(config, seed) for seed in range(self.seeds)]

    def timed_steps(self, settings: Settings) -> int | None:
        """The steps that fill a network's share of a timed search, by a fixed estimate, so the same on any machine."""
        if not isinstance(settings, NetworkSettings) or not self.spec.search.seconds:
            return None
        rows = self.training_rows[self.reference]
        share = self.spec.search.seconds / (_SHARES * self.seeds * len(self.datasets))
        steps = share / settings.step_cost(rows, len(self.table.features), len(self.table.outputs))
        most = _MOST_EPOCHS * -(-rows // settings.batch_size)
        return max(50, int(float(f"{(settings.effort or 1) * min(steps, most):.2g}")))

    def condition_key(self, name: str) -> str:
        dataset = self.datasets[name]
        split = (dataset.condition.split or self.spec.split).model_dump() | {"folds": dataset.split.folds}
        return digest(
            self.data_hash, name, split, self.spec.tail, dataset.condition.model_dump(exclude={"split", "train"})
        )

    def may_win(self, config: Configuration) -> bool:
        return config.settings.savable and (config.settings.smooth or not self.spec.winner.smooth)

    def check(self, configurations: list[Configuration]) -> None:
        for config in configurations:
            try:
                config.settings.check(self._first_folds[config.condition].train)
            except UserError as error:
                raise UserError(f"{config.name}: {error}") from None

    def check_grid(self) -> None:
        for space in self.spaces:
            for choice in self.grids[space.name]:
                self.check(self.configurations(space, choice))

    def _check_objective(self) -> None:
        known = [f"val_{name}" for name in metric_names(self.datasets[self.reference])]
        if problem := self.spec.search.check_objective(known):
            raise UserError(problem)

    def _bind_columns(self, space: Space) -> Space:
        """`partition_dim` under the table's own names, with `each input` and `most skewed output` spelled out."""
        given, table = space.options.get("partition_dim"), self.table
        allocators = space.options.get("allocator")
        if not isinstance(given, list) or not isinstance(allocators, list) or "partition" not in allocators:
            return space
        numeric = [name for name in table.inputs if name not in table.categories]
        k = space.options.get("k", [space.schema.model_fields["k"].default])
        fewest = max(2, k.low if isinstance(k, Range) else min(k))
        varying = [name for name in numeric if table.frame[name].nunique() >= fewest]
        skew = table.frame.loc[~self.datasets[self.reference].split.test, table.outputs].skew().abs().fillna(0)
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

    def _within_row_limit(self, space: Space) -> bool:
        limit = space.schema.row_limit
        rows = len(self.table.frame) if self.spec.winner.refit else max(self.training_rows.values())
        if limit is not None and rows > limit:
            self.notes.append(f"{space.name} is left out: it takes up to {limit:,} rows, and would get {rows:,}.")
        return limit is None or rows <= limit

    def _sized(self, space: Space, others: dict[str, Space]) -> Space:
        """With `match`, one width for each parameter count of the other model, at this model's own depth."""
        if space.match is None:
            return space
        other, shape = others[space.match], (len(self.table.features), len(self.table.outputs))
        if other.match or not issubclass(other.schema, NetworkSettings):
            raise UserError(f"models.{space.name}.match must name a network with widths of its own.")
        sizing = {key: option for key, option in other.options.items() if not isinstance(option, Range) or option.whole}
        counts = {other.settings(choice).parameters(*shape) for choice in self._grid(replace(other, options=sizing))}  # type: ignore[attr-defined]
        own: Any = space.settings(space.complete({}))
        depth = len(parse_widths(own.widths))

        def size(width: int) -> int:
            return own.model_copy(update={"widths": f"{depth}*{width}"}).parameters(*shape)

        widths = [f"{depth}*{_nearest_width(size, count)}" for count in sorted(counts)]
        options = {key: option for key, option in space.options.items() if key not in ("width", "depth")}
        sized = replace(space, options=options).with_options(widths=list(dict.fromkeys(widths)))
        return replace(sized, first=[sized.complete(start | {"widths": widths[0]}) for start in space.first])

    def _grid(self, space: Space) -> list[Choice]:
        choices = list(islice(space.grid(), MAX_CONFIGURATIONS + 1))
        if len(choices) > MAX_CONFIGURATIONS:
            fix = "Use fewer choices, or search.sampler=tpe with search.trials"
            raise UserError(f"models.{space.name} has over {MAX_CONFIGURATIONS:,} configurations, the limit. {fix}.")
        return choices[: self.spec.search.trials]


def _nearest_width(size: Any, count: int) -> int:
    above = bisect_left(range(MAX_WIDTH), count, lo=2, key=size)
    return min(above - 1, above, key=lambda width: abs(size(width) - count))


def _may_be_smooth(space: Space) -> bool:
    lists = {key: option for key, option in space.options.items() if isinstance(option, list)}
    choices = [space.complete({key: value}) for key, option in lists.items() for value in option] or space.first
    return space.schema.savable and any(space.settings(choice).smooth for choice in choices)
