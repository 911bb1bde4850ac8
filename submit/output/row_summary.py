"""The figures and the urgency of a row, for every table that ranks rows."""

from collections.abc import Iterable
from typing import Final

from scheduler_core.model.objective import is_better, launched_waves
from scheduler_core.results import Allocated, Basis, Estimate, Occupancy, Row, Time
from submit.output.flags import Flags
from submit.report import row_key

REGISTER_FILES: Final = ("vgpr", "agpr", "sgpr")
_UNKNOWN: Final = Estimate(sgpr=0, vgpr=0, agpr=0, cycles=0)  # compiled code has no estimates


class RowSummary:
    """An ok row that leads with one set of llc's figures, or with estimates if it has none."""

    def __init__(self, row: Row, occupancy: Occupancy, basis: Basis) -> None:
        self.row = row
        self.occupancy = occupancy
        self.before = row.before or _UNKNOWN
        self.after = after = row.after or _UNKNOWN
        self.registers = row.fixed_registers or after  # the estimate
        self.ours = (row.shipped if basis == "shipped" else None) or row.final or Allocated()
        real = row.leading(basis)
        self.is_estimated = real is None
        self.is_llvms = real is not None and (real is row.llvm or basis == "control")
        self.lead = real or Allocated()
        self.waves = launched_waves(row, self.lead) or occupancy.achieved
        self.ceiling = min(occupancy.initial, occupancy.range[1])
        self.spills = after.excess if self.lead.vgpr_spills is None else self.lead.vgpr_spills
        self.waves_lost = max(self.ceiling - self.waves, 0)
        self.flags = Flags(row, self.lead, self.waves, self.spills)

    @property
    def limiter(self) -> str:
        estimated = self.occupancy.limited_by
        if not self.waves_lost:
            return "" if estimated in REGISTER_FILES else estimated
        return estimated if estimated in REGISTER_FILES else "registers"

    @property
    def time(self) -> Time | None:
        return self.row.estimated_time if self.is_estimated else self.lead.time

    @property
    def time_changes(self) -> tuple[float, float] | None:
        """The change in time from LLVM's schedule to ours, when cached and from memory."""
        # `llvm` has no time where it comes from another compiler.
        times = [each.time for each in (self.row.llvm, self.row.control) if each and each.time]
        ours, theirs = self.ours.time, times[0] if times else None
        if ours is None or theirs is None:
            return None
        return ours.cached / max(theirs.cached, 1) - 1, ours.memory / max(theirs.memory, 1) - 1

    @property
    def wins(self) -> bool:
        """Whether our schedule beats LLVM's: by time or, without one, by spills and waves."""
        row = self.row
        if not (row.final or row.shipped) or (
            row.advice and row.advice.use == "llvm" and not row.shipped
        ):
            return False
        theirs = (row.llvm,) if self.ours.time else (row.llvm, row.control)
        return all(other and is_better(row, other, self.ours) for other in theirs)

    @property
    def is_flagged(self) -> bool:
        flags = self.flags
        in_scratch = self.spills or flags.sgpr_spills or flags.scratch_bytes or flags.dynamic_stack
        return bool(flags.cannot_launch or in_scratch or self.waves_lost or flags.findings)

    def urgency(self) -> tuple[object, ...]:
        row, share_lost = self.row, self.waves_lost / self.ceiling
        time = -row.measured.share if row.measured else 0
        return (
            not self.flags.cannot_launch,
            time,
            -self.spills,
            -self.flags.scratch_bytes,
            not row.kernel,
            -share_lost,
            -row.instructions,
            row_key(row),
        )


def summarise(rows: Iterable[Row], basis: Basis = "shipped") -> list[RowSummary]:
    return [RowSummary(row, row.occupancy, basis) for row in rows if row.occupancy]


def needs_a_look(row: Row) -> bool:
    """Whether it is flagged, or has a schedule of ours that ships or could."""
    return any(each.is_flagged or each.wins or row.shipped for each in summarise([row]))
