"""The one definition of a better schedule: fewer spills, then more waves, then fewer cycles."""

from scheduler_core.results import Allocated, Estimate, Row

Cost = tuple[int, int, int]  # less is better


def cost(spills: int, waves: int, cycles: int = 0, objective: str = "occupancy") -> Cost:
    """The objective `latency` puts cycles ahead of waves."""
    return (spills, cycles, -waves) if objective == "latency" else (spills, -waves, cycles)


def estimated_cost(estimate: Estimate) -> Cost:
    return cost(estimate.excess, estimate.waves, estimate.weighted_cycles)


def allocated_cost(row: Row, figures: Allocated) -> Cost:
    """llc gives no cycles, so they play no part."""
    return cost(figures.vgpr_spills or 0, launched_waves(row, figures) or 0)


def is_gain(row: Row, old: Allocated, new: Allocated) -> bool:
    return allocated_cost(row, new) < allocated_cost(row, old)


def launched_waves(row: Row, figures: Allocated) -> int | None:
    """llc's waves, less those lost to LDS given at launch, which llc cannot see."""
    if figures.waves and row.occupancy and row.occupancy.dynamic_lds_bytes:
        return min(figures.waves, row.occupancy.range[1])
    return figures.waves
