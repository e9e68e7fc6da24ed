"""The Ray Tune trial that runs one pack."""

import gc
import os
import pickle
import time
from collections.abc import Iterator
from typing import Any

import ray
from ray import tune

from harness.data.dataset import Dataset
from harness.study.orders import Order, Reply, claim_device, memory_for_packs, replies


class PackTrial(tune.Trainable):
    """It starts empty, and is handed its pack once it holds its resources, when the scheduler knows the most."""

    def setup(self, config: dict[str, Any]) -> None:
        self.gpu_share = config["gpu_share"]
        self.device = claim_device(self.gpu_share)
        self.replies: Iterator[Reply] | None = None
        self.place = {
            "node": ray.get_runtime_context().get_node_id()[:8],
            "process": os.getpid(),
            "gpu_ids": [str(gpu) for gpu in ray.get_gpu_ids()],
            "gpu_share": self.gpu_share,
        }
        gc.freeze()  # or each collection walks through all of torch and Ray

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self.replies = None
        return True

    def take(self, order: Order | None, dataset: Dataset | None) -> None:
        self.replies = replies(order, dataset, self.device, self.place) if order and dataset else None

    def step(self) -> dict[str, Any]:
        started = time.monotonic()
        if self.replies is None:
            time.sleep(0.05)
            return {"gpu_memory": memory_for_packs(self.device, self.gpu_share) if self.gpu_share else None}
        reply = next(self.replies)
        # As bytes, which Tune neither flattens nor copies.
        return {"reply": pickle.dumps(reply), "busy": time.monotonic() - started, "done": reply.last}
