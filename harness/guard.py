"""What keeps Ray and MLflow on this machine, and credentials out of what is written. Import it before either."""

import os
import re

_FIXED = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # or `uv run` uploads the working folder
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
}
os.environ.update(_FIXED)


def redact(text: str) -> str:
    """`text` without the user, password or query of any URI in it."""
    return re.sub(r"(://[^\s?]*)\?[^\s'\"]*", r"\1", re.sub(r"://\S*@", "://", text))
