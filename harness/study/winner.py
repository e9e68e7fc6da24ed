"""The selected members as one model: scored on the test rows, and made ready to save."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from harness.data.dataset import span_of
from harness.evaluation.metrics import score
from harness.study.plan import Fit, Plan
from harness.study.selection import Member, Selection
from harness.study.store import Store
from harness.surrogate import Part, Surrogate

LEVEL = 0.9  # of the intervals whose coverage is reported


@dataclass(frozen=True)
class Winner:
    model: Surrogate
    summary: dict[str, Any]
    predictions: pd.DataFrame


def make_winner(plan: Plan, selection: Selection, refits: list[Fit], store: Store) -> Winner:
    """`refits` are those that ended well. A member that has none keeps its cross-validation fits."""
    dataset = plan.datasets[plan.reference]
    parts = [part for member in selection.members for part in _parts(member, plan.fits(member.config), store)]
    model = Surrogate.create(parts, plan.table, np.flatnonzero(~dataset.split.test), selection.held_out)
    summary, predictions = _test(plan, selection, model)
    if refits:
        parts = []
        for member in selection.members:
            fits = [fit for fit in refits if fit.config == member.config]
            parts += _parts(member, fits or plan.fits(member.config), store)
        model = Surrogate.create(parts, plan.table, np.arange(len(dataset.rows)), selection.held_out)
    summary["expected"] = model.expected.model_dump()
    for member, described in zip(selection.members, summary["members"], strict=True):
        described["refitted"] = any(fit.config == member.config for fit in refits)
    summary["refitted"] = bool(refits)
    return Winner(model, summary, predictions)


def _parts(member: Member, fits: list[Fit], store: Store) -> list[Part]:
    config, weights = member.config, member.weights / len(fits)
    arrays = [store.model_arrays(fit.id) for fit in fits]
    return [Part(config.family, config.settings.in_effect(), own, weights) for own in arrays]


def _test(plan: Plan, selection: Selection, model: Surrogate) -> tuple[dict[str, Any], pd.DataFrame]:
    dataset = plan.datasets[plan.reference]
    table, test, numbers = plan.table, dataset.test, np.flatnonzero(dataset.split.test)
    frame = table.frame.iloc[numbers][table.inputs]
    predicted = model.predict(frame).to_numpy()
    low, high = (np.asarray(bound) for bound in model.interval(frame, LEVEL))
    covered = (low <= test.y) & (test.y <= high)
    summary = {
        "config": selection.members[0].config.name
        if len(selection.members) == 1
        else f"a blend of {len(selection.members)}",
        "members": [
            {
                "config": member.config.name,
                "weights": dict(zip(table.outputs, member.weights.tolist(), strict=True)),
            }
            for member in selection.members
        ],
        "screened_out": [config.name for config in selection.screened_out],
        **selection.scores,
        **score("test", predicted, test, span_of(dataset.rows.y[~dataset.split.test]), dataset),
        "interval_level": LEVEL,
        "coverage": float(covered.mean()),
        "tail_coverage": float(covered[test.tail].mean()) if test.tail.any() else math.nan,
        "tail_values": int(test.tail.sum()),
        "smooth": model.smooth,
        "best_unsavable": selection.best_unsavable and selection.best_unsavable.name,
    }
    tested = _frame(plan, "test", numbers, predicted=predicted, low=low, high=high)
    held_out = _frame(plan, "validation", selection.held_out.rows, predicted=selection.held_out.predicted)
    return summary, pd.concat([tested, held_out.drop_duplicates("row")], ignore_index=True)


def _frame(plan: Plan, kind: str, rows: np.ndarray, **arrays: np.ndarray) -> pd.DataFrame:
    outputs = plan.table.outputs
    columns = {f"{key}:{name}": own[:, n] for key, own in arrays.items() for n, name in enumerate(outputs)}
    return pd.DataFrame({"row": rows, "kind": kind, **columns})
