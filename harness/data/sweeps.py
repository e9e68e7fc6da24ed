"""Finding the inputs that stay fixed while others are swept: along a polar, over a surface, through a design's runs.

Only inputs are looked at, so that a split never depends on results.
"""

from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np
import pandas as pd

from harness.data.levels import Inputs, combined, count, representatives, scaled_points
from harness.data.spacing import are_a_sample
from harness.data.vocabulary import is_condition, is_coordinate

MANY_CASES = 10  # fewer designs than this are not preferred to the runs within them
_FINER = 1.5  # a sweep has this many times the points of any other input; else the table is a grid
_FEWEST_SAMPLED = 5  # fewer values do not show how they were chosen
_MOST_SEEDS, _SAMPLED_GROUPS, _SAMPLED_POINTS = 8, 16, 32


@dataclass(frozen=True)
class Sweeps:
    """The rows that share their values of the `fixed` inputs."""

    inputs: Inputs
    fixed: list[str]

    @cached_property
    def groups(self) -> np.ndarray:
        return self.inputs.groups(self.fixed)

    @property
    def swept(self) -> list[str]:
        return [name for name in self.inputs.names if name not in self.fixed]

    @property
    def length(self) -> float:
        """The distinct rows of a group, on average."""
        return count(self.inputs.repeats) / count(self.groups)

    @property
    def are_consecutive(self) -> bool:
        return int(np.count_nonzero(np.diff(self.groups))) < min(2 * count(self.groups), len(self.groups) / 1.5)

    @property
    def share_their_points(self) -> bool:
        return self.length >= 0.7 * count(self.inputs.groups(self.swept))

    @property
    def are_scattered(self) -> bool:
        """Whether several inputs take a new value in nearly every group, as a sample of designs does."""
        cases = count(self.groups)
        return cases >= 8 and sum(self.inputs.level_count(name) >= 0.6 * cases for name in self.fixed) >= 2

    @property
    def are_a_catalogue(self) -> bool:
        """Whether few of the fixed inputs' combinations occur, and each often, as with sizes of propeller."""
        numeric = sum(not self.inputs.is_label(name) for name in self.fixed)
        rows = np.bincount(self.groups[representatives(self.inputs.repeats)], minlength=count(self.groups))
        return numeric >= 2 and len(rows) >= 8 and self.fill < 0.5 and bool(np.quantile(rows, 0.25) >= 4)

    @property
    def fill(self) -> float:
        """The share of all combinations of the fixed inputs' levels that occur."""
        return count(self.groups) / prod(map(self.inputs.level_count, self.fixed))

    @cached_property
    def are_stepped(self) -> bool:
        """Whether each group's points advance along a curve in even steps."""
        shares = []
        for group in np.unique(np.linspace(0, count(self.groups) - 1, _SAMPLED_GROUPS).astype(int)):
            frame = self.inputs.frame.loc[self.groups == group, self.swept]
            if len(steps := _between_neighbours(frame)):
                shares.append(steps.mean())
        return self.length >= 4 and bool(shares) and np.mean(shares) >= 0.72

    @property
    def form_a_grid(self) -> bool:
        """Whether the fixed inputs are stepped through about as finely as the swept ones."""
        numeric = [name for name in self.fixed if not self.inputs.is_label(name)]
        finest = max(numeric, key=self.inputs.level_count, default=None)
        steps = min(self.length, max(map(self.inputs.level_count, self.swept)))
        if finest is None or self.fill < 0.5 or steps >= _FINER * self.inputs.level_count(finest):
            return False
        lines = self.inputs.frame[[finest]].iloc[representatives(self.inputs.levels(finest))]
        if len(lines) >= 20:
            return _between_neighbours(lines).mean() >= 0.65
        return len(lines) < _FEWEST_SAMPLED or not are_a_sample(np.sort(lines[finest].to_numpy(float)))

    @property
    def are_plain(self) -> bool:
        """Whether they are more than what a discrete input makes of any scatter."""
        if self.are_scattered or self.are_a_catalogue or self.are_stepped:
            return True
        if self.length >= 3 and self.share_their_points:
            return True
        if len(self.swept) > 1 or self.inputs.is_label(self.swept[0]) or self.length < 4:
            return False
        climbing = np.diff(self.inputs.levels(self.swept[0])) >= 0
        in_order = self.are_consecutive and abs(climbing.mean() - 0.5) > 0.25
        return in_order or self.length >= max(20, 5 * count(self.groups))


def find_sweeps(inputs: Inputs, coordinates: list[str]) -> Sweeps | None:
    """The innermost runs of rows: fields if there are any, else sweeps. None for a scatter or a grid."""
    if coordinates:
        return Sweeps(inputs, [name for name in inputs.names if name not in coordinates])
    fields = Sweeps(inputs, [name for name in inputs.names if not is_coordinate(name)])
    points = len(inputs) / count(fields.groups) if fields.fixed and fields.swept else 0
    if points >= 3 and not _is_a_cube(fields) and (points >= 30 or fields.are_plain):
        return fields
    return _likeliest([sweeps for sweeps in _candidates(inputs) if not sweeps.form_a_grid and sweeps.are_plain])


def find_designs(runs: Sweeps) -> Sweeps | None:
    """The outermost level, where each of many designs was run at several conditions."""
    inputs, found = runs.inputs, None
    while len(runs.fixed) > 1:
        one_row_a_run = Inputs(inputs.frame[runs.fixed].iloc[np.sort(representatives(runs.groups))])
        by_name = Sweeps(one_row_a_run, [name for name in one_row_a_run.names if not is_condition(name)])
        if len(by_name.fixed) > 1 and by_name.length >= 1.5 and count(by_name.groups) >= MANY_CASES:
            return Sweeps(inputs, by_name.fixed)
        outer = _likeliest([sweeps for sweeps in _candidates(one_row_a_run) if _are_designs(sweeps)])
        if outer is None:
            break
        runs = found = Sweeps(inputs, outer.fixed)
    return found


def consecutive_sweeps(inputs: Inputs) -> tuple[np.ndarray, str] | None:
    """Stretches of rows over which one input climbs or falls while the others only jitter, and that input.

    This finds polars whose conditions lie too close together to be told apart by their values alone.
    """
    if not 2 <= len(inputs.names) <= 8:
        return None
    points = scaled_points(inputs.frame[inputs.names])
    steps = np.diff(points, axis=0)
    for column, name in enumerate(inputs.names):
        step = steps[:, column]
        restarts = step * np.sign(np.median(step)) < -0.25
        groups = np.concatenate([[0], np.cumsum(restarts)])
        if 3 <= count(groups) <= len(groups) / 5:
            others = pd.DataFrame(np.delete(points, column, axis=1)).groupby(groups)
            if (others.max() - others.min()).median().max() < 0.05 and _are_far_apart(others.mean(), others.std()):
                return groups, name
    return None


def _are_far_apart(centres: pd.DataFrame, spreads: pd.DataFrame) -> bool:
    """Whether successive stretches differ by more than their jitter, and are not the lines of a grid."""
    return bool((spreads.median() > 0).any() and (centres.diff().abs().median() > 5 * spreads.median()).any())


def _are_designs(sweeps: Sweeps) -> bool:
    if count(sweeps.groups) < MANY_CASES:
        return False
    two_sides = sweeps.length < 2.1 and sweeps.share_their_points
    several_runs = sweeps.length >= 3.5 and sweeps.fill < 0.3 and not all(map(is_condition, sweeps.fixed))
    return sweeps.are_scattered or two_sides or several_runs


def _is_a_cube(sweeps: Sweeps) -> bool:
    """Whether all inputs have equally many levels, in every combination: a grid, whatever they are called."""
    inputs, levels = sweeps.inputs, sweeps.inputs.level_count(sweeps.fixed[0])
    return levels ** len(inputs.names) == len(inputs) and all(inputs.level_count(n) == levels for n in inputs.names)


def _candidates(inputs: Inputs) -> list[Sweeps]:
    """Sets of inputs that can stay fixed over several rows, to which no other input can be added."""
    found: list[list[str]] = []
    for shortest in (3, 1.8):
        most = count(inputs.repeats) / shortest
        repeating = sorted((n for n in inputs.names if inputs.level_count(n) <= most), key=inputs.level_count)
        seeds = repeating[::-1]
        for _ in range(_MOST_SEEDS):
            if not seeds:
                break
            fixed, groups = [seeds[0]], inputs.levels(seeds[0])
            for name in repeating:
                if name not in fixed and count(finer := combined([groups, inputs.levels(name)])) <= most:
                    fixed, groups = [*fixed, name], finer
            seeds = [name for name in seeds if name not in fixed]
            if sorted(fixed) not in found and len(fixed) < len(inputs.names):
                found.append(sorted(fixed))
    return [Sweeps(inputs, fixed) for fixed in found]


def _likeliest(candidates: list[Sweeps]) -> Sweeps | None:
    def likelihood(sweeps: Sweeps) -> tuple[bool, bool, bool, float]:
        return sweeps.are_consecutive, sweeps.are_stepped, count(sweeps.groups) >= MANY_CASES, sweeps.length

    return max(candidates, key=likelihood, default=None)


def _between_neighbours(frame: pd.DataFrame) -> np.ndarray:
    """For some inner points, whether the two nearest others lie on opposite sides. At random, half do on a line."""
    steady = [n for n, c in frame.items() if c.dtype.kind in "fiu" and np.ptp(c) < 0.02 * abs(c.mean())]
    moving = frame.drop(columns=steady) if len(steady) < frame.shape[1] else frame
    points = np.unique(scaled_points(moving), axis=0)
    if len(points) < 4:
        return np.zeros(0, bool)
    sampled = points[np.unique(np.linspace(1, len(points) - 2, _SAMPLED_POINTS).astype(int))]
    offsets = points - sampled[:, None]
    nearest = np.argpartition((offsets**2).sum(2), (1, 2), axis=1)[:, 1:3]
    first, second = np.take_along_axis(offsets, nearest[:, :, None], 1).transpose(1, 0, 2)
    return (first * second).sum(1) < -0.9 * np.linalg.norm(first, axis=1) * np.linalg.norm(second, axis=1)
