"""What every section of a report draws on."""

from dataclasses import dataclass
from functools import cached_property
from itertools import cycle
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from harness.data.sources import BUILT_IN
from harness.evaluation.comparisons import Estimate
from harness.evaluation.ranking import ranking, trial_names
from harness.figures import drawing
from harness.report import markdown as md
from harness.report.fits import SavedFits
from harness.report.verdicts import Comparison, Verdicts
from harness.study.evidence import Evidence

if TYPE_CHECKING:
    from trainables.model import Model

_SIZE_TOLERANCE = 0.05
_ALWAYS_THERE = ("k", "allocator", "balance", "gate")  # settings that sections ask for, whatever the families


@dataclass(frozen=True)
class HeldOutRows:
    """The saved model's predictions for the test rows and, out of fold, for the others."""

    rows: np.ndarray  # int [rows]: their numbers in the table
    predicted: np.ndarray  # [rows, outputs]
    true: np.ndarray  # [rows, outputs]
    cases: np.ndarray  # int [rows]
    test: np.ndarray  # bool [rows]

    @property
    def errors(self) -> np.ndarray:
        return self.predicted - self.true


class Report:
    def __init__(self, evidence: Evidence, to: Path) -> None:
        self.study, self.table, self.model, self.to = evidence.study, evidence.table, evidence.model, to
        self.spec, self.summary, self.datasets = self.study.spec, self.study.summary, evidence.datasets
        self.winner, self.objective = self.summary["winner"], self.spec.search.objective
        self.conditions = list(self.datasets)
        self.reference = self.conditions[0]  # the condition that gave the winner
        self.dataset = self.datasets[self.reference]
        self.sampled = self.spec.search.sampler != "grid"
        # A study of a built-in table that blends nothing is there to compare configurations, not for its model.
        self.shows_model = bool(self.winner) and (self.spec.data.source not in BUILT_IN or self.spec.winner.members > 1)

        results = self.study.results
        self.results = results.reindex(columns=list(dict.fromkeys([*results, *_ALWAYS_THERE])))
        self.saved = SavedFits(evidence, self.results)
        self.verdicts = Verdicts(self.saved, self.datasets)
        self.settings = self.results.groupby("label", sort=False).first()  # a row for each label
        self.ranking = ranking(self.results[self.results["condition"] == self.reference], self.objective)
        self.series, self._trial_names = self._name_series(), trial_names(self.results)
        self._series_sizes = self.series.value_counts()
        matched = [name for name, block in self.spec.models.items() if block.get("match")]
        plain = (self.settings["family"] == "fcn") & (self.settings["balance"] == "none")
        self.sized = self.settings[plain & self.settings["model"].isin(matched)]
        palette, baseline = cycle(drawing.COLOURS), set(self.series[self.sized.index[:1]])
        self._colours = {
            name: drawing.BASELINE_COLOUR if name in baseline else next(palette) for name in self.series.unique()
        }

    def _name_series(self) -> pd.Series:
        """What gets a colour: a model, or on a grid each allocation of a model that tries several."""
        names = self.settings["model"].astype(object).copy()
        if self.sampled:
            return names
        for model, tried in self.settings.dropna(subset="allocator").groupby("model"):
            ways = [
                f"by {row['partition_dim']}" if row["allocator"] == "partition" else row["allocator"]
                for row in tried.to_dict("records")
            ]
            if len(set(ways)) > 1:
                names[tried.index] = [f"{model} {way}" for way in ways]
        return names

    @cached_property
    def held_out(self) -> HeldOutRows:
        predictions = self.study.predictions
        rows, test = predictions["row"].to_numpy(), (predictions["kind"] == "test").to_numpy()
        predicted = predictions[[f"predicted:{name}" for name in self.table.outputs]].to_numpy(float)
        return HeldOutRows(rows, predicted, self.dataset.rows.y[rows], self.dataset.split.cases[rows], test)

    def name(self, label: str) -> str:
        """The shortest name that tells a configuration from the others."""
        if self._series_sizes[self.series[label]] == 1:
            return self.series[label]
        return self._trial_names[label] if self.sampled else label

    def chosen(self, label: str) -> str:
        """The searched settings of a configuration."""
        return label.removeprefix(self.settings.loc[label, "model"]).strip()

    def label_of(self, config: str) -> str:
        return self.results.loc[self.results["config"] == config, "label"].iloc[0]

    def colour(self, label: str) -> str:
        return self._colours[self.series[label]]

    def fits(self, label: str, condition: str | None = None) -> pd.DataFrame:
        return self.saved.of(label, self._or_reference(condition))

    def ended_well(self, label: str, condition: str | None = None) -> pd.DataFrame:
        fits = self.fits(label, condition)
        return fits[fits["status"] == "ok"]

    def trained(self, label: str) -> "Model | None":
        """The configuration's first fit that ended well, if there is one and it was saved."""
        fits = self.ended_well(label)
        return self.saved.model(fits.iloc[0]) if len(fits) else None

    def typical(self, label: str, metric: str, condition: str | None = None) -> float:
        return self.verdicts.typical(label, metric, self._or_reference(condition))

    def error(self, label: str, metric: str, condition: str | None = None) -> Estimate:
        return self.verdicts.error(label, metric, self._or_reference(condition))

    def pair(self, first: str, second: str, metric: str, condition: str | None = None) -> Comparison:
        return Comparison((first,), (second,), metric, self._or_reference(condition))

    def _or_reference(self, condition: str | None) -> str:
        return self.reference if condition is None else condition

    def metric_words(self, metric: str) -> str:
        """Plain text, such as `test tail MSE`."""
        if metric.endswith("_marked_mse"):
            overall = md.metric_words(metric.replace("marked_", ""))
            return f"{overall} where {self.table.outputs[0]} > {self.dataset.marked_above:g}"
        return md.metric_words(metric)

    def compared_words(self, metric: str) -> str:
        """The same for a ratio, which may count more cases than the test cases."""
        words = self.metric_words(metric)
        if any(self.saved.counts_out_of_fold(condition, metric) for condition in self.conditions):
            return words.replace("test", "held-out", 1)
        return words

    @property
    def under_reference(self) -> str:
        return f" under “{md.text(self.reference)}”" if self.spec.conditions else ""

    def best_of_each(self, groups: pd.Series) -> list[str]:
        """The label that validates best in each group, best first."""
        return list(groups[self.ranking.index].drop_duplicates().index)

    def equal_size(self, label: str) -> str | None:
        """The FCN that was sized to this multi-task configuration, if there is one."""
        if self.sized.empty or pd.isna(self.settings.loc[label, "k"]):
            return None
        gaps = (self.sized["parameters"] / self.settings.loc[label, "parameters"] - 1).abs().dropna()
        return str(gaps.idxmin()) if len(gaps) and gaps.min() < _SIZE_TOLERANCE else None

    def curves(self, label: str, condition: str | None = None) -> pd.DataFrame:
        """The median over seeds at each step."""
        curves = self.study.curves
        chosen = curves["fit"].isin(self.ended_well(label, condition)["fit"])
        return curves[chosen].drop(columns="fit").groupby("step").median()

    def figure(self, figure: Figure, name: str, caption: str) -> str:
        """Save the figure, and return the Markdown that shows it above its caption."""
        (self.to / "figures" / f"{name}.png").write_bytes(drawing.png(figure))
        return f"![{name.replace('_', ' ')}](figures/{name}.png)\n\n{caption}"
