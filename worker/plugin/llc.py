"""The plug-in in a run's own llc: it names each function, and compiles our orders."""

import functools
import re
from collections.abc import Mapping, Sequence
from typing import Final
from urllib.parse import unquote

from scheduler_core.mir.module import MirModule
from worker.errors import LlvmError
from worker.llvm.compiler import Compiled, Compiler
from worker.llvm.flags import pass_after_scheduler
from worker.llvm.toolchain import Llc, Toolchain
from worker.plugin.build import NoHeaders, plugin_for
from worker.plugin.host import Host
from worker.plugin.links import link_for
from worker.protocol import Shard

_IDENTITY: Final = re.compile(r"^gcnsched-function (\S+) (.*)$", re.MULTILINE)
_REMARK: Final = re.compile(r"gcnsched: (.*): schedule (applied$|stale: .*|refused: .*)", re.M)


class LlcPlugin:
    def __init__(self, llc: Llc) -> None:
        self._host = Host("llc", llc.llc, llc.version)
        self._llc = llc
        self._library = plugin_for(self._host)

    def lower(self, shard: Shard, flags: Sequence[str]) -> tuple[str, dict[str, str]]:
        """The MIR that LLVM's scheduler would get, and by function how its schedule must start.

        Both come from one compile, so a fingerprint is of the very function that we check.
        A function that LLVM would not schedule has none.
        """
        stop = pass_after_scheduler(self._llc, shard.target, tuple(flags))
        ours = [*self._host.flags(self._library), "-misched=gcnsched-identify"]
        done = self._llc.run(shard.text, shard.target, [*flags, *ours, f"-stop-before={stop}"])
        return done.stdout, {unquote(name): key for name, key in _IDENTITY.findall(done.stderr)}

    def compile(
        self, compiler: Compiler, schedules: Mapping[str, str], flags: Sequence[str] = ()
    ) -> Compiled:
        """The shard with these schedules, by function. Raises LlvmError unless all apply."""
        with link_for(self._library, schedules.values()) as link:
            compiled = compiler.direct([*self._host.flags(link, remarks=True), *flags])
        outcomes = _REMARK.findall(compiled.remarks)
        for name, outcome in outcomes:
            if name in schedules and outcome != "applied":
                raise LlvmError(f"the plug-in found it {outcome.rpartition(';')[0]}", "llvm", name)
        if sum(outcome == "applied" for _, outcome in outcomes) < len(schedules):
            raise LlvmError("the plug-in did not apply it", "llvm")
        return compiled

    def compile_until(
        self, compiler: Compiler, schedules: Mapping[str, str], stop: str
    ) -> MirModule:
        """For schedules that `compile` has accepted."""
        with link_for(self._library, schedules.values()) as link:
            return compiler.direct_until(stop, self._host.flags(link))


@functools.cache
def plugin_in(toolchain: Toolchain) -> LlcPlugin:
    """Builds it if need be. Raises InputError."""
    if not isinstance(toolchain, Llc):
        raise NoHeaders("the plug-in needs an llc; install llvm-22 and llvm-22-dev")
    return LlcPlugin(toolchain)
