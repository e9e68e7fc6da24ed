"""The one reader of tables and solver output. Each format is a module that turns a file into blocks of rows."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from harness.reading.origin import Origin
    from harness.reading.source import read_files

__all__ = ["Origin", "read_files"]

# Loaded on demand, so that finding a column by its name needs neither pandas nor Arrow.
_HOMES = {"Origin": "harness.reading.origin", "read_files": "harness.reading.source"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'harness.reading' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)
