"""The result cache on disk, shared safely by any number of clients.

The cache only ever saves time. Whatever goes wrong with it is a miss, never a failed run.
"""

import contextlib
import os
import shutil
import sqlite3
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Final, Self

import diskcache

from scheduler_core.errors import InputError
from worker.cache_directory import default_directory

_DEFAULT_MIB: Final = 1024
_BUSY_SECONDS: Final = 10
_BUSY_PAUSE_SECONDS: Final = 0.01


def _configured_cap() -> int:
    mib = os.environ.get("GCNSCHED_CACHE_MIB") or str(_DEFAULT_MIB)
    if not mib.isdecimal():
        raise InputError(f"GCNSCHED_CACHE_MIB must be a number of MiB, not {mib!r}")
    return int(mib) << 20


class _BytesOnly(diskcache.Disk):  # type: ignore[misc]
    """Others may write to a shared cache, so no entry is ever unpickled or taken for a path."""

    def fetch(self, mode: int, filename: str | None, value: object, read: bool) -> bytes | None:
        return value if isinstance(value, bytes) else None


class DiskCache:
    """The cache on this machine.

    Past `max_bytes`, the entries that have gone unused for longest are dropped.
    """

    def __init__(self, directory: Path | None = None, max_bytes: int | None = None) -> None:
        self._directory = directory
        self.warning: str | None = None  # why the cache could not be used, if so
        self._max_bytes = _configured_cap() if max_bytes is None else max_bytes
        self._store: diskcache.Cache | None = None

    @property
    def folder(self) -> Path:
        """Where the cache lies. Raises FileNotFoundError."""
        return (self._directory or default_directory()) / "results"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        store, self._store = self._store, None
        if store is not None:
            store.close()

    def get_many(self, keys: Sequence[str]) -> list[bytes | None]:
        with self._tolerantly(), (store := self._open()).transact():
            return [store.get(key) for key in keys]
        return [None] * len(keys)

    def put_many(self, entries: Mapping[str, bytes]) -> None:
        with self._tolerantly():
            with (store := self._open()).transact():
                for key, value in entries.items():
                    if len(value) < self._max_bytes:
                        store.set(key, value)
            store.cull()

    def _open(self) -> diskcache.Cache:
        """While diskcache opens a database, it does not wait for another client's lock."""
        deadline = time.monotonic() + _BUSY_SECONDS
        while self._store is None:
            try:
                self._store = self._connect()
            except sqlite3.OperationalError as error:
                if _code_of(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(_BUSY_PAUSE_SECONDS)
        return self._store

    def _connect(self) -> diskcache.Cache:
        self.folder.mkdir(parents=True, exist_ok=True)
        return diskcache.Cache(
            self.folder,
            timeout=_BUSY_SECONDS,
            disk=_BytesOnly,
            size_limit=self._max_bytes,
            eviction_policy="least-recently-used",
            cull_limit=0,  # once for a batch, and not for each entry
            disk_min_file_size=1 << 31,
            sqlite_synchronous=0,
            sqlite_journal_mode="delete",  # a write-ahead log fails on network file systems
        )

    @contextlib.contextmanager
    def _tolerantly(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error, UnicodeDecodeError, diskcache.Timeout) as error:
            self.close()
            if _is_damage(error):
                shutil.rmtree(self.folder, ignore_errors=True)
            else:
                place = (
                    f"{error.filename}: " if isinstance(error, OSError) and error.filename else ""
                )
                cause = getattr(error, "strerror", None) or str(error) or "it is busy"
                self.warning = f"{place}cannot use the cache: {cause}"


def _is_damage(error: Exception) -> bool:
    """Whether the cache's file is damaged, and not merely locked, foreign or on a full disk."""
    if isinstance(error, OSError | diskcache.Timeout):
        return False
    return _code_of(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)


def _code_of(error: Exception) -> int:
    """SQLite's primary result code. Text that is not UTF-8 has none, and means damage."""
    return getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
