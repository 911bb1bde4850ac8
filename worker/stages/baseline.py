"""What LLVM does with a shard without us: the figures `llvm` and `control`, and its stages."""

from typing import Final, NamedTuple

from msgspec.structs import replace

from scheduler_core.errors import InputError
from scheduler_core.mir.module import MirModule
from scheduler_core.results import Allocated, LlvmStages
from worker.compilers.interface import Compiled, Compiler
from worker.errors import LlvmError
from worker.stages.attempts import attempt
from worker.stages.rows import Rows
from worker.stages.schedule import ScheduledShard

_CALLS_NOTE: Final = (
    "makes calls: MIR loses the callees' register masks, so compare final with control, not llvm"
)


class Baseline(NamedTuple):
    direct: Compiled
    schedule: MirModule
    # By function, what a win must beat: `llvm` and, if llc could compile it, `control`.
    figures: dict[str, tuple[Allocated, ...]]


def compile_baseline(scheduled: ScheduledShard, compiler: Compiler) -> Baseline:
    direct, schedule = compiler.direct(), compiler.llvm_schedule()
    control = attempt(scheduled.shard, lambda: compiler.control("never"))
    runs = [direct] if isinstance(control, LlvmError) else [direct, control]
    figures = {
        name: tuple(scheduled.clocks.figures(run, name) for run in runs)
        for name in scheduled.rows.of
    }
    return Baseline(direct, schedule, figures)


def with_baseline(
    rows: Rows, scheduled: ScheduledShard, compiler: Compiler, baseline: Baseline
) -> Rows:
    rows, stages = rows.copy(), _stages(scheduled, compiler, baseline.schedule)
    # The direct compile's CPU time is shared out by instruction count.
    sizes = {n: 1 + max(row.instructions for row in each.values()) for n, each in rows.of.items()}
    rate = baseline.direct.cpu_seconds / sum(sizes.values())
    for row in rows.ok():
        row.route = compiler.route
        row.llvm, *control = baseline.figures[row.name]
        row.control = control[0] if control else None
        row.llvm_stages = stages.get(row.name)
        row.timing = replace(row.timing, compile_seconds=sizes[row.name] * rate)
        if row.calls and row.route == "mir":
            row.notes += (_CALLS_NOTE,)
        if reason := scheduled.left_to_llvm(row):
            row.notes += (reason,)
    return rows


def _stages(
    scheduled: ScheduledShard, compiler: Compiler, schedule: MirModule
) -> dict[str, LlvmStages]:
    clauses = attempt(scheduled.shard, compiler.before_allocation)
    if isinstance(clauses, LlvmError):
        return {}
    owned, measure = set(scheduled.rows.owned), scheduled.scheduler.measure
    later = {document.name: document for document in clauses.documents}
    stages = {}
    for document in schedule.documents:
        if document.name in owned and document.name in later:
            try:
                first = measure(document)
                is_same = later[document.name].text == document.text
                formed = first if is_same else measure(later[document.name])
            except InputError:
                continue  # the row stands without them
            stages[document.name] = LlvmStages(scheduled=first, clauses=formed)
    return stages
