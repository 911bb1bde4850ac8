"""What counts as a gain between two sets of allocated figures."""

from scheduler_core.results import Allocated, Row


def launched_waves(row: Row, figures: Allocated) -> int | None:
    """llc's waves, less those lost to LDS given at launch, which llc cannot see."""
    if figures.waves and row.occupancy and row.occupancy.dynamic_lds_bytes:
        return min(figures.waves, row.occupancy.range[1])
    return figures.waves


def is_gain(row: Row, old: Allocated, new: Allocated) -> bool:
    """Fewer spilled VGPRs, or as many and more waves."""
    scores = [(-(side.vgpr_spills or 0), launched_waves(row, side) or 0) for side in (old, new)]
    return scores[1] > scores[0]
