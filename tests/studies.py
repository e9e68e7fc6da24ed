"""Small studies, and a way to run them in this process: everything is real but Ray and MLflow."""

from unittest import mock

import numpy as np
import pandas as pd
import yaml

from harness.run import run_study
from harness.runtime import driver
from harness.study.orders import replies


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


def run_here(study, *words, orders=None, meddle=None, report=False, **settings):
    """`orders` collects the packs, and `meddle(scheduler, order, reply)` may replace a reply."""

    def train(run, progress):
        scheduler = run.scheduler
        while not scheduler.finished():
            if (order := scheduler.next_order("worker")) is None:
                continue
            if orders is not None:
                orders.append(order)
            for reply in replies(order, run.plan.datasets[order.fits[0].config.condition], "cpu", {}):
                scheduler.receive("worker", (meddle and meddle(scheduler, order, reply)) or reply)
                if "worker" not in scheduler.running:
                    break

    from harness.report import document

    writer = document.write_report if report else lambda *given: None
    with (
        mock.patch.object(driver._Run, "_train", train),
        mock.patch.object(driver, "Tracker"),
        mock.patch.object(document, "write_report", writer),
    ):
        return run_study(study, *words, quiet=True, **settings)


def outcomes(results):
    """The results, without what depends on the clock."""
    return results.drop(columns=["seconds"]).sort_values(["config", "seed"]).reset_index(drop=True)
