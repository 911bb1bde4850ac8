"""Turns what the core has measured into the parts of a row."""

import hashlib
from typing import Final

from librt.vecs import vec
from mypy_extensions import i64

from scheduler_core.analysis.pressure import agprs, fits, highest, sgprs, vgprs
from scheduler_core.analysis.pressure_profile import PressureProfile
from scheduler_core.dag.function_analysis import FunctionAnalysis
from scheduler_core.mir.function import Function
from scheduler_core.model.function_model import FunctionModel
from scheduler_core.model.register_limits import RegisterLimits
from scheduler_core.results import Budget, Curve, Estimate, FixedRegisters, Occupancy, Regions
from scheduler_core.sched.occupancy_record import OccupancyRecord
from scheduler_core.sched.schedule import FunctionSchedule
from scheduler_core.target.attributes import OF_REGISTERS
from scheduler_core.target.instructions import UNKNOWN
from scheduler_core.target.limits import FunctionLimits
from scheduler_core.target.occupancy import waves_for_sgprs

_CURVE_POINTS: Final = 96


def estimate(model: FunctionModel, profile: PressureProfile) -> Estimate:
    reg_limits = model.reg_limits
    cycles, weighted = model.cycles(profile.order)
    return Estimate(
        sgpr=sgprs(profile.peak),
        vgpr=vgprs(profile.peak),
        agpr=agprs(profile.peak),
        cycles=cycles,
        weighted_cycles=weighted,
        waves=reg_limits.waves(profile.peak),
        excess=reg_limits.excess(profile.peak),
        sgpr_excess=max(sgprs(profile.peak) - reg_limits.limits.sgpr_budget, 0),
    )


def estimate_in_order(model: FunctionModel, order: list[int] | None) -> Estimate:
    """The figures of an order that is not ours. Without one, of the function as it stands."""
    analysis = model.analysis
    if order is None:
        return estimate(model, analysis.profile)
    return estimate(model, PressureProfile(analysis.function, analysis.liveness, vec[i64](order)))


def occupancy(record: OccupancyRecord, after: Estimate, fixed: FixedRegisters | None) -> Occupancy:
    limits = record.limits
    achieved, limited_by = limits.achieved(after.sgpr, after.vgpr, after.agpr)
    vgpr, agpr = (fixed.vgpr, fixed.agpr) if fixed else (0, 0)
    if limits.waves_for(0, vgpr, agpr) < achieved:  # no budget holds these back
        achieved = limits.waves_for(0, vgpr, agpr)
        limited_by = "agpr" if agpr > vgpr else "vgpr"
    if fixed and fixed.sgpr and waves_for_sgprs(limits.target, fixed.sgpr) < achieved:
        achieved, limited_by = waves_for_sgprs(limits.target, fixed.sgpr), "sgpr"
    return Occupancy(
        range=limits.range,
        initial=limits.static_cap,
        min_allowed=OccupancyRecord(limits, record.hints).min_allowed(),
        achieved=achieved,
        limited_by=limited_by,
        record=record.get(),
        history=tuple(record.history),
        true_range=limits.true_range(),
        hardware_range=limits.hardware_range(),
        lds_bytes=limits.lds_bytes,
        dynamic_lds_bytes=limits.dynamic_lds_bytes,
        launch_size=limits.launch_size,
        can_launch=limits.can_launch(vgpr, agpr),
    )


def budget(limits: FunctionLimits) -> Budget:
    given = {name: limits.attributes[name] for name in OF_REGISTERS if name in limits.attributes}
    return Budget(registers=limits.vgpr_budget, set_by=limits.budget_limiter(), attributes=given)


def regions(analysis: FunctionAnalysis, schedule: FunctionSchedule) -> Regions:
    found = analysis.regions
    # Rematerialisation starts anew from the scheduled version, which has lost the input order.
    changed = [order for order in schedule.regions if order.is_changed() or schedule.rematerialised]
    return Regions(
        total=len(found),
        changed=min(len(changed), len(found)),
        largest=max([int(region.size) for region in found], default=0),
        unmodelled_iglp=sum([1 for region in found if region.unmodelled_iglp]),
        unknown_opcodes=analysis.function.count(UNKNOWN),
        rematerialised=schedule.rematerialised,
    )


def curve(record: OccupancyRecord, before: PressureProfile, after: PressureProfile) -> Curve | None:
    """Waves against registers. None unless registers limit the function, or nearly do."""
    limits = record.limits
    reg_limits = RegisterLimits(limits)
    # Gaps and clauses can cost a wave that pressure alone would keep.
    peak = highest(before.peak, after.peak)
    if record.get() == limits.cap and fits(peak, reg_limits.aim(limits.cap, peak)):
        return None
    fewest = min(limits.min_waves, limits.cap)
    # Where several wave counts share a limit, the highest of them stands for it.
    waves_at = {limits.max_vgprs(waves): waves for waves in range(fewest, limits.cap + 1)}
    return Curve(
        before=_sampled(limits, before.at),
        after=_sampled(limits, after.at),
        steps=tuple([(waves, registers) for registers, waves in waves_at.items()]),
        budget=limits.vgpr_budget,
    )


def fingerprint(function: Function) -> str:
    opcodes = " ".join([opcode.name for opcode in function.opcodes])
    shape = f"{opcodes}\n{len(function.blocks)} {len(function.register)}"
    return hashlib.blake2b(shape.encode(), digest_size=8).hexdigest()


def _sampled(limits: FunctionLimits, pressures: vec[i64]) -> tuple[int, ...]:
    count = min(len(pressures), _CURVE_POINTS)
    most_vgprs, most_agprs = [0] * count, [0] * count
    for position in range(len(pressures)):
        point = position * count // len(pressures)
        most_vgprs[point] = max(most_vgprs[point], int(vgprs(pressures[position])))
        most_agprs[point] = max(most_agprs[point], int(agprs(pressures[position])))
    return tuple(map(limits.vector_registers, most_vgprs, most_agprs))
