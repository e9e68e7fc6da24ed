"""A study bound to its table: the datasets, and the configurations that a choice of settings stands for."""

import math
from dataclasses import dataclass, field
from typing import Any

from harness.data.study_data import make_datasets, table_hash
from harness.data.table import Table
from harness.evaluation.metrics import metric_names
from harness.study.binding import bound_spaces, grid
from harness.study.identity import condition_key, configuration_key
from search_spaces.space import Choice, Space
from search_spaces.study import MAX_FITS, MAX_PARAMETERS, StudySpec
from trainables.errors import UserError
from trainables.settings import MAX_STEPS, Settings

_SHARES = 12  # a timed search gives a network's seeds together 1/12 of its seconds on one core, times `effort`
_POINTS_IN_A_PREDICTION = 150_000  # that networks get through in a tenth of a second
_MOST_EPOCHS, _KERNEL_ROWS = 10_000, 50_000


@dataclass(frozen=True)
class Configuration:
    """One choice of a model's settings, under one condition."""

    key: str  # a hash of all that decides its results: data, split, condition, settings and the family's revision
    model: str = field(compare=False)
    family: str = field(compare=False)
    label: str = field(compare=False)  # the same under every condition
    condition: str = field(compare=False)
    settings: Settings = field(compare=False)
    steps: int = field(compare=False)  # 0 for a family that is fitted in one go
    shape: tuple[Any, ...] = field(compare=False)  # equal for configurations whose fits can share a pack
    cost: float = field(compare=False)  # nominal seconds a fit
    refit_cost: float = field(compare=False)  # the same on all rows
    memory: int = field(compare=False)  # a generous estimate of the bytes that a fit adds to its pack
    trial: int = field(default=0, compare=False)  # its place in its model's search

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

    @property
    def cost(self) -> float:
        return self.config.refit_cost if self.refit else self.config.cost


class Plan:
    """Everything that can be checked before training is checked by building one.

    `format1_folds` gives the splits and the keys of format 1, for a study that was begun in it.
    """

    def __init__(self, spec: StudySpec, table: Table, format1_folds: int | None = None) -> None:
        self.spec, self.table, self.format1_folds = spec, table, format1_folds
        self.data_hash = table_hash(table, spec)
        self.datasets = make_datasets(table, spec, format1_folds)
        self.reference = next(iter(self.datasets))  # the condition that steers the search and gives the winner
        self.seeds = spec.seeds or self.datasets[self.reference].split.default_seeds
        self.condition_keys = {
            name: condition_key(self.data_hash, name, dataset, spec, bool(format1_folds))
            for name, dataset in self.datasets.items()
        }
        self.training_rows = {name: int((~data.split.validation(0)).sum()) for name, data in self.datasets.items()}
        self._first_folds = {name: dataset.fold(0) for name, dataset in self.datasets.items()}

        most_rows = len(table.frame) if spec.winner.refit else max(self.training_rows.values())
        self.spaces, left_out = bound_spaces(spec, table, self.datasets[self.reference], most_rows)
        self.notes = [*table.notes, *self.datasets[self.reference].split.notes, *left_out]
        on_grid = spec.search.sampler == "grid"
        self.grids = {space.name: grid(space)[: spec.search.trials] for space in self.spaces if on_grid}
        self._check_study()

    @property
    def most_fits(self) -> int | None:
        """None if only time limits the search."""
        trials = self.spec.search.trials
        count = sum(map(len, self.grids.values())) if self.grids else trials and trials * len(self.spaces)
        return count and count * len(self.datasets) * self.seeds

    @property
    def most_saved_fits(self) -> int:
        """Each fit of a saved model adds to the time that a whole field takes to predict."""
        cases = len(self.datasets[self.reference].split.identities)
        points = len(self.table.frame) / cases if self.table.coordinates else 1
        return max(2, int(_POINTS_IN_A_PREDICTION / points))

    @property
    def may_use_gpu(self) -> bool:
        return any(settings.suits_gpu for space in self.spaces for settings in space.variety())

    def listed_configurations(self) -> list[Configuration]:
        """Those that are known before the search: the whole of a grid, or each model's first."""
        choices = [(space, choice) for space in self.spaces for choice in self.grids.get(space.name, space.first[:1])]
        return [config for space, choice in choices for config in self.configurations(space, choice)]

    def configurations(self, space: Space, choice: Choice, steps: int | None = None) -> list[Configuration]:
        """One for each condition. `steps` stands in for the training budget that a timed search would give."""
        return [self._configuration(space, choice, condition, steps) for condition in self.datasets]

    def _configuration(self, space: Space, choice: Choice, condition: str, timed_steps: int | None) -> Configuration:
        settings: Any = space.settings(choice, self.datasets[condition].condition.train)
        label, sizes = space.label(choice), self._sizes(settings)
        rows, all_rows, steps = self.training_rows[condition], len(self.table.frame), 0
        # A family with a row limit has one because it holds matrices of rows by rows.
        memory = 16 * all_rows * (sum(sizes) + (all_rows if (settings.row_limit or math.inf) < _KERNEL_ROWS else 0))
        if settings.packed:
            if (count := settings.parameters(*sizes)) > MAX_PARAMETERS:
                limit = f"the limit is {MAX_PARAMETERS:,}. Use smaller widths or k"
                raise UserError(f"{label} has {count:,} parameters, and {limit}.")
            # Steps follow from the undegraded rows, so that they are equal under every degradation.
            timed = None if settings.steps or settings.epochs else timed_steps or self.timed_steps(settings)
            steps = timed or min(settings.total_steps(rows), MAX_STEPS)
            settings = settings.model_copy(update={"steps": steps})
            memory = _network_bytes(settings, all_rows, *sizes)
        key = configuration_key(self.condition_keys[condition], space, settings, bool(self.format1_folds))
        costs = settings.cost(rows, *sizes), settings.cost(all_rows, *sizes)
        shape = settings.pack_key()
        return Configuration(key, space.name, space.family, label, condition, settings, steps, shape, *costs, memory)

    def _sizes(self, settings: Settings) -> tuple[int, int]:
        return len(self.table.features), len(settings.served(self.table.outputs))

    def fits(self, config: Configuration) -> list[Fit]:
        return [Fit(config, seed) for seed in range(self.seeds)]

    def timed_steps(self, settings: Any) -> int | None:
        """The steps that fill a network's share of a timed search, by a fixed estimate, so the same on any machine."""
        if not settings.packed or not self.spec.search.seconds:
            return None
        rows = self.training_rows[self.reference]
        share = self.spec.search.seconds / (_SHARES * self.seeds * len(self.datasets))
        steps = share / settings.step_cost(rows, *self._sizes(settings))
        most = _MOST_EPOCHS * -(-rows // settings.batch_size)
        return max(50, int(float(f"{(settings.effort or 1) * min(steps, most):.2g}")))

    def may_win(self, config: Configuration) -> bool:
        return config.settings.savable and (config.settings.smooth or not self.spec.winner.smooth)

    def check(self, configurations: list[Configuration]) -> None:
        for config in configurations:
            try:
                config.settings.check(self._first_folds[config.condition].train)
            except UserError as error:
                raise UserError(f"{config.name}: {error}") from None

    def _check_study(self) -> None:
        known = [f"val_{name}" for name in metric_names(self.datasets[self.reference])]
        if problem := self.spec.search.check_objective(known):
            raise UserError(problem)
        if (fits := self.most_fits) is not None and fits > MAX_FITS:
            raise UserError(f"The study has {fits:,} fits, and the limit is {MAX_FITS:,}. Use fewer seeds or choices.")
        if self.grids:
            self.check(self.listed_configurations())


def _network_bytes(settings: Any, rows: int, features: int, outputs: int) -> int:
    """The rows in their several forms, the weights with their optimiser's state, and the activations."""
    a_row = 12 * (features + outputs) + 8 * settings.fan_in(features) + 48 * settings.streams
    units = sum(stack.copies * sum(stack.sizes) for stack in settings.stacks(features, outputs))
    return rows * a_row + 100 * settings.parameters(features, outputs) + 16 * units * settings.batch_size
