"""What is wrong with a function besides its waves and spilled VGPRs."""

from typing import Final

from scheduler_core.model.objective import estimated_waves, in_hardware
from scheduler_core.results import Allocated, Row

_WORTH_A_FLAG: Final = 0.05  # of the modelled time


class Flags:
    """The facts from which `causes.py` names what is wrong with a row.

    `real` are the figures after allocation that are shown; estimates fill what they lack.
    """

    def __init__(self, row: Row, real: Allocated, waves: int, spills: int) -> None:
        stack, occupancy = row.stack, row.occupancy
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
        self.lacks_launch_bound = is_unbounded and is_short and not row.is_tritons
        running = in_hardware(row, waves, real.sgpr) if real.sgpr else estimated_waves(row)
        self.hardware_waves = running if running and running < waves else None


def _either(real: int | None, estimate: int) -> int:
    return estimate if real is None else real
