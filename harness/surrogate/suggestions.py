"""Which cases to simulate next."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from harness.evaluation.neighbours import nearest, tree_of
from harness.surrogate.candidates import candidates, discrete_columns
from harness.surrogate.columns import Columns
from harness.surrogate.domain import Domain, case_means
from trainables.errors import UserError

MAX_SUGGESTIONS = 1_000
_NEIGHBOURS = 3
_ROUNDING = 1e-9

Predict = Callable[[np.ndarray], np.ndarray]  # [rows, features] to [rows, outputs]


def suggest(
    predict: Predict,
    half_width: Predict,
    domain: Domain,
    columns: Columns,
    held_out: np.ndarray,
    count: int,
    among: Any,
    seed: int,
) -> pd.DataFrame:
    """`held_out` holds the other rows that have been run, with each input's range as 1."""
    if not 1 <= count <= MAX_SUGGESTIONS:
        raise UserError(f"Ask for 1 to {MAX_SUGGESTIONS:,} suggestions, not {count}.")
    swept = domain.swept
    if among is None:
        discrete = discrete_columns(domain, columns.labelled)
        if (discrete | swept).all():  # no new condition can be made up, but the known ones have room for new points
            swept = np.zeros_like(swept)
        x, cases = candidates(domain, discrete, swept, count, seed)
    else:
        x, form = columns.read(among)
        cases = np.unique(x[:, ~swept], axis=0, return_inverse=True)[1]
    if not len(x):
        return columns.decode(x)
    points, cases = domain.unit(x), np.unique(cases, return_inverse=True)[1]
    known = np.vstack([domain.unit(domain.anchors), held_out])
    # Of the cases that a user offers, one at known conditions may still hold new points.
    measured = ~swept if among is None else slice(None)
    novelty = nearest(tree_of(known[:, measured]), points[:, measured], 1)[0][:, 0]
    doubt = _doubt(predict, half_width, domain, x)
    each = case_means(np.column_stack([doubt, novelty, points[:, ~swept]]), cases)
    rows = [np.flatnonzero(cases == case) for case in _spread_out(each[:, 0], each[:, 1], each[:, 2:], count)]
    if among is None:
        return columns.decode(x[[within[doubt[within].argmax()] for within in rows]])
    distinct = [np.sort(within[np.unique(x[within], axis=0, return_index=True)[1]]) for within in rows]
    chosen = np.concatenate([np.zeros(0, int), *distinct])
    return columns.decode(x[chosen]).set_axis(chosen if isinstance(form, int) else form[chosen])


def _doubt(predict: Predict, half_width: Predict, domain: Domain, x: np.ndarray) -> np.ndarray:
    """[rows]: the interval's width, and how far the model moves and bends on the way to the nearest training rows.

    The last two find a sharp rise before any held-out error has shown it.
    """
    y, neighbours = predict(x), nearest(domain.tree, domain.unit(x), _NEIGHBOURS)[1].T
    needed, position = np.unique(neighbours, return_inverse=True)
    ends = predict(domain.anchors[needed])[position]
    middles = np.array([predict((x + domain.anchors[rows]) / 2) for rows in neighbours])
    span = np.ptp(np.vstack([y, *ends]), axis=0)
    signs = [half_width(x), abs(y - ends[0]), abs(y + ends - 2 * middles).mean(0)]
    shares = np.array([(sign / np.where(span > 0, span, np.inf)).sum(1) for sign in signs]) + _ROUNDING
    return (shares / shares.mean(1, keepdims=True)).sum(0)


def _spread_out(doubt: np.ndarray, novelty: np.ndarray, points: np.ndarray, count: int) -> list[int]:
    """Up to `count` row numbers of `points`: in doubt, away from what is known, and away from each other."""
    room, chosen = np.where(novelty > _ROUNDING, novelty, 0), list[int]()
    while len(chosen) < count and room.any():
        chosen.append(int((doubt * room**2 / (novelty + _ROUNDING)).argmax()))
        room = np.minimum(room, np.linalg.norm(points - points[chosen[-1]], axis=1))
    return chosen
