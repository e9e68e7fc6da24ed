"""Checking gradients against the values that they belong to.

Between two nearby rows, the change in an output is about the sum over inputs of mean slope times step. Regressing the
change on those terms gives each gradient column a factor, which is 1 if the column is right.
"""

from dataclasses import replace

import numpy as np
from scipy.spatial.distance import cdist

from harness.data.table import Table

_MOST_ROWS, _FEWEST_ROWS, _NEIGHBOURS = 1500, 6, 3
_FAR_OFF = 15  # curvature between sparse rows can put a right gradient off by several times
_DEGREES = 180 / np.pi


def without_wrong_gradients(table: Table) -> Table:
    """The table without the gradient columns that plainly contradict its values, and with a note on each fault."""
    if not table.gradient_columns:
        return table
    sample = replace(table, frame=table.frame.iloc[:: -(-len(table.frame) // _MOST_ROWS)])
    x, y, gradients = sample.x, sample.y, sample.gradients
    assert gradients is not None
    factors = {
        (output, table.features[feature]): factor
        for place, output in enumerate(table.outputs)
        for feature, factor in _wrong_factors(x, y[:, place], gradients[:, place]).items()
    }
    wrong = {name: factors[of, by] for name, (of, by) in table.gradient_columns.items() if (of, by) in factors}
    faults: dict[str, list[str]] = {}
    for name, factor in wrong.items():
        faults.setdefault(_fault(factor), []).append(name)
    notes = [
        f"Left out {', '.join(map(repr, names[:4]))}{f' and {len(names) - 4} more' if len(names) > 4 else ''}: "
        f"judged by the values, {fault}."
        for fault, names in faults.items()
    ]
    kept = {name: pair for name, pair in table.gradient_columns.items() if name not in wrong}
    return replace(table, frame=table.frame.drop(columns=list(wrong)), gradient_columns=kept, notes=table.notes + notes)


def _fault(factor: float) -> str:
    if factor == 0:
        return "the slope is far too large. Check its unit, such as per radian where the input is in degrees"
    sign = -1 if factor < 0 else 1
    size, prefix = abs(factor), "the sign is wrong, and " if factor < 0 else ""
    if 1 / _FAR_OFF <= size <= _FAR_OFF:
        return "the sign is wrong. Multiply by -1"
    if 0.7 < size * _DEGREES < 1.4:
        return f"{prefix}the slope is per radian while the input is in degrees. Divide by {sign * _DEGREES:.4f}"
    if 0.7 < size / _DEGREES < 1.4:
        return f"{prefix}the slope is per degree while the input is in radians. Multiply by {sign * _DEGREES:.4f}"
    how = f"{size:.2g} times too small" if size > 1 else f"{1 / size:.2g} times too large"
    return f"{prefix}the slope is about {how}. Give it in the units of the table's inputs and outputs"


def _wrong_factors(x: np.ndarray, y: np.ndarray, gradients: np.ndarray) -> dict[int, float]:
    """By feature, the factor that would make its slopes fit the values, where that is surely far from 1."""
    finite = np.isfinite(gradients)
    given = (finite.sum(0) > finite.any(1).sum() / 2) & (np.ptp(x, axis=0) > 0)
    rows = finite[:, given].all(1)
    if not given.any() or rows.sum() < _FEWEST_ROWS:
        return {}
    x, y, gradients = x[rows], y[rows], gradients[rows]
    first, second = _near_pairs(x)
    steps, change = x[second] - x[first], y[second] - y[first]
    terms = ((gradients[first] + gradients[second]) / 2 * steps)[:, given]
    unknown = steps[:, ~given]  # each gets a constant slope
    features = np.flatnonzero(given).tolist()

    def factors(columns: np.ndarray) -> np.ndarray:
        return _sure_factors(np.column_stack([columns, unknown]), change, len(x))[: columns.shape[1]]

    found = factors(terms)
    if np.isnan(found).all():  # too few rows for a factor each
        total = terms.sum(1)
        found = np.full(len(features), factors(total[:, None])[0])
        if np.isnan(found).all() and len(features) > 1:
            found = np.array([factors(np.column_stack([term, total - term]))[0] for term in terms.T])
    return {feature: f for feature, f in zip(features, found.tolist(), strict=True) if f < 1 / _FAR_OFF or f > _FAR_OFF}


def _near_pairs(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    points = x / np.where(np.ptp(x, axis=0) > 0, np.ptp(x, axis=0), 1)
    distances = cdist(points, points)
    distances[distances == 0] = np.inf
    # More neighbours than inputs, so that on a grid the pairs lie along every axis.
    nearest = np.argsort(distances, axis=1)[:, : min(max(_NEIGHBOURS, min(2 * x.shape[1], 8)), len(x) // 2)]
    return np.repeat(np.arange(len(x)), nearest.shape[1]), nearest.ravel()


def _sure_factors(terms: np.ndarray, change: np.ndarray, rows: int) -> np.ndarray:
    """A robust regression's coefficients: 0 where one is only known to be tiny, and NaN where it is uncertain."""
    unsure, sizes = np.full(terms.shape[1], np.nan), abs(terms).max(0)
    used = sizes > 0
    if rows < 2 * used.sum() + 2 or not used.any() or not change.any():
        return unsure
    design, weights = terms[:, used] / sizes[used], np.ones(len(change))
    for _ in range(10):  # a pair that spans a shock must not decide
        weighted = design * weights[:, None]
        coefficients = np.linalg.lstsq(weighted, change * weights)[0]
        residuals = change - design @ coefficients
        spread = 1.5 * np.median(abs(residuals)) + 1e-6 * abs(change).mean()
        weights = 1 / np.sqrt(1 + (residuals / (2.5 * spread)) ** 2)
    if spread > 0.45 * 1.5 * np.median(abs(change)):
        return unsure
    # Pairs share rows, so they hold no more evidence than the rows do.
    covariance = np.linalg.inv(weighted.T @ weighted + 1e-12 * np.eye(used.sum())) * len(change) / (rows - used.sum())
    factors, errors = coefficients / sizes[used], spread * np.sqrt(np.diag(covariance)) / sizes[used]
    surely_tiny = abs(factors) + 2 * errors < 1 / _FAR_OFF
    unsure[used] = np.select([errors < 0.15 * abs(factors), surely_tiny], [factors, 0.0], np.nan)
    return unsure
