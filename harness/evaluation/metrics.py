"""Errors. They are divided by each output's range, as in the paper, but for those named `metric:output`."""

import numpy as np

from harness.data.dataset import QUANTILES, Dataset
from search_spaces.study import METRICS
from trainables.task import Rows

BAND_METRICS = [f"band{number}_mse" for number in range(1, len(QUANTILES) + 2)]
PHYSICAL_METRICS = ("rmse", "mae")


def metric_names(dataset: Dataset) -> list[str]:
    physical = [f"{metric}:{name}" for name in dataset.rows.outputs for metric in PHYSICAL_METRICS]
    return [*METRICS, *BAND_METRICS, *(["marked_mse"] if dataset.marked_above is not None else []), *physical]


def score(prefix: str, predicted: np.ndarray, rows: Rows, span: np.ndarray, dataset: Dataset) -> dict[str, float]:
    """Every metric, as `prefix_metric`. One that no row falls under is NaN. The counts of rows are for pooling."""
    with np.errstate(all="ignore"):
        physical = predicted - rows.y
        error = physical / span
        squared, band = error**2, (rows.y[:, None] > dataset.bands).sum(1)
        outwards = np.where(rows.y >= dataset.bands[QUANTILES.index(0.5)], 1, -1)
        scores = {
            "mse": squared.mean(),
            "mae": np.abs(error).mean(),
            "max_error": np.abs(error).max(),
            "tail_mse": _mean_where(squared, rows.tail),
            "tail_mae": _mean_where(np.abs(error), rows.tail),
            "tail_bias": _mean_where(error * outwards, rows.tail),  # below 0, extremes are predicted too mild
            "bulk_mse": _mean_where(squared, ~rows.tail),
            "rows": len(rows),
            "tail_rows": rows.tail.sum(0).mean(),
        }
        scores |= {name: _mean_where(squared, band == number) for number, name in enumerate(BAND_METRICS)}
        if dataset.marked_above is not None:
            scores["marked_mse"] = _mean_where(squared, rows.y > dataset.marked_above)
        for name, errors in zip(rows.outputs, physical.T, strict=True):
            scores |= {f"rmse:{name}": np.sqrt(np.mean(errors**2)), f"mae:{name}": np.abs(errors).mean()}
    return {f"{prefix}_{name}": float(value) for name, value in scores.items()}


def _mean_where(values: np.ndarray, chosen: np.ndarray) -> float:
    """The mean over outputs of each one's mean over its chosen rows."""
    means = [column[mask].mean() for column, mask in zip(values.T, chosen.T, strict=True) if mask.any()]
    return float(np.mean(means)) if means else np.nan
