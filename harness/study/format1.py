"""Carrying on with a study that was begun in format 1, which split its rows in another way."""

from contextlib import suppress
from itertools import product

from harness.data.study_data import format1_keeps_cases
from harness.study.plan import Fit, Plan
from harness.study.search import search_key
from harness.study.store import Store
from trainables.errors import UserError


def continued(plan: Plan, store: Store) -> Plan:
    """The plan under which the store's old fits were trained, if they are this study's; else `plan`.

    Fits whose split cut through cases stay in the store, but are not built on: their errors were too kind.
    """
    if not store.begun_in_format1:
        return plan
    stored = store.records().keys() | store.records(checkpoints=True).keys()
    split = plan.spec.split
    # Study files now spell out what used to be the default.
    splits = [split, split.model_copy(update={"kind": None})] if split.kind == "random" else [split]
    for old_split, folds in product(splits, [split.folds] if split.folds else [5, 9]):
        with suppress(UserError):
            old = Plan(plan.spec.model_copy(update={"split": old_split}), plan.table, folds)
            trained = any(Fit(config, 0).id in stored for config in old.listed_configurations())
            proposed = any(store.proposals(search_key(old, space)) for space in old.spaces)
            if (trained or proposed) and format1_keeps_cases(plan.table, plan.spec):
                return old
    return plan
