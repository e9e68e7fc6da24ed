"""The fits behind the selected members, less the wild ones, as the parts of an ensemble."""

from dataclasses import dataclass

import numpy as np

from harness.evaluation.intervals import HeldOut
from harness.evaluation.moments import mixed, rms
from harness.study.plan import Configuration, Fit, Plan
from harness.study.screening import conditions_of, falls_short, new_cases, wild_fits
from harness.study.selection import Selection
from harness.study.store import Store
from harness.surrogate.ensemble import Ensemble, Part
from trainables.model import Model

_RUINOUS = 1e100  # stands in for a prediction that is not finite, so that the headline shows it
_CHECKED_ROWS = 500


@dataclass(frozen=True)
class WeightedFits:
    fits: list[Fit]
    weights: np.ndarray  # [fits, outputs], summing to 1 for each output

    @property
    def in_use(self) -> list[Fit]:
        return [fit for fit, weights in zip(self.fits, self.weights, strict=True) if weights.any()]

    def weights_of(self, config: Configuration) -> np.ndarray:
        return self.weights[[fit.config == config for fit in self.fits]].sum(0)

    def parts(self, store: Store) -> list[Part]:
        return [
            Part(fit.config.family, fit.config.settings.in_effect(), store.model_arrays(fit.id), weights)
            for fit, weights in zip(self.fits, self.weights, strict=True)
            if weights.any()
        ]


class MemberFits:
    """Each member's fold fits, in the order of their seeds, and then the refits."""

    def __init__(self, plan: Plan, selection: Selection, refits: list[Fit], store: Store) -> None:
        self.plan, self.store = plan, store
        configs = [member.config for member in selection.members]
        self.fits = [fit for config in configs for fit in plan.fits(config)]
        self.fits += [fit for fit in refits if fit.config in configs]
        self.member = np.array([configs.index(fit.config) for fit in self.fits])
        self.is_refit = np.array([[fit.refit] for fit in self.fits])
        self.member_weights = np.array([member.weights for member in selection.members])
        self.wild = self._find_wild(selection.held_out)

    def _predict(self, fit: Fit, x: np.ndarray) -> np.ndarray:
        return Model(fit.config.settings, self.store.model_arrays(fit.id)).predict(x)

    @property
    def _used(self) -> np.ndarray:
        """bool [fits, outputs]."""
        return self.member_weights[self.member] > 0

    def _find_wild(self, held_out: HeldOut) -> np.ndarray:
        table, dataset = self.plan.table, self.plan.datasets[self.plan.reference]
        split, rows = dataset.split, dataset.rows
        probes = new_cases(rows.x[~split.test], split.cases[~split.test], conditions_of(table, split))
        predicted = np.stack([self._predict(fit, probes) for fit in self.fits])
        used, error = self._used, rms(held_out.predicted - rows.y[held_out.rows])
        error += 1e-12 * abs(rows.y[held_out.rows]).max(0)  # rounding is not wild
        wild = wild_fits(predicted, used, error)
        # Refits have seen the test rows, so they get no say about the fold fits.
        folds = ~self.is_refit[:, 0]
        wild[folds] = wild_fits(predicted[folds], used[folds], error)
        return wild

    def screen_refits(self, held_out: HeldOut) -> None:
        """For an output that they learned worse than the fold fits did, the refits count as wild."""
        if self.is_refit.any():
            sample = np.random.default_rng(0).permutation(len(held_out.rows))[:_CHECKED_ROWS]
            rows = self.plan.datasets[self.plan.reference].rows[held_out.rows[sample]]
            refitted = Ensemble(self.weighted(refitted=True).parts(self.store)).predict(rows.x)
            self.wild |= self.is_refit & self._used & falls_short(refitted, held_out.predicted[sample], rows.y)

    def weighted(self, refitted: bool) -> WeightedFits:
        """A member's weight is shared by its refits, failing those by its fold fits, or else by the other members."""
        weights = np.zeros(self.wild.shape)
        for number, member_weights in enumerate(self.member_weights):
            tame = (self.member == number)[:, None] & ~self.wild
            tame_refits = tame & self.is_refit & refitted
            chosen = np.where(tame_refits.any(0), tame_refits, tame & ~self.is_refit)
            weights += chosen * member_weights / np.maximum(chosen.sum(0), 1)
        return WeightedFits(self.fits, weights / weights.sum(0))

    def on_test_rows(self) -> tuple[np.ndarray, np.ndarray]:
        """Each seed's blend of fold fits, and its members' disagreement: [seeds, test rows, outputs] each."""
        x, blends = self.plan.datasets[self.plan.reference].test.x, []
        for seed in range(self.plan.seeds):
            places = np.arange(len(self.member_weights)) * self.plan.seeds + seed
            weights = self.member_weights * ~self.wild[places]
            weights = np.where(weights.any(0), weights / (weights.sum(0) + 1e-300), self.member_weights)
            blends.append(mixed(np.stack([self._test_predictions(self.fits[place], x) for place in places]), weights))
        predicted, disagreement = np.stack(blends, axis=1)
        return predicted, disagreement

    def _test_predictions(self, fit: Fit, x: np.ndarray) -> np.ndarray:
        stored = self.store.test_predictions(fit.id)
        predicted = self._predict(fit, x) if stored is None else stored
        return np.nan_to_num(predicted, nan=_RUINOUS).clip(-_RUINOUS, _RUINOUS)
