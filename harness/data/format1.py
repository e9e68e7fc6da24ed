"""The split of a study stored in format 1, which its fits were trained and scored on. It follows the row order."""

import hashlib
from dataclasses import dataclass

import numpy as np
import pandas as pd

from harness.data.levels import connected, count
from harness.data.splits import Split, chosen_rows, split_column, with_values
from harness.data.table import Table
from search_spaces.study import SplitSpec, StudySpec
from trainables.hashing import digest

_SMALL_TABLE = 5000  # rows


@dataclass(frozen=True, kw_only=True)
class Format1Split(Split):
    @property
    def default_seeds(self) -> int:
        return self.folds if len(self.test) <= _SMALL_TABLE else 3

    @property
    def fingerprint(self) -> str:
        content = hashlib.sha256(self.test.tobytes() + self.cases.tobytes())
        return digest("format 1", content.hexdigest(), self.folds, self.seed)

    def scaling_rows(self, seed: int) -> np.ndarray:
        """The stored fits' errors are on the range of their own training rows, and new fits must compare with them."""
        return ~self.validation(seed)

    def _ranks(self, cases: np.ndarray, draw: int) -> np.ndarray:
        return np.random.default_rng([self.seed, 3, draw]).permutation(len(cases))


def format1_default_folds(table: Table, spec: StudySpec) -> int:
    return 5 if len(table.frame) <= _SMALL_TABLE and not spec.seeds else 9


def format1_split(table: Table, spec: SplitSpec, folds: int) -> Split:
    name = split_column(table, spec.column) if spec.column else table.group
    groups = table.frame.groupby(table.inputs, sort=False).ngroup().to_numpy()
    if name is None or spec.kind == "random":
        test, description, noun = _drawn(groups, spec), "random rows", "rows"
    else:
        column = table.frame[name]
        groups = _linked(groups, pd.factorize(column)[0])
        chosen, description = chosen_rows(column, spec)
        test = _drawn(groups, spec) if chosen is None else np.isin(groups, groups[chosen])
        description, noun = with_values(description, column[test]), "groups"
    cases = pd.factorize(groups)[0]
    return Format1Split(
        test=test,
        cases=cases,
        identities=np.arange(count(cases), dtype=np.uint64),
        folds=min(spec.folds or folds, len(np.unique(cases[~test]))),
        seed=spec.seed,
        description=description,
        noun=noun,
    )


def _drawn(groups: np.ndarray, spec: SplitSpec) -> np.ndarray:
    ranks = np.random.default_rng([spec.seed, 4]).permutation(count(groups))
    return (ranks < max(1, round(len(ranks) * spec.test)))[groups]


def _linked(same_inputs: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The groups, with those that share a row of inputs joined."""
    home = np.zeros(count(same_inputs), int)
    home[same_inputs] = groups
    return connected(count(groups), groups, home[same_inputs])[groups]
