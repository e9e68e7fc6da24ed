"""Stretches of an input where an output's error is larger than chance would make it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from harness.evaluation.comparisons import ALPHA

NOTABLE = 1.25  # times the overall RMSE; a smaller excess is not worth a word, however sure
_PERMUTATIONS, _MOST_CASES = 399, 2000


@dataclass(frozen=True)
class WeakSpot:
    input: int
    stretch: int
    output: int
    rmse: float
    excess: float  # over the output's RMSE on all rows


def rmse_by_stretch(errors: np.ndarray, stretch: np.ndarray) -> np.ndarray:
    """[stretches, outputs], from `errors` [rows, outputs] and each row's stretch, numbered from 0 with no gap."""
    return np.sqrt(pd.DataFrame(errors**2).groupby(stretch).mean().to_numpy())


def weak_spots(errors: np.ndarray, stretches: list[np.ndarray], cases: np.ndarray) -> list[WeakSpot]:
    """The worst stretch of each input for each output, if it is shown to be weak; the worst first.

    `stretches` has each row's stretch for each input. Whole cases are permuted, and a stretch must beat the luckiest
    of all inputs, stretches and outputs, so that even errors yield any weak spot at all with chance `ALPHA`.
    """
    if not stretches:
        return []
    rng = np.random.default_rng(0)
    case = pd.factorize(cases)[0]
    case = rng.permutation(case.max() + 1)[case]
    kept, count = case < _MOST_CASES, min(case.max() + 1, _MOST_CASES)
    orders = rng.permuted(np.tile(np.arange(count), (_PERMUTATIONS + 1, 1)), axis=1)
    signs = rng.choice([-1.0, 1.0], orders.shape)
    orders[0], signs[0] = np.arange(count), 1  # the first is the data as they are
    scores = [
        _scores(errors[kept] ** 2, stretch[kept], stretch.max() + 1, case[kept], orders, signs) for stretch in stretches
    ]
    luckiest = np.max([score[1:].max((1, 2)) for score in scores], axis=0)
    threshold = np.quantile(luckiest, 1 - ALPHA, method="higher") + 1e-9
    overall, found = np.sqrt((errors**2).mean(0)), []
    for number, (stretch, score) in enumerate(zip(stretches, scores, strict=True)):
        rmse = np.where(score[0] > threshold, rmse_by_stretch(errors, stretch), 0)
        for output, worst in enumerate(rmse.argmax(0).tolist()):
            if rmse[worst, output] > NOTABLE * overall[output]:
                size = float(rmse[worst, output])
                found.append(WeakSpot(number, worst, output, size, size / overall[output]))
    return sorted(found, key=lambda spot: -spot.excess)


def _scores(
    squares: np.ndarray, stretch: np.ndarray, stretches: int, case: np.ndarray, orders: np.ndarray, signs: np.ndarray
) -> np.ndarray:
    """[permutations, stretches, outputs]: standard scores of the errors' ranks, which no single wild case can sway."""
    cells = pd.DataFrame(squares).groupby([case, stretch]).mean()  # a row for each stretch of each case
    count, (cell_case, cell_stretch) = orders.shape[1], (cells.index.get_level_values(n) for n in (0, 1))
    if len(cells) < 1.5 * count:  # the input tells cases apart, so they change places
        ranks = pd.DataFrame(squares).groupby(case).mean().rank().to_numpy() - (count + 1) / 2
        member = np.zeros((stretches, count))
        member[cell_stretch, cell_case] = 1
        sums = np.stack([column[orders] @ member.T for column in ranks.T], axis=2)
    else:  # it varies inside a case, so each case's whole pattern of better and worse stretches is turned over, or not
        by_case = cells.groupby(level=0)
        ranks = np.zeros((count, stretches, squares.shape[1]))
        ranks[cell_case, cell_stretch] = by_case.rank() - (by_case.transform("count") + 1) / 2
        sums = np.tensordot(signs, ranks, 1)
    return sums / np.maximum(np.sqrt((sums**2).mean(0)), 1e-9)
