"""The winner: chosen and weighted on out-of-fold predictions alone, then scored on the test rows and saved."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from harness.data.dataset import span_of
from harness.data.metrics import over_seeds, score
from harness.study.ledger import Ledger
from harness.study.plan import Configuration, Fit
from harness.study.scheduler import REFIT_SHARE
from harness.study.screening import swinging
from harness.study.search import Candidate
from harness.surrogate import HeldOut, Part, Surrogate
from harness.surrogate.blending import blend_weights
from trainables.model import Model
from trainables.settings import NetworkSettings

LEVEL = 0.9  # of the intervals whose coverage is reported
_BEST_OVERALL, _BEST_OF_EACH, _REFIT_SEEDS = 16, 3, 5


def shortlist(ranked: list[Configuration]) -> list[Configuration]:
    """The candidates for a blend. The best are often near copies, and a blend gains from unlike errors."""
    seen: Counter[str] = Counter()
    kept = []
    for place, config in enumerate(ranked):
        seen[config.model] += 1
        if place < _BEST_OVERALL or seen[config.model] <= _BEST_OF_EACH:
            kept.append(config)
    return kept


@dataclass(frozen=True)
class _Member:
    config: Configuration
    weights: np.ndarray  # [outputs]


class Winner:
    """A blend of configurations, each of which is the mean of its seeds' fits. Usually the blend has one member."""

    def __init__(self, ledger: Ledger, ranked: list[Configuration]) -> None:
        self.ledger, self.plan = ledger, ledger.plan
        self.dataset = self.plan.datasets[self.plan.reference]
        self.known = np.flatnonzero(~self.dataset.split.test)
        self.span = span_of(self.dataset.rows.y[self.known])
        self.swinging = self._screen(ranked)
        self.members, self.held_out, self.held_out_scores = self._blend(
            [own for own in ranked if own not in self.swinging]
        )
        parts = [part for member in self.members for part in self._parts(member, self._fold_fits(member.config))]
        self.tested = Surrogate.create(parts, self.plan.table, self.known, self.held_out)
        self.summary, self.predictions = self._test()
        self.refits = self._plan_refits() if self.plan.spec.winner.refit else []

    @classmethod
    def choose(cls, ledger: Ledger, candidates: list[Candidate]) -> "Winner | None":
        sound = sorted((own for own in candidates if own.sound), key=lambda own: own.values or [])
        ranked = [config for own in sound if ledger.plan.may_win(config := own.configurations[0])]
        return cls(ledger, shortlist(ranked) if ledger.plan.spec.winner.members > 1 else ranked[:1]) if ranked else None

    def _fold_fits(self, config: Configuration) -> list[Fit]:
        return [Fit(config, seed) for seed in range(self.plan.seeds)]

    def _screen(self, ranked: list[Configuration]) -> list[Configuration]:
        if len(ranked) < 3:
            return []
        table, store = self.plan.table, self.ledger.store
        models = (Model(config.settings, store.model_arrays(Fit(config, 0).id)).predict for config in ranked)
        movable = [number for number, name in enumerate(table.features) if name in table.inputs]
        flags = swinging(models, self.dataset.rows.x[self.known], movable, self.span)
        return [] if flags is None or flags.all() else [own for own, flag in zip(ranked, flags, strict=True) if flag]

    def _blend(self, ranked: list[Configuration]) -> tuple[list[_Member], HeldOut, dict[str, float]]:
        folds = [self.dataset.fold(seed) for seed in range(self.plan.seeds)]
        ends, objective = np.cumsum([len(fold.validation) for fold in folds])[:-1], self.plan.spec.search.objective
        y = np.concatenate([fold.validation.y for fold in folds])
        store = self.ledger.store
        predicted = np.stack(
            [np.concatenate([store.validation_predictions(fit.id) for fit in self._fold_fits(own)]) for own in ranked]
        )

        def mixed(weights: np.ndarray) -> np.ndarray:
            return np.einsum("cro,co->ro", predicted, weights)

        def scores(weights: np.ndarray) -> dict[str, float]:
            parts = zip(np.split(mixed(weights), ends), folds, strict=True)
            each = [score("val", part, fold.validation, fold.span, self.dataset) for part, fold in parts]
            return {key: over_seeds([own[key] for own in each]) for key in {objective, "val_mse"}}

        alone = np.zeros((len(ranked), y.shape[1]))
        alone[0] = 1
        options = [alone]
        if len(ranked) > 1:
            tail = np.concatenate([fold.validation.rare for fold in folds])
            rows = tail if "tail" in objective and tail.sum() >= 10 else np.ones_like(tail)
            options.append(blend_weights(predicted[:, rows], y[rows], self.plan.spec.winner.members))
        # The blend is fitted for squared error, so under another objective it must prove itself.
        weights = options[-1] if objective == "val_mse" else min(options, key=lambda own: scores(own)[objective])
        members = [_Member(config, own) for config, own in zip(ranked, weights, strict=True) if own.any()]
        rows = np.concatenate([fold.validation_rows for fold in folds])
        return members, HeldOut(rows, mixed(weights)), scores(weights)

    def _parts(self, member: _Member, fits: list[Fit]) -> list[Part]:
        config, weights = member.config, member.weights / len(fits)
        arrays = [self.ledger.store.model_arrays(fit.id) for fit in fits]
        return [Part(config.family, config.settings.in_effect(), own, weights) for own in arrays]

    def _test(self) -> tuple[dict[str, Any], pd.DataFrame]:
        table, test, numbers = self.plan.table, self.dataset.test, np.flatnonzero(self.dataset.split.test)
        frame = table.frame.iloc[numbers][table.inputs]
        predicted = self.tested.predict(frame).to_numpy()
        low, high = (np.asarray(bound) for bound in self.tested.interval(frame, LEVEL))
        covered = (low <= test.y) & (test.y <= high)
        summary = {
            "config": self.members[0].config.name if len(self.members) == 1 else f"a blend of {len(self.members)}",
            "members": [
                {
                    "config": member.config.name,
                    "weights": dict(zip(table.outputs, member.weights.tolist(), strict=True)),
                }
                for member in self.members
            ],
            "screened_out": [config.name for config in self.swinging],
            **self.held_out_scores,
            **score("test", predicted, test, self.span, self.dataset),
            "interval_level": LEVEL,
            "coverage": float(covered.mean()),
            "tail_coverage": float(covered[test.tail].mean()) if test.tail.any() else math.nan,
            "tail_values": int(test.tail.sum()),
            "smooth": self.tested.smooth,
            "refitted": self.plan.spec.winner.refit,
        }
        tested = self._frame("test", numbers, predicted=predicted, low=low, high=high)
        held_out = self._frame("validation", self.held_out.rows, predicted=self.held_out.predicted)
        return summary, pd.concat([tested, held_out.drop_duplicates("row")], ignore_index=True)

    def _frame(self, kind: str, rows: np.ndarray, **arrays: np.ndarray) -> pd.DataFrame:
        outputs = self.plan.table.outputs
        columns = {f"{key}:{name}": own[:, n] for key, own in arrays.items() for n, name in enumerate(outputs)}
        return pd.DataFrame({"row": rows, "kind": kind, **columns})

    def _plan_refits(self) -> list[Fit]:
        """An estimator once, and a network with as many seeds as the time kept for it allows."""
        configs = [member.config for member in self.members]
        networks = [config for config in configs if isinstance(config.settings, NetworkSettings)]
        seeds = _REFIT_SEEDS
        if networks and (seconds := self.plan.spec.search.seconds):
            took = {config.key: self.ledger.records[Fit(config, 0).id]["seconds"] for config in configs}
            others = 2.5 * sum(took[config.key] for config in configs if config not in networks)  # they get more rows
            left = REFIT_SHARE * seconds * self.ledger.store.note("workers", 1) - others
            seeds = int(np.clip(left / sum(took[config.key] for config in networks), 1, _REFIT_SEEDS))
        return [
            Fit(config, seed, refit=True) for config in configs for seed in range(seeds if config in networks else 1)
        ]

    def final(self) -> Surrogate:
        """The model to save. A member whose refits all went wrong keeps its cross-validation fits."""
        if not self.refits:
            return self.tested
        sound = [fit for fit in self.refits if self.ledger.records[fit.id]["status"] == "ok"]
        parts = []
        for member in self.members:
            own = [fit for fit in sound if fit.config == member.config]
            parts += self._parts(member, own or self._fold_fits(member.config))
        return Surrogate.create(parts, self.plan.table, np.arange(len(self.dataset.rows)), self.held_out)
