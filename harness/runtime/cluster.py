"""The Ray cluster that a study runs on: a private one that listens on loopback alone, or the user's."""

import logging
import math
import secrets
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from unittest import mock

from harness.runtime import guard
from harness.runtime.machine import local_capacity, usable_memory
from harness.runtime.scratch import MARK, scratch_folder
from harness.study.orders import Capacity
from harness.study.plan import Plan
from trainables.errors import UserError

_MOST_SHARED_BYTES = 8 * 10**9  # Ray refuses over 10 GB where /dev/shm is smaller, as in most containers
_START_SECONDS = 2.0  # about what a worker takes to start, so none is started for less work than this
# Two workers a GPU: while one waits for its host, the other runs. It has not been measured against other shares.
DEFAULT_GPU_SHARE = 0.5
_TOKEN = secrets.token_hex(32)  # one for the process, since Ray keeps the first that it reads
_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")


@dataclass(frozen=True)
class Cluster:
    capacity: Capacity  # its GPUs are those that Ray lists, and have yet to prove that they work
    scratch: Path  # for Tune's own files, which nothing reads


@contextmanager
def connect(plan: Plan) -> Iterator[Cluster]:
    spec, most_workers = plan.spec, _workers_worth_starting(plan)
    local = None if spec.ray.address else local_capacity(plan, most_workers)
    import ray  # only once there is something to train

    with ExitStack() as stack:
        scratch = stack.enter_context(scratch_folder())
        stack.callback(ray.shutdown)
        options: dict[str, Any] = {"log_to_driver": False, "logging_level": logging.CRITICAL}
        # Ray would show the whole command line, credentials included, to everyone on the cluster.
        stack.enter_context(mock.patch("ray._private.utils.get_entrypoint_name", lambda: "harness.run"))
        # The command keeps its own handling of SIGTERM, to which Ray would add a native stack trace.
        stack.enter_context(mock.patch("ray._private.utils.set_sigterm_handler"))
        stack.enter_context(mock.patch("ray._private.ray_constants.RAY_DISABLE_FAILURE_SIGNAL_HANDLER", True))
        if local:
            gpus = {"num_gpus": 0} if spec.resources.gpu == 0 else {}  # else Ray counts those that are visible
            stack.enter_context(_private(scratch, options | gpus | {"num_cpus": local.cores}))
        else:
            _join(str(spec.ray.address), options)
        logging.getLogger("ray").setLevel(logging.CRITICAL)
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        offered = capacity_of(nodes, spec.resources.gpu, plan.may_use_gpu and most_workers > 1)
        memory = local.pack_memory if local else offered.pack_memory
        yield Cluster(replace(offered, cores=min(offered.cores, most_workers), pack_memory=memory), scratch)


def _workers_worth_starting(plan: Plan) -> int:
    if not plan.grids:
        return plan.most_fits or 10**6
    seconds = plan.seeds * sum(config.cost for config in plan.listed_configurations())
    return min(plan.most_fits or 1, math.ceil(seconds / _START_SECONDS))


@contextmanager
def _private(scratch: Path, options: dict[str, Any]) -> Iterator[None]:
    import ray
    from ray._private import ray_constants
    from ray._private.node import Node

    environment = {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # which means: bind to loopback
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": _TOKEN,
        "RAY_TMPDIR": str(scratch),
        "RAY_enable_metrics_collection": "0",
        # Tune starts its own workers, and those that Ray starts in advance would only slow them down.
        "RAY_enable_worker_prestart": "0",
        "RAY_prestart_worker_first_driver": "0",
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
                ray.init(
                    include_dashboard=False,
                    object_store_memory=min(usable_memory() // 5, _MOST_SHARED_BYTES),
                    **place,
                    **options,
                )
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


def capacity_of(nodes: list[dict[str, float]], share: float | None, gpu_work: bool) -> Capacity:
    """`share` is the user's word on a worker's part of a GPU. With no `gpu_work`, no GPU is held."""
    cores = sum(int(node.get("CPU", 0)) for node in nodes)
    if not cores:
        raise UserError("The Ray cluster has no cores to train on. Start a node with --num-cpus above 0.")
    if share and not any(node.get("GPU") for node in nodes):
        raise UserError(f"resources.gpu={share:g}, but there is no GPU. Set resources.gpu=0.")
    share = DEFAULT_GPU_SHARE if share is None else share
    if not share or not gpu_work:
        return Capacity(cores)
    on_each = [min(int(node.get("GPU", 0)) * int(1 / share + 1e-9), int(node.get("CPU", 0))) for node in nodes]
    return Capacity(cores, sum(on_each), share)
