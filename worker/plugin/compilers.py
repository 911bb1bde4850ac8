"""The ways to take one shard through an llc that has the plug-in. Each may raise LlvmError."""

import re
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Final
from urllib.parse import unquote

from scheduler_core.mir.module import Document, MirModule, split_module
from worker.errors import LlvmError
from worker.llvm.assembly import REMARKS_FLAG
from worker.llvm.compiler import VERIFIER_FLAGS, Check, Compiled, Compiler
from worker.llvm.flags import pass_after_scheduler
from worker.plugin.links import link_for
from worker.plugin.llc import LlcPlugin
from worker.plugin.paused_llc import PausedLlc
from worker.plugin.schedule_file import encode_schedules
from worker.protocol import Shard

Lowered = tuple[MirModule, dict[str, str]]

FIRST_TO_HAND_OVER: Final = 21  # the version of LLVM

_IDENTITY: Final = re.compile(r"^gcnsched-function (\S+) (.*)$", re.MULTILINE)
_REMARK: Final = re.compile(r"gcnsched: (.*): schedule (applied$|stale: .*|refused: .*)", re.M)
# LLVM reads these only from its scheduler on, so a fork can still set them.
_LATE_FLAG: Final = re.compile(r"-(verify-misched|amdgpu-sched-strategy)(?:=(.*))?")
_SCHEDULER: Final = "machine-scheduler"
_LAST_BEFORE_ALLOCATION: Final = "amdgpu-pre-ra-long-branch-reg"  # it changes no instruction


class PluginCompiler(Compiler):
    """Runs llc from the start each time."""

    def __init__(
        self,
        plugin: LlcPlugin,
        shard: Shard,
        flags: Sequence[str],
        *,
        dumps_synchronisation: bool = False,
    ) -> None:
        super().__init__(plugin.llc, shard, flags, dumps_synchronisation=dumps_synchronisation)
        self._plugin = plugin

    def lower(self) -> Lowered:
        """The MIR that LLVM's scheduler would get, and by function how its schedule must start.

        Both come from one compile, so a fingerprint is of the very function that we check.
        A function that LLVM would not schedule has none.
        """
        stop = pass_after_scheduler(self.llc, self._shard.target, self._flags)
        ours = [*self._plugin.host.flags(self._plugin.library), "-misched=gcnsched-identify"]
        done, _ = self._run(self._input, [*ours, f"-stop-before={stop}"])
        return split_module(done.stdout), _identities(done.stderr)

    def replay(self, schedules: Mapping[str, str], check: Check) -> Compiled:
        """The shard with these schedules, by function. Raises LlvmError unless all apply."""
        compiled = self._with_schedules(schedules, VERIFIER_FLAGS[check])
        outcomes = _REMARK.findall(compiled.remarks)
        for name, outcome in outcomes:
            if name in schedules and outcome != "applied":
                raise LlvmError(f"the plug-in found it {outcome.rpartition(';')[0]}", "llvm", name)
        if sum(outcome == "applied" for _, outcome in outcomes) < len(schedules):
            raise LlvmError("the plug-in did not apply it", "llvm")
        return compiled

    def replay_until(self, schedules: Mapping[str, str], stop: str) -> MirModule:
        """For schedules that `replay` has accepted."""
        with link_for(self._plugin.library, schedules.values()) as link:
            return self.direct_until(stop, self._plugin.host.flags(link))

    def _with_schedules(self, schedules: Mapping[str, str], flags: Sequence[str]) -> Compiled:
        with link_for(self._plugin.library, schedules.values()) as link:
            return self.direct([*self._plugin.host.flags(link, remarks=True), *flags])


class ForkingCompiler(PluginCompiler):
    """Selects instructions once. LLVM's own compile hands over its MIR at three stages.

    That MIR must not be emitted: its calls assume the registers that LLVM gave the callees.
    """

    def __init__(
        self, plugin: LlcPlugin, shard: Shard, flags: Sequence[str], resources: ExitStack
    ) -> None:
        super().__init__(plugin, shard, flags)
        link = resources.enter_context(link_for(plugin.library, ()))
        self._folder, self._schedule_file = link.parent, link.with_suffix(".schedules")
        ours = [*plugin.host.flags(link, remarks=True), REMARKS_FLAG]
        ours.append(f"-gcnsched-mir-after={_SCHEDULER},{_LAST_BEFORE_ALLOCATION}")
        ours.append(f"-gcnsched-mir-folder={self._folder}")
        command, stdin = self.llc.invocation(self._input, shard.target, [*flags, *ours])
        self._paused = PausedLlc(command, stdin, resources)
        self._direct = self._finish({"gcnsched-mir-folder": str(self._folder)})
        self._header = self._handed_over("ir")
        self._scheduled = self._documents(_SCHEDULER)

    def lower(self) -> Lowered:
        given = {document.name: document for document in self._documents("given")}
        documents = [given.get(each.name, each) for each in self._scheduled]
        return MirModule(self._header, documents), _identities(self._direct.remarks)

    def llvm_schedule(self) -> MirModule:
        return MirModule(self._header, self._scheduled)

    def before_allocation(self) -> MirModule:
        return MirModule(self._header, self._documents(_LAST_BEFORE_ALLOCATION))

    def direct(self, flags: Sequence[str] = ()) -> Compiled:
        return (self._fork({}, flags) or super().direct(flags)) if flags else self._direct

    def _with_schedules(self, schedules: Mapping[str, str], flags: Sequence[str]) -> Compiled:
        return self._fork(schedules, flags) or super()._with_schedules(schedules, flags)

    def _fork(self, schedules: Mapping[str, str], flags: Sequence[str]) -> Compiled | None:
        """None if it is too late for one of the flags."""
        late = [found for flag in flags if (found := _LATE_FLAG.fullmatch(flag))]
        if len(late) < len(flags):
            return None
        self._schedule_file.write_bytes(encode_schedules(schedules.values()))
        return self._finish({"gcnsched-mir-folder": ""} | {f[1]: f[2] or "1" for f in late})

    def _finish(self, options: Mapping[str, str]) -> Compiled:
        done, cpu_seconds = self._paused.finish(options)
        return self._read(self.llc.accepted(done, self._shard.target), cpu_seconds)

    def _documents(self, stage: str) -> list[Document]:
        return split_module(self._handed_over(stage)).documents

    def _handed_over(self, stage: str) -> str:
        file = Path(self._folder, stage)
        return file.read_bytes().decode(errors="replace") if file.exists() else ""


def _identities(stderr: str) -> dict[str, str]:
    return {unquote(name): key for name, key in _IDENTITY.findall(stderr)}
