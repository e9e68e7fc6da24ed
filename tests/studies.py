"""Small studies, and a way to run them in this process: everything is real but Ray and MLflow."""

import time
from contextlib import nullcontext
from unittest import mock

import numpy as np
import pandas as pd
import yaml

from harness.data.study_data import load_study_table
from harness.keywords import dotted, take_frames
from harness.runtime import driver
from harness.study import provenance
from harness.study.budget import Timing
from harness.study.orders import Capacity, Worker
from harness.study.plan import Plan
from harness.study.training import replies
from search_spaces.loading import load_study
from search_spaces.parsing import parse_words


def wing(rows=240, seed=0):
    rng = np.random.default_rng(seed)
    alpha, mach = rng.uniform(-4, 12, rows), rng.choice(np.linspace(0.1, 0.8, 8).round(1), rows)
    lift = 0.11 * alpha / np.sqrt(1 - mach**2)
    return pd.DataFrame({"alpha": alpha, "Mach": mach, "CL": lift, "CD": 0.01 + 0.05 * lift**2})


def write_study(folder, frame=None, **keys):
    folder.mkdir(exist_ok=True, parents=True)
    frame = wing() if frame is None else frame
    frame.to_csv(folder / "wing.csv", index=False)
    spec = {
        "name": "wing",
        "data": {"source": str(folder / "wing.csv"), "inputs": list(frame)[:2], "outputs": list(frame)[2:]},
        "seeds": 2,
        "train": {"steps": 120, "lr": 0.01, "widths": "2*8"},
        "models": {"MTL": {"family": "clusternet", "k": [2, 3]}, "FCN": {"family": "fcn"}},
        "out": str(folder / "runs"),
    }
    (folder / "study.yaml").write_text(yaml.safe_dump(spec | keys, sort_keys=False))
    return str(folder / "study.yaml")


class InlineExecutor:
    """One worker, in this very thread. `meddle(order, reply)` may replace a reply."""

    def __init__(self, plan, orders, meddle):
        self.plan, self.orders, self.meddle, self.replies = plan, orders, meddle, None

    def capacity(self):
        return Capacity(cores=1)

    def devices(self):
        return "1 core"

    def idle_workers(self):
        return [] if self.replies else [Worker("worker")]

    def send(self, worker, order):
        self.orders.append(order)
        self.replies = replies(order, self.plan.datasets[order.condition], "cpu", {})

    def receive(self):
        if not self.replies:
            return []
        reply = next(self.replies)
        reply = (self.meddle and self.meddle(self.orders[-1], reply)) or reply
        self.replies = None if reply.last else self.replies
        return [(Worker("worker"), reply)]

    def cancel(self, worker):
        self.replies = None

    def close(self):
        pass


def run_here(study, *words, orders=None, meddle=None, report=False, now=time.monotonic, observers=(), **settings):
    """`orders` collects the packs."""
    overrides, frames = take_frames(parse_words(words) | dotted(settings))
    spec = load_study(str(study), overrides)
    plan, orders = Plan(spec, load_study_table(spec, frames)), [] if orders is None else orders
    timing, command = Timing(now(), now=now), provenance.command(str(study), overrides)
    with nullcontext() if report else mock.patch.object(driver, "_write_report"):
        return driver.run_into_folder(
            plan, lambda plan: InlineExecutor(plan, orders, meddle), timing, observers, command
        )


def outcomes(results):
    """The results, without what depends on the clock."""
    return results.drop(columns=["seconds"]).sort_values(["config", "seed"]).reset_index(drop=True)
