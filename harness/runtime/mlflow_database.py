"""Reaching MLflow: the database in `out`, which may have been copied or moved, or the user's own server."""

import os
import sqlite3
import time
from contextlib import closing
from pathlib import Path

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

from harness.runtime.mlflow_messages import Opening

_DATABASE, _ARTIFACTS = "mlflow.db", "mlflow.artifacts"
_PLACES = {  # where MLflow keeps absolute paths
    "experiments": ["artifact_location"],
    "runs": ["artifact_uri"],
    "logged_models": ["artifact_location"],
    "model_versions": ["source", "storage_location"],
}


def connect(opening: Opening) -> tuple[MlflowClient, str]:
    """A client, and the id of the study's experiment."""
    out, uri = opening.out, opening.uri
    with FileLock(out / ".mlflow.lock"):  # studies that share `out` must not both create the database
        if uri is None:
            os.chdir(out)  # a path in a URI would need escapes, which MLflow and SQLAlchemy read differently
            _follow_folder(out) if (out / _DATABASE).exists() else _create_database(out)
        client = MlflowClient(uri or f"sqlite:///{_DATABASE}")
        if found := client.get_experiment_by_name(opening.experiment):
            if found.lifecycle_stage != "active":
                client.restore_experiment(found.experiment_id)
            return client, found.experiment_id
        location = None if uri and uri.startswith("http") else (out / _ARTIFACTS / opening.experiment).as_uri()
        kind = {"mlflow.experimentKind": "custom_model_development"}
        return client, client.create_experiment(opening.experiment, location, kind)


def _create_database(out: Path) -> None:
    """Under another name first: a kill in the middle of MLflow's migrations would leave it unusable."""
    for left in out.glob(".mlflow-*"):
        left.unlink()
    partial = f".mlflow-{os.getpid()}-{time.time_ns()}.db"
    SqlAlchemyStore(f"sqlite:///{partial}", (out / _ARTIFACTS).as_uri()).engine.dispose()
    (out / partial).replace(out / _DATABASE)


def _follow_folder(out: Path) -> None:
    """Point the paths in the database at the artifacts beside it, and no longer at those of a folder that it was in."""
    here = f"{(out / _ARTIFACTS).as_uri()}/"
    with closing(sqlite3.connect(out / _DATABASE, timeout=60)) as db, db:
        locations = [location or "" for (location,) in db.execute("select artifact_location from experiments")]
        roots = {"".join(location.rpartition(f"/{_ARTIFACTS}/")[:2]) for location in locations} - {"", here}
        for table, columns in _PLACES.items():
            present = {row[1] for row in db.execute(f"pragma table_info({table})")}
            for column in present.intersection(columns):
                moved = f"?2 || substr({column}, length(?1) + 1)"
                change = f"update {table} set {column} = {moved} where instr({column}, ?1) = 1"
                db.executemany(change, [(root, here) for root in roots])


def explained(error: Exception, opening: Opening) -> str:
    """What went wrong, and what mends it."""
    text = str(error).strip()
    cause, where = text.partition("\n")[0][:300].rstrip("."), opening.uri or opening.out / _DATABASE
    anew = "move it away, and the same command writes this study's runs anew"
    if ("schema" in text.lower() and "version" in text) or "Can't locate revision" in text:
        upgrade = f"mlflow db upgrade {opening.uri or f'sqlite:///{where}'}"
        fix = f"If that is older, run `{upgrade}`; else upgrade MLflow, or {anew}"
        return f"{where} is from another version of MLflow. {fix}"
    if any(sign in text for sign in ("not a database", "malformed", "no such table", "no such column")):
        return f"{where} is damaged ({cause}). Restore it from a backup, or {anew}"
    if any(sign in text for sign in ("code 401", "code 403", "UNAUTHENTICATED", "PERMISSION_DENIED")):
        return f"{cause}. Correct the credentials in tracking.uri, and run the same command"
    if any(
        sign in text for sign in ("Connection", "connect", "timeout", "timed out", "code 5", "Max retries", "locked")
    ):
        return f"{cause}. The same command delivers them later, once {where} answers"
    return f"{cause}. Check {'tracking.uri' if opening.uri else f'{where} and its disk'}, then run the same command"
