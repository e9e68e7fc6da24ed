"""Gradient-boosted trees from scikit-learn, as a yardstick. They have no derivatives and are never saved."""

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor
from threadpoolctl import threadpool_limits

from trainables.families.base import Estimator, Fitted
from trainables.families.classical_settings import TreesSettings
from trainables.task import Task


class BoostedTrees(Estimator[TreesSettings]):
    @threadpool_limits.wrap(limits=1)
    def fit_task(self, task: Task[TreesSettings]) -> Fitted:
        boosters = [self.booster(task.seed).fit(task.train.x, column) for column in task.train.y.T]

        def predict(x: np.ndarray) -> np.ndarray:
            with threadpool_limits(limits=1):
                return np.column_stack([booster.predict(x) for booster in boosters])

        # scikit-learn does not say how far its trees grew, so this counts the nodes that they may have.
        leaves = min(self.settings.leaves, max(1, len(task.train) // self.settings.leaf_rows))
        return Fitted(predict=predict, parameters=self.outputs * self.settings.trees * (2 * leaves - 1))

    def booster(self, seed: int) -> HistGradientBoostingRegressor:
        return HistGradientBoostingRegressor(
            max_iter=self.settings.trees,
            learning_rate=self.settings.shrinkage,
            max_leaf_nodes=self.settings.leaves,
            min_samples_leaf=self.settings.leaf_rows,
            early_stopping=False,
            random_state=seed % 2**32,
        )
