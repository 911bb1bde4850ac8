"""Takes one shard through every stage, to its rows and files. This is what a runner does.

`STAGES` is the whole pipeline. A stage takes the progress so far and returns a new one, so no
stage changes what another has made.
"""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import Final, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from scheduler_core.errors import InputError
from scheduler_core.mir.resume.repairs import Repairs, repair
from scheduler_core.results import MirFiles
from scheduler_core.schedule_file import with_proof
from scheduler_core.text import code_bytes, readable
from scheduler_core.versions import Versions
from worker.diagnosis import Diagnosis
from worker.errors import WorkFailed
from worker.llvm.toolchain import Toolchain
from worker.protocol import Job, Shard, ShardResult
from worker.stages.advice import advised, ships
from worker.stages.allocator_rounds import settle_searches
from worker.stages.baseline import with_compilers_code, with_control
from worker.stages.candidates import with_candidates
from worker.stages.context import ShardContext
from worker.stages.diagnose import diagnose
from worker.stages.failures import attach_reproducers
from worker.stages.gaps import with_gaps
from worker.stages.llvm_rows import with_llvm_rows
from worker.stages.own_figures import with_own_figures
from worker.stages.promising_settings import with_proposals
from worker.stages.rows import Rows
from worker.stages.schedule import PrintedOrders
from worker.stages.split import emitted_shard
from worker.stages.stored import with_stored
from worker.stages.verify import quick_check
from worker.tables.provide import tables_of


class Progress(Struct, frozen=True):
    rows: Rows
    orders: PrintedOrders = {}
    files: Mapping[str, str] = {}  # emitted code, by its path
    diagnoses: dict[str, Diagnosis] = {}


class Stage(NamedTuple):
    run: Callable[[ShardContext, Progress], Progress]
    when: Callable[[ShardContext], bool]
    counts_as: str = "verify"  # in the metrics of where workers spend their time


def evaluate_shard(shard: Shard, job: Job, toolchain: Toolchain) -> ShardResult:
    """The shard's rows and files. Raises WorkFailed if it fails as a whole."""
    with ExitStack() as resources:
        context = ShardContext(shard, job, toolchain, resources)
        progress = Progress(Rows(shard.functions, []))
        try:
            for stage in STAGES:
                if stage.when(context) and not progress.rows.have_all_failed(job):
                    with context.watch.stage(stage.counts_as):
                        progress = stage.run(context, progress)
        except InputError as error:
            raise WorkFailed(str(error), "input" if shard.kind == "mir" else "internal") from error
        return _result(context, progress)


def _schedules(context: ShardContext) -> bool:
    return bool(context.strategies)


def _verifies(context: ShardContext) -> bool:
    return context.job.verify


def _compiles_orders(context: ShardContext) -> bool:
    return _schedules(context) and _verifies(context) and context.compiler.takes_orders


def _searches(context: ShardContext) -> bool:
    return "best" in context.strategies and _compiles_orders(context)


def _searches_settings(context: ShardContext) -> bool:
    """`explain` tries variants of its own."""
    job = context.job
    is_for_a_build = not (job.forgoes_settings or job.diagnose)
    is_for_time = _searches(context) and job.options.objective == "time"
    # In MIR, instruction selection has already acted on the attributes.
    is_in_time = context.shard.kind == "ir"
    return is_for_time and is_for_a_build and is_in_time and context.compiler.takes_schedule_lines


def _makes_code_from_mir(context: ShardContext) -> bool:
    job = context.job
    through_mir = job.emit_mir or job.mfma_shadow or (job.verify and context.compiler.resumes_mir)
    return _schedules(context) and through_mir


def _schedule(context: ShardContext, progress: Progress) -> Progress:
    return replace(progress, rows=context.scheduled.rows, orders=context.scheduled.printed)


def _add_llvm_rows(context: ShardContext, progress: Progress) -> Progress:
    rows = with_llvm_rows(progress.rows, context.shard, context.compiler, context.clocks)
    return replace(progress, rows=rows)


def _settle_searches(context: ShardContext, progress: Progress) -> Progress:
    scheduled, compiler, check = context.scheduled, context.compiler, quick_check(context.scheduled)
    rows, best = settle_searches(progress.rows, scheduled, compiler, context.baseline, check)
    return replace(progress, rows=rows, orders={**progress.orders, "best": best})


def _add_compilers_code(context: ShardContext, progress: Progress) -> Progress:
    rows = with_compilers_code(progress.rows, context.compiler, context.clocks, context.final_check)
    return replace(progress, rows=rows)


def _add_control(context: ShardContext, progress: Progress) -> Progress:
    rows = with_control(progress.rows, context.scheduled, context.compiler, context.baseline)
    return replace(progress, rows=rows)


def _apply_stored(context: ShardContext, progress: Progress) -> Progress:
    shard, compiler = context.shard, context.compiler
    rows = with_stored(progress.rows, shard, compiler, context.clocks, context.final_check)
    return replace(progress, rows=rows)


def _withhold_lossy_mir(context: ShardContext, progress: Progress) -> Progress:
    rows = progress.rows.copy()
    for strategy in context.strategies:
        rows.withhold_lossy(context.scheduled.known_losses, strategy)
    return replace(progress, rows=rows)


def _compile_orders(context: ShardContext, progress: Progress) -> Progress:
    rows, files = progress.rows, dict(progress.files)
    for strategy, printed in progress.orders.items():
        orders = context.scheduled.orders(printed)
        rows, assembly = context.verifier.with_final(rows, strategy, orders)
        if context.job.emit_asm and assembly is not None:
            files[path := f"{context.shard.label}.{strategy}.s"] = assembly
            for row in rows.ok(strategy):
                row.asm = path
    return replace(progress, rows=rows, files=files)


def _confirm_winners(context: ShardContext, progress: Progress) -> Progress:
    winners = [row.name for row in progress.rows.ok("best") if ships(row, context.job)]
    if not winners:
        return progress
    orders = context.scheduled.orders(progress.orders["best"])
    return replace(progress, rows=context.verifier.confirmed(progress.rows, orders, winners))


def _advise(context: ShardContext, progress: Progress) -> Progress:
    # Where settings are searched, their trials tell whether an attribute would do as well.
    trials = None if _searches_settings(context) else context.trials
    return replace(progress, rows=advised(progress.rows, context.scheduled, trials))


def _find_gaps(context: ShardContext, progress: Progress) -> Progress:
    return replace(progress, rows=with_gaps(progress.rows, context.scheduled, context.baseline))


def _propose_settings(context: ShardContext, progress: Progress) -> Progress:
    rows = with_proposals(progress.rows, context.scheduled, context.compiler, context.final_check)
    return replace(progress, rows=rows)


def _keep_candidates(context: ShardContext, progress: Progress) -> Progress:
    rows = with_candidates(progress.rows, context.scheduled, progress.orders, context.trials)
    return replace(progress, rows=rows)


def _emit_mir(context: ShardContext, progress: Progress) -> Progress:
    shard, scheduled, rows = context.shard, context.scheduled, progress.rows.copy()
    given = scheduled.assemble({})
    repairs = Repairs(given)
    before, llvms = f"{shard.label}.before.mir", None
    files = {**progress.files, before: repairs.of(given).text()}
    if shard.kind == "mir" and _compiles_orders(context):
        files[llvms := f"{shard.label}.llvm.mir"] = repair(context.compiler.llvm_mir()).text()
    for strategy, printed in progress.orders.items():
        paths = MirFiles(before=before, after=f"{shard.label}.{strategy}.mir", llvm=llvms)
        files[paths.after] = repairs.of(scheduled.assemble(printed)).text()
        for row in rows.ok(strategy):
            row.mir = paths
    return replace(progress, rows=rows, files=files)


def _split_shard_if_partly_unsafe(context: ShardContext, progress: Progress) -> Progress:
    """A file is withheld as a whole, so a sound unit must not share one with an unsafe unit."""
    units = context.shard.units
    unsafe = {row.name for row in progress.rows.ok() if Versions(row).has_unsafe_mir}
    if len(units) > 1 and unsafe:
        lossy = context.scheduled.known_losses.keys()
        if any(lossy.isdisjoint(unit.functions) for unit in units):
            suspect = unsafe.pop() if len(unsafe) == 1 else None
            raise WorkFailed("some of its code is withheld", "check", suspect)
    return progress


def _take_builds_figures(context: ShardContext, progress: Progress) -> Progress:
    is_stand_in = _verifies(context) and not context.compiler.takes_schedule_lines
    rows = with_own_figures(
        progress.rows, context.shard, context.toolchain.major, is_stand_in=is_stand_in
    )
    return replace(progress, rows=rows)


def _diagnose(context: ShardContext, progress: Progress) -> Progress:
    trials = context.trials if _verifies(context) else None
    return replace(progress, diagnoses=diagnose(context.scheduled, progress.rows, trials))


STAGES: Final = (
    Stage(_schedule, _schedules, "schedule"),
    Stage(_add_llvm_rows, lambda each: "llvm" in each.job.options.strategies),
    # This makes the rows of `best` anew, so it comes before all that adds to them.
    Stage(_settle_searches, _searches),
    Stage(_add_compilers_code, _verifies),
    Stage(_add_control, lambda each: _verifies(each) and _schedules(each)),
    # A job with candidates is `tune`, which is about to decide anew what ships.
    Stage(_apply_stored, lambda each: _verifies(each) and not each.job.candidates),
    Stage(_withhold_lossy_mir, _makes_code_from_mir, "schedule"),
    Stage(_compile_orders, _compiles_orders),
    Stage(_confirm_winners, _searches),
    Stage(_advise, _searches),
    Stage(_find_gaps, _searches),
    Stage(_propose_settings, _searches_settings),
    Stage(_keep_candidates, lambda each: _searches(each) and each.job.candidates > 0),
    Stage(_emit_mir, lambda each: _schedules(each) and each.job.emit_mir, "emit"),
    Stage(_split_shard_if_partly_unsafe, lambda each: _schedules(each) and each.job.emits, "emit"),
    # Late, since the search and the advice go by our own LLVM's figures.
    Stage(_take_builds_figures, lambda _: True, "schedule"),
    Stage(_diagnose, lambda each: _schedules(each) and each.job.diagnose, "diagnose"),
)


def _result(context: ShardContext, progress: Progress) -> ShardResult:
    shard, job = context.shard, context.job
    lowered_ir = context.scheduled.scheduler.ir.index if progress.files else None
    result = ShardResult(
        rows=progress.rows.reported(),
        files={path: code_bytes(text) for path, text in progress.files.items()},
        stage_seconds=dict(context.watch.seconds),
        emitted=emitted_shard(shard, job, lowered_ir),
        diagnoses=progress.diagnoses,
        is_provisional=_schedules(context) and tables_of(context.toolchain)[1] is not None,
    )
    recorded = shard.recorded
    for row in result.rows:
        row.recorded = recorded[row.name].for_a_row() if row.name in recorded else None
        if Versions(row).no_time:  # The estimate is of a guessed path, and must not stand in.
            row.estimated_time = None
        # Errors, notes and details may quote code.
        row.error, row.notes = row.error and readable(row.error), tuple(map(readable, row.notes))
        row.withheld = tuple(replace(each, detail=readable(each.detail)) for each in row.withheld)
        ours, wins = Versions(row).ours, row.advice and row.advice.use != "llvm"
        if wins and ours and (line := progress.orders[row.strategy][row.name].line):
            result.schedules[row.name] = with_proof(line, ours.figures.proof)
    attach_reproducers(shard, job, result)
    return result
