"""The study's folder in `out`: who may write to it, and how its finished files are read and replaced."""

import json
import math
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
import yaml
from filelock import FileLock, Timeout

from harness.evaluation.ranking import ranking
from harness.study.provenance import PLACE_KEYS
from harness.study.store import FORMAT
from search_spaces.parsing import check, parse_yaml
from search_spaces.study import StudySpec
from trainables.errors import UserError

if TYPE_CHECKING:
    from harness.surrogate import Surrogate

MODEL = "model"
_STAGING = ".staging-"
_TABLES = ("results", "curves", "predictions")
# Moved into place in this order: a new summary.json means that all the rest is new too.
FILES = ("spec.yaml", *(f"{name}.parquet" for name in _TABLES), "figures", "report.md", "report.html", "summary.json")


@dataclass(frozen=True)
class Study:
    """A finished study."""

    spec: StudySpec
    summary: dict[str, Any]
    results: pd.DataFrame  # one row a fit
    curves: pd.DataFrame
    predictions: pd.DataFrame  # the winner's, for the test rows and, out of fold, for the validation rows
    folder: Path | None = None  # None until it is saved

    @property
    def succeeded(self) -> bool:
        return not self.summary["fits"]["failed"] and self.summary["winner"] is not None

    @cached_property
    def model(self) -> "Surrogate | None":
        """The winner, with the study's `leaderboard`."""
        if self.folder is None or not self.summary["winner"]:
            return None
        from harness.surrogate import load  # torch would slow down every command

        model = load(self.folder / MODEL)
        model.leaderboard = self.leaderboard
        return model

    @property
    def leaderboard(self) -> pd.DataFrame:
        """A row for each configuration under the first condition, best first. Its errors are on scaled outputs."""
        first = self.results[self.results["condition"] == self.results["condition"].iloc[0]]
        return ranking(first, self.spec.search.objective)

    @classmethod
    def open(cls, folder: Path) -> "Study":
        try:
            summary = json.loads((folder / "summary.json").read_bytes())
            if summary["format"] > FORMAT:
                raise UserError(
                    f"{folder} has format {summary['format']}, and this version reads {FORMAT}. Upgrade it."
                )
            spec = check(StudySpec, parse_yaml((folder / "spec.yaml").read_bytes(), str(folder / "spec.yaml")))
            results, curves, predictions = (pd.read_parquet(folder / f"{name}.parquet") for name in _TABLES)
            return cls(spec, summary, results, curves, predictions, folder)
        except UserError:
            raise
        except (ValueError, KeyError, OSError) as error:
            raise UserError(f"A file in {folder} is damaged or missing ({error}). Run the study again.") from None

    def write(self, to: Path) -> None:
        spec = self.spec.model_dump(mode="json", exclude_defaults=True, exclude=set(PLACE_KEYS))
        (to / "spec.yaml").write_text(yaml.safe_dump(spec, sort_keys=False, allow_unicode=True), "utf-8")
        for name in _TABLES:
            getattr(self, name).to_parquet(to / f"{name}.parquet", index=False, compression="zstd")
        (to / "summary.json").write_text(
            json.dumps(_strict(self.summary), indent=1, ensure_ascii=False) + "\n", "utf-8"
        )


def _strict(value: Any) -> Any:
    """JSON has no NaN."""
    if isinstance(value, dict):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_strict(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """The sole right to write to a study's folder. The system takes it back from a process that dies."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / ".lock", timeout=0)
        lock.acquire()
    except Timeout:
        raise UserError(
            f"Another run is using {folder}. Wait for it, or give this one its own name= or out=."
        ) from None
    except OSError as error:
        raise UserError(f"Cannot write to {folder}: {error.strerror}. Choose a writable folder with out=.") from None
    try:
        for left in folder.glob(f"{_STAGING}*"):
            shutil.rmtree(left)
        yield
    finally:
        lock.release()


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """A place to write the study's files. They replace those in `folder` only once all are whole."""
    with tempfile.TemporaryDirectory(prefix=_STAGING, dir=folder) as name:
        staging = Path(name)
        yield staging
        for file in FILES:
            if (staging / file).is_dir() and (folder / file).exists():
                (folder / file).rename(staging / f"old {file}")
            if (staging / file).exists():
                (staging / file).replace(folder / file)
