"""The headline: the saved model's error on new cases, and how sure that figure is. docs/errors.md has the method."""

import numpy as np

from harness.evaluation.cases import numbered
from trainables.schema import Schema

LEVEL = 0.9  # of the headline's range, and of the intervals whose coverage is reported
# How far the range reaches below and above the figure, in logarithms. Its square is a sum of these multiples of the
# sampling variance, of 1 / cases, and of the gain's squared logarithm. Normal theory gives (2.7, 0, 0), which misses
# far too often: a few hard cases carry most of the error, and a small sample tends to lack them.
_BELOW, _ABOVE = (15.0, 1.5, 0.5), (14.0, 11.0, 2.5)
_BELOW_REFIT = (15.0, 1.5, 7.0)  # on exact runs, a refit can gain far more than it is credited with
_BETWEEN_LINES = (1 / 3, 2.2)  # the range of the estimate between a grid's lines, as its multiples
_PRIOR_CASES = 5  # the test cases that the usual difference between fold fits is worth
_REFIT_POWER, _BEST_REFIT_GAIN = 1.4, 0.6


class OutputError(Schema):
    """One output's RMSE in its own units. The range from `low` to `high` holds the true one with chance `LEVEL`."""

    rmse: float
    low: float
    high: float
    between_lines: float | None = None  # on a grid: the RMSE to expect between its lines
    on_lines: float | None = None  # on a full grid, where `rmse` is for between its lines: the RMSE at held-out nodes


class Headline(Schema):
    outputs: dict[str, OutputError]
    basis: str  # such as "new runs; from 220 held out"
    cases: int
    level: float = LEVEL

    @property
    def rmse(self) -> np.ndarray:
        return np.array([error.rmse for error in self.outputs.values()])

    @property
    def between_lines(self) -> np.ndarray:
        """NaN if the table is no grid."""
        return np.array([error.between_lines for error in self.outputs.values()], float)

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

    def for_full_grid(self, noun: str) -> "Headline":
        """Every node has been run, so the next run is between the lines, and that error becomes the figure."""
        outputs = {}
        for (name, error), rmse in zip(self.outputs.items(), self.between_lines, strict=True):
            low, high = rmse * np.array(_BETWEEN_LINES)
            outputs[name] = OutputError(rmse=rmse, low=low, high=high, between_lines=rmse, on_lines=error.rmse)
        basis = f"new {noun} between the grid's lines; from {self.cases:,} held out and the model's own curves"
        return Headline(outputs=outputs, basis=basis, cases=self.cases)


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
