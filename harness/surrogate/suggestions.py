"""Which cases to simulate next."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from harness.evaluation.neighbours import nearest, tree_of
from harness.surrogate.candidates import candidates as new_cases
from harness.surrogate.columns import Columns
from harness.surrogate.domain import Domain, case_means
from trainables.errors import UserError

MAX_SUGGESTIONS = 1_000

# From rows [rows, features] to the predictions and their intervals' half widths, each [rows, outputs].
Assess = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


def suggest(
    assess: Assess, domain: Domain, columns: Columns, held_out: np.ndarray, count: int, among: Any, seed: int
) -> pd.DataFrame:
    """`held_out` holds the other rows that have been run, with each input's range as 1."""
    if not 1 <= count <= MAX_SUGGESTIONS:
        raise UserError(f"Ask for 1 to {MAX_SUGGESTIONS:,} suggestions, not {count}.")
    if among is None:
        x, cases = new_cases(domain, columns.labelled, seed)
    else:
        x, form = columns.read(among)
        cases = np.unique(x[:, ~domain.swept], axis=0, return_inverse=True)[1]
    if not len(x):
        return columns.decode(x)
    points, cases = domain.unit(x), np.unique(cases, return_inverse=True)[1]
    known = np.vstack([domain.unit(domain.anchors), held_out])
    # Of the cases that a user offers, one at known conditions may still hold new points.
    measured = ~domain.swept if among is None else slice(None)
    novelty = nearest(tree_of(known[:, measured]), points[:, measured], 1)[0][:, 0]
    doubt = _doubt(assess, domain, x)
    each = case_means(np.column_stack([doubt, novelty, points[:, ~domain.swept]]), cases)
    rows = [np.flatnonzero(cases == case) for case in _spread_out(each[:, 0], each[:, 1], each[:, 2:], count)]
    if among is None:
        return columns.decode(x[[within[doubt[within].argmax()] for within in rows]])
    distinct = [np.sort(within[np.unique(x[within], axis=0, return_index=True)[1]]) for within in rows]
    chosen = np.concatenate([np.zeros(0, int), *distinct])
    return columns.decode(x[chosen]).set_axis(chosen if isinstance(form, int) else form[chosen])


def _doubt(assess: Assess, domain: Domain, x: np.ndarray) -> np.ndarray:
    y, half_width = assess(x)
    span = np.ptp(y, axis=0)
    return (half_width / np.where(span > 0, span, np.inf)).sum(1)


def _spread_out(doubt: np.ndarray, novelty: np.ndarray, points: np.ndarray, count: int) -> list[int]:
    """Up to `count` row numbers of `points`: in doubt, away from what is known, and away from each other."""
    need = (doubt + 1e-12) * np.where(novelty > 1e-9, novelty, 0)
    apart, chosen = np.ones(len(points)), list[int]()
    while len(chosen) < count and (need * apart).any():
        chosen.append(int((need * apart).argmax()))
        apart = np.minimum(apart, np.linalg.norm(points - points[chosen[-1]], axis=1))
    return chosen


def candidates(domain: Domain, labelled: np.ndarray, seed: int) -> np.ndarray:
    """Until Surrogate.suggest calls `suggest`."""
    return new_cases(domain, labelled, seed)[0]


def spread_out(known: np.ndarray, points: np.ndarray, doubt: np.ndarray, count: int) -> np.ndarray:
    """Until Surrogate.suggest calls `suggest`."""
    return np.array(_spread_out(doubt, nearest(tree_of(known), points, 1)[0][:, 0], points, count), int)
