"""What a better schedule is by occupancy: one with fewer spills, and then one with more waves."""

from scheduler_core.results import Allocated, Row
from scheduler_core.target.occupancy import hardware_waves_for_sgprs
from scheduler_core.target.processors import subtarget

_VCC_SGPRS = 2  # every function has these on top of its pressure

Cost = tuple[int, int]  # less is better


def cost(spills: int, waves: int) -> Cost:
    return spills, -waves


def allocated_cost(row: Row, figures: Allocated) -> Cost:
    return cost(figures.vgpr_spills or 0, running_waves(row, figures) or 0)


def is_gain(row: Row, old: Allocated, new: Allocated) -> bool:
    return allocated_cost(row, new) < allocated_cost(row, old)


def launched_waves(row: Row, figures: Allocated) -> int | None:
    """llc's waves, less those lost to the launch's LDS or work-group size, which llc cannot see."""
    occupancy, waves = row.occupancy, figures.waves
    if waves and figures.launch and figures.can_launch is not False:
        # LLVM 19 counts for the largest group that a kernel may have, which may fit worse.
        waves = max(waves, figures.launch.resident_waves)
    if waves and occupancy and (occupancy.dynamic_lds_bytes or occupancy.launch_size):
        return min(waves, occupancy.range[1])
    return waves


def running_waves(row: Row, figures: Allocated) -> int | None:
    """The waves that run at once. Times, the gate and the metrics go by these."""
    waves = launched_waves(row, figures)
    return in_hardware(row, waves, figures.sgpr or 0) if waves else waves


def estimated_waves(row: Row) -> int | None:
    """The waves that the hardware would run of our order, from before register allocation."""
    if row.occupancy is None:
        return None
    sgprs = row.after.sgpr - row.after.sgpr_excess + _VCC_SGPRS if row.after else 0
    return in_hardware(row, row.occupancy.achieved, sgprs)


def in_hardware(row: Row, waves: int, all_sgprs: int) -> int:
    """Of LLVM's waves, those that fit. The hardware allocates LDS and SGPRs in larger steps."""
    occupancy = row.occupancy
    if not row.kernel or occupancy is None:
        return waves
    exact = occupancy.hardware_range or occupancy.true_range
    by_sgprs = hardware_waves_for_sgprs(subtarget(row.mcpu), all_sgprs)
    return min(waves, exact[1] if exact else waves, by_sgprs)
