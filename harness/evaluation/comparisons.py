"""Figures over seeds. Errors vary by factors, so means, intervals and comparisons are all taken on logarithms."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from harness.evaluation.metrics import over_seeds

ALPHA = 0.05


@dataclass(frozen=True)
class Estimate:
    """A geometric mean with its 95 % Student interval. For a ratio, `p` tests whether it is 1."""

    value: float
    low: float
    high: float
    count: int
    p: float

    @property
    def verdict(self) -> str:
        """Of a ratio of errors: how the numerator's model does."""
        return "not shown" if not self.p < ALPHA else "better" if self.value < 1 else "worse"


def estimate(values: pd.Series | np.ndarray) -> Estimate:
    sizes = np.abs(np.asarray(values, float))
    logs = np.log(np.maximum(sizes[np.isfinite(sizes)], 1e-300))
    if len(logs) < 2:
        return Estimate(float(np.exp(logs[0])) if len(logs) else np.nan, np.nan, np.nan, len(logs), np.nan)
    mean, error, freedom = logs.mean(), logs.std(ddof=1) / len(logs) ** 0.5, len(logs) - 1
    reach = stdtrit(freedom, 1 - ALPHA / 2) * error
    p = 2 * stdtr(freedom, -abs(mean) / error) if error else float(mean == 0)
    with np.errstate(over="ignore"):
        value, low, high = np.exp([mean, mean - reach, mean + reach]).tolist()
    return Estimate(value, low, high, len(logs), float(p))


def by_seed(fits: pd.DataFrame, metric: str) -> pd.Series:
    """One configuration's metric for each seed that trained soundly."""
    return fits[fits["status"] == "ok"].set_index("seed")[metric]


def ratio(fits: pd.DataFrame, others: pd.DataFrame, metric: str) -> Estimate:
    """The errors of `fits` over those of `others`, paired by seed."""
    return estimate(by_seed(fits, metric).abs().clip(1e-150) / by_seed(others, metric).abs().clip(1e-150))


def holm(ratios: Sequence[Estimate]) -> list[Estimate]:
    """The same comparisons, with p raised to allow for their number (Holm's method)."""
    tested = sorted((index for index, own in enumerate(ratios) if np.isfinite(own.p)), key=lambda i: ratios[i].p)
    adjusted, highest = list(ratios), 0.0
    for rank, index in enumerate(tested):
        highest = max(highest, min(1.0, ratios[index].p * (len(tested) - rank)))
        adjusted[index] = replace(ratios[index], p=highest)
    return adjusted


def trial_names(results: pd.DataFrame) -> pd.Series:
    """For each label, a name such as `FCN trial 3`. A sampled configuration's label is too long for a sentence."""
    first = results.groupby("label", sort=False)[["model", "trial"]].first()
    return first["model"] + " trial " + (first["trial"] + 1).astype(str)


def ranking(results: pd.DataFrame, objective: str) -> pd.DataFrame:
    """A row for each label with a sound fit, by its objective; those that lost a seed come after the others."""
    metrics = list(dict.fromkeys([objective, "test_mse", "test_tail_mse", "parameters"]))
    sound = results[results["status"] == "ok"].groupby("label", sort=False)
    table = sound[metrics].agg(lambda values: over_seeds(values.tolist())).replace(np.inf, np.nan)
    table["model"] = sound["model"].first()
    table["incomplete"] = sound.size() < results.groupby("label").size().reindex(table.index)
    return table.sort_values(["incomplete", objective], kind="stable")
