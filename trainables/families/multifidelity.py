"""Learning from cheap tables: each level of fidelity is a multiple of a cheaper level's model, plus a correction.

This is the recursive form of co-kriging. A level needs only the cheaper model's predictions, so no two tables need to
share a point. With a nonlinear link, those predictions are also an input of the correction. Each output, at each
level, builds on whichever cheaper level makes its rows likeliest, or on none.
"""

import hashlib
import json
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from trainables.families import family
from trainables.families.base import Estimator, Fitted
from trainables.families.classical_settings import MultifidelitySettings
from trainables.hashing import digest
from trainables.model import Model, fit_alone
from trainables.scaling import Scaling
from trainables.task import Arrays, Rows, Task

# A cheaper level must add this much log likelihood, and a little for each row: more than an unrelated table would.
LEAST_GAIN, LEAST_GAIN_A_ROW = 2.0, 0.03
MOST_KEPT = 64

_cheapest_fits: dict[str, Arrays] = {}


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
            first, *others = (
                replace(rows.with_outputs([output]), gradients=None) for rows in (*task.cheap, task.train)
            )
            choice = self.settings.level_model(len(first), bool(first.coordinates), is_correction=False)
            # What a level can build on: nothing, or an earlier level with its own base.
            chains = [[], [Level(choice, fit_cheapest(choice, first), 0.0)]]
            for rows in others:
                chains.append(self.extend(chains, rows, task.seed))
            figures[f"cheap_helped:{name}"] = float(len(chains[-1]) > 1)
            for depth, level in enumerate(chains[-1]):
                text = np.frombuffer(json.dumps(level.choice).encode(), np.uint8)
                stored = level.arrays | {"choice": text, "factor": np.array([level.factor])}
                arrays |= {f"{output}.{depth}.{key}": values for key, values in stored.items()}
        return Fitted(arrays, figures)

    def extend(self, chains: list[list[Level]], rows: Rows, seed: int) -> list[Level]:
        """The most helpful of `chains`, with a level for `rows` on top. A sample of the rows decides."""
        limit = self.settings.trial_rows
        sample = rows if len(rows) <= limit else rows[np.random.default_rng(seed).permutation(len(rows))[:limit]]
        trials = [self.fit_level(chain, sample, seed) for chain in chains]
        scores = np.array([log_likelihood(trial, len(sample)) for trial in trials])
        scores[0] += LEAST_GAIN + LEAST_GAIN_A_ROW * len(sample)
        best = int(scores.argmax())
        return [*chains[best], trials[best] if sample is rows else self.fit_level(chains[best], rows, seed)]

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
        return Level(choice, fit_rows(choice, rows, seed), factor)

    def module(self, arrays: dict[str, Tensor]) -> nn.Module:
        chains: list[dict[int, Arrays]] = [{} for _ in range(self.outputs)]
        for name, values in arrays.items():
            output, depth, key = name.split(".", 2)
            chains[int(output)].setdefault(int(depth), {})[key] = values.numpy()
        return Chains([Chain([stored_level(chain[n]) for n in sorted(chain)], self.settings.link) for chain in chains])


def fit_rows(choice: dict, rows: Rows, seed: int) -> Arrays:
    return fit_alone(Task(family(choice["family"])(**choice["settings"]), seed, rows, rows[:64], np.ones(1))).arrays


def fit_cheapest(choice: dict, rows: Rows) -> Arrays:
    """Every fold has the same cheap table under its own scaling. Standardised again, it needs only one fit."""
    inputs, outputs = Scaling.learn(rows.x, "standard"), Scaling.learn(rows.y, "standard")
    rows = replace(rows, x=inputs.scale(rows.x).round(9) + 0.0, y=outputs.scale(rows.y).round(9) + 0.0)  # no -0.0
    key = digest(choice, rows.coordinates, hashlib.sha256(np.hstack([rows.x, rows.y]).tobytes()).hexdigest(), len(rows))
    if (arrays := _cheapest_fits.get(key)) is None:
        if len(_cheapest_fits) >= MOST_KEPT:
            _cheapest_fits.clear()
        arrays = _cheapest_fits[key] = fit_rows(choice, rows, seed=0)
    return arrays | {"input_scaling": inputs.stored, "output_scaling": outputs.stored}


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
