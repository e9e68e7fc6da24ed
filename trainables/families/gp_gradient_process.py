"""The covariance of an output's values and gradients.

A derivative of a Gaussian process is one too. Take a kernel k(r), where r² = δ'Mδ for the gap δ between two rows, and
write p = Mδ, k1 = -k'/r and k2 = -k1'/r. A value's covariance with the other row's gradient is then k1 p, and that of
the two gradients is k1 M - k2 p p'. The metric M leans towards the directions in which the gradients vary most.

Real adjoints are inexact. So the gradients have a noise of their own, the values have a small part that the gradients
do not see, and the two may differ a little in scale.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize

from trainables.families.classical_settings import Kernel
from trainables.families.distances import squared_distances
from trainables.families.gp_kernels import radial_derivatives, skew, skew_slope
from trainables.families.gp_sampling import Normal, Prior

KERNELS: tuple[Kernel, Kernel] = ("gaussian", "matern52")
JITTER = 1e-10  # the least noise, as a share of an observation's variance
LEVEL_VARIANCE = 4.0  # of the trend's constant


def prior(seen: "Observations") -> Prior:
    """For standardised inputs and outputs. All but the skews, their centres and the power are logarithms."""
    features, length = seen.x.shape[1], seen.gradients.square().nanmean().nan_to_num().sqrt().item()
    length = max(length * features**0.5, 1e-3)  # of a typical gradient
    return Prior(
        rates=Normal((2, 1, 1), [[[-1.0]], [[-0.3]]], 1),
        relevance=Normal((2, 1, features), 0, min(0.7, 2 / features**0.5)),
        axis_relevance=Normal((2, 1, features), 0, 0.5),
        power=Normal((2, 1, 1), 0.5, 0.3),  # how far the metric follows the gradients' covariance
        floor=Normal((2, 1, 1), -1.5, 1),  # few gradients span few directions, and the others may matter too
        input_skews=Normal((1, features), 0, min(0.4, 0.7 / features**0.5)),
        skew_centres=Normal((1, features), 0, 1),
        output_skew=Normal((1, 1), 0, 0.3),
        # The two kernels and the plane; the kernel and the plane of the values alone; the values' noise.
        sizes=Normal((1, 6), [0, -1, -0.5, -4, -4, -4], [1.5, 1.5, 1.5, 2, 2, 2.25]),
        gradient_noise=Normal((1, 1), math.log(length) - 3, 2, start=1.5),  # trust has to be earned
        input_noise=Normal((1, features), 0, 0.5),
    )


class Observations(NamedTuple):
    """Some rows' values and gradients. As one vector, they are the values and then the known derivatives."""

    x: Tensor  # [rows, features]
    y: Tensor  # [rows]
    gradients: Tensor  # [rows, features], NaN where unknown

    def take(self, rows: Tensor) -> "Observations":
        return Observations(*(part[rows] for part in self))

    @property
    def known(self) -> Tensor:
        return self.gradients.isfinite()

    @property
    def size(self) -> int:
        """The side of the matrix that their covariance is cut from."""
        return len(self.y) + int(self.known.any(1).sum() * self.known.any(0).sum())

    def split(self, vector: Tensor) -> tuple[Tensor, Tensor]:
        """[draws, observations] as [draws, rows, 1] and [draws, rows, features], with 0 for an unknown derivative."""
        gradients = vector.new_zeros(len(vector), *self.x.shape)
        gradients[:, self.known] = vector[:, len(self.y) :]
        return vector[:, : len(self.y), None].clone(), gradients

    def axes(self) -> tuple[Tensor, Tensor]:
        """The variances of the gradients along their principal axes, with a mean of 1, and those axes as columns.

        Only a gradient's direction from the mean counts, or a few steep rows at a shock would set the axes alone.
        """
        directions = normalize((self.gradients - self.gradients.nanmean(0)).nan_to_num(), dim=1)
        variances, axes = torch.linalg.eigh(directions.T @ directions)
        variances = variances.clamp(min=0) + 1e-30
        return variances / variances.mean(), axes


class GradientProcess:
    """The process under some draws of the hyperparameters, which lead every array's axes."""

    def __init__(self, hyper: dict[str, Tensor], variances: Tensor, axes: Tensor) -> None:
        self.hyper = hyper
        along = (variances + hyper["floor"].exp()) ** (hyper["power"] / 2) * hyper["axis_relevance"].exp()
        roots = hyper["relevance"].exp().mT * axes * along
        roots = roots * (hyper["rates"].exp() / roots.square().sum((-2, -1), keepdim=True).sqrt())
        self.roots = roots.unbind(1)  # each kernel's metric is root @ root.T
        smooth, rough, plane, self.unseen, unseen_plane, self.value_noise = (2 * hyper["sizes"]).exp().split(1, -1)
        self.variances, self.plane, self.unseen_plane = (smooth, rough), plane / len(axes), unseen_plane / len(axes)
        self.gradient_noise = (2 * (hyper["gradient_noise"] + hyper["input_noise"])).exp() / len(axes)

    def warp(self, x: Tensor) -> Tensor:
        centres, skews = self.hyper["skew_centres"], self.hyper["input_skews"]
        return (skew(x - centres, skews) - skew(-centres, skews)) / skew_slope(-centres, skews)

    def target(self, seen: Observations) -> tuple[Tensor, Tensor]:
        """The observations as one vector in warped units, and the log determinant of that change of variables."""
        centres, skews, y = self.hyper["skew_centres"], self.hyper["input_skews"], seen.y[:, None]
        input_slopes = skew_slope(seen.x - centres, skews) / skew_slope(-centres, skews)
        output_slopes = skew_slope(y, self.hyper["output_skew"])
        factors = (output_slopes / input_slopes)[:, seen.known]
        vector = torch.cat([skew(y, self.hyper["output_skew"])[..., 0], factors * seen.gradients[seen.known]], 1)
        return vector, output_slopes.log().sum((1, 2)) + factors.log().sum(1)

    def noise(self, seen: Observations) -> Tensor:
        """Each observation's noise variance, with the jitter."""
        slope_variance = sum(
            v * root.square().sum(-1)[:, None] for v, root in zip(self.variances, self.roots, strict=True)
        )
        of_values = self.value_noise + JITTER * (sum(self.variances) + LEVEL_VARIANCE + self.plane)
        of_gradients = self.gradient_noise + JITTER * (slope_variance + self.plane)
        return torch.cat([of_values[:, 0].expand(-1, len(seen.y)), of_gradients[:, 0, seen.known.nonzero()[:, 1]]], 1)

    def radial(self, a: Tensor, b: Tensor) -> tuple[Tensor, list[tuple[Tensor, Tensor]]]:
        """Between warped rows: the covariance of their values, and each kernel's k1 and k2."""
        values, derivatives = LEVEL_VARIANCE + (self.plane + self.unseen_plane) * a @ b.mT, []
        for kernel, root, variance, unseen in zip(KERNELS, self.roots, self.variances, (0, self.unseen), strict=True):
            k, k1, k2 = radial_derivatives(kernel, squared_distances(a @ root, b @ root))
            values = values + (variance + unseen) * k
            derivatives.append((variance * k1, variance * k2))
        return values, derivatives

    def covariance(self, seen: Observations) -> Tensor:
        """Of the observations' vector, with noise."""
        u = self.warp(seen.x)
        rows, inputs = seen.known.any(1), seen.known.any(0)  # those with any derivative
        known = seen.known[rows][:, inputs].flatten()
        values, derivatives = self.radial(u, u)
        mixed = (self.plane * u)[:, :, None, inputs]  # [draws, rows, rows with gradients, inputs]
        metrics, slopes = [self.plane * torch.eye(int(inputs.sum()))], [torch.ones_like(values[:, rows][:, :, rows])]
        pulls, bent = [], []
        for root, (k1, k2) in zip(self.roots, derivatives, strict=True):
            metric = root @ root[:, inputs].mT
            pull = (u @ metric)[:, :, None] - (u[:, rows] @ metric)[:, None]
            mixed = mixed + k1[:, :, rows, None] * pull
            metrics.append(metric[:, inputs])
            slopes.append(k1[:, rows][:, :, rows])
            pulls.append(pull[:, rows])
            bent.append(k2[:, rows][:, :, rows, None] * pulls[-1])
        gradients = torch.einsum("ksij,ksab->siajb", torch.stack(slopes), torch.stack(metrics))
        gradients = gradients - torch.einsum("ksija,ksijb->siajb", torch.stack(bent), torch.stack(pulls))
        mixed, gradients = mixed.flatten(2), gradients.reshape(len(u), len(known), len(known))
        if not known.all():
            mixed, gradients = mixed[..., known], gradients[:, known][..., known]
        whole = torch.cat([torch.cat([values, mixed], 2), torch.cat([mixed.mT, gradients], 2)], 1)
        whole.diagonal(0, 1, 2).add_(self.noise(seen))
        return whole

    def mean(
        self,
        a: Tensor,
        centres: Tensor,
        weights: tuple[Tensor, Tensor],
        radial: tuple[Tensor, list[tuple[Tensor, Tensor]]],
        with_gradients: bool = False,
    ) -> tuple[Tensor, Tensor]:
        """The covariance of warped rows `a` with the observations at `centres`, times those observations' weights.

        The weights are [draws, centres, 1] for the values and [draws, centres, features] for the gradients, and the
        results have the same form. No matrix larger than rows by centres is made.
        """
        (of_values, of_gradients), (covariance, derivatives) = weights, radial
        total = self.plane * of_gradients.sum(1, keepdim=True)
        values = covariance @ of_values + a @ total.mT
        gradients = total + self.plane * (of_values.mT @ centres)
        for root, (k1, k2) in zip(self.roots, derivatives, strict=True):
            metric = root @ root.mT
            pulled = of_gradients @ metric
            along = a @ pulled.mT - (centres * pulled).sum(2)[:, None]
            values = values + (k1 * along).sum(2, keepdim=True)
            if with_gradients:
                pairs = k1 * of_values.mT + k2 * along
                gradients = gradients + k1 @ pulled + (pairs @ centres - pairs.sum(2, keepdim=True) * a) @ metric
        return values, gradients
