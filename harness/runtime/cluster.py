"""The Ray cluster that a study runs on: a private one that listens on loopback alone, or the user's."""

import logging
import secrets
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

from harness.runtime import guard
from harness.runtime.scratch import MARK, scratch_folder
from search_spaces.study import StudySpec
from trainables.errors import UserError

# Two packs a GPU: while one waits for its host, the other runs. It has not been measured against other shares.
DEFAULT_GPU_SHARE = 0.5
_TOKEN = secrets.token_hex(32)  # one for the process, since Ray keeps the first that it reads
_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")


@dataclass(frozen=True)
class Cluster:
    workers: int
    gpu_share: float
    scratch: Path  # for Tune's own files, which nothing reads


@contextmanager
def connect(spec: StudySpec, most_workers: int) -> Iterator[Cluster]:
    """A Ray that the calling program has started itself is used as it is, and left running."""
    import ray

    with ExitStack() as stack:
        scratch = stack.enter_context(scratch_folder())
        if not ray.is_initialized():
            stack.callback(ray.shutdown)
            options: dict[str, Any] = {"log_to_driver": False, "logging_level": logging.CRITICAL}
            # Ray would show the whole command line, credentials included, to everyone on the cluster.
            stack.enter_context(mock.patch("ray._private.utils.get_entrypoint_name", lambda: "harness.run"))
            # The caller keeps its own handling of SIGTERM, to which Ray would add a native stack trace.
            stack.enter_context(mock.patch("ray._private.utils.set_sigterm_handler"))
            stack.enter_context(mock.patch("ray._private.ray_constants.RAY_DISABLE_FAILURE_SIGNAL_HANDLER", True))
            if spec.ray.address:
                _join(spec.ray.address, options)
            else:
                stack.enter_context(_private(spec, scratch, most_workers, options))
        workers, share = _places(spec.resources.gpu, [node["Resources"] for node in ray.nodes() if node["Alive"]])
        yield Cluster(min(workers, most_workers), share, scratch)


@contextmanager
def _private(spec: StudySpec, scratch: Path, most_workers: int, options: dict[str, Any]) -> Iterator[None]:
    import ray
    import torch
    from ray._private import ray_constants
    from ray._private.node import Node
    from ray._private.utils import get_num_cpus

    cores, gpus = int(get_num_cpus()), 0 if spec.resources.gpu == 0 else torch.cuda.device_count()
    if (spec.resources.cores or 0) > cores:
        raise UserError(f"resources.cores={spec.resources.cores}, but this machine has {cores}. Lower it.")
    cores = min(spec.resources.cores or cores, most_workers)
    _places(spec.resources.gpu, [{"CPU": cores, "GPU": gpus}])
    environment = {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # which means: bind to loopback
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": _TOKEN,
        "RAY_TMPDIR": str(scratch),
        "RAY_enable_metrics_collection": "0",
    }
    # SPT_NOENV keeps a process's title from overwriting its environment, where the sweeper looks for the mark.
    inherited = _ONE_THREAD | {MARK: str(scratch), "SPT_NOENV": "1"}
    # The API server asks cloud metadata addresses where it is, even with usage statistics off. The other two serve an
    # autoscaler and the workers' logs, and only take time to start.
    unwanted = dict.fromkeys(["start_api_server", "start_monitor", "start_log_monitor"], mock.DEFAULT)
    with guard.environment(environment), mock.patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False):
        try:
            with guard.environment(inherited), mock.patch.multiple(Node, **unwanted):
                place: dict[str, Any] = {"address": "local", "_node_ip_address": "127.0.0.1", "_temp_dir": str(scratch)}
                ray.init(num_cpus=cores, num_gpus=gpus, include_dashboard=False, **place, **options)
            yield
        finally:
            ray.shutdown()


def _join(address: str, options: dict[str, Any]) -> None:
    import ray

    fix = "Check that `ray start --head` runs there, and that RAY_AUTH_MODE and RAY_AUTH_TOKEN are the cluster's"
    if "://" in address:
        raise UserError(
            "ray.address takes the head node's HOST:PORT, or auto. Run the command on a node of the cluster."
        )
    try:
        if address != "auto":  # Ray itself would keep trying for many minutes
            host, _, port = address.rpartition(":")
            socket.create_connection((host.strip("[]"), int(port)), timeout=5).close()
        ray.init(address=address, **options)
    except (OSError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
        raise UserError(f"Cannot join the Ray cluster at {address}: {str(error).strip()[:300]}. {fix}.") from None


def _places(asked: float | None, nodes: list[dict[str, float]]) -> tuple[int, float]:
    """How many packs can run at once, and the share of a GPU that each gets. A pack also takes one core."""
    has_gpu = any(node.get("GPU") and node.get("CPU") for node in nodes)
    share = asked if asked is not None else DEFAULT_GPU_SHARE if has_gpu else 0.0
    if share and not has_gpu:
        raise UserError(f"resources.gpu={share:g}, but there is no GPU that torch can use. Set resources.gpu=0.")
    by_gpu = [int(node.get("GPU", 0)) * int(1 / share + 1e-9) if share else node.get("CPU", 0) for node in nodes]
    workers = sum(int(min(node.get("CPU", 0), most)) for node, most in zip(nodes, by_gpu, strict=True))
    if not workers:
        raise UserError("The Ray cluster has no cores to train on. Start a node with --num-cpus above 0.")
    return workers, share
