"""`harness.fit` as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from harness.api import fit


class Regressor(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """`settings` holds further keywords of `harness.fit`. Once fitted, `model_` is the model, with its intervals."""

    def __init__(self, seconds: float = 300, settings: dict[str, Any] | None = None, quiet: bool = True) -> None:
        self.seconds = seconds
        self.settings = settings
        self.quiet = quiet

    def fit(self, X: Any, y: Any) -> Self:
        x, values = validate_data(self, X, y, dtype=_dtype(X), multi_output=True, y_numeric=True, ensure_min_samples=2)
        names = getattr(self, "feature_names_in_", None)
        outputs = y if isinstance(y, pd.DataFrame | pd.Series) else values
        self.model_ = fit(x, outputs, inputs=names, seconds=self.seconds, quiet=self.quiet, **self.settings or {})
        self._output_axes = values.ndim
        return self

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        x = validate_data(self, X, dtype=_dtype(X), reset=False)
        predicted = self.model_.predict(pd.DataFrame(x, columns=self.model_.inputs).infer_objects()).to_numpy(copy=True)
        return predicted[:, 0] if self._output_axes == 1 else predicted

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.non_deterministic = True  # how far a search gets depends on the clock
        return tags


def _dtype(x: Any) -> type | None:
    """A DataFrame may have text inputs."""
    return None if isinstance(x, pd.DataFrame) else np.float64
