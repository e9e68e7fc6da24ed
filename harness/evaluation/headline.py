"""The headline: the saved model's error on new cases, and how sure that figure is."""

import numpy as np

from trainables.schema import Schema

LEVEL = 0.9  # of the headline's range, and of the intervals whose coverage is reported


class OutputError(Schema):
    """One output's RMSE in its own units. The range from `low` to `high` holds the true one with chance `LEVEL`."""

    rmse: float
    low: float
    high: float
    between_lines: float | None = None  # on a grid: the RMSE to expect between its lines


class Headline(Schema):
    outputs: dict[str, OutputError]
    basis: str  # such as "new runs; from 220 held out"
    cases: int
    level: float = LEVEL


def resampled_rmse(errors: np.ndarray, cases: np.ndarray, outputs: list[str], noun: str) -> Headline:
    """From `errors` [rows, outputs], by resampling whole cases."""
    case = np.unique(cases, return_inverse=True)[1]
    rows = np.bincount(case)
    squares = np.column_stack([np.bincount(case, column**2) for column in errors.T])
    counts = np.random.default_rng(0).exponential(size=(200, len(rows)))
    draws = np.sqrt(counts @ squares / (counts @ rows)[:, None])
    figures = zip(np.sqrt(squares.sum(0) / rows.sum()), *np.quantile(draws, [0.05, 0.95], axis=0), strict=True)
    stated = [OutputError(rmse=rmse, low=low, high=high) for rmse, low, high in figures]
    basis = f"new {noun}; from {len(rows):,} held out"
    return Headline(outputs=dict(zip(outputs, stated, strict=True)), basis=basis, cases=len(rows))
