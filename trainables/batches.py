"""Which rows each step trains on, and at what learning rate. Both depend on the step alone, so a fit can resume."""

import numpy as np

from trainables.settings import Training

_BLOCK_ROWS = 32768  # a small table's epochs are shuffled many at a time
_MOST_REPEATS = 50


class BatchOrder:
    """Shuffled passes over `pool`, cut into batches. A short last batch is padded with -1."""

    def __init__(self, pool: np.ndarray, batch_size: int, seed: int) -> None:
        self.pool, self.batch_size, self.seed = pool.astype(np.int32), batch_size, seed
        self.epoch_steps = -(-len(pool) // batch_size)
        self.block_epochs = max(1, _BLOCK_ROWS // (self.epoch_steps * batch_size))
        self._latest: tuple[int, np.ndarray] = (-1, np.empty(0))

    def take(self, start: int, stop: int) -> np.ndarray:
        """int32 [stop - start, batch_size]."""
        size = self.block_epochs * self.epoch_steps
        blocks = range(start // size, (stop - 1) // size + 1)
        return np.concatenate([self._block(n)[max(start - n * size, 0) : stop - n * size] for n in blocks])

    def _block(self, number: int) -> np.ndarray:
        if self._latest[0] != number:
            rng = np.random.default_rng([self.seed, 2, number])
            block = np.full((self.block_epochs, self.epoch_steps * self.batch_size), -1, np.int32)
            block[:, : len(self.pool)] = rng.permuted(np.tile(self.pool, (self.block_epochs, 1)), axis=1)
            self._latest = (number, block.reshape(-1, self.batch_size))
        return self._latest[1]


def oversampled(pool: np.ndarray, tail: np.ndarray) -> np.ndarray:
    """`pool` with its tail rows repeated until they are about as many as the others."""
    rare = tail[pool]
    repeats = np.clip(round((~rare).sum() / max(rare.sum(), 1)), 1, _MOST_REPEATS)
    return np.repeat(pool, np.where(rare, repeats, 1))


def learning_rates(settings: Training, start: int, stop: int, total: int) -> np.ndarray:
    """The rate of each step. A decaying schedule first warms up over 2 % of the steps."""
    if settings.schedule == "constant":
        return np.full(stop - start, settings.lr)
    step = np.arange(start, stop)
    decay = (1 + np.cos(np.pi * step / total)) / 2 if settings.schedule == "cosine" else 1 - step / total
    return settings.lr * decay * np.minimum(1, (step + 1) / (0.02 * total))
