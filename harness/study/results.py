"""A run's fits as results: one row a fit, one row a point of a loss curve, and the summary."""

import math
from collections import Counter
from typing import TYPE_CHECKING, Any

import pandas as pd

from harness.evaluation.metrics import metric_names
from harness.study import provenance
from harness.study.folder import Study
from harness.study.plan import Fit, Plan
from harness.study.records import FitRecord
from harness.study.search import Candidate
from harness.study.searching import SearchPhase
from harness.study.store import FORMAT

if TYPE_CHECKING:
    from harness.study.winner import Winner


def conclude(search: SearchPhase, winner: "Winner | None", refit_failures: list[str], importances: bool) -> Study:
    plan, records = search.plan, search.ledger.ended
    results = _results(plan, search.candidates, records)
    counts = Counter(results["status"])
    summary = {
        "format": FORMAT,
        "study": plan.spec.name,
        "winner": winner.summary if winner else None,
        "fits": {status: counts[status] for status in ("ok", "diverged", "pruned", "failed")},
        "refit_failures": refit_failures,
        "seeds": plan.seeds,
        "data_hash": plan.data_hash,
        "format1_folds": plan.format1_folds,
        "notes": plan.notes + _search_notes(search),
        "importances": {
            model.space.name: shares for model in search.searches if importances and (shares := model.importances())
        },
        "last_training": search.ledger.store.note("last training", {"hardware": provenance.hardware()}),
        "versions": provenance.merged(record.versions for record in records.values()),
    }
    predictions = winner.predictions if winner else pd.DataFrame({"row": []})
    return Study(plan.spec, summary, results, _curves(search.candidates, records), predictions)


def _search_notes(search: SearchPhase) -> list[str]:
    notes = [f"Some proposals could not be trained, such as {m.refusal}" for m in search.searches if m.refusal]
    if unreached := [model.space.name for model in search.searches if not model.candidates and not model.refusal]:
        notes.append(f"{', '.join(unreached)} got no turn in the time given.")
    if search.stalled:
        notes.append("The search ended early, since on so few rows its last trials had gained nothing beyond chance.")
    return notes


def _results(plan: Plan, candidates: list[Candidate], records: dict[str, FitRecord]) -> pd.DataFrame:
    rows = [_row(plan, candidate, fit, records[fit.id]) for candidate in candidates for fit in candidate.fits]
    frame = pd.DataFrame([{**names, **settings, **figures} for names, settings, figures in rows])
    # Settings first, then figures, whichever family brought each; and every metric, even if no fit got so far.
    metrics = [f"{prefix}_{name}" for prefix in ("val", "test") for name in metric_names(plan.datasets[plan.reference])]
    parts = [[key for row in rows for key in row[part]] for part in range(3)]
    return frame.reindex(columns=list(dict.fromkeys([*parts[0], *parts[1], "parameters", *metrics, *parts[2]])))


def _row(plan: Plan, candidate: Candidate, fit: Fit, record: FitRecord) -> tuple[dict[str, Any], ...]:
    config, dataset = fit.config, plan.datasets[fit.config.condition]
    names = {
        "config": config.name,
        "model": config.model,
        "family": config.family,
        "seed": fit.seed,
        "status": record.status.in_results,
        "label": config.label,
        "condition": config.condition,
        **dataset.condition.model_dump(exclude={"split", "train"}),
        "split": dataset.split.description,
    }
    figures = {
        "parameters": math.nan if record.parameters is None else record.parameters,
        **record.figures,
        "seconds": record.seconds,
        "cause": record.cause,
        "trial": candidate.number,
        "fit": fit.id,
    }
    return names, config.settings.in_effect(), figures


def _curves(candidates: list[Candidate], records: dict[str, FitRecord]) -> pd.DataFrame:
    points = [(fit.id, *point) for one in candidates for fit in one.fits for point in records[fit.id].curve]
    frame = pd.DataFrame(points, columns=["fit", "step", "L_f", "L_c", "val_mse"])
    return frame.astype({"step": "int64", "L_f": "float32", "L_c": "float32", "val_mse": "float32"})
