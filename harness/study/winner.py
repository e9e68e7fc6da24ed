"""The selected members as one model: scored on the test rows, given its expected error, and made ready to save."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from harness.evaluation.assessment import Assessment
from harness.evaluation.headline import LEVEL
from harness.evaluation.metrics import score
from harness.study.member_fits import MemberFits, WeightedFits
from harness.study.plan import Fit, Plan
from harness.study.selection import Selection
from harness.study.stated_error import StatedError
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
    test_rows = np.flatnonzero(split.test)
    stated = StatedError(
        table, split, Assessment(dataset.rows.y, split.cases, test_rows, selection.held_out, *fits.on_test_rows())
    )
    assessment = stated.assessment
    with_test_rows = assessment.held_out(True)
    fits.screen_refits(with_test_rows)
    saved = fits.weighted(refitted=True)
    refitted = any(fit.refit for fit in saved.in_use)
    expected = stated.held_out(refitted)

    # The mean of the fold fits has not seen the test rows, so it is the one that is scored on them.
    parts, known = fits.weighted(refitted=False).parts(store), np.flatnonzero(~split.test)
    model = Surrogate.create(parts, table, known, assessment.held_out(False), split, None if refitted else expected)
    figures, predictions = _test(plan, selection, model)
    if refitted:
        every = np.arange(len(dataset.rows))
        model = Surrogate.create(saved.parts(store), table, every, with_test_rows, split, expected)
    model.expected = stated.final(model.expected, refitted)
    for prefix, rows in dataset.extra.items():
        figures |= score(prefix, model.module.predict(rows.x), rows, dataset.span, dataset)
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
        **score("test", predicted, test, dataset.span, dataset),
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
