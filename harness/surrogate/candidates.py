"""New cases within the data, for `suggest` to choose among."""

import numpy as np

from harness.evaluation.neighbours import nearest, tree_of
from harness.surrogate.domain import Domain, case_means, was_chosen
from harness.surrogate.envelope import extents, overshoot

LEAST_ROWS, ROWS_A_CASE, CHOICES = 1_536, 8, 8  # CHOICES cases for each one that is wanted
_PROBES = 512
_TIED = 1.5  # shuffling a tied column moves rows this many times further from the data than they are from each other
_COUNT_RANGE = 4  # whole numbers within so small a range are a switch or a count, with nothing between them
_SLANTED = 0.03  # the share of draws that may lie outside a large sample of a box
_HULL_COLUMNS = 4  # in more dimensions a sample's hull leaves out most of the space that was sampled


def discrete_columns(domain: Domain, labelled: np.ndarray) -> np.ndarray:
    """bool [features]: labels, constants and small counts, which have no new value to try."""
    return labelled | [len(at) == 1 or (np.ptp(at) <= _COUNT_RANGE and not (at % 1).any()) for at in domain.levels]


def candidates(
    domain: Domain, discrete: np.ndarray, swept: np.ndarray, wanted: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Rows [rows, features] to choose `wanted` cases from, and the case of each."""
    x, cases = draw_cases(domain, discrete, swept, LEAST_ROWS, seed, least_cases=CHOICES * wanted)
    inside = _inside(domain, x, ~discrete)
    return x[inside], cases[inside]


def draw_cases(
    domain: Domain, discrete: np.ndarray, swept: np.ndarray, rows: int, seed: int, least_cases: int = 1
) -> tuple[np.ndarray, np.ndarray]:
    """Rows like the table's, and the case of each. A swept case borrows some points from the nearest training case."""
    rng, anchors = np.random.default_rng(seed), domain.anchors
    count = max(rows // ROWS_A_CASE if swept.any() else rows, least_cases)
    if not swept.any():
        return _draw(domain, anchors, discrete, count, rng), np.arange(count)
    _, first, sizes = np.unique(domain.cases, return_index=True, return_counts=True)
    known = np.where(swept, domain.low, np.where(discrete, anchors[first], case_means(anchors, domain.cases)))
    known = known.clip(domain.low, domain.high)  # a mean can round to just past them
    drawn, cases = _draw(domain, known, discrete | swept, count, rng), np.arange(count).repeat(ROWS_A_CASE)
    lender = nearest(tree_of(domain.unit(known)), domain.unit(drawn), 1)[1][cases, 0]
    borrowed = np.argsort(domain.cases)[(sizes.cumsum() - sizes)[lender] + rng.integers(sizes[lender])]
    return np.where(swept, anchors[borrowed], drawn[cases]), cases


def _draw(domain: Domain, known: np.ndarray, kept: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Inputs that vary freely are drawn afresh. The `kept` ones keep a known row's values, and so do those that are
    tied to others, as x and y are on a wall. If none is free, the points lie between neighbouring rows.
    """
    points, x = domain.unit(known), known[rng.integers(len(known), size=count)]
    free = np.flatnonzero(~kept & ~_tied(points, rng))
    for column in free:
        levels = np.unique(known[:, column])
        # Drawn by rank, to follow the column's own spacing, and a little past the ends, so that edges get their turn.
        x[:, column] = np.interp(rng.uniform(-0.05, 1.05, count), np.linspace(0, 1, len(levels)), levels)
    if not len(free):
        near = nearest(tree_of(points), domain.unit(x), 2 * int((~kept).sum()) + 1)[1]
        other = known[near[np.arange(count), rng.integers(near.shape[1], size=count)]]
        x += (other - x) * (other == x)[:, kept].all(1, keepdims=True) / 2
    return x


def _tied(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Whether each column's values, shuffled, would carry rows off the data."""
    tree, probes = tree_of(points), points[rng.integers(len(points), size=_PROBES)]
    usual, moved = np.quantile(nearest(tree, probes, 2)[0][:, -1], 0.9), []
    for column in np.eye(points.shape[1], dtype=bool):
        shuffled = np.where(column, rng.permutation(probes), probes)
        moved.append(np.quantile(nearest(tree, shuffled, 1)[0], 0.9))
    return np.array(moved) > _TIED * usual


def _inside(domain: Domain, x: np.ndarray, continuous: np.ndarray) -> np.ndarray:
    """A sample of a box has merely missed its corners. Any other envelope was meant, and is kept to strictly."""
    inside = domain.beyond(x) == 0
    by_chance = _SLANTED + 2 / (len(np.unique(domain.cases)) or len(domain.anchors))
    if inside.mean() > 1 - by_chance and not any(map(was_chosen, domain.anchors.T[continuous])):
        return inside
    for columns in (continuous, continuous & ~domain.swept):
        if 1 < columns.sum() <= _HULL_COLUMNS:
            return inside & _in_hull(domain.unit(domain.anchors)[:, columns], domain.unit(x)[:, columns])
    return domain.distance(x) == 0


def _in_hull(known: np.ndarray, points: np.ndarray) -> np.ndarray:
    from scipy.spatial import ConvexHull  # plain prediction need not wait for this import

    corners = np.unique(known, axis=0)
    if len(corners) <= known.shape[1]:
        return np.ones(len(points), bool)
    facets = ConvexHull(corners, qhull_options="QJ").equations  # joggled, so that flat data have a hull too
    normals = np.unique(facets[:, :-1].round(7), axis=0)
    return overshoot(points, normals, extents(corners, normals)) <= 1e-12
