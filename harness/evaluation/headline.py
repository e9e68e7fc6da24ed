"""The headline: the saved model's error on new cases, and how sure that figure is. docs/errors.md has the method."""

import numpy as np

from harness.evaluation.cases import numbered
from harness.evaluation.neighbours import nearest, tree_of
from trainables.schema import Schema

LEVEL = 0.9  # of the headline's range, and of the intervals whose coverage is reported
# How far the range reaches below and above the figure, in logarithms. Its square is a sum of these multiples of the
# sampling variance, of 1 / cases, and of the gain's squared logarithm. Normal theory gives (2.7, 0, 0), which misses
# far too often: a few hard cases carry most of the error, and a small sample tends to lack them.
_BELOW, _ABOVE = (15.0, 1.5, 0.5), (14.0, 11.0, 2.5)
_BELOW_REFIT = (15.0, 1.5, 7.0)  # on exact runs, a refit can gain far more than it is credited with
_PRIOR_CASES = 5  # the test cases that the usual difference between fold fits is worth
_REFIT_POWER, _BEST_REFIT_GAIN = 1.4, 0.6
_CHANCE_NEARNESS, _MOST_CASES, _PROBES = 0.85, 20_000, 500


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

    @property
    def rmse(self) -> np.ndarray:
        return np.array([error.rmse for error in self.outputs.values()])

    def scaled(self, factors: np.ndarray) -> "Headline":
        """Each output's figure and range, times its factor."""
        outputs = {
            name: OutputError(rmse=error.rmse * factor, low=error.low * factor, high=error.high * factor)
            for (name, error), factor in zip(self.outputs.items(), factors, strict=True)
        }
        return self.model_copy(update={"outputs": outputs})

    def with_between_lines(self, rmse: np.ndarray) -> "Headline":
        outputs = {
            name: error.model_copy(update={"between_lines": float(between)})
            for (name, error), between in zip(self.outputs.items(), rmse, strict=True)
        }
        return self.model_copy(update={"outputs": outputs})


def headline(
    errors: np.ndarray,
    cases: np.ndarray,
    outputs: list[str],
    noun: str,
    gain: np.ndarray | float = 1.0,
    refitted: bool = False,
) -> Headline:
    """From fits' `errors` [rows, outputs] on `cases` [rows] that they did not see, and the saved model's `gain`."""
    case = numbered(cases)
    rows, unit = np.bincount(case), abs(errors).max(0) + 1e-300
    squares = np.column_stack([np.bincount(case, column**2) for column in (errors / unit).T])
    rmse = gain * unit * np.sqrt(squares.sum(0) / rows.sum())
    # The variance of log(rmse) under resampling whole cases, to first order
    sampling = ((squares / (squares.sum(0) + 1e-300) - (rows / rows.sum())[:, None]) ** 2).sum(0) / 4
    doubts = np.stack(np.broadcast_arrays(sampling, 1 / len(rows), np.log(gain) ** 2))
    below = _BELOW_REFIT if refitted else _BELOW
    low, high = rmse / np.exp(np.sqrt(below @ doubts)), rmse * np.exp(np.sqrt(_ABOVE @ doubts))
    stated = {name: OutputError(rmse=rmse[n], low=low[n], high=high[n]) for n, name in enumerate(outputs)}
    return Headline(outputs=stated, basis=f"new {noun}; from {len(rows):,} held out", cases=len(rows))


def gain_of_saved(
    deviation: np.ndarray, error: np.ndarray, cases: int, fits: int, refitted: bool, nearness: float = 1.0
) -> np.ndarray:
    """The saved model's error over one fold fit's, for each output.

    At a case that none of them saw, E(fit - y)² = E(mean - y)² + E(fit - mean)², where `mean` is that of the `fits`.
    `deviation` and `error` are the sizes of fit - mean and of fit - y; the first was measured on that many `cases`.
    A refit has also seen the cases that the fits lacked, which gains more where the fits differ more. So does the
    `nearness` of new cases: where the fits agree, the error is noise, which no nearby case lowers.
    """
    most = 1 - 1 / fits  # the last term's share, if the fits' errors were independent
    usual = min(most / 3, 1.6 / fits)  # with more folds, each fit lacks fewer cases
    measured = (np.minimum(deviation, error) / (error + 1e-300)).clip(0.03, most**0.5) ** 2
    trust = cases / (cases + _PRIOR_CASES)
    share = measured**trust * usual ** (1 - trust)
    gain = np.maximum((1 - share) ** (_REFIT_POWER / 2), _BEST_REFIT_GAIN) if refitted else np.sqrt(1 - share)
    return gain * nearness ** np.minimum(share / (usual or 1), 1)


def nearness_of_new(conditions: np.ndarray) -> float:
    """A new case's distance from the table over a held-out case's, from their `conditions` [cases, inputs]. At most 1.

    A space-filling design keeps its cases apart, so holding one out leaves a wider gap than the next run meets.
    """
    conditions = conditions[:, np.ptp(conditions, axis=0) > 0]
    count, inputs = conditions.shape
    if not inputs or count > _MOST_CASES:
        return 1.0
    points, rng = (conditions - conditions.min(0)) / np.ptp(conditions, axis=0), np.random.default_rng(0)
    tree, margin = tree_of(points), 1 / count
    held_out = nearest(tree, rng.permutation(points)[:_PROBES], 2)[0][:, 1].mean()
    new = nearest(tree, rng.uniform(-margin, 1 + margin, (_PROBES, inputs)), 1)[0].mean()
    return float(new / max(new, _CHANCE_NEARNESS * held_out))
