"""The selected members as one model: scored on the test rows, given its expected error, and made ready to save."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from harness.data.dataset import Dataset, span_of
from harness.evaluation.headline import LEVEL, Headline, gain_of_saved, headline
from harness.evaluation.intervals import HeldOut
from harness.evaluation.metrics import score
from harness.evaluation.moments import rms, typical_size
from harness.study.member_fits import MemberFits, WeightedFits
from harness.study.plan import Fit, Plan
from harness.study.selection import Selection
from harness.study.store import Store
from harness.surrogate import Surrogate


@dataclass(frozen=True)
class Winner:
    model: Surrogate
    summary: dict[str, Any]
    predictions: pd.DataFrame


def make_winner(plan: Plan, selection: Selection, refits: list[Fit], store: Store) -> Winner:
    """`refits` are those that ended well. A member that has none, or only wild ones, keeps its fold fits."""
    dataset, table = plan.datasets[plan.reference], plan.table
    split, fits = dataset.split, MemberFits(plan, selection, refits, store)
    saved = fits.weighted(refitted=True)
    refitted = any(fit.refit for fit in saved.in_use)
    evidence = _Evidence(dataset, selection.held_out, *fits.on_test_rows())
    expected = evidence.headline(table.outputs, refitted)

    # The mean of the fold fits has not seen the test rows, so it is the one that is scored on them.
    parts, known = fits.weighted(refitted=False).parts(store), np.flatnonzero(~split.test)
    model = Surrogate.create(parts, table, known, evidence.held_out(False), split, None if refitted else expected)
    figures, predictions = _test(plan, selection, model)
    if refitted:
        every = np.arange(len(dataset.rows))
        model = Surrogate.create(saved.parts(store), table, every, evidence.held_out(True), split, expected)
    span = span_of(dataset.rows.y[known])
    for prefix, rows in dataset.extra.items():
        figures |= score(prefix, model.module.predict(rows.x), rows, span, dataset)
    summary = {
        **_members(selection, saved, table.outputs),
        "wild_fits": [_name(fit) for fit, wild in zip(fits.fits, fits.wild, strict=True) if wild.any()],
        **selection.scores,
        **figures,
        "expected": model.expected.model_dump(),
        "smooth": model.smooth,
        "refitted": refitted,
    }
    return Winner(model, summary, predictions)


@dataclass(frozen=True)
class _Evidence:
    """What the fold fits' blends predict for the cases that they did not see."""

    dataset: Dataset
    out_of_fold: HeldOut
    on_test: np.ndarray  # [seeds, test rows, outputs]
    disagreement: np.ndarray  # [seeds, test rows, outputs]

    @property
    def _errors(self) -> np.ndarray:
        return self.out_of_fold.predicted - self.dataset.rows.y[self.out_of_fold.rows]

    def _gain(self, deviation: np.ndarray, error: np.ndarray, refitted: bool) -> np.ndarray:
        split = self.dataset.split
        return gain_of_saved(deviation, error, len(np.unique(split.cases[split.test])), len(self.on_test), refitted)

    def headline(self, outputs: list[str], refitted: bool) -> Headline:
        split, test_errors = self.dataset.split, rms(self.on_test - self.dataset.test.y)
        gain = self._gain(rms(self.on_test.std(0)), rms(test_errors), refitted)
        # A row that several seeds validated counts once, as a test row does.
        rows, place, repeats = np.unique(self.out_of_fold.rows, return_inverse=True, return_counts=True)
        squares = np.column_stack([np.bincount(place, column**2) / repeats for column in self._errors.T])
        errors = np.vstack([np.sqrt(squares) * self.out_of_fold.optimism, test_errors])
        noun = f"{split.noun} on the table's grid" if split.grid else split.noun
        return headline(errors, np.concatenate([split.cases[rows], split.cases[split.test]]), outputs, noun, gain)

    def held_out(self, refitted: bool) -> HeldOut:
        """What calibrates the intervals. The test outputs join in only once the model has been trained on them."""
        gain = self._gain(typical_size(self.on_test - self.on_test.mean(0)), typical_size(self._errors), refitted)
        found = replace(self.out_of_fold, gain=gain)
        if not refitted:
            return found
        rows = np.flatnonzero(self.dataset.split.test)
        one_seed_each = np.arange(len(rows)) % len(self.on_test), np.arange(len(rows))
        return replace(
            found,
            rows=np.concatenate([found.rows, rows]),
            predicted=np.vstack([found.predicted, self.on_test[one_seed_each]]),
            disagreement=np.vstack([found.disagreement, self.disagreement[one_seed_each]]),
        )


def _name(fit: Fit) -> str:
    return f"{fit.config.name}, {'refit' if fit.refit else 'seed'} {fit.seed}"


def _members(selection: Selection, saved: WeightedFits, outputs: list[str]) -> dict[str, Any]:
    members = [
        {
            "config": member.config.name,
            "weights": dict(zip(outputs, saved.weights_of(member.config).tolist(), strict=True)),
            "refitted": all(fit.refit for fit in fits),
        }
        for member in selection.members
        if (fits := [fit for fit in saved.in_use if fit.config == member.config])
    ]
    return {
        "config": members[0]["config"] if len(members) == 1 else f"a blend of {len(members)}",
        "members": members,
        "screened_out": [config.name for config in selection.screened_out],
        "best_unsavable": selection.best_unsavable and selection.best_unsavable.name,
    }


def _test(plan: Plan, selection: Selection, model: Surrogate) -> tuple[dict[str, Any], pd.DataFrame]:
    dataset = plan.datasets[plan.reference]
    test, numbers = dataset.test, np.flatnonzero(dataset.split.test)
    predicted, low, high = model.with_bounds(test.x, LEVEL)
    covered = (low <= test.y) & (test.y <= high)
    figures = {
        **score("test", predicted, test, span_of(dataset.rows.y[~dataset.split.test]), dataset),
        "interval_level": LEVEL,
        "coverage": float(covered.mean()),
        "tail_coverage": float(covered[test.tail].mean()) if test.tail.any() else math.nan,
        "tail_values": int(test.tail.sum()),
    }
    tested = _frame(plan, "test", numbers, predicted=predicted, low=low, high=high)
    held_out = _frame(plan, "validation", selection.held_out.rows, predicted=selection.held_out.predicted)
    return figures, pd.concat([tested, held_out.drop_duplicates("row")], ignore_index=True)


def _frame(plan: Plan, kind: str, rows: np.ndarray, **arrays: np.ndarray) -> pd.DataFrame:
    outputs = plan.table.outputs
    columns = {f"{key}:{name}": array[:, n] for key, array in arrays.items() for n, name in enumerate(outputs)}
    return pd.DataFrame({"row": rows, "kind": kind, **columns})
