"""The headline, once the saved model has been tried at places where the table has no row."""

import numpy as np

from harness.data.splits import Split
from harness.evaluation.headline import Headline
from harness.evaluation.moments import rms
from harness.evaluation.own_variance import second_opinion
from harness.surrogate.candidates import discrete_columns, draw_cases
from harness.surrogate.columns import Columns
from harness.surrogate.domain import Domain
from harness.surrogate.ensemble import Ensemble
from harness.surrogate.grid_lines import between_lines, off_polynomials

_PROBES, _GRID_PROBES, _FEWEST_INSIDE = 256, 400, 16
_STRAY_FACTOR, _ROUGHNESS_FACTOR = 0.8, 0.35


def tried_at_probes(
    held_out: Headline, module: Ensemble, domain: Domain, columns: Columns, split: Split, weight: float
) -> Headline:
    """With a second opinion of this `weight` from the model's own variance, and on a grid with `between_lines`."""
    if not split.holds_out_nodes and weight and module.has_variance:
        held_out = held_out.scaled(second_opinion(held_out.rmse, _own_on_new_cases(module, domain, columns), weight))
    if not split.grid:
        return held_out
    betrayed, own = _between_lines(module, domain, [columns.features.index(name) for name in split.grid])
    if split.holds_out_nodes:
        rmse = np.maximum(held_out.between_lines, betrayed)
        return held_out.with_between_lines(rmse * second_opinion(rmse, own, weight))
    # A new sweep has its error at the shared points, whatever is added between them.
    return held_out.with_between_lines(np.maximum(held_out.rmse, betrayed * second_opinion(betrayed, own, weight)))


def _own_on_new_cases(module: Ensemble, domain: Domain, columns: Columns) -> np.ndarray:
    """The RMS of the model's own spread over new cases that are drawn like the table's. NaN if few can be."""
    x = draw_cases(domain, discrete_columns(domain, columns.labelled), domain.swept, _PROBES, seed=0)[0]
    x = x[domain.beyond(x) == 0]
    return rms(module.predict_with_spreads(x).own) if len(x) >= _FEWEST_INSIDE else np.array(np.nan)


def _between_lines(module: Ensemble, domain: Domain, grid: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """The RMS there of the error that the model betrays, and of its own spread."""
    x = between_lines(domain, grid, _GRID_PROBES, every_column=True)
    spreads = module.predict_with_spreads(x)
    signs = off_polynomials(module.predict, domain, x, spreads.predicted)
    return rms(np.hypot(spreads.among_parts, signs.error(_STRAY_FACTOR, _ROUGHNESS_FACTOR))), rms(spreads.own)
