"""What one run has learnt about the kernels that a schedule file may have lines for."""

import os
import string
from collections import defaultdict
from pathlib import Path
from typing import Literal
from urllib.parse import quote, unquote

from scheduler_core.results import WARNING, Row
from scheduler_core.schedule_file import StoredSchedule, stored_name
from scheduler_core.versions import Versions, note_on
from submit.report import Report

Standing = Literal["fits", "stale", "refused", "not checked"]
Kernel = tuple[str, str]  # a stored name and a GPU

_PLAIN_IN_ORIGINS = "".join(set(string.punctuation) - set("%,#()"))


class Survey:
    """What a run has seen of the kernels in a schedule file.

    A line is found by its key, which has the fingerprint, and else by its name and origin. An
    origin is an input's path from the file's folder, with a hash of how it is compiled.
    """

    def __init__(self, report: Report, file: Path) -> None:
        self._run = run = report.run
        self._folder = _folder_of(file)
        self.rows_by_key: defaultdict[str, list[Row]] = defaultdict(list)
        self._keys: defaultdict[Kernel, set[str]] = defaultdict(set)
        self._origins: set[tuple[str, str]] = set()  # each with its GPU
        self._unselected = {(stored_name(name), gpu) for name, gpu in run.unselected}
        self._failed: set[Kernel] = set()
        for row in report.functions:
            if row.identity:
                self.rows_by_key[key_of(row)].append(row)
                self._keys[kernel_of(row)].add(key_of(row))
            elif row.kernel and (row.status == "failed" or row.route not in ("plugin", "triton")):
                self._failed.add(kernel_of(row))
            # What is left of a damaged input does not tell that a kernel has changed or gone.
            if (origin := self.origin_of(row)) and row.module not in run.damaged:
                self._origins.add((origin, row.mcpu))

    def origin_of(self, row: Row) -> str | None:
        origin = self._run.origin_of(row)
        if origin is None or not origin.path:
            return None
        path = quote(os.path.relpath(origin.path, self._folder), safe=_PLAIN_IN_ORIGINS)
        return f"{path}#{origin.variant}"

    def is_left_out(self, line: StoredSchedule) -> bool:
        """Whether its function may be in the inputs, and the run has not looked at it."""
        kernel, gpus = (line.name, line.gpu), self._run.mcpus
        return (
            kernel in self._unselected
            or kernel in self._failed
            or line.gpu not in (gpus or [line.gpu])
        )

    def outdated_origins(self, line: StoredSchedule) -> set[str]:
        """The line's origins that the run has read, and that no longer have its function."""
        if self.is_left_out(line):
            return set()
        present = {self.origin_of(row) for row in self.rows_by_key.get(line.key, ())}
        return {each for each in line.origins if (each, line.gpu) in self._origins} - present

    def has_namesake(self, line: StoredSchedule, origin: str) -> bool:
        keys = self._keys.get((line.name, line.gpu), ())
        return any(self.origin_of(row) == origin for key in keys for row in self.rows_by_key[key])

    def standings(self, lines: list[StoredSchedule]) -> dict[str, Standing]:
        """How each line stands to the run, by its key."""
        stored = {line.key for line in lines}
        return {line.key: self._standing(line, stored) for line in lines}

    def refusal_of(self, line: StoredSchedule) -> str | None:
        """What the plug-in, the hook or the check of final code has against it."""
        for row in self.rows_by_key.get(line.key, ()):
            if withheld := Versions(row).withheld_for("stored-refused", "stored-wrong"):
                return note_on(withheld).removeprefix(WARNING)
        return None

    def _standing(self, line: StoredSchedule, stored: set[str]) -> Standing:
        if self.rows_by_key.get(line.key):
            return "refused" if self.refusal_of(line) else "fits"
        if self.is_left_out(line):
            return "not checked"
        # A build would say so too, of a kernel with this name that has no line of its own.
        is_missed = not self._keys.get((line.name, line.gpu), set()) <= stored
        is_gone = bool(line.origins) and self.outdated_origins(line) == set(line.origins)
        return "stale" if is_missed or is_gone else "not checked"


def files_behind(lines: list[StoredSchedule], file: Path) -> set[str]:
    """The real paths of the inputs that the lines of this schedule file came from."""
    folder = _folder_of(file)
    paths = {unquote(origin.rpartition("#")[0]) for line in lines for origin in line.origins}
    return {os.path.realpath(os.path.join(folder, path)) for path in paths if path.isprintable()}


def _folder_of(file: Path) -> str:
    return os.path.realpath(file.absolute().parent)


def key_of(row: Row) -> str:
    """The key of a row's line: its identity without the optimisation level."""
    return (row.identity or "").rpartition(" ")[0]


def kernel_of(row: Row) -> Kernel:
    return stored_name(row.name), row.mcpu
