"""Takes one shard through every stage, to its rows and files. This is what a runner does."""

from contextlib import ExitStack
from time import monotonic

from msgspec.structs import replace

from scheduler_core.errors import InputError
from scheduler_core.mir.module import split_module
from scheduler_core.mir.resume.losses import is_withheld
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
from worker.stages.own_figures import take_own_figures, take_own_schedule
from worker.stages.routes import CompileRoute, MirRoute, PluginRoute
from worker.stages.schedule import ScheduledShard
from worker.stages.split import emitted_shard
from worker.stages.stopwatch import Stopwatch
from worker.stages.stored import record_stored
from worker.stages.verify import Verifier


def evaluate_shard(shard: Shard, job: Job, toolchain: Toolchain) -> ShardResult:
    """Raises WorkFailed if the shard fails as a whole."""
    with ExitStack() as resources:
        return _evaluate(shard, job, toolchain, resources)


def _evaluate(shard: Shard, job: Job, toolchain: Toolchain, resources: ExitStack) -> ShardResult:
    watch, deadline = Stopwatch(), monotonic() + job.time_limit_seconds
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
                files |= _verify(scheduled, compiler, deadline)
        if job.emit_mir and _any_ok(scheduled):
            with watch.stage("emit"):
                files |= _emit_mir(scheduled)
        if job.emit_mir or job.mfma_shadow or (job.verify and shard.route == "mir"):
            scheduled.warn_of_known_losses()
    except InputError as error:
        raise WorkFailed(str(error), "input" if shard.kind == "mir" else "internal") from error
    if job.emits:
        _part_from_withheld(scheduled)
    _take_own_compilers_word(scheduled)
    rows = [row for name in scheduled.owned for row in scheduled.rows[name].values()]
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
    plugin, reorders = plugin_in(toolchain), job.options.strategies != ("none",)
    if emits_from_mir or toolchain.major < FIRST_TO_HAND_OVER:
        return PluginCompiler(
            plugin,
            shard,
            job.llc_args,
            resources,
            asks_for_swaps=reorders,
            dumps_synchronisation=emits_from_mir,
        )
    return ForkingCompiler(plugin, shard, job.llc_args, resources, asks_for_swaps=reorders)


def _part_from_withheld(scheduled: ScheduledShard) -> None:
    """Has the shard split if it would lose its files for the fault of only some of its units."""
    units = scheduled.shard.units
    withheld = {row.name for row in scheduled.all_ok_rows() if is_withheld(row)}
    if len(units) == 1 or not withheld:
        return
    if any(scheduled.known_losses.keys().isdisjoint(unit.functions) for unit in units):
        suspect = withheld.pop() if len(withheld) == 1 else None
        raise WorkFailed("some of its code is withheld", "check", suspect)


def _take_own_compilers_word(scheduled: ScheduledShard) -> None:
    unit_of = {name: unit for unit in scheduled.shard.units for name in unit.functions}
    for row in scheduled.all_ok_rows():
        if figures := unit_of[row.name].own_figures.get(row.name):
            take_own_figures(row, figures)
        if schedule := unit_of[row.name].own_schedules.get(row.name):
            take_own_schedule(row, schedule)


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
    return bool(scheduled.all_ok_rows())


def _verify(scheduled: ScheduledShard, compiler: Compiler, deadline: float) -> dict[str, str]:
    shard, job = scheduled.shard, scheduled.job
    route: CompileRoute = MirRoute(scheduled, compiler)
    if isinstance(compiler, PluginCompiler):
        route = PluginRoute(scheduled, compiler)
    verifier = Verifier(scheduled, compiler, route)
    rounds = AllocatorRounds(scheduled, route, verifier.quick_check)
    rounds.run(verifier.baselines(), verifier.llvm_schedule)
    verifier.record_llvm()
    if isinstance(compiler, PluginCompiler):
        record_stored(scheduled, compiler)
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
        advise(scheduled, compiler, deadline)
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
