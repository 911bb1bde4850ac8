"""Takes one shard through every stage, to its rows and files. This is what a runner does."""

from scheduler_core.errors import InputError
from scheduler_core.mir.resume.repairs import repair
from scheduler_core.results import MirFiles
from worker.errors import WorkFailed
from worker.llvm.compiler import Compiler
from worker.llvm.toolchain import Llc, Toolchain
from worker.protocol import Job, Shard, ShardResult
from worker.stages.advice import advise
from worker.stages.allocator_rounds import AllocatorRounds
from worker.stages.failures import attach_reproducers
from worker.stages.schedule import ScheduledShard
from worker.stages.split import emitted_shard
from worker.stages.stopwatch import Stopwatch
from worker.stages.verify import Verifier


def evaluate_shard(shard: Shard, job: Job, toolchain: Toolchain) -> ShardResult:
    """Raises WorkFailed if the shard fails as a whole."""
    watch = Stopwatch()
    files: dict[str, str] = {}
    with watch.stage("lower"):
        is_mir = shard.kind == "mir"
        mir_text = shard.text if is_mir else toolchain.lower(shard.text, shard.mcpu, job.llc_args)
    with watch.stage("parse"):
        scheduled = ScheduledShard(shard, job, mir_text)
    with watch.stage("schedule"):
        scheduled.schedule()
    try:
        if job.verify and _any_ok(scheduled):
            with watch.stage("verify"):
                files |= _verify(scheduled, toolchain)
        if job.emit_mir and _any_ok(scheduled):
            with watch.stage("emit"):
                files |= _emit_mir(scheduled)
        if job.verify or job.emits:
            scheduled.warn_of_known_losses()
    except InputError as error:
        raise WorkFailed(str(error), "input" if is_mir else "internal") from error
    rows = [row for name in scheduled.owned for row in scheduled.rows[name].values()]
    result = ShardResult(rows=rows, files=files, stage_seconds=watch.seconds)
    result.emitted = emitted_shard(shard, job, has_files=bool(files))
    attach_reproducers(shard, job, result)
    return result


def _any_ok(scheduled: ScheduledShard) -> bool:
    return any(scheduled.ok_rows(strategy) for strategy in scheduled.job.options.strategies)


def _verify(scheduled: ScheduledShard, toolchain: Toolchain) -> dict[str, str]:
    if not isinstance(toolchain, Llc):
        raise WorkFailed("--verify needs an llc, and this runner has none", "llvm")
    shard, job = scheduled.shard, scheduled.job
    compiler = Compiler(toolchain, shard, job.llc_args, dumps_synchronisation=job.emits)
    verifier = Verifier(scheduled, compiler)
    AllocatorRounds(scheduled, compiler).run(verifier.baselines())
    verifier.record_llvm()
    files = {}
    for strategy in job.options.strategies:
        assembly = verifier.record_final(strategy, scheduled.after(strategy))
        if job.emit_asm and assembly is not None:
            path = f"{shard.label}.{strategy}.s"
            files[path] = assembly
            for row in scheduled.ok_rows(strategy):
                row.asm = path
    if "best" in job.options.strategies:
        advise(
            scheduled.ok_rows("best"), shard, lambda each: Compiler(toolchain, each, job.llc_args)
        )
    return files


def _emit_mir(scheduled: ScheduledShard) -> dict[str, str]:
    label = scheduled.shard.label
    before = f"{label}.before.mir"
    files = {before: repair(scheduled.before()).text()}
    for strategy in scheduled.job.options.strategies:
        paths = MirFiles(before=before, after=f"{label}.{strategy}.mir")
        files[paths.after] = repair(scheduled.after(strategy)).text()
        for row in scheduled.ok_rows(strategy):
            row.mir = paths
    return files
