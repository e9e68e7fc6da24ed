"""Doubt between the lines of a grid.

A gridded table's held-out rows lie on the same lines as its training rows, so they cannot show what a model does
between the lines. There it is compared with polynomials through its own predictions on the nearest lines. A kink
fools the model and the polynomials alike, but it shows as a line that the lines around it do not predict.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from harness.data.grids import LEAST_ROWS_A_LINE
from harness.data.spacing import even_axis
from harness.surrogate.domain import Domain

STENCILS = (4, 6)  # lines to a polynomial; where one meets the model by chance, the other seldom does
_BEND_LINES = 5  # a cubic through all but one of them misses that one, unless the curve is smooth
MOST_LINES, LEAST_CASES_A_LINE = 256, 2
_STABLE = 8  # on lines so uneven that a polynomial magnifies errors by more than this, it proves nothing

Predict = Callable[[np.ndarray], np.ndarray]


class OffPolynomials(NamedTuple):
    """Two signs of error, each [rows, outputs]. Both are 0 on the lines."""

    stray: np.ndarray  # how far the prediction is from the polynomials
    roughness: np.ndarray  # how far the nearest lines' own values are from any one cubic

    def error(self, stray_factor: float, roughness_factor: float) -> np.ndarray:
        return np.hypot(stray_factor * self.stray, roughness_factor * self.roughness)


def off_polynomials(predict: Predict, domain: Domain, x: np.ndarray, y: np.ndarray) -> OffPolynomials:
    """For the predictions `y` [rows, outputs] at `x`."""
    squares = np.zeros((2, *y.shape))
    for column in grid_columns(domain):
        at, lines = x[:, column], domain.lines[column]
        if (between := (at > lines[0]) & (at < lines[-1]) & ~np.isin(at, lines)).any():
            squares[:, between] += _along(predict, x[between], y[between], column, lines)
    return OffPolynomials(*np.sqrt(squares))


def grid_columns(domain: Domain) -> list[int]:
    """The columns with few values that cases share. Where each case has its own, held-out cases lie between lines."""
    most = min(MOST_LINES, len(domain.anchors) / LEAST_ROWS_A_LINE)
    cases = domain.cases.max() + 1 if len(domain.cases) else np.inf  # format 1 knows no cases
    return [
        column
        for column, lines in enumerate(domain.lines)
        if 1 < len(lines) <= most and (domain.swept[column] or len(lines) <= cases / LEAST_CASES_A_LINE)
    ]


def between_lines(domain: Domain, columns: list[int], count: int, every_column: bool) -> np.ndarray:
    """Training rows, moved to a random place in a neighbouring gap along all of `columns`, or along one each."""
    rng = np.random.default_rng(0)
    points = domain.anchors[rng.integers(len(domain.anchors), size=count)]
    for start, column in enumerate(columns):
        lines = domain.lines[column]
        values = points[:, column] if every_column else points[start :: len(columns), column]
        places = abs(np.searchsorted(lines, values) + rng.uniform(-1, 1, len(values)))
        last = len(lines) - 1
        values[:] = np.interp(last - abs(last - places), np.arange(len(lines)), lines)  # reflected at both ends
    return points


def _along(predict: Predict, x: np.ndarray, y: np.ndarray, column: int, lines: np.ndarray) -> np.ndarray:
    """The squares of the stray and the roughness along one column: [2, rows, outputs]."""
    above, axis = np.searchsorted(lines, x[:, column]), even_axis(lines)
    places, at = axis(lines), axis(x[:, column])

    def stencil(size: int, middle: np.ndarray) -> np.ndarray:
        size = min(size, len(lines))
        return (middle - size // 2).clip(0, len(lines) - size)[:, None] + np.arange(size)

    widest, moved, on_lines = stencil(max(STENCILS), above), x.copy(), []
    for line in widest.T:
        moved[:, column] = lines[line]
        on_lines.append(predict(moved))
    values = np.stack(on_lines, 1)

    def weighted_sum(chosen: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return np.einsum("rl,rlo->ro", weights, np.take_along_axis(values, (chosen - widest[:, :1])[:, :, None], 1))

    strays, bends = np.zeros((2, *y.shape))
    for chosen in (stencil(size, above) for size in STENCILS):
        weights = _lagrange(places[chosen], at)
        stable = abs(weights).sum(1, keepdims=True) <= _STABLE
        strays += np.where(stable, weighted_sum(chosen, weights) - y, 0) ** 2 / len(STENCILS)
    if len(lines) > 2:
        share = (at - places[above - 1]) / (places[above] - places[above - 1])
        for chosen in (stencil(_BEND_LINES, above - 1), stencil(_BEND_LINES, above)):
            bends += weighted_sum(chosen, _highest_difference(places[chosen])) ** 2 / 2
        bends *= 4 * (share * (1 - share))[:, None]  # all of it in the middle of a gap, and none on a line
    return np.stack([strays, np.nan_to_num(bends)])


def _highest_difference(nodes: np.ndarray) -> np.ndarray:
    """Weights of unit length for `nodes` [rows, size], which give 0 for any polynomial of degree up to size - 2."""
    with np.errstate(all="ignore"):  # lines may differ by rounding alone
        weights = np.column_stack([_lagrange(nodes[:, :-1], nodes[:, -1]), -np.ones(len(nodes))])
        return weights / np.linalg.norm(weights, axis=1, keepdims=True)


def _lagrange(nodes: np.ndarray, at: np.ndarray) -> np.ndarray:
    """The weight of each of `nodes` [rows, size] in the polynomial's value at `at` [rows]."""
    weights = np.empty_like(nodes)
    with np.errstate(all="ignore"):  # lines that differ by rounding alone get weights that count as unstable
        for n in range(nodes.shape[1]):
            others = np.delete(nodes, n, 1)
            weights[:, n] = ((at[:, None] - others) / (nodes[:, n, None] - others)).prod(1)
    return weights
