import os
from pathlib import Path

import torch

from harness.runtime import guard  # noqa: F401

torch.set_num_threads(1)
# The commands that tests start must find this checkout from any folder.
os.environ["PYTHONPATH"] = str(Path(__file__).parents[1])


def pytest_collection_modifyitems(items):
    """The slowest file starts first, so that the other worker has the rest to do meanwhile."""
    items.sort(key=lambda item: item.path.name != "test_faults.py")
