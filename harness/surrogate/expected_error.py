"""The headline, once the saved model has been tried at places where the table has no row."""

import numpy as np

from harness.evaluation.headline import Headline
from harness.evaluation.moments import rms
from harness.evaluation.own_variance import second_opinion
from harness.surrogate.candidates import discrete_columns, draw_cases
from harness.surrogate.domain import Domain
from harness.surrogate.ensemble import Ensemble
from harness.surrogate.grid_lines import between_lines, off_polynomials

_PROBES, _GRID_PROBES, _FEWEST_INSIDE = 256, 400, 16


def with_own_variance(
    held_out: Headline, module: Ensemble, domain: Domain, labelled: np.ndarray, weight: float
) -> Headline:
    """With the second opinion of the model's variance, over new cases that are drawn like the table's."""
    if not (weight and module.has_variance):
        return held_out
    x = draw_cases(domain, discrete_columns(domain, labelled), domain.swept, _PROBES, seed=0)[0]
    x = x[domain.beyond(x) == 0]
    if len(x) < _FEWEST_INSIDE:
        return held_out
    own = rms(module.predict_with_spreads(x).own)
    return held_out.scaled(second_opinion(held_out.rmse, own, weight))


def on_grid(held_out: Headline, module: Ensemble, domain: Domain, columns: list[int], weight: float) -> Headline:
    """Its RMSE between the lines of `columns` becomes at least the error that the model itself betrays there."""
    x = between_lines(domain, columns, _GRID_PROBES, every_column=True)
    spreads = module.predict_with_spreads(x)
    betrayed = rms(np.hypot(spreads.among_parts, off_polynomials(module.predict, domain, x, spreads.predicted)))
    rmse = np.maximum([error.between_lines or error.rmse for error in held_out.outputs.values()], betrayed)
    return held_out.with_between_lines(rmse * second_opinion(rmse, rms(spreads.own), weight))
