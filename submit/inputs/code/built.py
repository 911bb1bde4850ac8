"""Rows for kernels that are already compiled. Their figures need no LLVM."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache
from math import prod
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct

from scheduler_core.errors import InputError
from scheduler_core.results import WARNING, Allocated, Budget, Occupancy, Row
from scheduler_core.target import occupancy
from scheduler_core.target.limiter import Limiter
from scheduler_core.target.limits import FunctionLimits
from scheduler_core.target.module_target import Launch
from scheduler_core.target.processors import MAX_WORKGROUP_SIZE, Subtarget
from submit.inputs.launches import LaunchRule, launch_of
from submit.measured.trace import Trace
from worker.code.code_object import BuiltKernel, CodeObject
from worker.code.kernel_code import CodeReader, KernelCode

if TYPE_CHECKING:
    from scheduler_core.launch.execution import Execution


class BuiltRow(NamedTuple):
    row: Row
    limits: FunctionLimits
    execution: "Execution | None"


class BuiltModule(Struct, frozen=True, kw_only=True):
    """All the kernels that one file has for one GPU."""

    name: str
    mcpu: str
    parts: list[CodeObject]
    llvm_version: str
    dynamic_lds_bytes: int
    launches: tuple[LaunchRule, ...]
    trace: Trace | None = None
    configuration: str | None = None
    path: Path | None = None
    is_part: bool = False

    @property
    def kernels(self) -> list[BuiltKernel]:
        return [kernel for part in self.parts for kernel in part.kernels]

    def rows(
        self,
        is_wanted: Callable[[str, str], object] = lambda *_: True,
        reader: CodeReader | None = None,
    ) -> Iterator[BuiltRow]:
        """Those of the kernels that are wanted, by their module and name.

        A kernel that several of a library's objects define has a row for each. With a `reader`,
        those whose code is at hand are timed.
        """
        seen: Counter[str] = Counter()
        for part in self.parts:
            chosen = []
            for kernel in part.kernels:
                name = kernel.metadata.name
                seen[name] += 1
                module = self.name if seen[name] == 1 else f"{self.name}#{seen[name]}"
                chosen += [(module, kernel)] if is_wanted(module, name) else []
            is_timed = bool(chosen and reader and part.code is not None)
            codes, cause = {}, "its code is missing, or has instructions that LLVM does not know"
            try:
                codes = (
                    reader.read(part, [each for _, each in chosen]) if reader and is_timed else {}
                )
            except InputError as error:
                cause = str(error)
            for module, kernel in chosen:
                built = self._row(module, kernel, codes.get(kernel.metadata.name))
                if is_timed and built.execution is None:
                    built.row.notes = (f"{WARNING}it has no modelled time: {cause}",)
                yield built

    def _row(self, module: str, kernel: BuiltKernel, code: KernelCode | None) -> BuiltRow:
        launch = launch_of(self.launches, kernel.metadata.name, self.trace)
        limits = limits_of(kernel, launch, self.dynamic_lds_bytes)
        figures = figures_of(kernel, limits)
        execution = _execution(kernel, code, launch, limits) if code else None
        row = Row(
            module=module,
            name=kernel.metadata.name,
            mcpu=self.mcpu,
            strategy="none",
            kernel=True,
            configuration=self.configuration,
            fingerprint=kernel.fingerprint or (code.fingerprint() if code else None),
            occupancy=_occupancy(limits, figures),
            llvm=execution.figures() if execution else figures,
            budget=_budget(limits, figures),
        )
        row.set_listing("llvm", code.packed(kernel) if code else None)
        if code and (fault := code.fault(kernel, self.llvm_version)):
            row.notes = (f"{WARNING}{fault}",)
        return BuiltRow(row, limits, execution)


def timed_figures(
    kernel: BuiltKernel, code: KernelCode, launch: Launch, usual_lds_bytes: int
) -> Allocated:
    return _execution(kernel, code, launch, limits_of(kernel, launch, usual_lds_bytes)).figures()


def _execution(
    kernel: BuiltKernel, code: KernelCode, launch: Launch, limits: FunctionLimits
) -> "Execution":
    from scheduler_core.launch.execution import Execution  # most runs over libraries do without

    abi = code.abi._replace(vector_registers=kernel.allocated_vgprs)
    return Execution(code.listing, figures_of(kernel, limits), limits, abi, launch)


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
