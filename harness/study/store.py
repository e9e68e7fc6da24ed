"""The study's own record, `study.db`: every proposal, finished fit and checkpoint. All other files follow from it."""

import json
import sqlite3
import uuid
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from harness.data.table import Table
from harness.study.records import Entry, FitRecord
from trainables.errors import UserError
from trainables.task import Arrays

FORMAT = 2
FILE = "study.db"
VALIDATION, TEST = "validation", "test"  # beside a fit's own arrays: its predictions for those rows
_FORMAT1 = "versions of format 1"

_TABLES = """
create table notes (key text primary key, value text not null);
create table data (hash text primary key, roles text not null, parquet blob not null);
create table proposals (search text, number integer, proposal text not null, primary key (search, number));
create table fits (id text primary key, record text not null, checksum integer not null, arrays blob not null);
create table checkpoints (id text primary key, record text not null, checksum integer not null, arrays blob not null);
"""


class StoreError(UserError):
    pass


def pack_arrays(arrays: Arrays) -> bytes:
    return safetensors.numpy.save({name: np.asarray(array, order="C") for name, array in arrays.items()})


def unpack_arrays(packed: bytes) -> Arrays:
    return safetensors.numpy.load(packed)


class Store:
    """Each write is one SQLite transaction, so a kill or a full disk leaves all earlier ones whole."""

    def __init__(self, folder: Path | None = None) -> None:
        """With no folder, it lives in memory."""
        self.path = folder / FILE if folder else ":memory:"
        with self._explained():
            self._db = sqlite3.connect(self.path, timeout=60)
            if not self._db.execute("select count(*) from sqlite_master").fetchone()[0]:
                identity = f"""insert into notes values ('identity', '"{uuid.uuid4().hex}"');"""
                self._db.executescript(f"begin; {_TABLES} {identity} pragma user_version = {FORMAT}; commit;")
            self._format = self._db.execute("pragma user_version").fetchone()[0]
        if self._format > FORMAT:
            raise StoreError(
                f"{self.path} has format {self._format}, and this version reads up to {FORMAT}. Upgrade it."
            )

    def upgrade(self, versions: dict[str, str]) -> None:
        """Make a store of format 1 ready for new fits. `versions` stand for its old fits', which it did not record."""
        if self._format < FORMAT:
            with self._transaction() as db:
                db.execute("replace into notes values (?, ?)", [_FORMAT1, json.dumps(versions)])
                db.execute(f"pragma user_version = {FORMAT}")
            self._format = FORMAT

    @property
    def begun_in_format1(self) -> bool:
        return self.note(_FORMAT1) is not None

    def close(self) -> None:
        self._db.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, json.JSONDecodeError) as error:
            kind = getattr(error, "sqlite_errorname", "")
            if kind.startswith(("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN", "SQLITE_READONLY", "SQLITE_BUSY")):
                fix = "Free some disk space or make the folder writable, then run the same command"
                raise StoreError(f"Cannot write {self.path}: {error}. Finished fits are kept. {fix}.") from None
            raise self._damaged(str(error)) from None

    def _damaged(self, cause: str) -> StoreError:
        fix = (
            "Restore it from a backup, or move it away to train anew; the report and the model beside it are untouched"
        )
        return StoreError(f"{self.path} is damaged: {cause}. {fix}.")

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._explained(), self._db:
            yield self._db

    def note(self, key: str, default: Any = None) -> Any:
        with self._transaction() as db:
            row = db.execute("select value from notes where key = ?", [key]).fetchone()
            return json.loads(row[0]) if row else default

    def set_note(self, key: str, value: Any) -> None:
        with self._transaction() as db:
            db.execute("replace into notes values (?, ?)", [key, json.dumps(value)])

    def keep_table(self, data_hash: str, table: Table) -> None:
        """A copy of the rows lets the report be rebuilt after their source has changed or gone."""
        with self._transaction() as db:
            db.execute("replace into data values (?, ?, ?)", [data_hash, *table.serialised()])

    def table(self, data_hash: str) -> Table:
        with self._transaction() as db:
            row = db.execute("select roles, parquet from data where hash = ?", [data_hash]).fetchone()
            if row is None:
                raise self._damaged("it lacks the table of the last finished run")
            return Table.restored(*row)

    def proposals(self, search: str) -> list[dict[str, Any]]:
        with self._transaction() as db:
            rows = db.execute("select proposal from proposals where search = ? order by number", [search])
            return [json.loads(proposal) for (proposal,) in rows]

    def add_proposal(self, search: str, proposal: dict[str, Any]) -> None:
        with self._transaction() as db:
            number = db.execute("select count(*) from proposals where search = ?", [search]).fetchone()[0]
            db.execute("insert into proposals values (?, ?, ?)", [search, number, json.dumps(proposal)])

    def records(self, checkpoints: bool = False) -> dict[str, FitRecord]:
        unrecorded = self.note(_FORMAT1, {})
        with self._transaction() as db:
            rows = db.execute(f"select id, record from {'checkpoints' if checkpoints else 'fits'}")
            return {fit: FitRecord.from_json(record, unrecorded) for fit, record in rows}

    def put(self, entries: Iterable[Entry], checkpoints: bool = False) -> None:
        rows = [(entry.fit, entry.record.to_json(), zlib.crc32(entry.arrays), entry.arrays) for entry in entries]
        with self._transaction() as db:
            db.executemany("delete from checkpoints where id = ?", [row[:1] for row in rows])
            db.executemany(f"replace into {'checkpoints' if checkpoints else 'fits'} values (?, ?, ?, ?)", rows)

    def packed(self, fit: str, checkpoints: bool = False) -> bytes:
        with self._transaction() as db:
            query = f"select checksum, arrays from {'checkpoints' if checkpoints else 'fits'} where id = ?"
            row = db.execute(query, [fit]).fetchone()
        if row is None or row[0] != zlib.crc32(row[1]):
            raise self._damaged(f"the weights of fit {fit} are missing or changed")
        return row[1]

    def model_arrays(self, fit: str) -> Arrays:
        return {
            name: array for name, array in unpack_arrays(self.packed(fit)).items() if name not in (VALIDATION, TEST)
        }

    def validation_predictions(self, fit: str) -> np.ndarray:
        return unpack_arrays(self.packed(fit))[VALIDATION]

    def test_predictions(self, fit: str) -> np.ndarray | None:
        """None for a fit of format 1, which kept none."""
        return unpack_arrays(self.packed(fit)).get(TEST)
