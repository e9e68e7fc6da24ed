"""The conditional GAN: a generator of outputs, trained against a discriminator of whole rows."""

from functools import cache

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from trainables.families.base import Allocation, Batch, Network
from trainables.families.network_settings import CGANSettings
from trainables.layers import Net
from trainables.task import Task

NOISE_DRAWS = 4099  # a prime, so that rows and draws keep meeting in new pairs
READOUT_DRAWS = 16


@cache
def noise_bank(size: int, device: str = "cpu") -> Tensor:
    """Standard normal vectors [draws, size] that training cycles through, the same on every route and device."""
    with torch.inference_mode(False):
        return torch.tensor(np.random.default_rng(0).standard_normal((NOISE_DRAWS, size), np.float32), device=device)


class CGAN(Network[CGANSettings]):
    """Both networks step at once: L_f is the generator's non-saturating loss and L_c the discriminator's.

    A prediction is the generator's mean over a fixed set of noise vectors.
    """

    divergence_ratio = 1.0

    @property
    def noise_size(self) -> int:
        return self.stacks[0].sizes[0] - self.fan_in

    def allocate(self, task: Task[CGANSettings], x: np.ndarray, y: np.ndarray) -> Allocation:
        half = noise_bank(self.noise_size)[: READOUT_DRAWS // 2].numpy()
        return Allocation(fixed={"noise": np.vstack([half, -half])})  # mirrored, so that their mean is exactly 0

    def losses(self, nets: list[Net], batch: Batch) -> tuple[Tensor, Tensor]:
        generator, discriminator = nets
        noise = noise_bank(self.noise_size, str(batch.x.device))[batch.draw % NOISE_DRAWS].to(batch.x.dtype)
        fake = generator(torch.cat([batch.x, noise.expand(*batch.x.shape[:2], -1, -1)], 3))

        def realism(judge: Net, y: Tensor) -> Tensor:
            return judge(torch.cat([batch.x, y], 3))[..., 0]

        fooling = softplus(-realism(discriminator.frozen(), fake))
        judging = softplus(-realism(discriminator, batch.y)) + softplus(realism(discriminator, fake.detach()))
        return (fooling * batch.weight).sum((1, 2)), (judging * batch.weight).sum((1, 2))

    def predict(self, nets: list[Net], x: Tensor, fixed: dict[str, Tensor]) -> Tensor:
        draws = [noise[:, None, None].expand(-1, 1, x.shape[2], -1) for noise in fixed["noise"].unbind(1)]
        return torch.cat([nets[0](torch.cat([x, noise], 3)) for noise in draws], 1).mean(1)
