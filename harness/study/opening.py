"""Opening a finished study's folder."""

from pathlib import Path

from harness.data.study_data import make_datasets
from harness.study.evidence import Evidence
from harness.study.folder import Study
from harness.study.store import Store
from harness.surrogate import load


def open_evidence(folder: Path, store: Store) -> Evidence:
    study = Study.open(folder)
    table = store.table(study.summary["data_hash"])
    model = load(folder / "model") if study.summary["winner"] and (folder / "model").exists() else None
    return Evidence(study, table, make_datasets(table, study.spec), store, model)
