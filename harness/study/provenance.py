"""What a study ran on and with, for its report and its MLflow runs."""

import platform
import shlex
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path
from typing import Any

import psutil
import yaml

from harness.runtime.guard import redact

_PACKAGES = ("aero-harness", "torch", "numba", "numpy", "scikit-learn", "ray", "optuna", "mlflow")
# They say where a study ran, and change none of its results.
PLACE_KEYS = ("out", "dry_run", "ray", "tracking")


def versions() -> dict[str, str]:
    found = {name: next((own.version for own in metadata.distributions(name=name)), "source") for name in _PACKAGES}
    return {"python": platform.python_version(), **found}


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
