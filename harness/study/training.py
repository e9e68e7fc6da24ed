"""What a worker does with an order: train it slice by slice, score its fits, and say how far it is."""

import os
import time
import traceback
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from harness.data.dataset import Dataset
from harness.evaluation.metrics import score
from harness.study.orders import Failure, Order, Reply, StepTimes
from harness.study.plan import Fit
from harness.study.provenance import versions
from harness.study.records import Entry, FitRecord, Status
from harness.study.store import TEST, VALIDATION, pack_arrays, unpack_arrays
from trainables.errors import UserError
from trainables.model import fit_alone
from trainables.side_by_side import SideBySide, seconds_a_step
from trainables.task import Outcome, Task

SLICE_SECONDS, CHECKPOINT_SECONDS = 2.0, 30.0


def replies(order: Order, dataset: Dataset, device: str, place: dict[str, Any]) -> Iterator[Reply]:
    """`place` says where this worker runs, and goes into each record."""
    try:
        yield from _Training(order, dataset, device, place).run()
    except UserError as error:
        yield Reply(failure=Failure(str(error), hopeless=True))
    except Exception as error:
        origin = traceback.extract_tb(error.__traceback__)[-1]
        cause = f"{type(error).__name__}: {error} ({os.path.basename(origin.filename)}, line {origin.lineno})"
        out_of_memory = isinstance(error, torch.OutOfMemoryError | MemoryError)
        # After most errors of CUDA, its context refuses all further work.
        poisoned = not out_of_memory and (device != "cpu" or "CUDA" in cause)
        yield Reply(failure=Failure(cause, out_of_memory=out_of_memory, poisoned=poisoned))


class _Training:
    def __init__(self, order: Order, dataset: Dataset, device: str, place: dict[str, Any]) -> None:
        self.order, self.dataset, self.device, self.place = order, dataset, device, place
        self.since = time.time()  # a record counts the seconds since the reply before it
        refit, seeds = order.fits[0].refit, {fit.seed for fit in order.fits}
        self.folds = {seed: dataset.everything() if refit else dataset.fold(seed) for seed in seeds}

    def run(self) -> Iterator[Reply]:
        fits = self.order.fits
        if self.order.timing:
            tasks: list[Task] = list(map(self._task, fits))
            yield Reply(step_times=StepTimes(seconds_a_step(tasks, self.device), seconds_a_step(tasks[:1], "cpu")))
        elif fits[0].config.settings.packed:
            yield from self._train_packs()
        else:
            for number, fit in enumerate(fits, 1):
                entry = self._scored(fit, fit_alone(self._task(fit)), share=1)
                yield Reply(number / len(fits), [entry], last=number == len(fits))
                self.since = time.time()

    def _task(self, fit: Fit) -> Task:
        fold = self.folds[fit.seed]
        return Task(fit.config.settings, fit.seed, fold.train, fold.validation, fold.span, self.dataset.cheap)

    def _train_packs(self) -> Iterator[Reply]:
        order, share = self.order, 1 / len(self.order.fits)
        checkpoints = [unpack_arrays(packed) for packed in order.checkpoints]
        packs = SideBySide(list(map(self._task, order.fits)), self.device, order.start, order.stop, checkpoints)
        stride, saved = SLICE_SECONDS / 4 / sum(fit.cost for fit in order.fits), time.monotonic()
        while True:
            before, clock = packs.progress, time.monotonic()
            packs.train(before + stride)
            if packs.progress >= 1:
                break
            stride = (packs.progress - before) * min(8.0, SLICE_SECONDS / (time.monotonic() - clock + 1e-6))
            due = time.monotonic() - saved > CHECKPOINT_SECONDS
            yield Reply(packs.progress, checkpoints=self._checkpoints(packs, share) if due else [], last=False)
            saved = time.monotonic() if due else saved
        if order.stop:
            yield Reply(checkpoints=self._checkpoints(packs, share))
            return
        outcomes = [packs.outcome(index) for index in range(len(order.fits))]
        del packs
        yield Reply(finished=[self._scored(*pair, share) for pair in zip(order.fits, outcomes, strict=True)])

    def _checkpoints(self, packs: SideBySide, share: float) -> list[Entry]:
        entries = []
        for index, fit in enumerate(self.order.fits):
            record, _ = self._validated(fit, packs.outcome(index), share)
            step, state = packs.checkpoint(index)
            entries.append(Entry(fit.id, replace(record, step=step), pack_arrays(state)))
        self.since = time.time()
        return entries

    def _validated(self, fit: Fit, outcome: Outcome, share: float) -> tuple[FitRecord, np.ndarray]:
        fold = self.folds[fit.seed]
        predicted = outcome.predict(fold.validation.x)
        record = FitRecord(
            Status.DIVERGED if outcome.diverged or not np.isfinite(predicted).all() else Status.OK,
            started=self.since,
            ended=time.time(),
            seconds=(time.time() - self.since) * share,
            parameters=int(outcome.parameters),
            figures=score("val", predicted, fold.validation, fold.span, self.dataset),
            curve=outcome.curve.tolist(),
            place=self.place | {"device": self.device, "pack": len(self.order.fits)},
            versions=versions(fit.config.settings.code),
        )
        return record, predicted

    def _scored(self, fit: Fit, outcome: Outcome, share: float) -> Entry:
        record, predicted = self._validated(fit, outcome, share)
        figures, predictions, span = dict(record.figures), {VALIDATION: predicted}, self.folds[fit.seed].span
        if not fit.refit:
            predictions[TEST] = outcome.predict(self.dataset.test.x)
            figures |= score("test", predictions[TEST], self.dataset.test, span, self.dataset)
            for prefix, rows in self.dataset.extra.items():
                figures |= score(prefix, outcome.predict(rows.x), rows, span, self.dataset)
        weights = outcome.arrays if fit.config.settings.savable else {}
        return Entry(fit.id, replace(record, figures=figures | outcome.figures), pack_arrays(weights | predictions))
