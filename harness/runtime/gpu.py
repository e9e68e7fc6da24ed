"""A worker's share of a GPU. The GPU counts only once a kernel has run on it, in the process that will use it."""

import warnings
from dataclasses import dataclass

import torch

_FOR_PACKS = 0.9  # of a share's memory; the rest is for the process's CUDA context


@dataclass(frozen=True)
class Gpu:
    name: str
    memory: float  # the bytes that this worker's packs may take


def claim_gpu(share: float) -> Gpu | str:
    """The GPU, with this process held to its share of the memory, or else why it cannot be used."""
    if not torch.backends.cuda.is_built():
        return f"torch {torch.__version__} was built without CUDA. Install a build that has it"
    with warnings.catch_warnings(action="ignore"):
        try:
            ones = torch.ones(8, 8, device="cuda")
            if (ones @ ones).relu().sum().item() != 8**3:
                return "it gave a wrong sum"
            properties = torch.cuda.get_device_properties(0)
            torch.cuda.set_per_process_memory_fraction(_FOR_PACKS * share)
        except Exception as error:
            cause = str(error).strip().partition("\n")[0][:300].rstrip(".")
            return f"{cause}. Install a build of torch that suits this GPU and its driver"
    torch.backends.cuda.matmul.allow_tf32 = False  # good fits have errors far below what TF32 resolves
    return Gpu(properties.name, _FOR_PACKS * share * properties.total_memory)
