"""The save phase: a run's results take the documented paths, and those that they replace are kept."""

import json
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

from harness.study.evidence import Evidence
from harness.study.folder import FILES, MODEL, Study, staged
from harness.study.growth import rounds
from harness.study.plan import Plan
from trainables.hashing import digest

EARLIER = "earlier"


def last_summary(folder: Path) -> dict[str, Any] | None:
    with suppress(OSError, ValueError):
        return json.loads((folder / "summary.json").read_bytes())
    return None


def save(
    evidence: Evidence, plan: Plan, folder: Path, command: str, write_report: Callable[[Evidence, Path], None]
) -> Study:
    """The summary's `replaced` says where the earlier results went, if they differed."""
    from harness.surrogate import load  # torch would slow down the start of a run

    last = last_summary(folder)
    previous = rounds(plan, evidence.store, last, lambda: load(folder / MODEL)) if last else []
    summary = evidence.study.summary | {"command": command, "previous": previous}
    study = replace(evidence.study, summary=summary, folder=folder)
    with staged(folder) as staging:
        if evidence.model:  # a trial run, so that a model that cannot be written replaces nothing
            evidence.model.save(staging / MODEL)
        summary["outcome"] = _outcome(study, staging / MODEL)
        differs = (folder / MODEL).exists() or last is not None
        differs &= (last or {}).get("outcome") != summary["outcome"]
        place = _free_place(folder) if differs else None
        summary["replaced"] = place and place.relative_to(folder).as_posix()
        study.write(staging)
        write_report(replace(evidence, study=study), staging)
        if place:
            _copy_results(folder, staging / EARLIER)
            place.parent.mkdir(exist_ok=True)
            (staging / EARLIER).rename(place)
        if evidence.model:
            evidence.model.save(folder / MODEL)
        else:  # the earlier model must not pass for this run's
            shutil.rmtree(folder / MODEL, ignore_errors=True)
    return study


def _outcome(study: Study, model: Path) -> str:
    """Equal for two runs only if they have the same fits and the same model."""
    manifest = (model / "model.json").read_text("utf-8") if model.exists() else None
    return digest(sorted(study.results["fit"] + study.results["status"]), manifest)


def _free_place(folder: Path) -> Path:
    """Named by when the results were made."""
    made = next(path for path in (folder / "summary.json", folder / MODEL) if path.exists()).stat().st_mtime
    name = time.strftime("%Y-%m-%d_%H%M%S", time.localtime(made))
    places = (folder / EARLIER / (f"{name}_{number}" if number > 1 else name) for number in count(1))
    return next(place for place in places if not place.exists())


def _copy_results(folder: Path, to: Path) -> None:
    to.mkdir()
    for name in (*FILES, MODEL):
        if (folder / name).exists():
            (shutil.copytree if (folder / name).is_dir() else shutil.copy2)(folder / name, to / name)
