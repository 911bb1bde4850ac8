"""What is wrong with a function besides its waves and spilled VGPRs, in a few words each."""

from collections.abc import Iterator
from typing import Final

from scheduler_core.model.objective import estimated_waves, in_hardware
from scheduler_core.results import Allocated, Row
from submit.support.names import short_name

_WORTH_A_FLAG: Final = 0.05  # of the modelled time


class Flags:
    """The words that mark what is wrong with a row.

    `real` are the figures after allocation that are shown; estimates fill what they lack.
    """

    def __init__(self, row: Row, real: Allocated, waves: int, waves_lost: int, spills: int) -> None:
        stack, occupancy = row.stack, row.occupancy
        self._fixed = row.fixed_registers if waves_lost else None
        estimate = occupancy is None or occupancy.can_launch
        self.cannot_launch = row.kernel and not _either(real.can_launch, estimate)
        self.dynamic_stack = bool(_either(real.dynamic_stack, bool(stack and stack.dynamic)))
        self.scratch_bytes = _either(real.scratch_bytes, stack.private_bytes if stack else 0)
        self.sgpr_spills = _either(real.sgpr_spills, row.after.sgpr_excess if row.after else 0)
        self.has_private_array = bool(stack and stack.private_bytes)
        costly = (each.kind for each in real.findings if each.share >= _WORTH_A_FLAG)
        self.findings = list(dict.fromkeys(costly))
        is_unbounded = row.kernel and row.budget is not None and row.budget.set_by == "unbounded"
        is_short = spills > 0 or "agpr-copies" in self.findings
        self.lacks_launch_bound = is_unbounded and is_short and not row.configuration
        running = in_hardware(row, waves, real.sgpr) if real.sgpr else estimated_waves(row)
        self.hardware_waves = running if running and running < waves else None

    def words(self) -> Iterator[str]:
        if self.cannot_launch:
            yield "cannot launch"
        if self.lacks_launch_bound:
            yield "no launch bound"
        if self.has_private_array:
            yield "array in scratch"
        if self.dynamic_stack:
            yield "dynamic stack"
        if fixed := self._fixed:
            cause = f"callee {short_name(fixed.callee)}" if fixed.callee else fixed.cause
            yield f"registers set by {cause}"
        if self.hardware_waves:
            yield f"hardware runs {self.hardware_waves}"
        yield from self.findings


def _either(real: int | None, estimate: int) -> int:
    return estimate if real is None else real
