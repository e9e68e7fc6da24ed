"""The Ray Tune trial that carries out one order."""

import gc
import os
import pickle
import time
from collections.abc import Iterator
from typing import Any

import ray
from ray import tune

from harness.data.dataset import Dataset
from harness.study.orders import Order, Reply

_FIRST_NAP, _LONGEST_NAP = 0.004, 0.1


class PackTrial(tune.Trainable):
    """It starts empty, and is handed its order once it holds its resources, when the scheduler knows the most."""

    def setup(self, config: dict[str, Any]) -> None:
        # Only in the workers, since torch takes a second to import.
        import torch

        from harness.runtime.gpu import claim_gpu
        from harness.study.training import replies

        torch.set_num_threads(1)
        share, self._replies_to = config["gpu_share"], replies
        self.greeting: dict[str, Any] = {}
        if share:
            gpu = claim_gpu(share)
            self.greeting = {"problem": gpu} if isinstance(gpu, str) else {"gpu": gpu.name, "gpu_memory": gpu.memory}
        self.device = "cuda" if share else "cpu"
        self.place = {
            "node": ray.get_runtime_context().get_node_id()[:8],
            "process": os.getpid(),
            "gpu_ids": [str(gpu) for gpu in ray.get_gpu_ids()],
            "gpu_share": share,
        }
        self.reset_config(config)
        gc.freeze()  # or each collection walks through all of torch and Ray

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self.replies: Iterator[Reply] | None = None
        self.dismissed, self.nap = False, _FIRST_NAP / 2
        return True

    def take(self, order: Order, dataset: Dataset) -> None:
        self.replies = self._replies_to(order, dataset, self.device, self.place)

    def dismiss(self) -> None:
        self.dismissed, self.replies = True, None

    def step(self) -> dict[str, Any]:
        if self.replies is None:
            time.sleep(self.nap if self.iteration else 0)
            self.nap = min(2 * self.nap, _LONGEST_NAP)
            return {"idle": True, "done": self.dismissed, **self.greeting}
        reply = next(self.replies)
        # Tune reuses the process of a trial that is done, so a poisoned one waits to be killed.
        poisoned = reply.failure is not None and reply.failure.poisoned
        self.replies = None if reply.last else self.replies
        # As bytes, which Tune neither flattens nor copies.
        return {"reply": pickle.dumps(reply), "done": reply.last and not poisoned}
