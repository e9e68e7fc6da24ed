"""Task allocation: a subtask for each training row."""

import numpy as np

from trainables.errors import UserError, suggest
from trainables.families.network_settings import AllocatedSettings
from trainables.regimes import regimes
from trainables.task import Rows

_KMEANS_ROWS = 50_000  # more rows cost time and no longer move the centres


def allocate(settings: AllocatedSettings, rows: Rows, x: np.ndarray, y: np.ndarray, seed: int) -> np.ndarray:
    """Labels from 0 to k - 1 for `rows`, whose scaled inputs and outputs are `x` and `y`."""
    if settings.allocator == "partition":
        return partition(settings, rows)
    if settings.allocator == "regime":
        return regimes(rows, settings.k)
    if settings.allocator == "kmeans":
        points = x if settings.kmeans_on == "inputs" else np.hstack([x, y])
        return nearest(points, kmeans_centres(points, settings.k, seed))
    return np.random.default_rng(seed).permutation(len(rows)) % settings.k


def check_allocation(settings: AllocatedSettings, rows: Rows) -> None:
    if settings.allocator == "partition":
        partition(settings, rows)
    elif settings.allocator == "regime":
        regimes(rows, settings.k)
    elif settings.allocator == "kmeans":
        _require_distinct(rows.x, settings.k, "rows")


def kmeans_centres(points: np.ndarray, k: int, seed: int) -> np.ndarray:
    from sklearn.cluster import KMeans  # it takes a second to import

    _require_distinct(points, k, "rows")
    if len(points) > _KMEANS_ROWS:
        sample = points[np.random.default_rng(seed).choice(len(points), _KMEANS_ROWS, replace=False)]
        points = sample if _has_distinct(sample, k) else points
    return KMeans(k, n_init=1, random_state=seed).fit(points).cluster_centers_


def nearest(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return (points @ centres.T - (centres**2).sum(1) / 2).argmax(1)


def partition(settings: AllocatedSettings, rows: Rows) -> np.ndarray:
    name, k = str(settings.partition_dim), settings.k
    columns = dict(zip(rows.features + rows.outputs, [*rows.x.T, *rows.y.T], strict=True))
    if name not in columns:
        raise UserError(f"partition_dim={name!r} is no numeric input or output. {suggest(name, columns)}")
    values = columns[name]
    _require_distinct(values, k, f"values of {name!r}")
    if settings.edges:
        edges, fix = np.array(settings.edges), "Move the edges"
    elif settings.intervals == "quantile":
        edges, fix = _quantile_edges(values, k), "Lower k"
    else:
        edges, fix = np.linspace(values.min(), values.max(), k + 1)[1:-1], "Lower k or set intervals=quantile"
    labels = np.searchsorted(edges, values, side="right")
    if len(empty := np.flatnonzero(np.bincount(labels, minlength=k) == 0)):
        low, high = np.r_[-np.inf, edges, np.inf][empty[0] : empty[0] + 2]
        raise UserError(f"Subtask {empty[0] + 1} of {k} is empty: no row has {low:g} <= {name} < {high:g}. {fix}.")
    return labels


def _quantile_edges(values: np.ndarray, k: int) -> np.ndarray:
    """Edges at the quantiles, moved just enough that repeated values leave no interval empty."""
    distinct, order = np.unique(values), np.arange(1, k)
    places = np.searchsorted(distinct, np.quantile(values, order / k, method="higher"))
    return distinct[np.maximum.accumulate(np.clip(places - order, 0, len(distinct) - k)) + order]


def _has_distinct(values: np.ndarray, k: int) -> bool:
    # The first few rows nearly always settle it, with no sort of the whole table.
    return len(np.unique(values[:256], axis=0)) >= k or len(np.unique(values, axis=0)) >= k


def _require_distinct(values: np.ndarray, k: int, what: str) -> None:
    if not _has_distinct(values, k):
        count = len(np.unique(values, axis=0))
        raise UserError(f"k={k} is more than the {count} distinct {what} in the training rows. Lower k to {count}.")
