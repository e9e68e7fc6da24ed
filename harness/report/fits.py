"""A study's saved fits: their rows of results, their models, and their losses on each held-out case."""

from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from harness.data.dataset import Dataset
from harness.evaluation.comparisons import Losses
from harness.study.evidence import Evidence
from trainables.families import family
from trainables.task import Rows

if TYPE_CHECKING:
    from trainables.model import Model

ENOUGH_TEST_CASES = 500  # with fewer, comparisons also count the out-of-fold cases
_MOST_TEST_CASES = 2000  # more are pooled into this many, which changes no error and hardly any interval


def sums_over_cases(metric: str) -> bool:
    """Whether every case adds its share to the metric, so that their noise can be counted."""
    return not metric.endswith(("max_error", "tail_bias"))


def cluster_outputs(model: Any, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of a saved multi-task fit: each cluster's scaled f [k, rows, outputs], and its gate c [k, rows]."""
    import torch

    core = model.core
    with torch.inference_mode():
        f, c = core.network.clusters(core.nets(), core.encode(model.inputs(torch.tensor(x))))
    return f[0].numpy(), c[0, :, :, 0].numpy()


class SavedFits:
    def __init__(self, evidence: Evidence, results: pd.DataFrame) -> None:
        self._store, self._datasets, self._spec = evidence.store, evidence.datasets, evidence.study.spec
        self._seeds = evidence.study.summary["seeds"]
        self._results, self._places = results, results.groupby(["label", "condition"], sort=False).indices
        self._stopped_early = "keep" in results and bool((results["keep"] == "best").any())
        self.losses, self.weights = cache(self._losses), cache(self._weights)
        self._fold, self._scoring = cache(self._read_fold), cache(self._read_scoring)

    def of(self, label: str, condition: str) -> pd.DataFrame:
        """A configuration's rows of the results."""
        return self._results.iloc[self._places[label, condition]]

    def model(self, fit: Any) -> "Model | None":
        """From a row of the results. None if its family saves no weights."""
        from trainables.model import Model  # most reports need no torch

        schema = family(fit["family"])
        given = {key: fit[key] for key in schema.model_fields if key in fit and np.all(pd.notna(fit[key]))}
        settings = schema(**given)
        return Model(settings, self._store.model_arrays(fit["fit"])) if settings.savable else None

    def counts_out_of_fold(self, condition: str, metric: str) -> bool:
        """Whether few test cases fall under the metric, and the out-of-fold cases are a fair sample of their kind."""
        dataset = self._datasets[condition]
        split = dataset.condition.split or self._spec.split
        alike = metric.startswith("test_") and split.kind not in ("interpolate", "extrapolate") and not split.values
        fair = dataset.condition.keep_tail == 1 and not self._stopped_early
        return alike and fair and int((self.weights(condition, metric).test[0] > 0).sum()) < ENOUGH_TEST_CASES

    def _weights(self, condition: str, metric: str) -> Losses:
        """The losses of a model whose error is 1 on every test row."""
        scoring = self._scoring(condition, metric, False)
        weights = np.bincount(scoring.cases[scoring.test], scoring.weights[scoring.test].sum(1))
        return Losses(np.ones(self._seeds), np.tile(weights, (self._seeds, 1)), np.zeros((self._seeds, 0)))

    def _losses(self, label: str, condition: str, metric: str, out_of_fold: bool) -> Losses:
        """`test` is NaN for a fit that kept neither its test predictions nor its weights."""
        scoring = self._scoring(condition, metric, out_of_fold)
        by_seed = np.full(self._seeds, np.nan)
        test = np.full((self._seeds, scoring.test_cases), np.nan)
        others = np.full((self._seeds, scoring.other_cases if out_of_fold else 0), np.nan)
        for fit in self.of(label, condition).to_dict("records"):
            if fit["status"] != "ok":
                continue
            seed = fit["seed"]
            validation_rows, span = self._fold(condition, seed)
            by_seed[seed] = fit[metric] ** scoring.power_of_metric
            predicted = self._store.test_predictions(fit["fit"]) if metric.startswith("test_") else None
            if predicted is None and (model := self.model(fit)):
                predicted = model.predict(scoring.rows.x[scoring.test])
            if predicted is not None:
                test[seed] = scoring.by_case(predicted, scoring.test, span, scoring.test_cases)
            if out_of_fold:
                predicted = self._store.validation_predictions(fit["fit"])
                others[seed] = scoring.by_case(predicted, validation_rows, span, scoring.other_cases)
        return Losses(by_seed, test, others)

    def _read_fold(self, condition: str, seed: int) -> tuple[np.ndarray, np.ndarray]:
        fold = self._datasets[condition].fold(seed)
        return fold.validation_rows, fold.span

    def _read_scoring(self, condition: str, metric: str, out_of_fold: bool) -> "_Scoring":
        return _Scoring(self._datasets[condition], metric, out_of_fold)


class _Scoring:
    """A metric, such as `test_tail_mse` or `fresh_mae:u`, as a weighted sum over rows and outputs."""

    def __init__(self, dataset: Dataset, metric: str, out_of_fold: bool) -> None:
        prefix, _, name = metric.partition("_")
        if prefix == "test":
            self.rows, is_test, cases = dataset.rows, dataset.split.test, dataset.split.cases
        else:
            self.rows = dataset.extra[prefix]
            is_test, cases = np.ones(len(self.rows), bool), np.arange(len(self.rows))
        self.test, self._case_rows = np.flatnonzero(is_test), np.bincount(cases)[cases]
        self._table_cases = cases
        self.cases = np.empty(len(cases), int)  # numbered from 0 among the test rows, and again among the others
        self.cases[is_test] = pd.factorize(cases[is_test])[0] % _MOST_TEST_CASES
        self.cases[~is_test] = pd.factorize(cases[~is_test])[0]
        self.test_cases, self.other_cases = (self.cases[part].max(initial=-1) + 1 for part in (is_test, ~is_test))

        kind, _, output = name.partition(":")
        self.physical, self.power = bool(output), 2 if kind.endswith("mse") else 1
        self.power_of_metric = 2 if kind == "rmse" else 1
        counted = _counted(kind, output, self.rows, dataset) & (is_test | out_of_fold)[:, None]
        counts = counted.sum(0)
        self.weights = counted / np.maximum(counts, 1) / max(np.count_nonzero(counts), 1)

    def by_case(self, predicted: np.ndarray, rows: np.ndarray, span: np.ndarray, cases: int) -> np.ndarray:
        """[cases], NaN for a case that has none of these rows."""
        errors = np.abs(predicted - self.rows.y[rows]) / (1 if self.physical else span)
        losses, given = (errors.clip(max=1e100) ** self.power * self.weights[rows]).sum(1), self._table_cases[rows]
        # A sample of a large field's points stands for all of them.
        sums = np.bincount(self.cases[rows], losses * self._case_rows[rows] / np.bincount(given)[given], cases)
        return np.where(np.bincount(self.cases[rows], minlength=cases) > 0, sums, np.nan)


def _counted(kind: str, output: str, rows: Rows, dataset: Dataset) -> np.ndarray:
    """bool [rows, outputs]: the values that a metric averages over."""
    if output:
        return np.broadcast_to(np.array(rows.outputs) == output, rows.y.shape)
    if kind.startswith("band"):
        return (rows.y[:, None] > dataset.bands).sum(1) == int(kind[len("band")]) - 1
    if kind.startswith("marked"):
        return rows.y > dataset.marked_above
    return {"tail": rows.tail, "bulk": ~rows.tail}.get(kind.partition("_")[0], np.ones_like(rows.tail))
