"""What a study ran on and with, for its report and its MLflow runs."""

import platform
import re
import shlex
from collections.abc import Iterable, Mapping
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import psutil
import yaml

from trainables.families import ENTRY_POINTS

_PACKAGES = ("aero-harness", "torch", "numba", "numpy", "scikit-learn", "ray", "optuna", "mlflow")
# They say where a study ran, and change none of its results.
PLACE_KEYS = ("out", "dry_run", "ray", "tracking")


@cache
def versions(code: str = "") -> dict[str, str]:
    """Of Python and the packages, and of the plug-in that holds a family's `code`."""
    module = code.partition(":")[0].partition(".")[0]
    plug_ins = metadata.entry_points(group=ENTRY_POINTS)
    owners = {
        point.dist.name: point.dist.version
        for point in plug_ins
        if point.dist and point.module.partition(".")[0] == module
    }
    return {"python": platform.python_version(), **{name: _version(name) for name in _PACKAGES}, **owners}


@cache
def _version(package: str) -> str:
    return next((found.version for found in metadata.distributions(name=package)), "source")


def merged(each: Iterable[dict[str, str]]) -> dict[str, str]:
    """A package that was not the same for all lists its versions."""
    seen: dict[str, dict[str, None]] = {}
    for found in each:
        for package, version in found.items():
            seen.setdefault(package, {})[version] = None
    return {package: " and ".join(found) for package, found in seen.items()}


def redact(text: str) -> str:
    """`text` without the user, password or query of any URI in it."""
    return re.sub(r"(://[^\s?]*)\?[^\s'\"]*", r"\1", re.sub(r"://\S*@", "://", text))


def hardware() -> str:
    listing = Path("/proc/cpuinfo")
    names = (
        [line for line in listing.read_text().splitlines() if line.startswith("model name")] if listing.exists() else []
    )
    processor = names[0].partition(":")[2].strip() if names else platform.machine()
    return (
        f"{processor}, {psutil.cpu_count()} cores, {psutil.virtual_memory().total / 2**30:.0f} GiB, {platform.system()}"
    )


def command(study: str, overrides: Mapping[str, Any]) -> str:
    """The command that remakes the study anywhere."""

    def spelled(value: Any) -> str:
        if isinstance(value, list | dict):
            return yaml.safe_dump(value, default_flow_style=True, allow_unicode=True, width=10**6).strip()
        return "null" if value is None else str(value)

    words = [f"{key}={spelled(value)}" for key, value in overrides.items() if key.partition(".")[0] not in PLACE_KEYS]
    return redact(shlex.join(["python", "-m", "harness.run", f"study={study}", *words]))
