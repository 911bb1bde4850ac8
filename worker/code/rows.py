"""The row of a kernel that is already compiled, as far as its metadata tells. It needs no LLVM."""

from functools import cache
from math import prod

from msgspec.structs import replace

from scheduler_core.results import Allocated, Budget, Occupancy, Row
from scheduler_core.target import occupancy
from scheduler_core.target.limiter import Limiter
from scheduler_core.target.limits import FunctionLimits
from scheduler_core.target.module_target import Launch
from scheduler_core.target.processors import MAX_WORKGROUP_SIZE, Subtarget
from worker.code.code_object import BuiltKernel


def untimed_row(
    kernel: BuiltKernel, limits: FunctionLimits, module: str, mcpu: str, configuration: str | None
) -> Row:
    figures = figures_of(kernel, limits)
    resources = replace(figures, code_bytes=None)  # Many kernels share these, and so a cache entry.
    return Row(
        module=module,
        name=kernel.metadata.name,
        mcpu=mcpu,
        strategy="none",
        kernel=True,
        is_stub=kernel.is_stub,
        configuration=configuration,
        fingerprint=kernel.fingerprint,
        occupancy=_occupancy(limits, resources),
        llvm=figures,
        budget=_budget(limits, resources),
    )


def limits_of(kernel: BuiltKernel, launch: Launch, usual_lds_bytes: int) -> FunctionLimits:
    metadata = kernel.metadata
    most = min(metadata.max_flat_workgroup_size, MAX_WORKGROUP_SIZE)
    least = min(prod(metadata.reqd_workgroup_size or ()), most)
    sizes = f"{least},{least if metadata.reqd_workgroup_size else most}"
    lds = metadata.group_segment_fixed_size
    dynamic = launch.dynamic_lds(lds, usual_lds_bytes)
    return _limits(kernel.target, sizes, lds, dynamic, launch.workgroup_size)


def figures_of(kernel: BuiltKernel, limits: FunctionLimits) -> Allocated:
    """A built kernel's figures as llc gives them. With AGPRs, VGPRs are rounded up to four."""
    metadata, target = kernel.metadata, kernel.target
    agprs = metadata.agpr_count
    allocated = max(kernel.allocated_vgprs, metadata.vgpr_count)
    return Allocated(
        occupancy=min(
            occupancy.register_limit(target, metadata.sgpr_count, allocated, 0)[0],
            limits.static_cap,
        ),
        sgpr=metadata.sgpr_count,
        vgpr=metadata.vgpr_count - ((agprs or 0) if target.unified_file else 0),
        agpr=agprs,
        vgpr_spills=metadata.vgpr_spill_count,
        sgpr_spills=metadata.sgpr_spill_count,
        scratch_bytes=metadata.private_segment_fixed_size,
        lds_bytes=metadata.group_segment_fixed_size,
        can_launch=limits.can_launch(allocated, 0),
        dynamic_stack=metadata.uses_dynamic_stack,
        code_bytes=kernel.size or None,
    )


@cache
def _limits(
    target: Subtarget, sizes: str, lds_bytes: int, dynamic_lds_bytes: int, launch_size: int | None
) -> FunctionLimits:
    attributes = {"amdgpu-flat-work-group-size": sizes}
    return FunctionLimits(
        target, attributes, "amdgpu_kernel", lds_bytes, dynamic_lds_bytes, 0, launch_size
    )


@cache
def _budget(limits: FunctionLimits, figures: Allocated) -> Budget | None:
    """Compiled code keeps no attributes, so only a kernel that fills its budget tells of it."""
    used = limits.vector_registers(figures.vgpr or 0, figures.agpr or 0)
    budget = Budget(registers=limits.vgpr_budget, set_by=limits.budget_limiter())
    return budget if used >= limits.vgpr_budget else None


@cache
def _occupancy(limits: FunctionLimits, figures: Allocated) -> Occupancy:
    waves = min(figures.waves or 0, limits.cap)
    counts = figures.sgpr or 0, figures.vgpr or 0, figures.agpr or 0
    by_registers, file = occupancy.register_limit(limits.target, *counts)
    limiter: Limiter = limits.cap_limiter()
    if waves < limits.cap:
        limiter = file if by_registers == waves else limits.cause_of_spare_registers(waves)
    return Occupancy(
        range=limits.range,
        initial=waves if limiter == "attribute" else limits.static_cap,
        min_allowed=limits.cap,
        achieved=waves,
        limited_by=limiter,
        true_range=limits.true_range(),
        hardware_range=limits.hardware_range(),
        lds_bytes=limits.lds_bytes,
        dynamic_lds_bytes=limits.dynamic_lds_bytes,
        launch_size=limits.launch_size,
        can_launch=bool(figures.can_launch),
    )
