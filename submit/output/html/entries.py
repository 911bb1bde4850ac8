"""Rows as the report's script gets them: flat, compact, and the most urgent first."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from scheduler_core.model.objective import launched_waves
from scheduler_core.results import Curve, Row
from submit.output.row_summary import RowSummary, summarise
from submit.support.names import demangle, printable, short_name

Flag = Literal["failed", "spills", "limited", ""]


class Entry(Struct, array_like=True, kw_only=True):
    name: str
    signature: str  # the whole demangled name; empty, like `symbol`, if the name is not mangled
    symbol: str
    module: str
    mcpu: str
    strategy: str
    kernel: bool
    notes: tuple[str, ...]
    flag: Flag = "failed"
    estimated: bool = False
    win: bool = False
    waves: int | None = None
    llvm_waves: int | None = None
    ceiling: int | None = None
    limit: str = ""
    vgpr: int | None = None
    agpr: int | None = None
    sgpr: int | None = None
    spills: int | None = None
    sgpr_spills: int | None = None
    scratch: int | None = None
    lds: int | None = None
    curve: Curve | None = None
    cached: int | None = None
    memory: int | None = None
    bound: str = ""
    changes: tuple[float, ...] = ()  # of the two times, from LLVM's
    by_waves: tuple[tuple[int, int], ...] = ()


def entries(rows: Sequence[Row]) -> list[Entry]:
    failed = [_named(row) for row in rows if row.status == "failed"]
    return failed + [_measured(each) for each in sorted(summarise(rows), key=RowSummary.urgency)]


def _named(row: Row) -> Entry:
    mangled = demangle(row.name) != row.name
    return Entry(
        name=printable(short_name(row.name)),
        signature=printable(demangle(row.name)) if mangled else "",
        symbol=printable(row.name) if mangled else "",
        module=printable(row.module),
        mcpu=row.mcpu,
        strategy=row.strategy,
        kernel=row.kernel,
        notes=tuple(printable(note) for note in (row.error, *row.notes) if note),
    )


def _measured(summary: RowSummary) -> Entry:
    row, final = summary.row, summary.final
    entry = _named(row)
    entry.flag = "spills" if summary.spills else "limited" if summary.waves_lost else ""
    entry.estimated, entry.win = row.final is None, summary.wins
    entry.ceiling, entry.limit = summary.ceiling, summary.limiter
    # A row shows llc's figures or estimates, never some of each.
    entry.waves = launched_waves(row, final) if row.final else summary.waves
    entry.spills = final.vgpr_spills if row.final else summary.spills
    registers = row.final or summary.after
    entry.vgpr, entry.agpr, entry.sgpr = registers.vgpr, registers.agpr, registers.sgpr
    entry.llvm_waves = launched_waves(row, row.llvm) if row.llvm else None
    entry.sgpr_spills, entry.scratch = final.sgpr_spills, final.scratch_bytes
    entry.lds = summary.occupancy.lds_bytes
    entry.curve = row.curve
    if time := summary.time:
        entry.cached, entry.memory, entry.by_waves = time.cached, time.memory, time.by_waves
        entry.bound = f"{time.bound} when cached, {time.bound_from_memory} from memory"
        entry.changes = tuple(round(change, 3) for change in summary.time_changes or ())
    return entry
