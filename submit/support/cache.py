"""The result cache on disk: one SQLite file, shared safely by any number of clients.

The cache only ever saves time. Whatever goes wrong with it is a miss, never a failed run.
"""

import contextlib
import os
import sqlite3
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Final, Protocol, Self

from scheduler_core.errors import InputError
from worker.cache_directory import default_directory

_DEFAULT_MIB: Final = 1024
_FILE_NAME: Final = "results-1.sqlite"  # the number is the format of the tables
_KEYS_PER_QUERY: Final = 500
_BUSY_SECONDS: Final = 10.0
_TRIM_TO: Final = 0.8  # of the cap, so that a full cache is not trimmed at every write
# Times of use have their own table, so that a hit does not rewrite the entry.
_SCHEMA: Final = """
PRAGMA auto_vacuum = FULL;
PRAGMA synchronous = OFF;
CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, value BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS uses (key TEXT PRIMARY KEY, time REAL NOT NULL) WITHOUT ROWID;
"""


class Cache(Protocol):
    def get_many(self, keys: Sequence[str]) -> list[bytes | None]: ...

    def put_many(self, entries: Mapping[str, bytes]) -> None: ...


def _configured_cap() -> int:
    mib = os.environ.get("GCNSCHED_CACHE_MIB") or str(_DEFAULT_MIB)
    if not mib.isdecimal():
        raise InputError(f"GCNSCHED_CACHE_MIB must be a number of MiB, not {mib!r}")
    return int(mib) << 20


class DiskCache:
    """Past `max_bytes`, the entries that have gone unused for longest are dropped."""

    def __init__(self, directory: Path | None = None, max_bytes: int | None = None) -> None:
        self._directory = directory
        self.warning: str | None = None  # why the cache could not be used, if so
        self._max_bytes = _configured_cap() if max_bytes is None else max_bytes
        self._connection: sqlite3.Connection | None = None
        self._turn = threading.Lock()

    @property
    def path(self) -> Path:
        """Raises FileNotFoundError."""
        return (self._directory or default_directory()) / _FILE_NAME

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._turn:
            self._disconnect()

    def get_many(self, keys: Sequence[str]) -> list[bytes | None]:
        found: dict[str, bytes] = {}
        with self._tolerantly(), self._connect() as database:
            for start in range(0, len(keys), _KEYS_PER_QUERY):
                some = keys[start : start + _KEYS_PER_QUERY]
                marks = ",".join("?" * len(some))
                query = f"SELECT key, CAST(value AS BLOB) FROM entries WHERE key IN ({marks})"
                found.update(database.execute(query, some))
            _note_use(database, list(found))
        return [found.get(key) for key in keys]

    def put_many(self, entries: Mapping[str, bytes]) -> None:
        fitting = {key: value for key, value in entries.items() if len(value) < self._max_bytes}
        if not fitting:
            return
        with self._tolerantly(), self._connect() as database:
            database.executemany("REPLACE INTO entries VALUES (?, ?)", fitting.items())
            _note_use(database, list(fitting))
            if _size(database) > self._max_bytes:
                _trim(database, int(self._max_bytes * _TRIM_TO))

    def _connect(self) -> sqlite3.Connection:
        if self._connection is None:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._connection = sqlite3.connect(self.path, _BUSY_SECONDS, check_same_thread=False)
            self._connection.executescript(_SCHEMA)
        return self._connection

    def _place(self) -> str:
        try:
            return f"{self.path.parent}: "
        except FileNotFoundError:
            return ""

    def _disconnect(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    @contextlib.contextmanager
    def _tolerantly(self) -> Iterator[None]:
        with self._turn:
            try:
                yield
            except (OSError, sqlite3.Error, UnicodeDecodeError) as error:
                self._disconnect()
                if _is_damage(error):
                    with contextlib.suppress(OSError):
                        self.path.unlink()
                else:
                    cause = error.strerror if isinstance(error, OSError) else error
                    self.warning = f"{self._place()}cannot use the cache: {cause}"


def _is_damage(error: Exception) -> bool:
    """As against a locked file, a full disk or a folder that is not ours."""
    if isinstance(error, OSError):
        return False
    code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
    return code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)


def _note_use(database: sqlite3.Connection, keys: list[str]) -> None:
    now = time.time()
    database.executemany("REPLACE INTO uses VALUES (?, ?)", [(key, now) for key in sorted(keys)])


def _size(database: sqlite3.Connection) -> int:
    query = """SELECT (page_count - freelist_count) * page_size
               FROM pragma_page_count, pragma_freelist_count, pragma_page_size"""
    return int(database.execute(query).fetchone()[0])


def _trim(database: sqlite3.Connection, max_bytes: int) -> None:
    query = "SELECT key, length(value) FROM entries LEFT JOIN uses USING (key) ORDER BY time DESC"
    entries = database.execute(query).fetchall()
    while entries and (excess := _size(database) - max_bytes) > 0:
        doomed = []
        while entries and excess > 0:
            key, length = entries.pop()
            doomed.append((key,))
            excess -= length + len(key)
        database.executemany("DELETE FROM entries WHERE key = ?", doomed)
        database.executemany("DELETE FROM uses WHERE key = ?", doomed)
