"""A model's predictions, by whichever is quicker: torch for many rows, or its traced graph for a few."""

from functools import cached_property

import numpy as np

from harness.surrogate.domain import Domain
from harness.surrogate.ensemble import Ensemble
from harness.surrogate.graph.runtime import Graph
from harness.surrogate.graph.storage import as_arrays
from harness.surrogate.graph.tracing import Untraceable, trace_prediction
from trainables.task import Arrays

GRAPH_ROWS = 16
AGREEMENT = 1e-6  # of an output's range: a Gaussian process magnifies rounding
NOISE = 1e-11  # of an output's range
_CHECKED_ROWS = 8


class Predictor:
    def __init__(self, module: Ensemble, domain: Domain) -> None:
        self.module, self.domain = module, domain

    def __call__(self, x: np.ndarray) -> np.ndarray:
        if len(x) > GRAPH_ROWS or not self.graph:
            return self.module.predict(x)
        return self._extended(x) if len(x) == 1 and self._noisy else self.graph(x)

    def _extended(self, x: np.ndarray) -> np.ndarray:
        assert self.graph
        return self.graph(x.astype(np.longdouble)).astype(float)

    @cached_property
    def _noisy(self) -> bool:
        """Whether an optimiser, which asks for one row at a time, needs extended precision to converge.

        A Gaussian process of smooth data sums terms up to 1e9 times its answer. In float64 that leaves rounding noise
        above an optimiser's tolerance, so a constraint is never quite met.
        """
        assert self.graph
        x = checking_rows(self.domain, _CHECKED_ROWS)
        return difference(self.graph(x), self._extended(x)) > NOISE

    @cached_property
    def graph(self) -> Graph | None:
        """None for a family whose arithmetic a graph cannot follow."""
        x = checking_rows(self.domain, _CHECKED_ROWS)
        try:
            graph = trace_prediction(self.module, x[0])
        except Untraceable:
            return None
        return graph if difference(graph(x), self.module.predict(x)) <= AGREEMENT else None

    @property
    def arrays(self) -> Arrays:
        """The graph, for `harness.predict` to run without importing torch."""
        return as_arrays(self.graph) if self.graph else {}


def checking_rows(domain: Domain, count: int) -> np.ndarray:
    """Rows between training rows, and off the lines of a grid, where a slope may jump."""
    rng = np.random.default_rng(0)
    first, second = domain.anchors[rng.integers(len(domain.anchors), size=(2, count))]
    jitter = rng.uniform(-1e-3, 1e-3, first.shape) * (domain.high - domain.low)
    return first + rng.uniform(0, 0.5, (count, 1)) * (second - first) + jitter


def difference(found: np.ndarray, expected: np.ndarray) -> float:
    """The largest, as a share of its output's range. Both are [rows, outputs]."""
    span = np.maximum(np.ptp(expected, axis=0), 1e-6 * abs(expected).max(0)) + 1e-300
    return float((abs(found - expected) / span).max())
