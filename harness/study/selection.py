"""The select phase: which configurations make the winner, and with what weights. It sees no test row."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from harness.data.dataset import Dataset
from harness.evaluation.blending import Blend, blend, first_alone
from harness.evaluation.intervals import HeldOut
from harness.evaluation.metrics import score
from harness.evaluation.moments import mixed, rms
from harness.evaluation.ranking import pooled
from harness.study.plan import Configuration, Fit, Plan
from harness.study.screening import oscillating
from harness.study.store import Store
from harness.surrogate.domain import Domain
from trainables.model import Model

_BEST_OVERALL, _BEST_OF_MODEL, _BEST_OF_OUTPUT = 16, 3, 4
_MOST_VALUES = 200_000  # of a candidate's out-of-fold errors; a sample of this size sets the weights
_LEAST_TAIL_ROWS = 10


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
    validation, most = _Validation(plan, store), min(plan.spec.winner.members, plan.most_saved_fits)
    eligible = eligible if most > 1 else eligible[:_BEST_OVERALL]
    errors = np.stack([validation.sampled_errors(config) for config in eligible])
    places, screened_out = list(range(len(eligible))), []
    if most > 1:
        places = shortlist([config.model for config in eligible], rms(errors, axis=1), _simplest(eligible))
        flags = _oscillating(plan, [eligible[place] for place in places], store)
        screened_out = [eligible[place] for place, flag in zip(places, flags, strict=True) if flag]
        places = [place for place, flag in zip(places, flags, strict=True) if not flag]
    candidates = [eligible[place] for place in places]

    objective, choices = plan.spec.search.objective, []
    if most > 1:
        choices.append(validation.blend(candidates, errors[places], most, in_tail="tail" in objective))
    if most == 1 or objective != "val_mse":  # the blend is fitted for squared error, so it must prove any other
        choices.insert(0, first_alone(errors[places], validation.cases, validation.dataset.span))
    outcomes = [validation.outcome(candidates, choice) for choice in choices]
    members, held_out, scores = min(outcomes, key=lambda outcome: outcome[2][objective])
    return Selection(members, held_out, scores, screened_out, None if ranked[0].settings.savable else ranked[0])


def shortlist(models: list[str], rmse: np.ndarray, simplest: int | None) -> list[int]:
    """The places of a blend's candidates, from each ranked configuration's model and `rmse` [configurations, outputs].

    The best are often near copies, and a blend gains from unlike errors, so each model and output brings its own best.
    """
    kept = {*np.argsort(rmse, axis=0, kind="stable")[:_BEST_OF_OUTPUT].ravel().tolist(), simplest}
    seen: Counter[str] = Counter()
    for place, model in enumerate(models):
        seen[model] += 1
        if place < _BEST_OVERALL or seen[model] <= _BEST_OF_MODEL:
            kept.add(place)
    return [place for place in range(len(models)) if place in kept]


def _simplest(ranked: list[Configuration]) -> int | None:
    """The place of the model that stands until another is shown better, if the study has such a family."""
    ranks = [config.settings.baseline_rank for config in ranked]
    return int(np.argmax(ranks)) if any(ranks) else None


def _oscillating(plan: Plan, candidates: list[Configuration], store: Store) -> np.ndarray:
    dataset = plan.datasets[plan.reference]
    columns = [plan.table.features.index(name) for name in dataset.split.grid]
    if columns and len(candidates) >= 3:
        domain = Domain.learn(dataset.rows.x[~dataset.split.test])
        models = (Model(config.settings, store.model_arrays(Fit(config, 0).id)).predict for config in candidates)
        flags = oscillating(models, domain, columns, dataset.span)
        if not flags.all():
            return flags
    return np.zeros(len(candidates), bool)


class _Validation:
    """Every seed's validation rows, end to end, and a sample of them that sets the weights."""

    def __init__(self, plan: Plan, store: Store) -> None:
        self.plan, self.store = plan, store
        self.dataset: Dataset = plan.datasets[plan.reference]
        folds = (self.dataset.fold(seed) for seed in range(plan.seeds))
        self.folds = [(fold.validation, fold.validation_rows, fold.span) for fold in folds]
        self.rows = np.concatenate([numbers for _, numbers, _ in self.folds])
        self.y = np.concatenate([rows.y for rows, _, _ in self.folds])
        self.sample = np.random.default_rng(0).permutation(len(self.y))[: -(-_MOST_VALUES // self.y.shape[1])]
        self.cases = self.dataset.split.cases[self.rows[self.sample]]

    def predicted(self, config: Configuration) -> np.ndarray:
        return np.concatenate([self.store.validation_predictions(fit.id) for fit in self.plan.fits(config)])

    def sampled_errors(self, config: Configuration) -> np.ndarray:
        return self.predicted(config)[self.sample] - self.y[self.sample]

    def blend(self, candidates: list[Configuration], errors: np.ndarray, most: int, in_tail: bool) -> Blend:
        rare = np.concatenate([rows.rare for rows, _, _ in self.folds])[self.sample]
        rows = rare if in_tail and rare.sum() >= _LEAST_TAIL_ROWS else slice(None)
        # Every candidate predicts a constant output, so it takes whichever member is there already.
        varies = np.ptp(self.y, axis=0) > 0
        varies |= ~varies.any()
        found = blend(errors[:, rows][:, :, varies], self.cases[rows], most, _simplest(candidates))
        weights, optimism = np.zeros((len(candidates), len(varies))), np.ones(len(varies))
        weights[:, varies], optimism[varies] = found.weights, found.optimism
        weights[found.weights.sum(1).argmax(), ~varies] = 1
        return Blend(weights, optimism)

    def outcome(self, candidates: list[Configuration], choice: Blend) -> tuple[list[Member], HeldOut, dict[str, float]]:
        members = [Member(config, row) for config, row in zip(candidates, choice.weights, strict=True) if row.any()]
        each = np.stack([self.predicted(member.config) for member in members])
        predicted, disagreement = mixed(each, np.array([member.weights for member in members]))
        parts = np.split(predicted, np.cumsum([len(rows) for rows, _, _ in self.folds])[:-1])
        figures = [
            score("val", part, rows, span, self.dataset)
            for part, (rows, _, span) in zip(parts, self.folds, strict=True)
        ]
        scores = {key: pooled(figures, key) for key in (self.plan.spec.search.objective, "val_mse")}
        return members, HeldOut(self.rows, predicted, disagreement, choice.optimism), scores
