"""What a worker does with a pack: train it slice by slice, score its fits, and say how far it is."""

import os
import time
import traceback
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from harness.data.dataset import Dataset, Fold
from harness.evaluation.metrics import score
from harness.study.plan import Fit
from harness.study.store import TEST, VALIDATION, Record, pack_arrays, unpack_arrays
from trainables.errors import UserError
from trainables.model import Model, fit_estimator
from trainables.pack import Pack
from trainables.settings import NetworkSettings
from trainables.task import Outcome, Task

SLICE_SECONDS, CHECKPOINT_SECONDS = 2.0, 30.0
Entry = tuple[str, Record, bytes]


@dataclass
class Order:
    """One pack."""

    fits: list[Fit]
    start: int = 0
    stop: int | None = None  # a step at which to pause for the pruner's verdict
    checkpoints: list[bytes] = field(default_factory=list)


@dataclass
class Reply:
    progress: float = 1.0  # of this order
    finished: list[Entry] = field(default_factory=list)
    checkpoints: list[Entry] = field(default_factory=list)
    last: bool = True
    error: str | None = None
    hopeless: bool = False  # the error would only come again


def replies(order: Order, dataset: Dataset, device: str, place: dict[str, Any]) -> Iterator[Reply]:
    """`place` says where this worker runs, and goes into each record."""
    try:
        yield from _Work(order, dataset, device, place).run()
    except Exception as error:
        origin = traceback.extract_tb(error.__traceback__)[-1]
        cause = f"{type(error).__name__}: {error} ({os.path.basename(origin.filename)}, line {origin.lineno})"
        hopeless = isinstance(error, UserError)
        yield Reply(error=str(error) if hopeless else cause, hopeless=hopeless)


class _Work:
    def __init__(self, order: Order, dataset: Dataset, device: str, place: dict[str, Any]) -> None:
        self.order, self.dataset, self.device, self.place = order, dataset, device, place
        self.started = time.time()
        refit = order.fits[0].refit
        seeds = {fit.seed for fit in order.fits}
        self.folds = {seed: dataset.everything() if refit else dataset.fold(seed) for seed in seeds}

    def task(self, fit: Fit) -> Task:
        fold = self.folds[fit.seed]
        return Task(fit.config.settings, fit.seed, fold.train, fold.validation, fold.span, self.dataset.cheap)

    def run(self) -> Iterator[Reply]:
        if isinstance(self.order.fits[0].config.settings, NetworkSettings):
            yield from self._train_pack()
            return
        for number, fit in enumerate(self.order.fits, 1):
            outcome = fit_estimator(self.task(fit))
            entry = self._scored(fit, outcome, {}, share=1)
            yield Reply(number / len(self.order.fits), [entry], last=number == len(self.order.fits))
            self.started = time.time()

    def _train_pack(self) -> Iterator[Reply]:
        order = self.order
        pack = Pack([self.task(fit) for fit in order.fits], self.device)
        if order.checkpoints:
            pack.restore(order.start, [unpack_arrays(packed) for packed in order.checkpoints])
        stop, saved = order.stop or pack.steps, time.monotonic()
        stride = pack.steps * SLICE_SECONDS / 4 / sum(fit.config.cost for fit in order.fits)
        while True:
            before, clock = pack.step, time.monotonic()
            pack.train(min(stop, before + max(1, int(stride))))
            if pack.step >= stop:
                break
            stride = (pack.step - before) * min(8.0, SLICE_SECONDS / (time.monotonic() - clock + 1e-6))
            reply = Reply((pack.step - order.start) / (stop - order.start), last=False)
            if time.monotonic() - saved > CHECKPOINT_SECONDS:
                reply.checkpoints, saved = self._checkpoints(pack), time.monotonic()
            yield reply
        if stop < pack.steps:
            yield Reply(checkpoints=self._checkpoints(pack))
            return
        outcomes = [pack.outcome(index) for index in range(len(order.fits))]
        extras = [pack.diagnose(index, outcome) for index, outcome in enumerate(outcomes)]
        del pack
        share = 1 / len(order.fits)
        yield Reply(finished=[self._scored(*each, share) for each in zip(order.fits, outcomes, extras, strict=True)])

    def _checkpoints(self, pack: Pack) -> list[Entry]:
        entries = []
        for index, fit in enumerate(self.order.fits):
            record, _ = self._validated(fit, pack.outcome(index), 1 / len(self.order.fits))
            entries.append((fit.id, record | {"step": pack.step}, pack_arrays(pack.checkpoint(index))))
        self.started = time.time()  # a record counts the seconds since the one before it
        return entries

    def _validated(self, fit: Fit, outcome: Outcome, share: float) -> tuple[Record, tuple[Model, np.ndarray]]:
        fold: Fold = self.folds[fit.seed]
        model = Model(fit.config.settings, outcome.arrays)
        predicted = model.predict(fold.validation.x)
        diverged = outcome.diverged or not np.isfinite(predicted).all()
        record = {
            "status": "diverged" if diverged else "ok",
            "parameters": outcome.parameters,
            "figures": score("val", predicted, fold.validation, fold.span, self.dataset),
            "curve": outcome.curve.tolist(),
            "started": self.started,
            "ended": time.time(),
            "seconds": (time.time() - self.started) * share,
            "place": self.place | {"device": self.device, "pack": len(self.order.fits)},
        }
        return record, (model, predicted)

    def _scored(self, fit: Fit, outcome: Outcome, extras: dict[str, float], share: float) -> Entry:
        record, (model, predicted) = self._validated(fit, outcome, share)
        predictions = {VALIDATION: predicted}
        if not fit.refit:
            predictions[TEST], span = model.predict(self.dataset.test.x), self.folds[fit.seed].span
            extras = extras | score("test", predictions[TEST], self.dataset.test, span, self.dataset)
            for prefix, rows in self.dataset.extra.items():
                extras = extras | score(prefix, model.predict(rows.x), rows, span, self.dataset)
        record["figures"] |= extras
        kept = outcome.arrays if fit.config.settings.savable else {}
        return fit.id, record, pack_arrays(kept | predictions)


def claim_device(gpu_share: float) -> str:
    """The device to train on. Packs that share a GPU are each held to their share of its memory."""
    torch.set_num_threads(1)
    if not gpu_share or not torch.cuda.is_available():
        return "cpu"
    torch.backends.cuda.matmul.allow_tf32 = False  # good fits have errors far below what TF32 resolves
    torch.cuda.set_per_process_memory_fraction(0.9 * gpu_share)  # the rest is for each process's CUDA context
    return "cuda"


def memory_for_packs(device: str, gpu_share: float) -> float:
    """The bytes that a pack may take."""
    return 0.9 * gpu_share * torch.cuda.get_device_properties(0).total_memory if device == "cuda" else 1.5e9
