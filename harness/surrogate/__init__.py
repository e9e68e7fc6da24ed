"""The saved model: predictions with intervals, derivatives and exports. It needs no Ray, Optuna or MLflow."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from harness.surrogate.model import HeldOut, Part, Surrogate, load

__all__ = ["HeldOut", "Part", "Surrogate", "load"]


def __getattr__(name: str) -> Any:
    """Loaded on demand, since they import torch and `harness.predict` can do without it."""
    if name not in __all__:
        raise AttributeError(f"module 'harness.surrogate' has no attribute {name!r}")
    return getattr(importlib.import_module("harness.surrogate.model"), name)
