"""Brings rows that were stored in an earlier format up to today's, once, as they are read.

Result files, nightly history and runs in Redis all pass through here.
"""

from collections.abc import Iterable

from msgspec.structs import replace

from scheduler_core.model.objective import estimated_waves, running_waves
from scheduler_core.results import Row, Time
from worker.protocol import ShardResult


class _ResultOfFormat1(ShardResult):
    files: dict[str, str] = {}  # type: ignore[assignment]  # noqa: RUF012


def migrate_rows(rows: Iterable[Row], stored_format: int) -> None:
    for row in rows if stored_format == 1 else ():
        _from_format_1(row)


def read_result(packed: bytes, stored_format: int) -> ShardResult:
    """One of a run in Redis. Raises ServiceError if it is damaged."""
    from worker.service.store.records import unpack

    if stored_format > 1:
        return unpack(packed, ShardResult)
    old = unpack(packed, _ResultOfFormat1)
    migrate_rows(old.rows, stored_format)
    files = {path: text.encode() for path, text in old.files.items()}
    return ShardResult(rows=old.rows, files=files, emitted=old.emitted, schedules=old.schedules)


def _from_format_1(row: Row) -> None:
    row.cycle_model = "llvm"
    # The first release knew only the route through MIR, and measured no time and no stack.
    row.has_stack_facts = not row.kernel or row.after is None or row.estimated_time is not None
    if row.final or row.control:
        row.route = row.route or "mir"
    row.estimated_time = _at_running_waves(row.estimated_time, estimated_waves(row))
    for basis in ("llvm", "control", "final", "shipped"):
        if figures := getattr(row, basis):
            time = _at_running_waves(figures.time, running_waves(row, figures))
            setattr(row, basis, replace(figures, time=time))


def _at_running_waves(time: Time | None, waves: int | None) -> Time | None:
    """A time was stored at LLVM's count of waves, even where the hardware runs fewer."""
    if time and waves and waves < min(time.waves, len(time.by_waves) + 1):
        cached, memory = time.by_waves[waves - 1]
        return replace(time, cached=cached, memory=memory, waves=waves)
    return time
