"""One function's bounds on waves and registers, from its target, attributes and LDS.

Register counts here are pressures: SGPRs leave out VCC and the other reserved registers.
"""

from typing import Final, final

from scheduler_core.target import occupancy
from scheduler_core.target.attributes import (
    AGPR_ALLOC,
    NUM_VGPR,
    WORKGROUP_SIZE,
    WavesPerEu,
    default_workgroup_size,
    integer,
    integers,
    requested_workgroup_size,
    waves_per_eu,
)
from scheduler_core.target.conventions import ENTRY_POINTS, KERNELS
from scheduler_core.target.limiter import BudgetSource, Limiter
from scheduler_core.target.module_target import Launch, ModuleTarget
from scheduler_core.target.processors import MAX_WORKGROUP_SIZE, Subtarget, subtarget

DEFAULT_TRIPLE: Final = "amdgcn-amd-amdhsa"
_REGISTERS_PER_FILE: Final = 256


@final
class FunctionLimits:
    """A launch changes `range` and `cap`. It leaves the budgets alone: llc cannot see it."""

    def __init__(
        self,
        target: Subtarget,
        attributes: dict[str, str],
        calling_convention: str,
        lds_bytes: int,
        dynamic_lds_bytes: int,
        extra_sgprs: int,
        launch_size: int | None = None,
    ) -> None:
        requested_sizes = requested_workgroup_size(attributes)
        sizes = requested_sizes or default_workgroup_size(target, calling_convention)
        waves = waves_per_eu(target, attributes, sizes)
        self.target = target
        self.workgroup_size = sizes
        self.launch_size = launch_size
        self.launch_sizes = (launch_size, launch_size) if launch_size else sizes
        self.lds_bytes = lds_bytes + dynamic_lds_bytes
        self.dynamic_lds_bytes = dynamic_lds_bytes
        self.range = occupancy.occupancy_range(target, self.lds_bytes, self.launch_sizes)

        self.requested_waves = waves.requested
        self.waves_ignored = waves.ignored  # why the request has no effect, if so
        self.min_waves = waves.least
        self.max_waves = waves.most
        self.cap = min(waves.most, self.range[1])
        # `cap` as llc sees it, without launch-time LDS.
        self.static_cap = min(waves.most, self.waves_by_bound())

        self.vgpr_budget = _vgpr_budget(target, attributes, waves)
        split = _split_budget(target, attributes, self.vgpr_budget)
        self.arch_vgpr_budget = split[0]
        self.agpr_budget = split[1]
        self.extra_sgprs = extra_sgprs
        self.sgpr_budget = _sgpr_budget(target, attributes, waves, extra_sgprs)
        self.attributes = attributes

    def vector_registers(self, vgpr: int, agpr: int) -> int:
        return occupancy.vector_registers(self.target, vgpr, agpr)

    def waves_for(self, sgpr: int, vgpr: int, agpr: int) -> int:
        """The waves that this pressure allows, whatever `cap` and the budgets are."""
        return min(
            occupancy.waves_for_sgprs(self.target, sgpr + self.extra_sgprs),
            occupancy.waves_for_vgprs(self.target, self.vector_registers(vgpr, agpr)),
        )

    def reserved_sgprs(self, uses_vcc: bool, uses_flat_scratch: bool) -> int:
        """Those of `extra_sgprs` that llc counts in the end, when it knows which are in use."""
        target = self.target
        if uses_flat_scratch or target.architected_scratch:
            return self.extra_sgprs if uses_vcc or target.generation < 10 else 0
        if target.xnack and 8 <= target.generation < 10:
            return 4
        return 2 if uses_vcc else 0

    def hardware_cap(self) -> int:
        """`cap` with LDS in whole blocks, which LLVM leaves out."""
        most = occupancy.hardware_range(self.target, self.lds_bytes, self.launch_sizes)[1]
        return min(self.cap, most)

    def running_waves(self, waves: int, all_sgprs: int) -> int:
        """Of the waves that LLVM counts, those that the hardware runs."""
        by_sgprs = occupancy.hardware_waves_for_sgprs(self.target, all_sgprs)
        return min(waves, by_sgprs, self.hardware_cap())

    def max_vgprs(self, waves: int) -> int:
        """The most vector registers within the budget that allow `waves`."""
        return min(occupancy.max_vgprs(self.target, waves), self.vgpr_budget)

    def max_sgprs(self, waves: int) -> int:
        """The most scalar pressure within the budget that allows `waves`."""
        return min(occupancy.max_sgprs(self.target, waves) - self.extra_sgprs, self.sgpr_budget)

    def achieved(self, sgpr: int, vgpr: int, agpr: int) -> tuple[int, Limiter]:
        """The waves to expect after allocation, which spills rather than exceed a budget."""
        # What does not fit in VGPRs goes to free AGPRs first.
        overflow = max(vgpr - self.arch_vgpr_budget, 0)
        waves, limiter = occupancy.register_limit(
            self.target,
            min(sgpr, self.sgpr_budget) + self.extra_sgprs,
            vgpr - overflow,
            min(agpr + overflow, self.agpr_budget),
        )
        if waves >= self.cap:
            return self.cap, self.cap_limiter()
        if limiter == "agpr" and vgpr >= agpr:
            return waves, "vgpr"
        return waves, limiter

    def can_launch(self, vgpr: int, agpr: int) -> bool:
        """Whether these final counts fit the largest work-group that it promises to take."""
        size = self.launch_sizes[1]
        waves = occupancy.waves_for_vgprs(self.target, self.vector_registers(vgpr, agpr))
        fits = occupancy.can_launch(self.target, waves, self.lds_bytes, size)
        return fits and size <= self.workgroup_size[1]

    def cap_limiter(self) -> Limiter:
        if self.cap < self.range[1]:
            return self.cause_of_spare_registers(self.cap)
        return occupancy.range_limiter(self.target, self.lds_bytes, self.launch_sizes)

    def cause_of_spare_registers(self, waves: int) -> Limiter:
        """Why LLVM keeps a kernel to these waves, though its launch would allow more.

        LLVM takes the most waves from the range of group sizes, unless an attribute asks for fewer.
        """
        return "bound" if waves == self.waves_by_bound() else "attribute"

    def waves_by_bound(self, lds_cut: int = 0) -> int:
        """The most that LLVM finds for its launch bound and its static LDS, less `lds_cut`."""
        static = max(self.lds_bytes - self.dynamic_lds_bytes - lds_cut, 0)
        return occupancy.occupancy_range(self.target, static, self.workgroup_size)[1]

    def true_range(self) -> tuple[int, int] | None:
        """The range by enumeration, where it differs from LLVM's."""
        exact = occupancy.true_range(self.target, self.lds_bytes, self.launch_sizes)
        return exact if exact != self.range else None

    def hardware_range(self) -> tuple[int, int] | None:
        """The true range with LDS in whole blocks, where the rounding changes it."""
        rounded = occupancy.hardware_range(self.target, self.lds_bytes, self.launch_sizes)
        return rounded if rounded != (self.true_range() or self.range) else None

    def budget_limiter(self) -> BudgetSource:
        """What has set `vgpr_budget`."""
        if self.vgpr_budget != occupancy.max_vgprs(self.target, self.min_waves):
            return "num-vgpr"
        if self.vgpr_budget == self.target.addressable_vgprs:
            return "hardware"
        unasked = waves_per_eu(self.target, {}, self.workgroup_size).least
        if self.min_waves > unasked:
            return "waves-per-eu"
        return "unbounded" if self.workgroup_size == (1, MAX_WORKGROUP_SIZE) else "workgroup"

    def budget_source(self) -> str:
        """The same as a phrase."""
        limiter = self.budget_limiter()
        if limiter == "hardware":
            return f"all that a wave can address on {self.target.name}"
        if limiter in ("num-vgpr", "waves-per-eu"):
            return self._quote(f"amdgpu-{limiter}")
        need = f"one work-group needs {self.min_waves} waves per EU"
        if requested_workgroup_size(self.attributes) is not None:
            return f"{self._quote(WORKGROUP_SIZE)}: {need}"
        largest = self.workgroup_size[1]
        return f'the default work-group size of up to {largest} (no "{WORKGROUP_SIZE}"): {need}'

    def split_source(self) -> str | None:
        """What divided a unified file's budget between VGPRs and AGPRs, as a phrase."""
        if not self.target.unified_file:
            return None
        if integers(self.attributes, AGPR_ALLOC):
            return self._quote(AGPR_ALLOC)
        return f'the default split in halves (no "{AGPR_ALLOC}")'

    def _quote(self, attribute: str) -> str:
        return f'"{attribute}"="{self.attributes[attribute]}"'


def function_limits(
    module: ModuleTarget,
    attributes: dict[str, str],
    calling_convention: str,
    lds_bytes: int,
    triple: str = DEFAULT_TRIPLE,
    launch: Launch | None = None,
) -> FunctionLimits:
    """What limits one function's waves. `lds_bytes` is the static size: `ldsSize` in MIR."""
    target = function_subtarget(module.mcpu, attributes, triple)
    extra = _extra_sgprs(target, attributes, calling_convention, triple)
    launch = launch or Launch()
    dynamic, size = launch.dynamic_lds(lds_bytes, module.dynamic_lds_bytes), launch.workgroup_size
    return FunctionLimits(target, attributes, calling_convention, lds_bytes, dynamic, extra, size)


def function_subtarget(mcpu: str, attributes: dict[str, str], triple: str) -> Subtarget:
    implied = "+trap-handler,+flat-for-global," if "amdhsa" in triple else ""
    block = integer(attributes, "amdgpu-dynamic-vgpr-block-size", 0)
    features = implied + attributes.get("target-features", "")
    return subtarget(mcpu, features, block if block in (16, 32) else 0)


def _extra_sgprs(
    target: Subtarget, attributes: dict[str, str], calling_convention: str, triple: str
) -> int:
    """The SGPRs that are reserved above the numbered ones.

    VCC, XNACK_MASK and FLAT_SCRATCH lie in that order, so the last in use sets the count.
    """
    if target.generation >= 10 or target.generation == 6:
        return 2
    if target.flat_scratch:
        scratch = target.architected_scratch or calling_convention in ENTRY_POINTS
    else:
        scratch = (
            calling_convention in KERNELS
            and ("amdhsa" in triple or "mesa3d" in triple)
            and "amdgpu-no-flat-scratch-init" not in attributes
        )
    if scratch:
        return 6 if target.generation >= 8 else 4
    return 4 if target.xnack else 2


def _vgpr_budget(target: Subtarget, attributes: dict[str, str], waves: WavesPerEu) -> int:
    most = occupancy.max_vgprs(target, waves.least)
    requested = integer(attributes, NUM_VGPR, most)
    if target.unified_file:
        requested *= 2
    return min(max(requested, occupancy.min_vgprs(target, waves.most)), most)


def _split_budget(target: Subtarget, attributes: dict[str, str], budget: int) -> tuple[int, int]:
    if not target.unified_file:
        return budget, budget if target.has_agprs else 0
    request = integers(attributes, AGPR_ALLOC)
    if request:
        reserved = min(occupancy.round_up(request[0], 4), _REGISTERS_PER_FILE, budget)
        most = max(reserved, request[1]) if len(request) == 2 else _REGISTERS_PER_FILE
    else:
        reserved = most = budget // 2
    vgprs = min(budget - reserved, _REGISTERS_PER_FILE)
    return vgprs, min(budget - vgprs, most)


def _sgpr_budget(
    target: Subtarget, attributes: dict[str, str], waves: WavesPerEu, extra: int
) -> int:
    total = occupancy.sgpr_share(target, waves.least)
    requested = integer(attributes, "amdgpu-num-sgpr", total)
    if target.sgpr_init_bug:
        return min(target.addressable_sgprs - extra, total)
    if extra < requested <= total and requested >= occupancy.min_sgprs(target, waves.most):
        total = requested
    return min(total - extra, target.addressable_sgprs)
