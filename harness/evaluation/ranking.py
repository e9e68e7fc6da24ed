"""The one ranking: configurations are ordered by their objective, pooled over all their out-of-fold rows."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

TINY = 1e-300  # stands in for an error of 0 under a logarithm


def geometric_mean(values: Iterable[float]) -> float:
    """Of the values' sizes, leaving out NaN. It is infinite if none is left."""
    sizes = np.abs([value for value in values if not np.isnan(value)])
    return float(np.exp(np.log(np.maximum(sizes, TINY)).mean())) if len(sizes) else np.inf


def pooled(figures: Iterable[Mapping[Any, Any]], metric: str) -> float:
    """`metric`, such as `val_mse`, over the rows of several fits together, from each fit's figures.

    A fit weighs as much as its rows, and fits without a count (format 1) weigh the same. A fit with no row under the
    metric is left out, and the result is infinite if none is left. A bias counts by its size, so none cancels another.
    """
    prefix, _, name = metric.partition("_")
    count = f"{prefix}_tail_rows" if name.startswith("tail_") else f"{prefix}_rows"
    pairs = np.array([(fit.get(metric, np.nan), fit.get(count, np.nan)) for fit in figures], float).reshape(-1, 2)
    sizes, rows = np.abs(pairs[~np.isnan(pairs[:, 0])]).T
    if not len(sizes):
        return np.inf
    if name == "max_error":
        return float(sizes.max())
    power = 2 if name.startswith("rmse:") else 1
    with np.errstate(over="ignore"):
        return float(np.average(sizes**power, weights=rows if (rows > 0).all() else None) ** (1 / power))


def ranking(results: pd.DataFrame, objective: str) -> pd.DataFrame:
    """A row for each label with a fit that ended well, best first; those that lost a seed come after the others.

    The objective is pooled. The other columns describe a typical fit: they are geometric means over the seeds.
    """
    ended_well = results[results["status"] == "ok"]
    by_label = ended_well.groupby("label", sort=False)
    table = by_label[["test_mse", "test_tail_mse", "parameters"]].agg(geometric_mean)
    figures = ended_well.filter(["label", objective, "val_rows", "val_tail_rows"]).groupby("label", sort=False)
    table.insert(0, objective, [pooled(fits.to_dict("records"), objective) for _, fits in figures])
    table = table.replace(np.inf, np.nan)
    table["model"] = by_label["model"].first()
    table["incomplete"] = by_label.size() < results.groupby("label").size().reindex(table.index)
    return table.sort_values(["incomplete", objective], kind="stable")


def trial_names(results: pd.DataFrame) -> pd.Series:
    """For each label, a name such as `FCN trial 3`. A sampled configuration's label is too long for a sentence."""
    first = results.groupby("label", sort=False)[["model", "trial"]].first()
    return first["model"] + " trial " + (first["trial"] + 1).astype(str)
