"""A model's own variance, as a second opinion of its error beside the held-out cases.

A few held-out cases can all miss the hard region, and they were predicted by fits that lacked some rows. A posterior
variance has neither fault, but trusts its prior. The two go wrong in different ways, so their mean beats either.
"""

import numpy as np

_MOST_WEIGHT, _HALF_WEIGHT_ROWS = 0.7, 100
_ROWS_AN_INPUT = (1, 3)  # for no weight, and for all of it
_FURTHEST = 10  # an opinion counts as at most this many times the held-out figure, and at least its inverse


def weight_of_variance(rows: int, inputs: int) -> float:
    """More held-out `rows` need less help. With no more rows than `inputs`, a posterior is too sure of which matter."""
    return _MOST_WEIGHT / (1 + rows / _HALF_WEIGHT_ROWS) * float(np.interp(rows / inputs, _ROWS_AN_INPUT, [0, 1]))


def second_opinion(held_out: np.ndarray, own: np.ndarray, weight: float) -> np.ndarray:
    """The factor that takes `held_out` to its weighted geometric mean with `own`. It is 1 where `own` is NaN."""
    with np.errstate(all="ignore"):
        return np.nan_to_num(own / held_out, nan=1).clip(1 / _FURTHEST, _FURTHEST) ** weight
