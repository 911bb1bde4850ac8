"""Brings rows that were stored in an earlier format up to today's, once, as they are read.

Result files, nightly history and runs in Redis all pass through here.
"""

from collections.abc import Iterable, Iterator
from typing import Final

from msgspec.structs import replace

from scheduler_core.model.objective import running_waves
from scheduler_core.results import Allocated, Row, Time, Withheld, WithheldReason
from scheduler_core.versions import Versions
from worker.protocol import ShardResult

# Earlier releases said only in a note why an order was withheld. These are the starts of those
# notes as they were released, so they stay as they are when today's notes are reworded.
_RELEASED_NOTES: Final[dict[str, WithheldReason]] = {
    "warning: nothing ships, since ": "final-check",
    "warning: do not run code made from this MIR: ": "lost-in-mir",
    "warning: even LLVM's own code fails its verifier, so no order of ours ships: ": (
        "verifier-fails"
    ),
    "llc's verifier would need too much memory for it, so no order of ours ships": "too-large",
    "not searched, since it has next to none of the measured time": "not-searched",
    "LLVM does not schedule this function, so neither does the plug-in": "not-scheduled",
    "left to LLVM's scheduler, since its order would change the code of its callers": "callee",
    "left to Triton's scheduler, since ": "triton",
    "warning: the stored schedule is refused, so LLVM's ships: ": "stored-refused",
    "warning: the stored schedule may make wrong code, so refresh its file: ": "stored-wrong",
}
_RELEASED_STARTS: Final = tuple(_RELEASED_NOTES)


class _ResultOfFormat1(ShardResult):
    files: dict[str, str] = {}  # type: ignore[assignment]  # noqa: RUF012


def migrate_rows(rows: Iterable[Row], stored_format: int) -> None:
    for row in rows:
        if stored_format == 1:
            _from_format_1(row)
        if row.notes and not row.withheld:
            row.withheld = tuple(_withheld_in(row.notes))


def read_result(packed: bytes, stored_format: int) -> ShardResult:
    """One of a run in Redis. Raises ServiceError if it is damaged."""
    from worker.service.store.records import unpack

    if stored_format > 1:
        result = unpack(packed, ShardResult)
        migrate_rows(result.rows, stored_format)
        return result
    old = unpack(packed, _ResultOfFormat1)
    migrate_rows(old.rows, stored_format)
    files = {path: text.encode() for path, text in old.files.items()}
    return ShardResult(rows=old.rows, files=files, emitted=old.emitted, schedules=old.schedules)


def _withheld_in(notes: Iterable[str]) -> Iterator[Withheld]:
    for note in notes:
        if note.startswith(_RELEASED_STARTS):
            start = next(filter(note.startswith, _RELEASED_STARTS))
            yield Withheld(reason=_RELEASED_NOTES[start], detail=note.removeprefix(start))


def _from_format_1(row: Row) -> None:
    row.cycle_model = "llvm"
    # The first release knew only the route through MIR, and measured no time and no stack.
    row.has_stack_facts = not row.kernel or row.after is None or row.estimated_time is not None
    versions = Versions(row)
    if versions.ours or versions.control:
        row.route = row.route or "mir"
    row.estimated_time = _at_running_waves(row.estimated_time, versions.estimate.running_waves)

    def retimed(figures: Allocated) -> Allocated:
        return replace(figures, time=_at_running_waves(figures.time, running_waves(row, figures)))

    versions.edit(retimed)


def _at_running_waves(time: Time | None, waves: int | None) -> Time | None:
    """A time was stored at LLVM's count of waves, even where the hardware runs fewer."""
    if time and waves and waves < min(time.waves, len(time.by_waves) + 1):
        cached, memory = time.by_waves[waves - 1]
        return replace(time, cached=cached, memory=memory, waves=waves)
    return time
