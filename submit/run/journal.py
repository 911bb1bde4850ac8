"""A submission in progress, on the client's disk, so that `results` can finish it.

The client locks the file while it lives, and removes it once Redis has all of the run. Paths stay
here and never go to Redis, where whoever can write could choose what a collector reads or runs.
"""

import fcntl
import time
from contextlib import suppress
from pathlib import Path
from typing import IO, Self

from scheduler_core import __version__
from submit.cluster.spool import Spool
from submit.run.submission import Submission
from worker.cache_directory import default_directory
from worker.service.store.runs import RUN_ID, RUN_LIFETIME_SECONDS


class Journal:
    def __init__(self, submission: Submission, path: Path | None, file: IO[bytes] | None) -> None:
        self.submission = submission
        self.items = Spool(file)
        self._path = path

    @classmethod
    def start(cls, submission: Submission) -> Self:
        """Where the cache's folder cannot be written, the run merely cannot be resumed."""
        try:
            path = _folder() / submission.info.id
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            _remove_expired()
            file = _locked(path, "x+b")
            file.write(submission.encode())
            file.flush()
        except OSError:
            return cls(submission, None, None)
        return cls(submission, path, file)

    @classmethod
    def adopt(cls, run: str) -> Self | None:
        """The journal that a dead client of this release left for the run, if there is one."""
        if not RUN_ID.fullmatch(run):
            return None
        try:
            path = _folder() / run
            file = _locked(path, "r+b")
        except OSError:
            return None
        with suppress(ValueError):
            submission = Submission.decode(file.readline())
            if submission.info.version == __version__:
                return cls(submission, path, file)
        file.close()
        return None

    def discard(self) -> None:
        """Deletes the journal's file. The items stay readable until they are closed."""
        if self._path:
            self._path.unlink(missing_ok=True)


def _folder() -> Path:
    return default_directory().absolute() / "submissions"


def _locked(path: Path, mode: str) -> IO[bytes]:
    file = path.open(mode)
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        file.close()
        raise
    return file


def _remove_expired() -> None:
    for path in _folder().iterdir():
        with suppress(OSError):
            if path.stat().st_mtime < time.time() - RUN_LIFETIME_SECONDS:
                path.unlink()
