"""Takes one shard through every stage, to its rows and files. This is what a runner does."""

from msgspec.structs import replace

from scheduler_core.errors import InputError
from scheduler_core.mir.resume.repairs import repair
from scheduler_core.results import MirFiles
from worker.errors import WorkFailed
from worker.llvm.compiler import Compiler
from worker.llvm.toolchain import Llc, Toolchain
from worker.plugin.llc import LlcPlugin, plugin_in
from worker.protocol import Job, Shard, ShardResult
from worker.stages.advice import advise
from worker.stages.allocator_rounds import AllocatorRounds
from worker.stages.failures import attach_reproducers
from worker.stages.own_figures import take_own_figures
from worker.stages.routes import CompileRoute, MirRoute, PluginRoute
from worker.stages.schedule import ScheduledShard
from worker.stages.split import emitted_shard
from worker.stages.stopwatch import Stopwatch
from worker.stages.verify import Verifier


def evaluate_shard(shard: Shard, job: Job, toolchain: Toolchain) -> ShardResult:
    """Raises WorkFailed if the shard fails as a whole."""
    watch = Stopwatch()
    files: dict[str, str] = {}
    with watch.stage("lower"):
        mir_text, identities = _lower(shard, job, toolchain)
    with watch.stage("parse"):
        scheduled = ScheduledShard(shard, job, mir_text, identities, toolchain)
    with watch.stage("schedule"):
        scheduled.schedule()
    try:
        if job.verify and _any_ok(scheduled):
            with watch.stage("verify"):
                files |= _verify(scheduled, toolchain)
        if job.emit_mir and _any_ok(scheduled):
            with watch.stage("emit"):
                files |= _emit_mir(scheduled)
        if job.emit_mir or job.mfma_shadow or (job.verify and shard.route == "mir"):
            scheduled.warn_of_known_losses()
    except InputError as error:
        raise WorkFailed(str(error), "input" if shard.kind == "mir" else "internal") from error
    rows = [row for name in scheduled.owned for row in scheduled.rows[name].values()]
    own = {name: figures for unit in shard.units for name, figures in unit.own_figures.items()}
    for row in rows:
        if row.name in own and row.status == "ok":
            take_own_figures(row, own[row.name])
    result = ShardResult(rows=rows, files=files, stage_seconds=watch.seconds)
    result.emitted = emitted_shard(shard, job, has_files=bool(files))
    result.schedules = _winners(scheduled)
    attach_reproducers(shard, job, result)
    return result


def _lower(shard: Shard, job: Job, toolchain: Toolchain) -> tuple[str, dict[str, str]]:
    if shard.route == "plugin":
        return _plugin(toolchain).lower(shard, job.llc_args)
    if shard.kind == "mir":
        return shard.text, {}
    return toolchain.lower(shard.text, shard.target, job.llc_args), {}


def _plugin(toolchain: Toolchain) -> LlcPlugin:
    try:
        return plugin_in(toolchain)
    except InputError as error:
        raise WorkFailed(str(error), "llvm") from error


def _winners(scheduled: ScheduledShard) -> dict[str, str]:
    schedules = scheduled.schedules("best")
    rows = (scheduled.rows[name]["best"] for name in scheduled.owned if name in schedules)
    return {
        row.name: schedules[row.name]
        for row in rows
        if row.final and row.advice and row.advice.use != "llvm"
    }


def _any_ok(scheduled: ScheduledShard) -> bool:
    return any(scheduled.ok_rows(strategy) for strategy in scheduled.job.options.strategies)


def _verify(scheduled: ScheduledShard, toolchain: Toolchain) -> dict[str, str]:
    if not isinstance(toolchain, Llc):
        raise WorkFailed("--verify needs an llc, and this runner has none", "llvm")
    shard, job, llc = scheduled.shard, scheduled.job, toolchain
    emits_from_mir = job.emit_mir or (job.emit_asm and (job.mfma_shadow or shard.route == "mir"))
    compiler = Compiler(llc, shard, job.llc_args, dumps_synchronisation=emits_from_mir)
    route: CompileRoute = MirRoute(scheduled, compiler)
    if shard.route == "plugin":
        route = PluginRoute(scheduled, compiler, _plugin(llc))
    verifier = Verifier(scheduled, compiler, route)
    AllocatorRounds(scheduled, route).run(verifier.baselines(), verifier.llvm_schedule)
    verifier.record_llvm()
    files = {}
    if job.emit_mir and shard.kind == "mir":  # Triton's swap needs a file even where LLVM wins
        files[_llvm_mir(shard)] = repair(verifier.llvm_schedule).text()
    for strategy in job.options.strategies:
        assembly = verifier.record_final(strategy)
        if job.emit_asm and assembly is not None:
            path = f"{shard.label}.{strategy}.s"
            files[path] = assembly
            for row in scheduled.ok_rows(strategy):
                row.asm = path
    if "best" in job.options.strategies:
        advise(scheduled, lambda each: Compiler(llc, each, job.llc_args))
    return files


def _emit_mir(scheduled: ScheduledShard) -> dict[str, str]:
    label = scheduled.shard.label
    before = f"{label}.before.mir"
    files = {before: repair(scheduled.before()).text()}
    for strategy in scheduled.job.options.strategies:
        paths = MirFiles(before=before, after=f"{label}.{strategy}.mir")
        files[paths.after] = repair(scheduled.after(strategy)).text()
        for row in scheduled.ok_rows(strategy):
            has_llvms = row.llvm is not None and scheduled.shard.kind == "mir"
            row.mir = replace(paths, llvm=_llvm_mir(scheduled.shard)) if has_llvms else paths
    return files


def _llvm_mir(shard: Shard) -> str:
    return f"{shard.label}.llvm.mir"
