"""Takes one shard through every stage, to its rows and files. This is what a runner does."""

from contextlib import ExitStack
from time import monotonic

from msgspec.structs import replace

from scheduler_core.errors import InputError
from scheduler_core.mir.resume.repairs import Repairs, repair
from scheduler_core.results import MirFiles
from scheduler_core.schedule_file import with_proof
from scheduler_core.text import code_bytes, readable
from scheduler_core.versions import Versions
from worker.compilers.choice import compiler_for
from worker.compilers.interface import Compiler
from worker.compilers.llc import lowered
from worker.errors import WorkFailed
from worker.llvm.toolchain import Toolchain
from worker.protocol import Job, Shard, ShardResult
from worker.stages.advice import advised, ships
from worker.stages.allocator_rounds import settle_searches
from worker.stages.baseline import compile_baseline, with_baseline
from worker.stages.candidates import with_candidates
from worker.stages.diagnose import diagnose
from worker.stages.failures import attach_reproducers
from worker.stages.final_check import FinalCheck
from worker.stages.own_figures import with_own_figures
from worker.stages.rows import Rows
from worker.stages.schedule import PrintedOrders, ScheduledShard
from worker.stages.split import emitted_shard
from worker.stages.stopwatch import Stopwatch
from worker.stages.stored import with_stored
from worker.stages.trials import Trials
from worker.stages.verify import Verifier, quick_check
from worker.tables.provide import tables_of

_Files = dict[str, str]


def evaluate_shard(shard: Shard, job: Job, toolchain: Toolchain) -> ShardResult:
    """The shard's rows and files. Raises WorkFailed if it fails as a whole."""
    with ExitStack() as resources:
        return _evaluate(shard, job, toolchain, resources)


def _evaluate(shard: Shard, job: Job, toolchain: Toolchain, resources: ExitStack) -> ShardResult:
    watch, deadline = Stopwatch(), monotonic() + job.time_limit_seconds
    with watch.stage("lower"):
        try:
            compiler = compiler_for(shard, job, toolchain, resources) if job.verify else None
            given = compiler.lower() if compiler else lowered(shard, toolchain, job.llc_args)
            direct = compiler.direct() if compiler and "best" in job.options.strategies else None
        except InputError as error:
            raise WorkFailed(str(error), "input" if shard.kind == "mir" else "llvm") from error
    with watch.stage("parse"):
        scheduled = ScheduledShard(shard, job, given, toolchain)
    with watch.stage("schedule"):
        rows = scheduled.schedule(direct).rows
    printed: PrintedOrders = scheduled.printed
    files: _Files = {}
    trials = None
    try:
        if compiler and rows.ok():
            with watch.stage("verify"):
                trials = Trials(scheduled, compiler, FinalCheck(compiler, shard.mcpu), deadline)
                rows, printed, files = _verified(scheduled, compiler, trials)
        if job.emit_mir and rows.ok():
            with watch.stage("emit"):
                rows, files = _with_mir(rows, files, scheduled, printed)
        if job.emit_mir or job.mfma_shadow or (compiler and compiler.route != "plugin"):
            rows = rows.copy()
            rows.withhold_lossy(scheduled.known_losses)
    except InputError as error:
        raise WorkFailed(str(error), "input" if shard.kind == "mir" else "internal") from error
    if job.emits:
        _part_from_withheld(rows, scheduled)
    rows = with_own_figures(rows, shard)
    result = _result(rows, files, scheduled, printed, watch.seconds)
    if job.diagnose:
        with watch.stage("diagnose"):
            result.diagnoses = diagnose(scheduled, rows, trials)
    result.is_provisional = tables_of(toolchain)[1] is not None
    return result


def _verified(
    scheduled: ScheduledShard, compiler: Compiler, trials: Trials
) -> tuple[Rows, PrintedOrders, _Files]:
    shard, job, check = scheduled.shard, scheduled.job, quick_check(scheduled)
    baseline = compile_baseline(scheduled, compiler, trials.check)
    if not compiler.takes_orders:
        return with_baseline(scheduled.rows, scheduled, compiler, baseline), scheduled.printed, {}
    rows, printed = settle_searches(scheduled, compiler, baseline, check)
    rows = with_baseline(rows, scheduled, compiler, baseline)
    rows = with_stored(rows, scheduled, compiler, baseline.final_check)
    verifier, files = Verifier(scheduled, compiler, baseline.final_check), {}
    if job.emit_mir and shard.kind == "mir":
        files[_llvm_mir(shard)] = repair(compiler.llvm_mir()).text()
    for strategy in job.options.strategies:
        rows, assembly = verifier.with_final(rows, strategy, scheduled.orders(printed[strategy]))
        if job.emit_asm and assembly is not None:
            files[path := f"{shard.label}.{strategy}.s"] = assembly
            for row in rows.ok(strategy):
                row.asm = path
    if "best" in job.options.strategies:
        if winners := [r.name for r in rows.ok("best") if r.final and ships(r, scheduled)]:
            rows = verifier.confirmed(rows, scheduled.orders(printed["best"]), winners)
        rows = advised(rows, scheduled, trials)
        if job.candidates:
            rows = with_candidates(rows, scheduled, printed, trials)
    return rows, printed, files


def _with_mir(
    rows: Rows, files: _Files, scheduled: ScheduledShard, printed: PrintedOrders
) -> tuple[Rows, _Files]:
    shard, rows = scheduled.shard, rows.copy()
    before = f"{shard.label}.before.mir"
    given = scheduled.assemble({})
    repairs = Repairs(given)
    files = files | {before: repairs.of(given).text()}
    for strategy, orders in printed.items():
        paths = MirFiles(before=before, after=f"{shard.label}.{strategy}.mir")
        files[paths.after] = repairs.of(scheduled.assemble(orders)).text()
        for row in rows.ok(strategy):
            has_llvms = row.llvm is not None and shard.kind == "mir"
            row.mir = replace(paths, llvm=_llvm_mir(shard)) if has_llvms else paths
    return rows, files


def _llvm_mir(shard: Shard) -> str:
    return f"{shard.label}.llvm.mir"


def _part_from_withheld(rows: Rows, scheduled: ScheduledShard) -> None:
    """Has the shard split if it would lose its files for the fault of only some of its units."""
    units = scheduled.shard.units
    withheld = {row.name for row in rows.ok() if Versions(row).has_unsafe_mir}
    if len(units) == 1 or not withheld:
        return
    if any(scheduled.known_losses.keys().isdisjoint(unit.functions) for unit in units):
        suspect = withheld.pop() if len(withheld) == 1 else None
        raise WorkFailed("some of its code is withheld", "check", suspect)


def _result(
    rows: Rows,
    files: _Files,
    scheduled: ScheduledShard,
    printed: PrintedOrders,
    seconds: dict[str, float],
) -> ShardResult:
    shard, job = scheduled.shard, scheduled.job
    result = ShardResult(rows=rows.reported(), stage_seconds=seconds)
    result.files = {path: code_bytes(text) for path, text in files.items()}
    result.emitted = emitted_shard(shard, job, scheduled.scheduler.ir.index if files else None)
    for row in result.rows:  # these may quote code
        row.error, row.notes = row.error and readable(row.error), tuple(map(readable, row.notes))
        row.withheld = tuple(replace(each, detail=readable(each.detail)) for each in row.withheld)
        wins = row.advice and row.advice.use != "llvm"
        if wins and row.final and (line := printed[row.strategy][row.name].line):
            result.schedules[row.name] = with_proof(line, row.final.proof)
    attach_reproducers(shard, job, result)
    return result
