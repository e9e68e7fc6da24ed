"""An ensemble's weights, from out-of-fold predictions."""

import numpy as np
from scipy.optimize import nnls

LEAST_GAIN = 0.01  # the share of an output's squared error that a further member must remove
FOLDS = 8


def blend_weights(predicted: np.ndarray, y: np.ndarray, most: int) -> np.ndarray:
    """Weights [candidates, outputs] for `predicted` [candidates, rows, outputs] of `y` [rows, outputs].

    They are non-negative, sum to 1 for each output, and use at most `most` candidates in all. A member is judged on
    rows that did not set its weight, so a small table gets a small ensemble.
    """
    usable = [number for number, own in enumerate(predicted) if (abs(own) < 1e100).all()]
    if not usable or most < 1:
        raise ValueError("An ensemble needs room for one candidate with finite predictions.")
    scales = np.where(np.ptp(y, axis=0) > 0, y.std(0), 1)
    outputs = [_Errors((predicted[usable, :, n] - y[:, n]) / scale) for n, scale in enumerate(scales)]
    pool = _select(outputs, list(range(len(usable))), most)
    weights = np.zeros((len(predicted), len(outputs)))
    for number, output in enumerate(outputs):
        members = _select([output], pool, most)
        weights[np.array(usable)[members], number] = output.weights(members)
    return weights


class _Errors:
    """The candidates' errors on one output, kept as their products [folds, candidates, candidates]."""

    def __init__(self, errors: np.ndarray) -> None:
        self.rows = errors.shape[1]
        folds = np.array_split(np.random.default_rng(0).permutation(self.rows), FOLDS)
        self.products = np.stack([part @ part.T for part in (errors[:, rows] for rows in folds)])

    def weights(self, members: list[int]) -> np.ndarray:
        return self._solve(self.products[:, members][:, :, members].sum(0))

    def cross_validated(self, members: list[int]) -> float:
        products, total = self.products[:, members][:, :, members], 0.0
        for fold, own in enumerate(products):
            weights = self._solve(np.delete(products, fold, 0).sum(0))
            total += weights @ own @ weights
        return max(total, 0)

    def _solve(self, products: np.ndarray) -> np.ndarray:
        """Least squares on the simplex. Worked on correlations, as errors may differ by orders of magnitude."""
        sizes = np.sqrt(products.diagonal()) + 1e-150
        # The ridge pulls towards inverse-variance weights, by as much as so few rows leave in doubt.
        root = np.linalg.cholesky(products / np.outer(sizes, sizes) + np.eye(len(sizes)) / self.rows)
        weights = nnls(root.T, np.linalg.solve(root, sizes.min() / sizes))[0] * (sizes.min() / sizes)
        return weights / weights.sum()


def _select(outputs: list[_Errors], offered: list[int], most: int) -> list[int]:
    """Add the candidate that lowers the outputs' summed RMSE most, while one still helps some output enough."""
    members: list[int] = []
    best = np.full(len(outputs), np.inf)
    while len(members) < most:
        trials = {
            candidate: np.minimum(best, [output.cross_validated([*members, candidate]) for output in outputs])
            for candidate in offered
            if candidate not in members
        }
        helpful = [candidate for candidate, errors in trials.items() if (errors < (1 - LEAST_GAIN) * best).any()]
        if not helpful:
            break
        members.append(min(helpful, key=lambda candidate: np.sqrt(trials[candidate]).sum()))
        best = trials[members[-1]]
    return members
