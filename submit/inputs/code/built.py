"""Rows for kernels that are already compiled. They need no LLVM."""

from collections import Counter
from collections.abc import Iterator
from functools import cache
from math import prod
from pathlib import Path

from msgspec import Struct

from scheduler_core.results import Allocated, Occupancy, Row
from scheduler_core.target import occupancy
from scheduler_core.target.limiter import Limiter
from scheduler_core.target.limits import FunctionLimits
from scheduler_core.target.module_target import Launch
from scheduler_core.target.processors import MAX_WORKGROUP_SIZE, Subtarget
from submit.inputs.code.code_object import BuiltKernel
from submit.inputs.launches import LaunchRule, launch_of


class BuiltModule(Struct, frozen=True, kw_only=True):
    """All the kernels that one file has for one GPU."""

    name: str
    mcpu: str
    kernels: list[BuiltKernel]
    llvm_version: str
    dynamic_lds_bytes: int
    launches: tuple[LaunchRule, ...]
    path: Path | None = None
    is_part: bool = False

    def rows(self) -> Iterator[tuple[Row, FunctionLimits]]:
        """A kernel that several of a library's objects define has a row for each."""
        seen: Counter[str] = Counter()
        for kernel in self.kernels:
            name = kernel.metadata.name
            seen[name] += 1
            launch = launch_of(self.launches, name)
            limits = limits_of(kernel, launch, self.dynamic_lds_bytes)
            figures = figures_of(kernel, limits)
            row = Row(
                module=self.name if seen[name] == 1 else f"{self.name}#{seen[name]}",
                name=name,
                mcpu=self.mcpu,
                strategy="none",
                kernel=True,
                fingerprint=kernel.fingerprint,
                occupancy=_occupancy(limits, figures),
                llvm=figures,
            )
            yield row, limits


def limits_of(kernel: BuiltKernel, launch: Launch, usual_lds_bytes: int) -> FunctionLimits:
    metadata = kernel.metadata
    most = min(metadata.max_flat_workgroup_size, MAX_WORKGROUP_SIZE)
    least = min(prod(metadata.reqd_workgroup_size or ()), most)
    dynamic = usual_lds_bytes if launch.dynamic_lds_bytes is None else launch.dynamic_lds_bytes
    sizes = f"{least},{least if metadata.reqd_workgroup_size else most}"
    lds = metadata.group_segment_fixed_size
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
def _occupancy(limits: FunctionLimits, figures: Allocated) -> Occupancy:
    waves = min(figures.waves or 0, limits.cap)
    counts = figures.sgpr or 0, figures.vgpr or 0, figures.agpr or 0
    by_registers, file = occupancy.register_limit(limits.target, *counts)
    limiter: Limiter = limits.cap_limiter()
    if waves < limits.cap:  # only `amdgpu-waves-per-eu` makes LLVM ask for registers to spare
        limiter = file if by_registers == waves else "attribute"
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
