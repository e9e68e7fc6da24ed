"""The select phase: which configurations make the winner, and with what weights. It sees no test row."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from harness.data.dataset import span_of
from harness.evaluation.blending import blend_weights
from harness.evaluation.intervals import HeldOut
from harness.evaluation.metrics import score
from harness.evaluation.ranking import pooled
from harness.study.plan import Configuration, Fit, Plan
from harness.study.screening import swinging
from harness.study.store import Store
from trainables.model import Model

_BEST_OVERALL, _BEST_OF_EACH = 16, 3


@dataclass(frozen=True)
class Member:
    config: Configuration
    weights: np.ndarray  # [outputs]


@dataclass(frozen=True)
class Selection:
    members: list[Member]
    held_out: HeldOut
    scores: dict[str, float]
    screened_out: list[Configuration]
    best_unsavable: Configuration | None  # the best configuration, if its family cannot be saved


def select(plan: Plan, ranked: list[Configuration], store: Store) -> Selection | None:
    """`ranked` has every configuration whose fits all ended well, best first. None if none of them may win."""
    eligible = [config for config in ranked if plan.may_win(config)]
    if not eligible:
        return None
    candidates = shortlist(eligible) if plan.spec.winner.members > 1 else eligible[:1]
    screened_out = _screen(plan, candidates, store)
    kept = [config for config in candidates if config not in screened_out]
    return Selection(*_blend(plan, kept, store), screened_out, None if ranked[0].settings.savable else ranked[0])


def shortlist(ranked: list[Configuration]) -> list[Configuration]:
    """The candidates for a blend. The best are often near copies, and a blend gains from unlike errors."""
    seen: Counter[str] = Counter()
    kept = []
    for place, config in enumerate(ranked):
        seen[config.model] += 1
        if place < _BEST_OVERALL or seen[config.model] <= _BEST_OF_EACH:
            kept.append(config)
    return kept


def _screen(plan: Plan, ranked: list[Configuration], store: Store) -> list[Configuration]:
    if len(ranked) < 3:
        return []
    table, dataset = plan.table, plan.datasets[plan.reference]
    known = dataset.rows[~dataset.split.test]
    models = (Model(config.settings, store.model_arrays(Fit(config, 0).id)).predict for config in ranked)
    movable = [number for number, name in enumerate(table.features) if name in table.inputs]
    flags = swinging(models, known.x, movable, span_of(known.y))
    return [] if flags is None or flags.all() else [own for own, flag in zip(ranked, flags, strict=True) if flag]


def _blend(plan: Plan, ranked: list[Configuration], store: Store) -> tuple[list[Member], HeldOut, dict[str, float]]:
    dataset = plan.datasets[plan.reference]
    folds = [dataset.fold(seed) for seed in range(plan.seeds)]
    ends, objective = np.cumsum([len(fold.validation) for fold in folds])[:-1], plan.spec.search.objective
    y = np.concatenate([fold.validation.y for fold in folds])
    predicted = np.stack(
        [np.concatenate([store.validation_predictions(fit.id) for fit in plan.fits(own)]) for own in ranked]
    )

    def mixed(weights: np.ndarray) -> np.ndarray:
        return np.einsum("cro,co->ro", predicted, weights)

    def scores(weights: np.ndarray) -> dict[str, float]:
        parts = zip(np.split(mixed(weights), ends), folds, strict=True)
        each = [score("val", part, fold.validation, fold.span, dataset) for part, fold in parts]
        return {key: pooled(each, key) for key in {objective, "val_mse"}}

    alone = np.zeros((len(ranked), y.shape[1]))
    alone[0] = 1
    options = [alone]
    if len(ranked) > 1:
        tail = np.concatenate([fold.validation.rare for fold in folds])
        rows = tail if "tail" in objective and tail.sum() >= 10 else np.ones_like(tail)
        options.append(blend_weights(predicted[:, rows], y[rows], plan.spec.winner.members))
    # The blend is fitted for squared error, so under another objective it must prove it
    weights = options[-1] if objective == "val_mse" else min(options, key=lambda own: scores(own)[objective])
    members = [Member(config, own) for config, own in zip(ranked, weights, strict=True) if own.any()]
    rows = np.concatenate([fold.validation_rows for fold in folds])
    return members, HeldOut(rows, mixed(weights)), scores(weights)
