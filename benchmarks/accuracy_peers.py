"""What an engineer would try instead. Each peer predicts one output, and sees standardised columns."""

import contextlib
import io
import warnings
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
from scipy.interpolate import RBFInterpolator
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel
from sklearn.preprocessing import StandardScaler

from harness.data.table import Table, encode

MOST_GP_ROWS, MOST_RBF_ROWS, MOST_KRIGING_ENTRIES = 2000, 12_000, 2500  # past these, a peer takes many minutes


class Given(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    gradients: np.ndarray | None
    cheap: list[tuple[np.ndarray, np.ndarray]]


Peer = Callable[[Given, np.ndarray], np.ndarray]


def gaussian_process(given: Given, at: np.ndarray) -> np.ndarray:
    kernel = ConstantKernel() * Matern(np.ones(at.shape[1]), (0.05, 1e3), nu=2.5) + WhiteKernel(1e-3, (1e-9, 1))
    return GaussianProcessRegressor(kernel, n_restarts_optimizer=2, random_state=0).fit(given.x, given.y).predict(at)


def cubic_rbf(given: Given, at: np.ndarray) -> np.ndarray:
    return RBFInterpolator(given.x, given.y, kernel="cubic", smoothing=1e-10)(at)


def boosted_trees(given: Given, at: np.ndarray) -> np.ndarray:
    trees = HistGradientBoostingRegressor(max_iter=500, min_samples_leaf=5, early_stopping=False)
    return trees.fit(given.x, given.y).predict(at)


def smt(name: str, given: Given, at: np.ndarray, **options: Any) -> np.ndarray:
    from smt import applications, surrogate_models  # it is optional

    model = getattr(applications if name == "MFK" else surrogate_models, name)(print_global=False, **options)
    for level, (x, y) in enumerate(given.cheap if name == "MFK" else []):
        x, first = np.unique(x, axis=0, return_index=True)
        model.set_training_values(x, y[first], name=level)
    model.set_training_values(given.x, given.y)
    if name == "GENN" and given.gradients is not None:
        for column, slopes in enumerate(given.gradients.T):
            model.set_training_derivatives(given.x, slopes[:, None], column)
    with contextlib.redirect_stdout(io.StringIO()):
        model.train()
    return model.predict_values(at).ravel()


def peers_for(table: Table, with_smt: bool) -> dict[str, Peer]:
    rows, features = table.x.shape
    peers: dict[str, Peer] = {"boosted trees": boosted_trees}
    if features < rows <= MOST_RBF_ROWS:
        peers["cubic RBF"] = cubic_rbf
    if rows <= MOST_GP_ROWS:
        peers["scikit-learn GP"] = gaussian_process
    if not with_smt or not find_spec("smt"):
        return peers
    if rows * features <= MOST_KRIGING_ENTRIES:
        peers["SMT KRG"] = partial(smt, "KRG")
    if table.gradients is not None:
        training: dict[str, Any] = {"alpha": 0.05, "num_iterations": 2000, "lambd": 0.01, "seed": 0}
        peers["SMT GENN"] = partial(smt, "GENN", hidden_layer_sizes=[24, 24], **training)
    if table.cheap:
        peers["SMT MFK"] = partial(smt, "MFK", theta0=np.ones(features))
        peers["SMT MFK with noise"] = partial(smt, "MFK", theta0=np.ones(features), eval_noise=True)
    return peers


def predict_with(peer: Peer, table: Table, at: np.ndarray) -> np.ndarray:
    """Every output in its own units; NaN if the peer cannot solve its equations."""
    inputs, columns = StandardScaler().fit(table.x), []
    for n, name in enumerate(table.outputs):
        mean, spread = table.y[:, n].mean(), table.y[:, n].std() or 1
        gradients = None if table.gradients is None else table.gradients[:, n] * inputs.scale_ / spread
        levels = [
            (inputs.transform(encode(frame, table.inputs, table.categories)), (frame[name].to_numpy() - mean) / spread)
            for frame in (*table.cheap, table.frame)
        ]
        try:
            with warnings.catch_warnings(action="ignore"):
                columns.append(mean + spread * peer(Given(*levels[-1], gradients, levels[:-1]), inputs.transform(at)))
        except np.linalg.LinAlgError:
            columns.append(np.full(len(at), np.nan))
    return np.column_stack(columns)
