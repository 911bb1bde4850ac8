"""Which compiler serves a shard."""

from contextlib import ExitStack

from worker.compilers.interface import Compiler
from worker.compilers.llc import LlcCompiler
from worker.compilers.plugin import FIRST_TO_HAND_OVER, ForkingCompiler, PluginCompiler
from worker.errors import WorkFailed
from worker.llvm.toolchain import Llc, Toolchain
from worker.plugin.llc import plugin_in
from worker.protocol import Job, Shard


def compiler_for(shard: Shard, job: Job, toolchain: Toolchain, resources: ExitStack) -> Compiler:
    """Picks the compiler for a shard. `resources` frees what it holds."""
    if not isinstance(toolchain, Llc):
        raise WorkFailed("--verify needs an llc, and this runner has none", "llvm")
    emits_from_mir = job.emit_mir or (job.emit_asm and (job.mfma_shadow or shard.route == "mir"))
    if shard.route == "mir":
        return LlcCompiler(toolchain, shard, job.llc_args, dumps_synchronisation=emits_from_mir)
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
