"""What `mlflow.pyfunc.load_model` calls. The folder's MLmodel file names this module, so it must stay here."""

from harness.surrogate import Surrogate, load


def _load_pyfunc(path: str) -> Surrogate:
    return load(path)
