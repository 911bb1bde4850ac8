"""Chooses, by the model, the settings with which a kernel is worth compiling again.

Each costs a task of its own, so most kernels get none: where one unit of the GPU sets the time, a
setting seldom changes it. What the user has set is left alone, or only made stricter.
"""

from collections.abc import Callable, Iterator
from typing import Final, NamedTuple

from scheduler_core.results import Allocated, Row, Tried
from scheduler_core.target.attributes import (
    AGPR_ALLOC,
    CLUSTER_DWORDS,
    NUM_VGPR,
    SCHED_STRATEGY,
    WAVES_PER_EU,
)
from scheduler_core.target.limits import FunctionLimits
from scheduler_core.text import readable
from scheduler_core.versions import Versions
from worker.compilers.interface import Compiler
from worker.protocol import Job, Shard
from worker.stages.final_check import FinalCheck
from worker.stages.rows import Rows
from worker.stages.schedule import ScheduledShard

_Settings = dict[str, str]

_CLUSTER_DWORDS: Final = "32"  # LLVM's own limit is 8.
_LONG_SEARCH_EFFORT: Final = 20


class _Kernel(NamedTuple):
    figures: Allocated  # of the compiler's own code
    limits: FunctionLimits
    has_own_strategy: bool
    names_agprs: bool  # Then it cannot do without them.
    order: Tried  # what our order alone has given
    waves_that_ship: int  # with that order, if it does

    @property
    def waits(self) -> bool:
        """Whether its waves wait for each other's results or for memory, with no unit busy."""
        time, launch = self.figures.time, self.figures.launch
        bounds = (time.bound, time.bound_from_memory) if time else ()
        return "latency" in bounds or (launch is not None and launch.bound == "latency")

    @property
    def computes(self) -> bool:
        """Whether vector instructions set its time. Another scheduler may then need fewer."""
        return self.figures.launch is not None and self.figures.launch.bound == "valu"

    @property
    def spills(self) -> bool:
        return bool(self.figures.vgpr_spills)

    @property
    def is_short_of_waves(self) -> bool:
        return (self.figures.waves or 0) < self.limits.cap


def with_proposals(
    old: Rows, scheduled: ScheduledShard, compiler: Compiler, final_check: FinalCheck
) -> Rows:
    """Lists in `tried` what each kernel is still to be compiled with, after its order alone."""
    rows = old.copy()
    for row in filter(_may_get_settings, rows.ok("best")):
        is_long = gets_a_long_search(row.name, scheduled.shard, scheduled.job)
        kernel = _kernel(row, scheduled)
        rules = (*_FOR_EVERY_KERNEL, *(_FOR_A_LONG_SEARCH if is_long else ()))
        proposed = {
            str(settings): settings
            for rule in rules
            for settings in rule(kernel)
            if all(compiler.reads_attribute(*each) for each in settings.items())
        }
        # Where the compiler's own code is at fault, the check refuses every other code too.
        if proposed and not final_check.any_compilers_fault(row.name):
            row.tried = (kernel.order, *(Tried(settings=each) for each in proposed.values()))
    return rows


def gets_a_long_search(name: str, shard: Shard, job: Job) -> bool:
    """True of a kernel with much of the program's time, and of all if the user asks for it."""
    is_dominant = any(name in unit.dominant for unit in shard.units)
    return is_dominant or job.options.effort >= _LONG_SEARCH_EFFORT


def _may_get_settings(row: Row) -> bool:
    """A kernel's attributes reach its callees, whose code must stay as it is."""
    versions = Versions(row)
    is_timed = versions.compiler is not None and versions.compiler.time is not None
    is_left_alone = any(each.reason != "final-check" for each in versions.estimate.withheld)
    has_a_line = row.kernel and row.identity is not None and versions.ours is not None
    return has_a_line and is_timed and not (row.calls or is_left_alone)


def _order_alone(row: Row) -> Tried:
    """If settings win, only this entry still tells what became of the order alone."""
    versions = Versions(row)
    ours, refused = versions.named("final"), versions.withheld_for("final-check")
    return Tried(
        settings={},
        has_order=True,
        launch_seconds=ours.figures.launch_seconds,
        speed=row.verdict.speed if row.verdict and ours.may_ship else None,
        refusal=readable(refused.detail) if refused else None,
    )


def _kernel(row: Row, scheduled: ScheduledShard) -> _Kernel:
    limits = scheduled.limits[row.name]
    flags = (*scheduled.shard.target.llvm_flags, *scheduled.job.llc_args)
    has_own_strategy = SCHED_STRATEGY in limits.attributes or any(
        SCHED_STRATEGY in flag or "misched=" in flag for flag in flags
    )
    versions, order = Versions(row), _order_alone(row)
    ships = order.speed == "faster"
    return _Kernel(
        versions.named("llvm").figures,
        limits,
        has_own_strategy,
        order=order,
        waves_that_ship=(versions.named("final").figures.waves or 0) if ships else 0,
        names_agprs=bool(row.fixed_registers and row.fixed_registers.agpr),
    )


def _strategy(kernel: _Kernel, name: str) -> Iterator[_Settings]:
    if not kernel.has_own_strategy:
        yield {SCHED_STRATEGY: name}


def _waves_between(kernel: _Kernel, least: int, most: int) -> Iterator[_Settings]:
    """Only a range within the one that the kernel has now, so a user's own is never loosened."""
    limits = kernel.limits
    is_overruled = limits.waves_ignored is not None and limits.requested_waves != (0, 0)
    if is_overruled or NUM_VGPR in limits.attributes:
        return
    if limits.min_waves <= least <= min(most, limits.cap) and most <= limits.max_waves:
        has_maximum = most < limits.max_waves or "," in limits.attributes.get(WAVES_PER_EU, "")
        yield {WAVES_PER_EU: f"{least},{most}" if has_maximum else str(least)}


def _waves_that_would_help(kernel: _Kernel) -> Iterator[_Settings]:
    waves = kernel.figures.helpful_waves
    if waves > kernel.waves_that_ship and not kernel.spills:
        yield from _waves_between(kernel, waves, kernel.limits.max_waves)


def _less_waiting(kernel: _Kernel) -> Iterator[_Settings]:
    """Our search has the same aim, so this is seldom of use unless that has gone wrong."""
    has_failed = kernel.order.speed in (None, "slower")
    if has_failed and kernel.waits and kernel.is_short_of_waves and not kernel.spills:
        yield from _strategy(kernel, "iterative-ilp")


def _fewer_spills(kernel: _Kernel) -> Iterator[_Settings]:
    if kernel.spills:
        yield from _strategy(kernel, "iterative-maxocc")


def _no_copies_to_agprs(kernel: _Kernel) -> Iterator[_Settings]:
    """Without AGPRs, matrix instructions take the form that works on VGPRs."""
    limits = kernel.limits
    has_copies = any(each.kind == "agpr-copies" for each in kernel.figures.findings)
    is_free = limits.target.unified_file and AGPR_ALLOC not in limits.attributes
    if has_copies and is_free and not kernel.names_agprs:
        yield {AGPR_ALLOC: "0"}


def _other_waves(kernel: _Kernel) -> Iterator[_Settings]:
    """More waves hide more latency, and fewer leave registers with which to hide it."""
    waves, limits = kernel.figures.waves or 0, kernel.limits
    if kernel.waits:  # Its spills may be in code that seldom runs, and then more cost little.
        yield from _waves_between(kernel, waves + 1, limits.max_waves)
    if kernel.waits and not kernel.spills:
        yield from _waves_between(kernel, limits.min_waves, waves - 1)


def _other_strategies(kernel: _Kernel) -> Iterator[_Settings]:
    if kernel.spills or kernel.computes:
        yield from _strategy(kernel, "iterative-minreg")
    if kernel.waits:
        for name in ("iterative-ilp", "max-ilp", "max-memory-clause"):
            yield from _strategy(kernel, name)
    elif kernel.computes:
        yield from _strategy(kernel, "max-ilp")


def _longer_clauses(kernel: _Kernel) -> Iterator[_Settings]:
    if kernel.waits and not kernel.spills and CLUSTER_DWORDS not in kernel.limits.attributes:
        yield {CLUSTER_DWORDS: _CLUSTER_DWORDS}


_Rule = Callable[[_Kernel], Iterator[_Settings]]
_FOR_EVERY_KERNEL: Final[tuple[_Rule, ...]] = (
    _waves_that_would_help,
    _less_waiting,
    _fewer_spills,
    _no_copies_to_agprs,
)
_FOR_A_LONG_SEARCH: Final[tuple[_Rule, ...]] = (
    _other_waves,
    _other_strategies,
    _longer_clauses,
)
