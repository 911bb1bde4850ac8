"""Rows as the report's script gets them: flat, compact, and the most urgent first."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from scheduler_core.model.objective import launched_waves
from scheduler_core.results import Curve, Row
from submit.output.row_summary import RowSummary, summarise
from submit.support.names import demangle, printable, short_name

Flag = Literal["failed", "unlaunchable", "spills", "scratch", "limited", ""]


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
    dynamic_stack: bool = False
    causes: tuple[str, ...] = ()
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


def _flag(summary: RowSummary) -> Flag:
    flags = summary.flags
    if flags.cannot_launch:
        return "unlaunchable"
    if summary.spills or flags.sgpr_spills:
        return "spills"
    if flags.scratch_bytes or flags.dynamic_stack:
        return "scratch"
    return "limited" if summary.waves_lost else ""


def _measured(summary: RowSummary) -> Entry:
    row, final = summary.row, summary.final
    entry = _named(row)
    entry.flag = _flag(summary)
    entry.estimated, entry.win = not (row.final or row.is_built), summary.wins
    entry.ceiling, entry.limit = summary.ceiling, summary.limiter
    # A row shows llc's figures or estimates, never some of each.
    entry.waves = summary.waves if entry.estimated else launched_waves(row, final)
    entry.spills = summary.spills if entry.estimated else final.vgpr_spills
    registers = summary.registers if entry.estimated else final
    entry.vgpr, entry.agpr = registers.vgpr, registers.agpr
    entry.sgpr = summary.after.sgpr if entry.estimated else final.sgpr
    entry.llvm_waves = launched_waves(row, row.llvm) if row.llvm and not row.is_built else None
    flags = summary.flags
    entry.sgpr_spills, entry.scratch = flags.sgpr_spills, flags.scratch_bytes
    entry.dynamic_stack, entry.causes = flags.dynamic_stack, tuple(map(printable, flags.words()))
    entry.lds = summary.occupancy.lds_bytes
    entry.curve = row.curve
    if time := summary.time:
        entry.cached, entry.memory, entry.by_waves = time.cached, time.memory, time.by_waves
        entry.bound = f"{time.bound} when cached, {time.bound_from_memory} from memory"
        entry.changes = tuple(round(change, 3) for change in summary.time_changes or ())
    return entry
