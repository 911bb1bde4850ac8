"""Takes one shard through every stage, to its rows and files. This is what a runner does."""

from contextlib import ExitStack

from msgspec.structs import replace

from scheduler_core.errors import InputError
from scheduler_core.mir.module import split_module
from scheduler_core.mir.resume.repairs import repair
from scheduler_core.results import MirFiles
from worker.errors import WorkFailed
from worker.llvm.compiler import Compiler
from worker.llvm.toolchain import Llc, Toolchain
from worker.plugin.compilers import FIRST_TO_HAND_OVER, ForkingCompiler, Lowered, PluginCompiler
from worker.plugin.llc import plugin_in
from worker.protocol import Job, Shard, ShardResult
from worker.stages.advice import advise, ships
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
    with ExitStack() as resources:
        return _evaluate(shard, job, toolchain, resources)


def _evaluate(shard: Shard, job: Job, toolchain: Toolchain, resources: ExitStack) -> ShardResult:
    watch = Stopwatch()
    files: dict[str, str] = {}
    with watch.stage("lower"):
        try:
            compiler = _compiler(shard, job, toolchain, resources) if job.verify else None
            module, identities = _lower(shard, job, toolchain, compiler)
        except InputError as error:
            raise WorkFailed(str(error), "input" if shard.kind == "mir" else "llvm") from error
    with watch.stage("parse"):
        scheduled = ScheduledShard(shard, job, module, identities, toolchain)
    with watch.stage("schedule"):
        scheduled.schedule()
    try:
        if compiler and _any_ok(scheduled):
            with watch.stage("verify"):
                files |= _verify(scheduled, compiler)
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


def _compiler(shard: Shard, job: Job, toolchain: Toolchain, resources: ExitStack) -> Compiler:
    if not isinstance(toolchain, Llc):
        raise WorkFailed("--verify needs an llc, and this runner has none", "llvm")
    emits_from_mir = job.emit_mir or (job.emit_asm and (job.mfma_shadow or shard.route == "mir"))
    if shard.route == "mir":
        return Compiler(toolchain, shard, job.llc_args, dumps_synchronisation=emits_from_mir)
    plugin = plugin_in(toolchain)
    if emits_from_mir or toolchain.major < FIRST_TO_HAND_OVER:
        return PluginCompiler(plugin, shard, job.llc_args, dumps_synchronisation=emits_from_mir)
    return ForkingCompiler(plugin, shard, job.llc_args, resources)


def _lower(shard: Shard, job: Job, toolchain: Toolchain, compiler: Compiler | None) -> Lowered:
    if isinstance(compiler, PluginCompiler):
        return compiler.lower()
    if shard.kind == "mir":
        return split_module(shard.text), {}
    return split_module(toolchain.lower(shard.text, shard.target, job.llc_args)), {}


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


def _verify(scheduled: ScheduledShard, compiler: Compiler) -> dict[str, str]:
    shard, job = scheduled.shard, scheduled.job
    route: CompileRoute = MirRoute(scheduled, compiler)
    if isinstance(compiler, PluginCompiler):
        route = PluginRoute(scheduled, compiler)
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
        if any(row.final and ships(row, scheduled) for row in scheduled.ok_rows("best")):
            verifier.confirm("best")
        advise(scheduled, compiler)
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
