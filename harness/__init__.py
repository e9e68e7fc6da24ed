"""Compare surrogate models on a table of flow results, and use the winner."""

import importlib
from typing import Any

__all__ = ["Regressor", "UserError", "fit", "load", "read_table", "run_study"]

# Loaded on demand: torch, pandas and scikit-learn are slow to import.
_HOMES = {
    "Regressor": "harness.regressor",
    "UserError": "trainables.errors",
    "fit": "harness.api",
    "load": "harness.surrogate",
    "read_table": "harness.data.sources",
    "run_study": "harness.api",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'harness' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
