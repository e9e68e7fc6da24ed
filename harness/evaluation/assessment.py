"""From what fold fits predict for cases that they did not see, to what is said about the saved model."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from harness.evaluation.headline import Headline, gain_of_saved, headline
from harness.evaluation.intervals import HeldOut
from harness.evaluation.moments import rms, typical_size

_FEWEST_OTHERS = 2


@dataclass(frozen=True)
class Assessment:
    y: np.ndarray  # [rows, outputs]: of the whole table
    cases: np.ndarray  # int [rows]
    test_rows: np.ndarray  # int [test rows]
    out_of_fold: HeldOut
    on_test: np.ndarray  # [seeds, test rows, outputs]: each seed's blend of fold fits
    disagreement: np.ndarray  # [seeds, test rows, outputs]: among that blend's members
    left_out: tuple[int, ...] = ()  # the cases whose errors do not count

    @cached_property
    def _errors(self) -> np.ndarray:
        return self.out_of_fold.predicted - self.y[self.out_of_fold.rows]

    @property
    def _counts(self) -> tuple[int, int]:
        """Of test cases, and of fold fits."""
        return len(np.unique(self.cases[self.test_rows])), len(self.on_test)

    def without(self, cases: np.ndarray) -> "Assessment":
        """With the errors on these cases left out, if enough others were validated on."""
        others = np.setdiff1d(self.cases[self.out_of_fold.rows], cases)
        return replace(self, left_out=tuple(cases)) if len(others) >= _FEWEST_OTHERS else self

    def _counted(self, rows: np.ndarray) -> np.ndarray:
        return ~np.isin(self.cases[rows], self.left_out)

    def headline(self, outputs: list[str], noun: str, refitted: bool, nearness: float) -> Headline:
        test_errors = rms(self.on_test - self.y[self.test_rows])
        gain = gain_of_saved(rms(self.on_test.std(0)), rms(test_errors), *self._counts, refitted, nearness)
        # A row that several seeds validated counts once, as a test row does.
        rows, place, repeats = np.unique(self.out_of_fold.rows, return_inverse=True, return_counts=True)
        squares = np.column_stack([np.bincount(place, column**2) / repeats for column in self._errors.T])
        errors = np.vstack([np.sqrt(squares) * self.out_of_fold.optimism, test_errors])
        rows = np.concatenate([rows, self.test_rows])
        counted = self._counted(rows)
        return headline(errors[counted], self.cases[rows[counted]], outputs, noun, gain, refitted)

    def held_out(self, refitted: bool) -> HeldOut:
        """What calibrates the intervals. The test outputs join in only once the model has been trained on them."""
        deviation = typical_size(self.on_test - self.on_test.mean(0))
        gain = gain_of_saved(deviation, typical_size(self._errors), *self._counts, refitted)
        rows, predicted = self.out_of_fold.rows, self.out_of_fold.predicted
        disagreement = np.broadcast_to(self.out_of_fold.disagreement, predicted.shape)
        if refitted:
            places = np.arange(len(self.test_rows))
            one_seed_each = places % len(self.on_test), places
            rows = np.concatenate([rows, self.test_rows])
            predicted = np.vstack([predicted, self.on_test[one_seed_each]])
            disagreement = np.vstack([disagreement, self.disagreement[one_seed_each]])
        counted = self._counted(rows)
        return HeldOut(rows[counted], predicted[counted], disagreement[counted], self.out_of_fold.optimism, gain)
