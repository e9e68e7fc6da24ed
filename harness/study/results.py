"""A finished study as tables: one row a fit, and one row a point of a loss curve."""

import math
from typing import Any

import pandas as pd

from harness.evaluation.metrics import metric_names
from harness.study.plan import Fit, Plan
from harness.study.search import Candidate
from harness.study.store import Record


def results_frame(plan: Plan, candidates: list[Candidate], records: dict[str, Record]) -> pd.DataFrame:
    rows = [_row(plan, candidate, fit, records[fit.id]) for candidate in candidates for fit in candidate.fits]
    frame = pd.DataFrame([{**names, **settings, **figures} for names, settings, figures in rows])
    # Settings first, then figures, whichever family brought each; and every metric, even if no fit got so far.
    metrics = [f"{prefix}_{name}" for prefix in ("val", "test") for name in metric_names(plan.datasets[plan.reference])]
    parts = [[key for row in rows for key in row[part]] for part in range(3)]
    return frame.reindex(columns=list(dict.fromkeys([*parts[0], *parts[1], "parameters", *metrics, *parts[2]])))


def _row(plan: Plan, candidate: Candidate, fit: Fit, record: Record) -> tuple[dict[str, Any], ...]:
    config, dataset = fit.config, plan.datasets[fit.config.condition]
    names = {
        "config": config.name,
        "model": config.model,
        "family": config.family,
        "seed": fit.seed,
        "status": record["status"],
        "label": config.label,
        "condition": config.condition,
        **dataset.condition.model_dump(exclude={"split", "train"}),
        "split": dataset.split.description,
    }
    figures = {
        "parameters": record.get("parameters", math.nan),
        **record["figures"],
        "seconds": record["seconds"],
        "cause": record.get("cause", ""),
        "trial": candidate.number,
        "fit": fit.id,
    }
    return names, config.settings.in_effect(), figures


def curves_frame(candidates: list[Candidate], records: dict[str, Record]) -> pd.DataFrame:
    points = [(fit.id, *point) for own in candidates for fit in own.fits for point in records[fit.id]["curve"]]
    frame = pd.DataFrame(points, columns=["fit", "step", "L_f", "L_c", "val_mse"])
    return frame.astype({"step": "int64", "L_f": "float32", "L_c": "float32", "val_mse": "float32"})
