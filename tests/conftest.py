import os
from pathlib import Path

import torch

from harness import guard  # noqa: F401

torch.set_num_threads(1)
# The commands that tests start must find this checkout from any folder.
os.environ["PYTHONPATH"] = str(Path(__file__).parents[1])
