"""When a table has grown since the last run: what that run's search learned, and how its model did on the new rows."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from harness.data.table import Table
from harness.study.plan import Plan
from harness.study.search import Candidate
from harness.study.store import Store
from search_spaces.space import Choice
from trainables.errors import UserError

_NOTE = "best choices"
_BEST_OF_EACH = 2
_MOSTLY = 0.8  # of the earlier rows must still be there; a few may have been corrected or dropped


def added_rows(earlier: Table, table: Table) -> np.ndarray | None:
    """bool [rows] of `table`. None if it is another table, or no larger."""
    if (earlier.inputs, earlier.outputs) != (table.inputs, table.outputs):
        return None
    old, new = (pd.util.hash_pandas_object(one.frame[table.inputs], index=False) for one in (earlier, table))
    added = ~new.isin(old).to_numpy()
    return added if added.any() and old.isin(new).mean() >= _MOSTLY else None


def remember_choices(plan: Plan, store: Store, candidates: list[Candidate]) -> None:
    choices: dict[str, list[Choice]] = {}
    for candidate in sorted(candidates, key=lambda candidate: candidate.objective):
        best = choices.setdefault(candidate.search.space.name, [])
        if math.isfinite(candidate.objective) and len(best) < _BEST_OF_EACH:
            best.append(candidate.choice)
    store.set_note(_NOTE, {"data_hash": plan.data_hash, "choices": choices})


def learned_choices(plan: Plan, store: Store) -> dict[str, list[Choice]]:
    """By model. They are only tried early: every fit is trained and scored anew."""
    note = store.note(_NOTE)
    if (
        not note
        or note["data_hash"] == plan.data_hash
        or added_rows(store.table(note["data_hash"]), plan.table) is None
    ):
        return {}
    return {
        space.name: [
            space.complete({key: value for key, value in choice.items() if space.admits(key, value)})
            for choice in note["choices"].get(space.name, [])
        ]
        for space in plan.spaces
    }


def rounds(plan: Plan, store: Store, summary: dict[str, Any], load_model: Callable[[], Any]) -> list[dict[str, Any]]:
    """Each earlier model's error on the rows that came after it. `summary` and the model are the last run's."""
    earlier_rounds = summary.get("previous", [])
    if summary["data_hash"] == plan.data_hash:
        return earlier_rounds
    try:
        earlier = store.table(summary["data_hash"])
        if not summary["winner"] or (added := added_rows(earlier, plan.table)) is None:
            return []
        new = plan.table.frame[added]
        errors = load_model().predict(new[plan.table.inputs]) - new[plan.table.outputs]
    except UserError:  # the earlier model is gone or damaged, or never saw one of the new labels
        return earlier_rounds
    stated = summary["winner"].get("expected", {}).get("outputs", {})
    latest = {
        "rows": len(earlier.frame),
        "new_rows": len(new),
        "expected": {name: stated.get(name, {}).get("rmse") for name in plan.table.outputs},
        "rmse": ((errors**2).mean() ** 0.5).to_dict(),
    }
    return [*earlier_rounds, latest]
