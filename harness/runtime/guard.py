"""What keeps Ray and MLflow on this machine. Import it before either, and only in a process of our own."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

os.environ.update(
    RAY_USAGE_STATS_ENABLED="0",
    RAY_ENABLE_UV_RUN_RUNTIME_ENV="0",  # or `uv run` uploads the working folder
    RAY_ENABLE_AUTO_CONNECT="0",  # or a finaliser that calls Ray after its shutdown starts a stock, unguarded one
    MLFLOW_DISABLE_TELEMETRY="true",
    MLFLOW_MODEL_CATALOG_URI="",
)


@contextmanager
def environment(values: Mapping[str, str]) -> Iterator[None]:
    """Set these variables for a while. Unlike mock.patch.dict, it never empties the environment under other threads."""
    before = {key: os.environ.get(key) for key in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for key, value in before.items():
            if value is None:
                os.environ.pop(key, None)
            else:
                os.environ[key] = value
