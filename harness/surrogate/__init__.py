"""The saved model: predictions with intervals, derivatives and exports. It needs no Ray, Optuna or MLflow."""

from harness.evaluation.intervals import HeldOut
from harness.surrogate.ensemble import Part
from harness.surrogate.model import Surrogate, load

__all__ = ["HeldOut", "Part", "Surrogate", "load"]
