"""From shard results, wherever they were made, to a report and the files that it names."""

import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec import Struct

from scheduler_core.errors import InputError
from scheduler_core.results import WARNING, Row
from submit.report import Report, RunInfo, row_key
from submit.run.emitted import EmittedFiles
from submit.support.cache import default_directory
from submit.support.files import write_under
from worker.protocol import ShardResult


class Folders(Struct, frozen=True, kw_only=True):
    mir: Path | None = None
    asm: Path | None = None
    reproducers: Path | None = None  # by default, in the cache's folder


def collect(info: RunInfo, results: Iterable[ShardResult], folders: Folders) -> Report:
    """Files are written as their results arrive, so only rows are held in memory."""
    rows: list[Row] = []
    emitted = EmittedFiles(folders.mir, folders.asm)
    for result in results:
        emitted.save(result)
        _save_reproducers(result, folders, info)
        rows += result.rows
    rows.sort(key=row_key)
    info.finished = info.finished or time.time()
    info.input_errors = list(dict.fromkeys([*info.input_errors, *_input_errors(rows)]))
    info.warnings = list(dict.fromkeys([*info.warnings, *_warnings(rows), *emitted.warnings()]))
    # LLVM makes no code for these, so as in its own output they have no figures and fail nothing.
    return Report(run=info, functions=[row for row in rows if row.failure != "removed"])


def _save_reproducers(result: ShardResult, folders: Folders, info: RunInfo) -> None:
    saved: dict[str, str | None] = {}
    for name in {row.reproducer for row in result.rows if row.reproducer}:
        folder = folders.reproducers or default_directory() / "reproducers"
        try:
            saved[name] = str(write_under(folder, name, result.files[name]).absolute())
        except InputError as error:  # the rows matter more
            info.warnings.append(f"a reproducer is lost: {error}")
            saved[name] = None
    for row in result.rows:
        if row.reproducer:
            row.reproducer = saved[row.reproducer]


def _input_errors(rows: list[Row]) -> Iterator[str]:
    return (f"{row.module}: {row.error}" for row in rows if row.failure == "input")


def _warnings(rows: list[Row]) -> Iterator[str]:
    for row in rows:
        if row.failure == "removed":
            yield f"{row.module}: {row.name} has no row: {row.error}"
        for note in row.notes:
            if note.startswith(WARNING):
                yield f"{row.module}: {row.name}: {note.removeprefix(WARNING)}"
