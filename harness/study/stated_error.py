"""What the held-out cases say of the winner's error, given how the table's cases were placed."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from harness.data.cases import listed
from harness.data.levels import added_rows
from harness.data.splits import Split
from harness.data.table import Table
from harness.evaluation.assessment import Assessment
from harness.evaluation.headline import Headline
from harness.evaluation.own_variance import second_opinion
from harness.evaluation.placing import ends_of_steps, nearness_of_new
from harness.study.screening import conditions_of

_HALF_WEIGHT_CASES = 8  # this many held out between a grid's lines are worth as much as the estimate


@dataclass(frozen=True)
class StatedError:
    table: Table
    split: Split
    on_all_cases: Assessment

    @cached_property
    def _conditions(self) -> np.ndarray:
        """[cases, conditions]."""
        one_row_each = np.unique(self.split.cases, return_index=True)[1]
        return self.table.x[one_row_each][:, conditions_of(self.table, self.split)]

    @cached_property
    def assessment(self) -> Assessment:
        """On the cases that are like the next run."""
        return self.on_all_cases.without(np.flatnonzero(ends_of_steps(self._conditions)))

    def held_out(self, refitted: bool) -> Headline:
        """Where the cases are a grid's nodes, `between_lines` has what they say of the gaps."""
        split, outputs = self.split, self.table.outputs
        noun = f"{split.noun} between the first and the last" if self.assessment.left_out else split.noun
        if split.grid and not split.holds_out_nodes:
            noun += f", on the grid's lines of {listed(split.grid)}"
        anywhere = self.assessment.headline(outputs, noun, refitted, nearness_of_new(self._conditions))
        if not split.holds_out_nodes:
            return anywhere
        on_lines = self.assessment.headline(outputs, f"{noun} on the grid's lines", refitted, nearness=1.0)
        return on_lines.with_between_lines(anywhere.rmse)

    def final(self, probed: Headline, refitted: bool) -> Headline:
        """From the headline of a model that has been tried at probes. Runs that were added to a grid have their say."""
        if not self.split.holds_out_nodes:
            return probed
        nodes = np.flatnonzero(~added_rows(self._conditions.T))
        if (on_added := self.on_all_cases.without(nodes)).left_out:
            measured = on_added.headline(self.table.outputs, self.split.noun, refitted, nearness=1.0)
            weight, estimate = measured.cases / (measured.cases + _HALF_WEIGHT_CASES), probed.between_lines
            probed = probed.with_between_lines(estimate * second_opinion(estimate, measured.rmse, weight))
        return probed.for_full_grid(self.split.noun) if self.split.full_grid else probed
