"""Compare surrogate models on a table of flow results, and use the winner."""

import importlib
from typing import Any

__all__ = ["UserError", "load", "read_table", "run_study"]

# Loaded on demand: torch, Ray and MLflow each take over a second to import.
_HOMES = {
    "UserError": "trainables.errors",
    "load": "harness.surrogate",
    "read_table": "harness.data.sources",
    "run_study": "harness.run",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'harness' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)
