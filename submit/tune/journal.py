"""Keeps each run's result on disk, so that the same command resumes after Ctrl-C or a crash.

The race depends on nothing but those results. Resuming therefore only answers its first
questions from here.
"""

import fcntl
import hashlib
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from scheduler_core.errors import InputError
from scheduler_core.schedule_file import StoredSchedule
from submit.support.files import write_under
from submit.tune.benchmark import Run


class Journal:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.runs: list[Run] = []
        self.resumed = 0

    def answer(self, lines: Sequence[StoredSchedule], run: Callable[[], Run]) -> Run:
        """The stored result, if this run and all before it had these very schedules."""
        digest = hashlib.sha256("\n".join(sorted(e.schedule for e in lines)).encode()).hexdigest()
        file, result = self.folder / f"{len(self.runs)}-{digest[:32]}.json", None
        if self.resumed == len(self.runs):
            with suppress(OSError, msgspec.DecodeError):
                result = msgspec.json.decode(file.read_bytes(), type=Run)
                self.resumed += 1
        if result is None:
            result = run()
            # If the command fails with no order of ours, the user mends it and starts again.
            if result.trace or (self.runs and lines):
                write_under(self.folder, file.name, msgspec.json.encode(result))
        self.runs.append(result)
        return result

    def discard(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)


@contextmanager
def open_journal(parent: Path, identity: object) -> Iterator[Journal]:
    name = hashlib.sha256(os.fsencode(repr((os.getcwd(), identity)))).hexdigest()[:16]
    with write_under(parent, f"{name}/.keep", b"").with_name("lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError("another `gcnsched tune` is running this very command") from None
        yield Journal(parent / name)
