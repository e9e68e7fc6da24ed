"""What a process may use, and whether a GPU works."""

import os
from unittest import mock

import pytest
import torch

from harness.data.study_data import load_study_table
from harness.runtime import machine
from harness.runtime.cluster import capacity_of
from harness.runtime.gpu import claim_gpu
from harness.study.orders import Capacity
from harness.study.plan import Plan
from search_spaces.loading import load_study
from trainables.errors import UserError

GIB = 2**30


@pytest.fixture
def node(tmp_path, monkeypatch):
    """Of 128 cores and 512 GiB. It is called with the files of its control groups."""
    monkeypatch.setattr(machine, "_ROOT", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: set(range(128)))
    monkeypatch.setattr(machine.psutil, "virtual_memory", lambda: mock.Mock(total=512 * GIB))
    for name in [name for name in os.environ if name.startswith("SLURM")]:
        monkeypatch.delenv(name)

    def write(groups, files):
        for name, text in {"proc/self/cgroup": groups, **{f"sys/fs/cgroup/{k}": v for k, v in files.items()}}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    return write


def test_cores_follow_the_affinity():
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(before)})
    try:
        assert machine.usable_cores() == 1
    finally:
        os.sched_setaffinity(0, before)


@pytest.mark.parametrize(
    ("groups", "files", "cores", "gibibytes"),
    [
        ("0::/", {}, 128, 512),
        ("0::/", {"cpu.max": "max 100000", "memory.max": "max"}, 128, 512),
        ("0::/", {"cpu.max": "50000 100000", "memory.max": 2 * GIB}, 1, 2),
        (
            "0::/job/step",
            {"job/cpu.max": "400000 100000", "job/memory.max": 8 * GIB, "job/step/memory.max": "max"},
            4,
            8,
        ),
        (
            "4:memory:/job\n2:cpu,cpuacct:/job",
            {
                "cpu,cpuacct/cpu.cfs_quota_us": -1,
                "cpu,cpuacct/cpu.cfs_period_us": 100000,
                "cpu,cpuacct/job/cpu.cfs_quota_us": 650000,
                "cpu,cpuacct/job/cpu.cfs_period_us": 100000,
                "memory/job/memory.limit_in_bytes": 3 * GIB,
            },
            6,
            3,
        ),
    ],
)
def test_control_groups_set_limits(node, groups, files, cores, gibibytes):
    node(groups, files)
    assert (machine.usable_cores(), machine.usable_memory()) == (cores, gibibytes * GIB)


def test_a_slurm_job_keeps_to_what_it_was_given(node, monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "4")
    monkeypatch.setenv("SLURM_MEM_PER_CPU", "1024")
    assert (machine.usable_cores(), machine.usable_memory()) == (4, 4 * GIB)


def test_memory_limits_the_workers(node):
    spec = load_study("smoke", {})
    plan = Plan(spec, load_study_table(spec))
    assert machine.local_capacity(plan, 10**6).cores == 128
    node("0::/", {"memory.max": 4 * GIB})
    capacity = machine.local_capacity(plan, 10**6)
    assert 4 <= capacity.cores <= 7
    assert capacity.cores * (0.5e9 + capacity.pack_memory) < 4 * GIB


def test_workers_follow_from_a_clusters_nodes():
    nodes = [{"CPU": 16, "GPU": 2}, {"CPU": 3, "GPU": 1}, {"CPU": 8}]
    found = [capacity_of(nodes, share, gpu_work=True) for share in (None, 0.2, 0)]
    assert found == [Capacity(27, 6, 0.5), Capacity(27, 13, 0.2), Capacity(27)]
    assert capacity_of(nodes, None, gpu_work=False) == Capacity(27)
    with pytest.raises(UserError, match=r"no GPU.*resources\.gpu=0"):
        capacity_of(nodes[2:], 0.5, gpu_work=True)
    with pytest.raises(UserError, match="no cores"):
        capacity_of([{"memory": 1}], None, gpu_work=True)


@pytest.mark.parametrize(
    "cause", ["The NVIDIA driver on your system is too old", "CUDA error: no kernel image is available"]
)
def test_a_gpu_on_which_no_kernel_runs_does_not_count(cause):
    with mock.patch("torch.backends.cuda.is_built"), mock.patch.object(torch, "ones", side_effect=RuntimeError(cause)):
        assert claim_gpu(0.5) == f"{cause}. Install a build of torch that suits this GPU and its driver"
