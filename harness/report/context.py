"""What every section of a report draws on."""

from itertools import cycle
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from harness.data.sources import BUILT_IN
from harness.evaluation.comparisons import ranking, trial_names
from harness.report import drawing
from harness.study.folder import Study
from harness.study.plan import Plan
from harness.study.store import Store

_SIZE_TOLERANCE = 0.05


class Report:
    def __init__(self, study: Study, plan: Plan, store: Store, to: Path) -> None:
        self.study, self.plan, self.store, self.to = study, plan, store, to
        self.spec, self.summary, self.table = study.spec, study.summary, plan.table
        self.objective, self.conditions = study.spec.search.objective, list(plan.datasets)
        self.follows_paper = self.spec.report.paper and self.spec.data.source in BUILT_IN
        self.results = study.results.reindex(columns=list(dict.fromkeys([*study.results, "k", "allocator", "balance"])))
        self._fits = dict(iter(self.results.groupby(["label", "condition"], sort=False)))
        self.settings = self.results.groupby("label", sort=False).first()  # a row for each label
        self.ranking = self.ranked(plan.reference)
        self.series, self._trial_names = self._name_series(), trial_names(self.results)
        plain = self.settings[(self.settings["family"] == "fcn") & (self.settings["balance"] == "none")]
        self.sized = plain[plain["model"].isin([space.name for space in plan.spaces if space.match])]
        palette, baseline = cycle(drawing.COLOURS), set(self.series[self.sized.index[:1]])
        self._colours = {
            own: drawing.BASELINE_COLOUR if own in baseline else next(palette) for own in self.series.unique()
        }

    def _name_series(self) -> pd.Series:
        """What gets a colour: a model, or on a grid each allocation of a model that tries several."""
        names = self.settings["model"].astype(object).copy()
        for model, own in self.settings.dropna(subset="allocator").groupby("model"):
            ways = [
                f"by {row['partition_dim']}" if row["allocator"] == "partition" else row["allocator"]
                for _, row in own.iterrows()
            ]
            if self.spec.search.sampler == "grid" and len(set(ways)) > 1:
                names[own.index] = [f"{model} {way}" for way in ways]
        return names

    def name(self, label: str) -> str:
        """The shortest name that tells a configuration from the others."""
        if (self.series == self.series[label]).sum() == 1:
            return self.series[label]
        return label if self.plan.grids else self._trial_names[label]

    def chosen(self, label: str) -> str:
        """The searched settings of a configuration."""
        return label.removeprefix(self.settings.loc[label, "model"]).strip()

    def label_of(self, config: str) -> str:
        return self.results.loc[self.results["config"] == config, "label"].iloc[0]

    def colour(self, label: str) -> str:
        return self._colours[self.series[label]]

    def fits(self, label: str, condition: str | None = None) -> pd.DataFrame:
        return self._fits[label, self.plan.reference if condition is None else condition]

    def ranked(self, condition: str) -> pd.DataFrame:
        return ranking(self.results[self.results["condition"] == condition], self.objective)

    def best_of_each(self, groups: pd.Series) -> list[str]:
        """The label that validates best in each group, best first."""
        return list(groups[self.ranking.index].drop_duplicates().index)

    def equal_size(self, label: str) -> str | None:
        """The FCN that was sized to this multi-task configuration, if there is one."""
        own = self.settings.loc[label]
        gaps = (self.sized["parameters"] / own["parameters"] - 1).abs().dropna()
        return str(gaps.idxmin()) if pd.notna(own["k"]) and len(gaps) and gaps.min() < _SIZE_TOLERANCE else None

    def curves(self, label: str, condition: str | None = None) -> pd.DataFrame:
        """The median over seeds at each step."""
        fits, curves = self.fits(label, condition), self.study.curves
        return (
            curves[curves["fit"].isin(fits.loc[fits["status"] == "ok", "fit"])]
            .drop(columns="fit")
            .groupby("step")
            .median()
        )

    def figure(self, figure: Figure, name: str, caption: str) -> str:
        """Save the figure, and return the Markdown that shows it above its caption."""
        drawing.save(figure, self.to / "figures" / f"{name}.png")
        return f"![{name.replace('_', ' ')}](figures/{name}.png)\n\n{caption}"
