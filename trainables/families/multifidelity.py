"""Learning from cheap tables: each level of fidelity is a multiple of a cheaper level's model, plus a correction.

This is the recursive form of co-kriging. A level needs only the cheaper model's predictions, so no two tables need to
share a point. With a nonlinear link, those predictions are also an input of the correction. Each output, at each
level, builds on whichever cheaper level makes its rows likeliest, or on none.
"""

import json
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from trainables.families import family
from trainables.families.base import Estimator, Fitted
from trainables.families.classical_settings import MultifidelitySettings
from trainables.model import Model, fit_alone
from trainables.task import Arrays, Rows, Task

# A cheaper level must add this much log likelihood, and a little for each row: more than an unrelated table would.
LEAST_GAIN, LEAST_GAIN_A_ROW = 2.0, 0.03


class Level(NamedTuple):
    """One table's model of one output."""

    choice: dict  # a family and its settings
    arrays: Arrays
    factor: float  # of the level below


class Multifidelity(Estimator[MultifidelitySettings]):
    def fit_task(self, task: Task[MultifidelitySettings]) -> Fitted:
        arrays: Arrays = {}
        figures = {}
        for output, name in enumerate(task.train.outputs):
            chains: list[list[Level]] = [[]]  # what a level can build on: nothing, or an earlier one with its own base
            for table in (*task.cheap, task.train):
                rows = replace(table.with_outputs([output]), gradients=None)
                chains.append(self.extend(chains, rows, task.seed))
            figures[f"cheap_helped:{name}"] = float(len(chains[-1]) > 1)
            for depth, level in enumerate(chains[-1]):
                choice = np.frombuffer(json.dumps(level.choice).encode(), np.uint8)
                stored = level.arrays | {"choice": choice, "factor": np.array([level.factor])}
                arrays |= {f"{output}.{depth}.{key}": values for key, values in stored.items()}
        return Fitted(arrays, figures)

    def extend(self, chains: list[list[Level]], rows: Rows, seed: int) -> list[Level]:
        """The most helpful of `chains`, with a level for `rows` on top. A sample of the rows decides."""
        base, limit = chains[0], self.settings.trial_rows
        if len(chains) > 1:
            sample = rows if len(rows) <= limit else rows[np.random.default_rng(seed).permutation(len(rows))[:limit]]
            trials = [self.fit_level(chain, sample, seed) for chain in chains]
            scores = np.array([log_likelihood(trial, len(sample)) for trial in trials])
            scores[0] += LEAST_GAIN + LEAST_GAIN_A_ROW * len(sample)
            base = chains[scores.argmax()]
            if sample is rows:
                return [*base, trials[scores.argmax()]]
        return [*base, self.fit_level(base, rows, seed)]

    def fit_level(self, base: list[Level], rows: Rows, seed: int) -> Level:
        factor, choice = 0.0, self.settings.level_model(len(rows), bool(rows.coordinates), bool(base))
        if base:
            with torch.no_grad():
                below = Chain(base, self.settings.link)(torch.tensor(rows.x)).numpy()
            # By least squares, and 1 where the rows cannot tell.
            factor = 1 + np.linalg.lstsq(below - below.mean(), rows.y - below)[0].item()
            rows = replace(rows, y=rows.y - factor * below, coordinates=())
            if self.settings.link == "nonlinear":
                rows = replace(rows, x=np.hstack([rows.x, below]), features=[*rows.features, "cheap prediction"])
        task = Task(family(choice["family"])(**choice["settings"]), seed, rows, rows[:64], np.ones(1))
        return Level(choice, fit_alone(task).arrays, factor)

    def module(self, arrays: dict[str, Tensor]) -> nn.Module:
        chains: list[dict[int, Arrays]] = [{} for _ in range(self.outputs)]
        for name, values in arrays.items():
            output, depth, key = name.split(".", 2)
            chains[int(output)].setdefault(int(depth), {})[key] = values.numpy()
        return Chains([Chain([stored_level(chain[n]) for n in sorted(chain)], self.settings.link) for chain in chains])


def log_likelihood(trial: Level, rows: int) -> float:
    """Of an averaged Gaussian process's rows, in the units that they had before its scaling."""
    return trial.arrays["log_likelihood"].item() - rows * np.log(trial.arrays["output_scaling"][1].item() or 1)


def stored_level(arrays: Arrays) -> Level:
    choice, factor = json.loads(arrays.pop("choice").tobytes()), arrays.pop("factor").item()
    return Level(choice, arrays, factor)


class Chain(nn.Module):
    """One output's levels, cheapest first, from [rows, features] to [rows, 1]."""

    def __init__(self, levels: list[Level], link: str) -> None:
        super().__init__()
        self.models = nn.ModuleList(
            Model(family(choice["family"])(**choice["settings"]), arrays).double() for choice, arrays, _ in levels
        )
        self.factors, self.nonlinear = [level.factor for level in levels], link == "nonlinear"

    def forward(self, x: Tensor) -> Tensor:
        first, *corrections = self.models
        y = first(x)
        for factor, correction in zip(self.factors[1:], corrections, strict=True):
            y = factor * y + correction(torch.cat([x, y], 1) if self.nonlinear else x)
        return y


class Chains(nn.ModuleList):
    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([chain(x) for chain in self], 1)
