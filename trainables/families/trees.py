"""Gradient-boosted trees from scikit-learn, as a yardstick. They have no derivatives and are never saved."""

import numpy as np
import torch
from sklearn.ensemble import HistGradientBoostingRegressor
from threadpoolctl import threadpool_limits
from torch import Tensor, nn

from trainables.families.base import Estimator
from trainables.families.classical_settings import TreesSettings
from trainables.task import Arrays


class BoostedTrees(Estimator[TreesSettings]):
    @threadpool_limits.wrap(limits=1)
    def fit(self, x: np.ndarray, y: np.ndarray, seed: int) -> Arrays:
        boosters = [self.booster(seed).fit(x, column) for column in y.T]
        # scikit-learn has no public view of these trees. The tests compare the module with its predictions.
        trees = [tree.nodes for booster in boosters for (tree,) in booster._predictors]
        sizes = [len(tree) for tree in trees]
        nodes, roots = np.concatenate(trees), np.cumsum([0, *sizes[:-1]])
        children = np.column_stack([nodes["left"], nodes["right"]]) + np.repeat(roots, sizes)[:, None]
        return {
            "column": nodes["feature_idx"].astype(np.int64),
            "threshold": nodes["num_threshold"].copy(),
            "value": nodes["value"].copy(),
            "branches": np.where(nodes["is_leaf"][:, None], np.arange(len(nodes))[:, None], children),
            "roots": roots.reshape(self.outputs, -1),
            "baseline": y.mean(0),
        }

    def booster(self, seed: int) -> HistGradientBoostingRegressor:
        return HistGradientBoostingRegressor(
            max_iter=self.settings.trees,
            learning_rate=self.settings.shrinkage,
            max_leaf_nodes=self.settings.leaves,
            min_samples_leaf=self.settings.leaf_rows,
            early_stopping=False,
            random_state=seed % 2**32,
        )

    def module(self, arrays: dict[str, Tensor]) -> nn.Module:
        return Forest(arrays)

    def parameters(self, arrays: Arrays) -> int:
        return len(arrays["value"])


class Forest(nn.Module):
    """Walks every tree at once. A leaf is its own child, so a walk that has ended stays where it is."""

    column: Tensor
    threshold: Tensor
    value: Tensor
    branches: Tensor
    roots: Tensor
    baseline: Tensor

    def __init__(self, arrays: dict[str, Tensor]) -> None:
        super().__init__()
        for name, values in arrays.items():
            self.register_buffer(name, values)

    def forward(self, x: Tensor) -> Tensor:
        node = self.roots.flatten().expand(len(x), -1)
        while True:
            goes_right = x.gather(1, self.column.take(node)) > self.threshold.take(node)
            child = self.branches.take(2 * node + goes_right)
            if torch.equal(child, node):
                return self.baseline + self.value.take(node).unflatten(1, self.roots.shape).sum(2)
            node = child
