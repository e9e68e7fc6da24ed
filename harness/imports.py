"""Keeps a folder of data from passing for a Python package.

Python takes any folder beside the program for one. With airfoil polars in `polars/`, MLflow would find that where it
looks for the library of the same name, and fail to import.
"""

import os
import sys
from importlib import machinery
from pathlib import Path
from types import ModuleType


class _CodeOnly(machinery.FileFinder):
    def find_spec(self, fullname: str, target: ModuleType | None = None) -> machinery.ModuleSpec | None:
        spec = super().find_spec(fullname, target)
        is_bare_folder = spec is not None and spec.loader is None
        return None if is_bare_folder and not any(Path(self.path, fullname).rglob("*.py")) else spec


def ignore_data_folders() -> None:
    loaders = [
        (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
        (machinery.SourceFileLoader, machinery.SOURCE_SUFFIXES),
        (machinery.SourcelessFileLoader, machinery.BYTECODE_SUFFIXES),
    ]
    for entry in sys.path:
        folder = entry or os.getcwd()
        if os.path.isdir(folder) and "-packages" not in folder:
            sys.path_importer_cache[folder] = _CodeOnly(folder, *loaders)  # type: ignore[arg-type]
