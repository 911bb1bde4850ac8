"""The figures and the urgency of a row, for every table that ranks rows."""

from collections.abc import Iterable
from typing import Final

from scheduler_core.model.objective import is_better, launched_waves
from scheduler_core.results import Allocated, Estimate, Occupancy, Row, Time
from submit.output.flags import Flags
from submit.report import row_key

REGISTER_FILES: Final = ("vgpr", "agpr", "sgpr")
_UNKNOWN: Final = Estimate(sgpr=0, vgpr=0, agpr=0, cycles=0)  # compiled code has no estimates


class RowSummary:
    """An ok row, with llc's figures where there are some and estimates elsewhere."""

    def __init__(
        self,
        row: Row,
        occupancy: Occupancy,
        before: Estimate,
        after: Estimate,
        of_llvm: bool = False,
    ) -> None:
        self.row = row
        self.is_llvms = row.is_built or (of_llvm and row.llvm is not None)
        self.occupancy = occupancy
        self.before = before
        self.after = after
        self.registers = row.fixed_registers or after  # the estimate
        self.final = (row.llvm if self.is_llvms else row.final) or Allocated()
        self.waves = launched_waves(row, self.final) or occupancy.achieved
        self.ceiling = min(occupancy.initial, occupancy.range[1])
        self.spills = after.excess if self.final.vgpr_spills is None else self.final.vgpr_spills
        self.waves_lost = max(self.ceiling - self.waves, 0)
        self.flags = Flags(row, self.final, self.waves, self.waves_lost)

    @property
    def limiter(self) -> str:
        estimated = self.occupancy.limited_by
        if not self.waves_lost:
            return "" if estimated in REGISTER_FILES else estimated
        return estimated if estimated in REGISTER_FILES else "registers"

    @property
    def time(self) -> Time | None:
        return self.final.time if self.row.final or self.is_llvms else self.row.estimated_time

    @property
    def time_changes(self) -> tuple[float, float] | None:
        """From LLVM's, when cached and from memory."""
        # `llvm` has no time where it comes from another compiler.
        times = [each.time for each in (self.row.llvm, self.row.control) if each and each.time]
        ours, theirs = self.final.time, times[0] if times else None
        if ours is None or theirs is None or self.is_llvms:
            return None
        return ours.cached / max(theirs.cached, 1) - 1, ours.memory / max(theirs.memory, 1) - 1

    @property
    def wins(self) -> bool:
        """Whether our schedule beats LLVM's: by time or, without one, by spills and waves."""
        if self.row.final is None or self.is_llvms:
            return False
        theirs = (self.row.llvm,) if self.final.time else (self.row.llvm, self.row.control)
        return all(other and is_better(self.row, other, self.final) for other in theirs)

    def urgency(self) -> tuple[object, ...]:
        row, share_lost = self.row, self.waves_lost / self.ceiling
        trouble = not self.flags.cannot_launch, -self.spills, -self.flags.scratch_bytes
        return *trouble, not row.kernel, -share_lost, -row.instructions, row_key(row)


def summarise(rows: Iterable[Row], of_llvm: bool = False) -> list[RowSummary]:
    """`of_llvm` takes LLVM's own figures in place of ours, where a row has them."""
    return [
        RowSummary(row, row.occupancy, row.before or _UNKNOWN, row.after or _UNKNOWN, of_llvm)
        for row in rows
        if row.occupancy
    ]
