"""Doubt between the lines of a grid.

A gridded table's held-out rows lie on the same lines as its training rows, so they cannot show what a model does
between the lines. There it is compared with polynomials through its own predictions on the nearest lines.
"""

from collections.abc import Callable

import numpy as np

from harness.surrogate.domain import Domain

STENCILS = (4, 6)  # lines to a polynomial; where one meets the model by chance, the other seldom does
MOST_LINES, LEAST_ROWS_A_LINE, LEAST_CASES_A_LINE = 256, 4, 2
_STABLE = 8  # on lines so uneven that a polynomial magnifies errors by more than this, it proves nothing

Predict = Callable[[np.ndarray], np.ndarray]


def off_polynomials(predict: Predict, domain: Domain, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """How far the predictions `y` [rows, outputs] stray from those polynomials. It is 0 on the lines."""
    squares = np.zeros_like(y)
    for column in grid_columns(domain):
        at, lines = x[:, column], domain.levels[column]
        if (between := (at > lines[0]) & (at < lines[-1]) & ~np.isin(at, lines)).any():
            squares[between] += _along(predict, x[between], y[between], column, lines)
    return np.sqrt(squares)


def grid_columns(domain: Domain) -> list[int]:
    """The columns with few values that cases share. Where each case has its own, held-out cases lie between lines."""
    most = min(MOST_LINES, len(domain.anchors) / LEAST_ROWS_A_LINE)
    cases = domain.cases.max() + 1 if len(domain.cases) else np.inf  # format 1 knows no cases
    return [
        column
        for column, lines in enumerate(domain.levels)
        if 1 < len(lines) <= most and (domain.swept[column] or len(lines) <= cases / LEAST_CASES_A_LINE)
    ]


def between_lines(domain: Domain, columns: list[int], count: int, every_column: bool) -> np.ndarray:
    """Training rows, moved to a random place in a neighbouring gap along all of `columns`, or along one each."""
    rng = np.random.default_rng(0)
    points = domain.anchors[rng.integers(len(domain.anchors), size=count)]
    for start, column in enumerate(columns):
        lines = domain.levels[column]
        values = points[:, column] if every_column else points[start :: len(columns), column]
        places = abs(np.searchsorted(lines, values) + rng.uniform(-1, 1, len(values)))
        last = len(lines) - 1
        values[:] = np.interp(last - abs(last - places), np.arange(len(lines)), lines)  # reflected at both ends
    return points


def _along(predict: Predict, x: np.ndarray, y: np.ndarray, column: int, lines: np.ndarray) -> np.ndarray:
    def stencil(size: int) -> np.ndarray:
        size = min(size, len(lines))
        return (np.searchsorted(lines, x[:, column]) - size // 2).clip(0, len(lines) - size)[:, None] + np.arange(size)

    widest, moved, on_lines = stencil(max(STENCILS)), x.copy(), []
    for line in widest.T:
        moved[:, column] = lines[line]
        on_lines.append(predict(moved))
    values, axis, squares = np.stack(on_lines, 1), _even_axis(lines), np.zeros_like(y)
    for chosen in map(stencil, STENCILS):
        weights = _lagrange(axis(lines)[chosen], axis(x[:, column]))
        nodes = np.take_along_axis(values, (chosen - widest[:, :1])[:, :, None], 1)
        stable = abs(weights).sum(1, keepdims=True) <= _STABLE
        squares += np.where(stable, np.einsum("rl,rlo->ro", weights, nodes) - y, 0) ** 2
    return squares / len(STENCILS)


def _even_axis(lines: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """The logarithm if the lines are spaced more evenly in it, as Reynolds numbers often are."""

    def unevenness(places: np.ndarray) -> float:
        return np.diff(places).std() / np.ptp(places)

    return np.log if lines[0] > 0 and unevenness(np.log(lines)) < unevenness(lines) else np.asarray


def _lagrange(nodes: np.ndarray, at: np.ndarray) -> np.ndarray:
    """The weight of each of `nodes` [rows, size] in the polynomial's value at `at` [rows]."""
    weights = np.empty_like(nodes)
    with np.errstate(all="ignore"):  # lines that differ by rounding alone get weights that count as unstable
        for n in range(nodes.shape[1]):
            others = np.delete(nodes, n, 1)
            weights[:, n] = ((at[:, None] - others) / (nodes[:, n, None] - others)).prod(1)
    return weights
