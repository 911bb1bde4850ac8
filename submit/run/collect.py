"""From shard results, wherever they were made, to a report and the files that it names."""

import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec import Struct

from scheduler_core.driver.callees import charge_callees
from scheduler_core.errors import InputError
from scheduler_core.results import WARNING, Row
from submit.report import Report, RunInfo, row_key
from submit.run.emitted import EmittedFiles
from submit.support.files import write_output, write_under
from worker.cache_directory import default_directory
from worker.plugin.schedule_file import encode_schedules
from worker.protocol import ShardResult


class Destinations(Struct, frozen=True, kw_only=True):
    mir: Path | None = None
    asm: Path | None = None
    reproducers: Path | None = None  # by default, in the cache's folder
    schedules: Path | None = None  # a file, unlike the others


def collect(info: RunInfo, results: Iterable[ShardResult], destinations: Destinations) -> Report:
    """Files are written as their results arrive, so only rows are held in memory."""
    rows: list[Row] = []
    schedules: list[str] = []
    emitted = EmittedFiles(destinations.mir, destinations.asm)
    for result in results:
        emitted.save(result)
        _save_reproducers(result, destinations, info)
        rows += result.rows
        schedules += result.schedules.values()
    rows.sort(key=row_key)
    charge_callees(rows)
    if info.options.verify:
        info.route = "plugin" if any(row.route == "plugin" for row in rows) else "mir"
    if destinations.schedules and any(row.after for row in rows):
        _save_schedules(destinations.schedules, schedules, rows, info)
    info.finished = info.finished or time.time()
    info.input_errors = list(dict.fromkeys([*info.input_errors, *_input_errors(rows)]))
    info.warnings = list(dict.fromkeys([*info.warnings, *_warnings(rows), *emitted.warnings()]))
    # LLVM makes no code for these, so as in its own output they have no figures and fail nothing.
    return Report(run=info, functions=[row for row in rows if row.failure != "removed"])


def _save_schedules(path: Path, schedules: list[str], rows: list[Row], info: RunInfo) -> None:
    """A run that could find none leaves an earlier file as it is."""
    from_mir = dict.fromkeys(row.module for row in rows if row.route == "mir")
    info.input_errors += [f"{module}: MIR gives no schedules; submit the IR" for module in from_mir]
    try:
        if info.route == "plugin":
            write_output(path, encode_schedules(schedules))
    except InputError as error:  # the other outputs are still worth having
        info.input_errors.append(str(error))


def _save_reproducers(result: ShardResult, destinations: Destinations, info: RunInfo) -> None:
    saved: dict[str, str | None] = {}
    for name in {row.reproducer for row in result.rows if row.reproducer}:
        try:
            folder = destinations.reproducers or default_directory() / "reproducers"
            saved[name] = str(write_under(folder, name, result.files[name]).absolute())
        except (InputError, OSError) as error:  # the rows matter more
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
