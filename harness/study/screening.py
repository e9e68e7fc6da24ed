"""Faults that held-out rows cannot show. They are looked for at probes: places where the table has no row."""

from collections.abc import Iterable

import numpy as np

from harness.data.dataset import span_of
from harness.data.splits import Split
from harness.data.table import Table
from harness.evaluation.moments import rms, typical_size
from harness.evaluation.neighbours import nearest, tree_of
from harness.surrogate.domain import Domain
from harness.surrogate.grid_lines import Predict, between_lines, off_polynomials

_GRID_PROBES, _TIMES_USUAL, _HARMLESS = 100, 5, 0.005
_FEWEST_PROBES, _MOST_PROBES = 32, 256
_MOST_CASES, _NEAR_CASES, _LONGEST_STEP = 2000, 5, 0.7
WILD = 5  # times both the usual deviation and the held-out error
_SHORT = 1.25  # a stiff model, or one of noisy rows, has residuals about as large as its held-out errors


def oscillating(models: Iterable[Predict], domain: Domain, columns: list[int], span: np.ndarray) -> np.ndarray:
    """For each model, whether it strays between the grid's lines, along `columns`, far more than most of them do."""
    probes = between_lines(domain, columns, _GRID_PROBES, every_column=False)
    strays = np.array([rms(off_polynomials(model, domain, probes, model(probes)).stray / span) for model in models])
    return (strays > np.maximum(_TIMES_USUAL * np.median(strays, axis=0), _HARMLESS)).any(1)


def conditions_of(table: Table, split: Split) -> list[int]:
    """The features that are numbers, and are fixed within a case."""
    return [n for n, name in enumerate(table.features) if name in table.inputs and name not in split.swept]


def new_cases(x: np.ndarray, cases: np.ndarray, conditions: list[int]) -> np.ndarray:
    """Probes like the rows of new cases: rows whose `conditions` are moved towards or away from a nearby case's."""
    rng = np.random.default_rng(0)
    probes = x[rng.integers(len(x), size=np.clip(len(x) // 4, _FEWEST_PROBES, _MOST_PROBES))]
    known = x[rng.permutation(np.unique(cases, return_index=True)[1])[:_MOST_CASES]][:, conditions]
    if conditions and len(known) > 1:
        start, span = probes[:, conditions], span_of(known)
        near = nearest(tree_of(known / span), start / span, _NEAR_CASES + 1)[1][:, 1:]
        towards = known[near[np.arange(len(near)), rng.integers(near.shape[1], size=len(near))]]
        steps = rng.uniform(-_LONGEST_STEP, _LONGEST_STEP, (len(near), 1)) * (towards - start)
        probes[:, conditions] = (start + steps).clip(known.min(0), known.max(0))
    return probes


def wild_fits(predicted: np.ndarray, used: np.ndarray, error: np.ndarray) -> np.ndarray:
    """bool [fits, outputs]: whether a fit is far from the others, by its `predicted` [fits, probes, outputs].

    An output is judged among the fits that are `used` [fits, outputs] for it, against its held-out RMSE, `error`.
    At least half of those are never wild.
    """
    wild = np.zeros_like(used)
    for output, fits in enumerate(used.T):
        values = np.nan_to_num(predicted[fits, :, output], nan=np.inf).clip(-1e150, 1e150)
        deviations = rms(values - np.median(values, axis=0), axis=1)
        wild[fits, output] = deviations > WILD * max(np.median(deviations), error[output])
    return wild


def falls_short(refitted: np.ndarray, held_out: np.ndarray, y: np.ndarray) -> np.ndarray:
    """bool [outputs]: whether the `refitted` model misses rows that it saw by more than fits that did not see them.

    Its training went wrong then, and errors that were measured on the fold fits do not hold for it.
    """
    rounding = 1e-9 * abs(y).max(0)
    return np.any([size(refitted - y) > _SHORT * size(held_out - y) + rounding for size in (rms, typical_size)], axis=0)
