"""The brackets and verdicts of one report. A comparison is judged once, and keeps that verdict wherever it appears."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from harness.data.dataset import Dataset
from harness.evaluation.comparisons import Estimate, Losses, holm, product
from harness.evaluation.ranking import geometric_mean
from harness.report.fits import SavedFits


@dataclass(frozen=True)
class Comparison:
    """The error of the first labels over that of the second. Several labels stand for their geometric mean."""

    first: tuple[str, ...]
    second: tuple[str, ...]
    metric: str
    condition: str
    beside: str | None = None  # a second metric: the ratio is then divided by the ratio in that one

    @property
    def either_way(self) -> tuple[object, ...]:
        return frozenset([self.first, self.second]), self.metric, self.condition, self.beside


class Verdicts:
    def __init__(self, fits: SavedFits, datasets: dict[str, Dataset]) -> None:
        self._fits, self._datasets = fits, datasets
        self._ratios: dict[Comparison, Estimate] = {}
        self._decided: dict[tuple[object, ...], float] = {}  # p, with the allowance made when first judged

    def typical(self, label: str, metric: str, condition: str) -> float:
        """The geometric mean over seeds."""
        fits = self._fits.of(label, condition)
        mean = geometric_mean(fits[metric].to_numpy()[fits["status"].to_numpy() == "ok"])
        return mean if np.isfinite(mean) else np.nan

    def error(self, label: str, metric: str, condition: str) -> Estimate:
        """The same, with its interval."""
        losses = self._fits.losses(label, condition, metric, False)
        if _lacks_test(losses):
            return Estimate(self.typical(label, metric, condition))
        factors = [(losses, _root(metric)), (self._fits.weights(condition, metric), -_root(metric))]
        return product(factors, self._datasets[condition].split.folds)

    def judge(self, comparisons: Sequence[Comparison], picked: bool = False) -> list[Estimate]:
        """Their ratios, with verdicts that allow for their number. `picked`: all are against the best configuration."""
        picked = picked and any(self._fits.counts_out_of_fold(each.condition, each.metric) for each in comparisons)
        for comparison in comparisons:
            if comparison not in self._ratios:
                self._ratios[comparison] = self._ratio(comparison)
        ratios = holm([self._ratios[comparison] for comparison in comparisons], picked)
        return [
            replace(ratio, p=self._decided.setdefault(comparison.either_way, ratio.p))
            for comparison, ratio in zip(comparisons, ratios, strict=True)
        ]

    def _ratio(self, comparison: Comparison) -> Estimate:
        condition = comparison.condition
        out_of_fold = self._fits.counts_out_of_fold(condition, comparison.metric)
        metrics = {comparison.metric: 1} | ({comparison.beside: -1} if comparison.beside else {})
        powers = [
            (label, metric, side * sign * _root(metric) / len(labels))
            for metric, sign in metrics.items()
            for labels, side in ((comparison.first, 1), (comparison.second, -1))
            for label in labels
        ]
        losses = [self._fits.losses(label, condition, metric, out_of_fold) for label, metric, _ in powers]
        if any(map(_lacks_test, losses)):
            if not out_of_fold:
                value = np.prod([self.typical(label, metric, condition) ** power for label, metric, power in powers])
                return Estimate(float(value))
            losses = [replace(each, test=each.test[:, :0]) for each in losses]
        factors = [(each, power) for each, (_, _, power) in zip(losses, powers, strict=True)]
        return product(factors, self._datasets[condition].split.folds)


def _lacks_test(losses: Losses) -> bool:
    """So it is with a fit of format 1 whose family saves no weights."""
    return bool(np.isnan(losses.test[np.isfinite(losses.by_seed)]).any())


def _root(metric: str) -> float:
    return 0.5 if metric.partition("_")[2].startswith("rmse:") else 1
