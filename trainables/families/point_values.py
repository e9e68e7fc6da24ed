"""Values known at scattered points, continued to any point by the tangent plane at the nearest one.

The search descends a few k-d trees of fixed depth, so it needs only operations that every export has.
"""

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor, nn

from trainables.task import Arrays

TRACED_ROWS = 32  # exports trace a module on this many rows at most, which must then take no shortcut
TREES = 3  # one tree alone now and then leads a point between two known ones to the far side of a thin body
NEIGHBOURS = 4  # for each coordinate
RIDGE = 1e-3  # keeps slopes small across a surface, where no neighbour fixes them


def _tables(points: np.ndarray, values: np.ndarray) -> Arrays:
    count, axes = points.shape
    near = KDTree(points).query(points, range(1, min(NEIGHBOURS * axes + 1, count) + 1))[1]
    # Turned at random, the points of a regular grid no longer tie.
    turns = np.linalg.qr(np.random.default_rng(0).normal(size=(TREES, axes, axes)))[0]
    trees = map(np.concatenate, zip(*(_tree(points, turn) for turn in turns), strict=True))
    tables = {"points": points, "values": values, "near": near, "slopes": _slopes(points, values, near)}
    return tables | dict(zip(("directions", "limits", "leaves"), trees, strict=True))


def _tree(points: np.ndarray, turn: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each node's direction and limit, and each leaf's point. Node 1 is the root; n has children 2n and 2n + 1."""
    points, depth = points @ turn, max(1, (len(points) - 1).bit_length())
    order = np.resize(np.arange(len(points)), 2**depth)  # repeated points fill the tree
    splits, limits = [np.zeros(1, int)], [np.zeros(1)]
    for level in range(depth):
        order = order.reshape(2**level, -1)
        splits.append(np.ptp(points[order], axis=1).argmax(1))
        along = points[order, splits[-1][:, None]]
        order, half = np.take_along_axis(order, along.argsort(1), 1), order.shape[1] // 2
        limits.append(points[order[:, half - 1 : half + 1], splits[-1][:, None]].mean(1))
    return turn.T[np.concatenate(splits)], np.concatenate(limits), order.ravel()


def _slopes(points: np.ndarray, values: np.ndarray, near: np.ndarray) -> np.ndarray:
    """[points, coordinates, columns], by least squares in which the nearest neighbours count most."""
    offsets = points[near[:, 1:]] - points[:, None]
    weighted = (offsets / np.square(offsets).sum(2, keepdims=True).clip(1e-60) ** 2).swapaxes(1, 2)
    normal = weighted @ offsets
    ridge = RIDGE * np.trace(normal, axis1=1, axis2=2)[:, None, None] + 1e-30
    stencil = np.linalg.solve(normal + ridge * np.eye(points.shape[1]), weighted)
    return stencil @ (values[near[:, 1:]] - values[:, None])


class PointValues(nn.Module):
    """[rows, coordinates] to [rows, columns], from distinct `points` and their `values` [points, columns]."""

    points: Tensor
    near: Tensor
    values: Tensor
    slopes: Tensor
    directions: Tensor
    limits: Tensor
    leaves: Tensor
    roots: Tensor

    def __init__(self, points: np.ndarray, values: np.ndarray) -> None:
        super().__init__()
        for name, array in _tables(points, values).items():
            self.register_buffer(name, torch.tensor(array))
        self.size = len(self.leaves) // TREES
        self.register_buffer("roots", torch.arange(TREES)[None] * self.size)

    def forward(self, at: Tensor) -> Tensor:
        if len(at) > TRACED_ROWS and not at.requires_grad:  # whole fields list the known points in their order
            in_order = (self.nearest(at[:1]) + torch.arange(len(at), device=at.device)) % len(self.points)
            if torch.equal(self.points[in_order], at):
                return self.values[in_order]
        point = self.nearest(at.detach())
        return self.values[point] + ((at - self.points[point])[:, :, None] * self.slopes[point]).sum(1)

    def nearest(self, at: Tensor) -> Tensor:
        node = torch.ones_like(at[:, :1], dtype=torch.int64)
        for _ in range(self.size.bit_length() - 1):
            place = node + self.roots
            node = 2 * node + ((self.directions[place] * at[:, None]).sum(2) > self.limits[place]).long()
        return self._best(at, self.near[self._best(at, self.leaves[node - self.size + self.roots])])

    def _best(self, at: Tensor, candidates: Tensor) -> Tensor:
        distances = (self.points[candidates] - at[:, None]).square().sum(2)
        return (candidates * (distances <= distances.amin(1, keepdim=True))).amax(1)
