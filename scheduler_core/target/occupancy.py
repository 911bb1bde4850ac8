"""Waves per execution unit (EU) from registers, LDS and work-group sizes, as in GCNSubtarget.

Register counts here are final ones: SGPRs include VCC and the other reserved registers.
"""

from typing import Final

from scheduler_core.target.limiter import Limiter
from scheduler_core.target.processors import Subtarget

# The most SGPRs that allow 10, 9, 8... waves. From gfx10 on, each wave has its own SGPRs.
_SGPR_STEPS_GFX6: Final = (48, 56, 64, 72, 80)
_SGPR_STEPS_GFX8: Final = (80, 88, 100)
_TRAP_SGPRS: Final = 16
_AGPR_ALIGNMENT: Final = 4


def ceil_div(value: int, divisor: int) -> int:
    return (value + divisor - 1) // divisor


def round_up(value: int, granule: int) -> int:
    return ceil_div(value, granule) * granule


def round_down(value: int, granule: int) -> int:
    return value - value % granule


def vector_registers(target: Subtarget, vgpr: int, agpr: int) -> int:
    """What a wave takes from the vector file. In a unified file, AGPRs follow the VGPRs."""
    if target.unified_file and agpr > 0:
        return round_up(vgpr, _AGPR_ALIGNMENT) + agpr
    return max(vgpr, agpr)


def waves_for_vgprs(target: Subtarget, registers: int) -> int:
    allocated = round_up(max(registers, 1), target.granule)
    return _clamp_waves(target, target.total_vgprs // allocated)


def max_vgprs(target: Subtarget, waves: int) -> int:
    """The most vector registers that allow `waves`."""
    return min(_vgpr_share(target, waves), target.addressable_vgprs)


def min_vgprs(target: Subtarget, waves: int) -> int:
    """What LLVM pads a function to, so that no more than `waves` run."""
    if _vgpr_share(target, waves) <= _vgpr_share(target, target.max_waves):
        return 0
    waves = max(waves, waves_for_vgprs(target, target.addressable_vgprs))
    too_few = min(_vgpr_share(target, waves) - target.granule, _vgpr_share(target, waves + 1))
    return min(too_few + 1, target.addressable_vgprs)


def waves_for_sgprs(target: Subtarget, sgprs: int) -> int:
    if target.sgpr_init_bug:  # every wave must take them all
        sgprs = target.addressable_sgprs
    waves = 10
    for step in _sgpr_steps(target):
        if sgprs > step:
            waves -= 1
    return target.max_waves if target.generation >= 10 else min(waves, target.max_waves)


def hardware_waves_for_sgprs(target: Subtarget, sgprs: int) -> int:
    """The waves that really fit with so many SGPRs.

    A wave takes whole granules, and more for ROCm's trap handler. LLVM 22 counts neither.
    """
    if target.generation >= 10:
        return target.max_waves
    taken = round_up(max(sgprs, 1), target.sgpr_granule) + _TRAP_SGPRS
    return min(target.total_sgprs // taken, waves_for_sgprs(target, sgprs))


def hardware_max_sgprs(target: Subtarget, waves: int) -> int:
    return round_down(target.total_sgprs // waves - _TRAP_SGPRS, target.sgpr_granule)


def max_sgprs(target: Subtarget, waves: int) -> int:
    """The most SGPRs that allow `waves`: the inverse of `waves_for_sgprs`."""
    if target.sgpr_init_bug:
        return target.addressable_sgprs
    steps = _sgpr_steps(target)
    lost = max(10 - waves, 0)
    return steps[lost] if lost < len(steps) else encodable_sgprs(target)


def encodable_sgprs(target: Subtarget) -> int:
    """The addressable SGPRs and the reserved ones above them."""
    if target.generation >= 10:
        return 108
    return 112 if target.generation >= 8 else target.addressable_sgprs


def sgpr_share(target: Subtarget, waves: int) -> int:
    """One wave's share of the scalar file. LLVM budgets by this, which is below `max_sgprs`."""
    if target.generation >= 10:
        return encodable_sgprs(target)
    share = target.total_sgprs // waves - (_TRAP_SGPRS if target.trap_handler else 0)
    return min(round_down(share, target.sgpr_granule), encodable_sgprs(target))


def min_sgprs(target: Subtarget, waves: int) -> int:
    """What LLVM pads a function to, so that no more than `waves` run."""
    if target.generation >= 10 or waves >= target.max_waves:
        return 0
    return min(sgpr_share(target, waves + 1) + 1, target.addressable_sgprs)


def register_limit(target: Subtarget, sgpr: int, vgpr: int, agpr: int) -> tuple[int, Limiter]:
    """The waves that these registers allow, and the file that allows no more."""
    scalar = waves_for_sgprs(target, sgpr)
    vector = waves_for_vgprs(target, vector_registers(target, vgpr, agpr))
    if scalar < vector:
        return scalar, "sgpr"
    if agpr > vgpr:
        return vector, "agpr"
    return vector, "vgpr"


def waves_of_group(target: Subtarget, size: int) -> int:
    """The waves that each EU must hold for one work-group to start."""
    return ceil_div(size, target.wave_size * target.eus_per_cu)


def can_launch(target: Subtarget, register_waves: int, lds_bytes: int, size: int) -> bool:
    return waves_of_group(target, size) <= register_waves and lds_bytes <= target.lds_per_workgroup


def occupancy_range(target: Subtarget, lds_bytes: int, sizes: tuple[int, int]) -> tuple[int, int]:
    """LLVM's range over work-group sizes, in constant time.

    It looks only near the two ends of `sizes`, so `true_range` can be wider.
    """
    if lds_bytes > target.lds_per_cu:
        return 1, 1
    small = ceil_div(sizes[0], target.wave_size)
    large = ceil_div(sizes[1], target.wave_size)
    small_groups = _groups_per_cu(target, lds_bytes, small)
    large_groups = _groups_per_cu(target, lds_bytes, large)
    if large * large_groups >= small * small_groups:
        return _per_eu(target, small * small_groups, large * large_groups)

    # Keep each end's number of groups, and move its size inward for as long as that holds.
    slots = target.max_waves * target.eus_per_cu
    shrunk = max(small, min(large, ceil_div(slots, large_groups + 1)))
    grown = min(large, slots // small_groups)
    return _per_eu(target, shrunk * large_groups, grown * small_groups)


def true_range(target: Subtarget, lds_bytes: int, sizes: tuple[int, int]) -> tuple[int, int]:
    """The fewest and most waves over every work-group size in `sizes`."""
    small = ceil_div(sizes[0], target.wave_size)
    large = ceil_div(sizes[1], target.wave_size)
    resident = [
        waves * _groups_per_cu(target, lds_bytes, waves) for waves in range(small, large + 1)
    ]
    return _per_eu(target, min(resident), max(resident))


def hardware_range(target: Subtarget, lds_bytes: int, sizes: tuple[int, int]) -> tuple[int, int]:
    """`true_range` with LDS allocated in whole blocks, which LLVM's formula leaves out."""
    return true_range(target, round_up(lds_bytes, target.lds_block), sizes)


def range_limiter(target: Subtarget, lds_bytes: int, sizes: tuple[int, int]) -> Limiter:
    """What sets the upper end of `occupancy_range`."""
    most = occupancy_range(target, lds_bytes, sizes)[1]
    if most == target.max_waves:
        return "hardware"
    if most < occupancy_range(target, 0, sizes)[1]:
        return "lds"
    return "workgroup"


def max_lds_bytes(target: Subtarget, waves: int, sizes: tuple[int, int], now: int) -> int | None:
    """The most LDS, up to `now`, with which the range reaches `waves`; None if no cut is enough."""
    for groups in range(1, target.max_waves * target.eus_per_cu + 1):
        lds_bytes = min(target.lds_per_cu // groups, now)
        if occupancy_range(target, lds_bytes, sizes)[1] >= waves:
            return lds_bytes
    return None


def _groups_per_cu(target: Subtarget, lds_bytes: int, waves_per_group: int) -> int:
    by_slots = target.max_waves * target.eus_per_cu // waves_per_group
    groups = min(by_slots, target.lds_per_cu // max(lds_bytes, 1))
    # A group of one wave needs no barrier.
    return groups if waves_per_group == 1 else min(groups, target.barriers_per_cu)


def _per_eu(target: Subtarget, fewest_per_cu: int, most_per_cu: int) -> tuple[int, int]:
    return (
        _clamp_waves(target, fewest_per_cu // target.eus_per_cu),
        _clamp_waves(target, ceil_div(most_per_cu, target.eus_per_cu)),
    )


def _clamp_waves(target: Subtarget, waves: int) -> int:
    return max(1, min(waves, target.max_waves))


def _vgpr_share(target: Subtarget, waves: int) -> int:
    return round_down(target.total_vgprs // waves, target.granule)


def _sgpr_steps(target: Subtarget) -> tuple[int, ...]:
    if target.generation >= 10:
        return ()
    return _SGPR_STEPS_GFX8 if target.generation >= 8 else _SGPR_STEPS_GFX6
