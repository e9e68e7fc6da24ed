"""Opening a finished study's folder."""

from pathlib import Path

from harness.data.format1 import format1_default_folds
from harness.data.study_data import make_datasets
from harness.study.evidence import Evidence
from harness.study.folder import Study
from harness.study.store import Store
from harness.surrogate import load


def open_evidence(folder: Path, store: Store) -> Evidence:
    study = Study.open(folder)
    table = store.table(study.summary["data_hash"])
    model = load(folder / "model") if study.summary["winner"] and (folder / "model").exists() else None
    is_format1 = study.summary["format"] == 1
    folds = format1_default_folds(table, study.spec) if is_format1 else study.summary["format1_folds"]
    return Evidence(study, table, make_datasets(table, study.spec, folds), store, model)
