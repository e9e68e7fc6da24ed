"""The settings of the families that are fitted in one go."""

import math
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from pydantic import Field

from trainables.settings import Scale, Settings

if TYPE_CHECKING:
    from trainables.task import Rows

Kernel = Literal["matern12", "matern32", "matern52", "gaussian"]


class GPSettings(Settings):
    """A Gaussian process for each output, with a length scale for each input."""

    code = "trainables.families.gp:GaussianProcess"
    row_limit = 12_000

    output_scale: Scale = "standard"
    kernel: Kernel = "matern52"
    second_kernel: Literal[Kernel, "none"] = "none"  # added to the first, with length scales of its own
    product: bool = False  # a product of one kernel for each input, in place of one kernel of the distance
    warp: int = Field(0, ge=0, le=16)  # the number of intervals over which each length scale may change
    envelope: bool = False  # whether the sizes of signal and noise may change across the inputs
    mix: bool = False  # whether the kernel's axes may turn away from the inputs
    iterations: int = Field(20, ge=1, le=1000)  # the most Newton steps in the search's main stage
    polish: int = Field(6, ge=0, le=100)  # and in its last, on large blocks, where they are dearest

    @property
    def kernels(self) -> list[Kernel]:
        return [self.kernel] if self.second_kernel == "none" else [self.kernel, self.second_kernel]

    @property
    def smooth(self) -> bool:
        return "matern12" not in self.kernels

    def cost(self, rows: int, features: int, outputs: int) -> float:
        shaped = self.warp > 0 or self.envelope or self.mix
        an_entry = len(self.kernels) * (1.5e-8 + 5e-9 * shaped + features * (4e-9 if self.product else 1e-9))

        def steps(count: float, covered: int, block_limit: int) -> float:
            blocks = math.ceil(covered / block_limit)
            size = covered / blocks
            return count * blocks * (len(self.kernels) * (4e-4 + 6e-4 * shaped) + an_entry * size**2 + 3e-11 * size**3)

        search = steps(12, min(rows, 250), 250) + steps(0.8 * self.iterations, rows, 300)
        polish = steps(self.polish, rows, 1500) if rows > 300 else 0
        return 0.01 + outputs * (search + polish + an_entry * rows**2 / 4 + 8e-12 * rows**3)


class AveragedGPSettings(Settings):
    """A Gaussian process with a trend for each output, averaged over its hyperparameters: for few rows."""

    code = "trainables.families.gp_average:AveragedGP"
    row_limit = 600
    baseline_rank = 1
    has_variance = True

    input_scale: Scale = "auto"
    output_scale: Scale = "auto"
    iterations: int = Field(100, ge=20, le=10_000)  # the steps of each Langevin chain

    @staticmethod
    def chains(rows: int) -> int:
        """More rows cost more, and leave less doubt to average over."""
        return 1 if rows > 250 else min(max(50_000 // rows**2, 2), 12)

    def cost(self, rows: int, features: int, outputs: int) -> float:
        a_chain = 1e-5 + 5e-8 * rows**2 + 4e-11 * rows**3 + 8e-8 * rows * features
        return self.iterations * (1.1e-3 + outputs * self.chains(rows) * a_chain)


class GradientGPSettings(Settings):
    """A Gaussian process for each output, conditioned on its values and its gradients."""

    code = "trainables.families.gp_gradients:GradientGP"
    revision = 2
    uses_gradients = True
    row_limit = 2500
    input_limit: ClassVar[int] = 300
    derivative_limit: ClassVar[int] = 40_000  # of one output; further rows give only their values
    baseline_rank = 2

    input_scale: Scale = "auto"
    output_scale: Scale = "auto"
    iterations: int = Field(60, ge=20, le=10_000)  # the steps of the search for hyperparameters
    block: int = Field(600, ge=50, le=4000)  # the most values and derivatives that one step looks at

    @classmethod
    def unusable_for(cls, rows: "Rows", cheap_tables: int) -> str | None:
        if rows.gradients is None:
            return "the table has no gradients"
        return f"it takes up to {cls.input_limit} inputs" if len(rows.features) > cls.input_limit else None

    def chains(self, size: int) -> int:
        """Those that average over the hyperparameters of `size` observations. With none, the likeliest are taken."""
        return min(1500 // size, 8) if size <= min(self.block, 600) else 0

    def cost(self, rows: int, features: int, outputs: int) -> float:
        size = min(rows * (features + 1), self.derivative_limit)
        block, exact = min(size, self.block), min(size, 3500)
        search = self.iterations * (3e-3 + (self.chains(size) or 1) * (2.5e-8 * block**2 + 3e-11 * block**3))
        refining = (size > exact) * (5e-5 * size + rows**2 * (1e-6 + 3e-8 * features))
        return outputs * (search + 3e-8 * exact**2 + 1e-11 * exact**3 + refining)


class MultifidelitySettings(Settings):
    """A model of each cheap table, and on top of them a correction from the trusted rows."""

    code = "trainables.families.multifidelity:Multifidelity"
    uses_cheap_tables = True
    baseline_rank = 2
    trial_rows: ClassVar[int] = 100  # the most that decide whether a cheaper level helps

    input_scale: Scale = "standard"
    output_scale: Scale = "standard"
    link: Literal["nonlinear", "linear"] = "nonlinear"
    iterations: int = Field(100, ge=20, le=10_000)  # for a level that is an averaged Gaussian process
    network_steps: int = Field(6000, ge=100, le=10**7)  # for a field, or a level too large for a Gaussian process

    @classmethod
    def unusable_for(cls, rows: "Rows", cheap_tables: int) -> str | None:
        return None if cheap_tables else "there is no cheap table"

    def level_model(self, rows: int, is_field: bool, is_correction: bool) -> dict[str, Any]:
        """The family that suits a level of this size, and its settings."""
        scales = {"input_scale": "standard", "output_scale": "standard"}
        if rows <= 250:
            return {"family": "gp_average", "settings": scales | {"iterations": self.iterations}}
        if rows <= 3000 and not is_field:  # a correction is small and rough, and shapes would overfit it
            shapes = {} if is_correction else {"warp": 3, "envelope": True, "mix": True}
            return {"family": "gp", "settings": scales | {"second_kernel": "matern32", "polish": 0} | shapes}
        training = {"steps": self.network_steps, "optimizer": "soap", "schedule": "linear", "lr": 0.01}
        network = {"widths": "4*32", "activation": "silu", "weight_decay": 0.01}
        if is_field and not is_correction:  # scaled inputs no longer show where a mirror would stand
            return {"family": "field", "settings": scales | training | network | {"mirror": False}}
        return {"family": "fcn", "settings": scales | training | network}

    def cost(self, rows: int, features: int, outputs: int) -> float:
        trials = 2 * AveragedGPSettings(iterations=self.iterations).cost(min(rows, self.trial_rows), features, 1)
        network = self.network_steps * 6e-5
        trusted = 0 if rows <= self.trial_rows else max(network, min(4e-4 * rows, 1))
        cheap = 1e-3 * self.iterations  # a guess at a fold's share of it, since only trusted rows are counted here
        return outputs * (cheap + trials + trusted)


class RBFSettings(Settings):
    """Radial basis function interpolation, with the polynomial trend that its kernel needs."""

    code = "trainables.families.rbf:RadialBasis"
    row_limit = 12_000

    output_scale: Scale = "standard"
    kernel: Literal["linear", "thin_plate_spline", "cubic", "quintic"] = "cubic"
    smoothing: float = Field(0, ge=0)

    @property
    def smooth(self) -> bool:
        return self.kernel != "linear"

    def cost(self, rows: int, features: int, outputs: int) -> float:
        return 0.02 + 2e-8 * rows**2 + 1.5e-11 * rows**3


class TreesSettings(Settings):
    """Gradient-boosted trees for each output: a yardstick, which never joins the saved model."""

    code = "trainables.families.trees:BoostedTrees"
    savable = False
    row_limit = 1_000_000

    output_scale: Scale = "standard"
    trees: int = Field(500, ge=1, le=20_000)
    shrinkage: float = Field(0.1, gt=0, le=1)
    leaves: int = Field(31, ge=2, le=1024)
    leaf_rows: int = Field(5, ge=1)

    @property
    def smooth(self) -> bool:
        return False

    def cost(self, rows: int, features: int, outputs: int) -> float:
        return 0.05 + outputs * self.trees * (4e-5 * self.leaves + 2e-8 * rows * (features + 3))


FAMILIES: dict[str, type[Settings]] = {
    "gp": GPSettings,
    "gp_average": AveragedGPSettings,
    "gp_gradients": GradientGPSettings,
    "multifidelity": MultifidelitySettings,
    "rbf": RBFSettings,
    "trees": TreesSettings,
}
