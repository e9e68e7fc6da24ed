"""The plain fully connected network."""

from torch import Tensor

from trainables.families.base import Batch, Network
from trainables.families.network_settings import FCNSettings
from trainables.layers import Net


class FCN(Network[FCNSettings]):
    def losses(self, nets: list[Net], batch: Batch) -> tuple[Tensor, None]:
        return batch.squared_error(nets[0](batch.x)), None

    def predict(self, nets: list[Net], x: Tensor, fixed: dict[str, Tensor]) -> Tensor:
        return nets[0](x)[:, 0]
