"""The two ways in which our orders reach llc's register allocator."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

from scheduler_core.mir.module import MirModule
from scheduler_core.options import Strategy
from scheduler_core.sched.schedule import FunctionSchedule
from worker.llvm.compiler import VERIFIER_FLAG, Compiled, Compiler
from worker.plugin.llc import LlcPlugin
from worker.stages.schedule import ScheduledShard

Candidates = Mapping[str, FunctionSchedule]  # by function, in place of a strategy's own schedules


class CompileRoute(ABC):
    """Each method may raise LlvmError. The machine verifier, which `verified` asks for, is slow."""

    @abstractmethod
    def compile(self, strategy: Strategy, instead: Candidates, *, verified: bool) -> Compiled:
        """The shard in a strategy's orders."""

    @abstractmethod
    def compile_until(self, strategy: Strategy, stop: str) -> MirModule:
        """The same up to `stop`, which is a -stop-before or -stop-after flag."""

    @abstractmethod
    def control(self, *, verified: bool) -> Compiled:
        """The shard in LLVM's own orders, by this route."""


class MirRoute(CompileRoute):
    """llc resumes from MIR text, without whatever that does not say."""

    def __init__(self, scheduled: ScheduledShard, compiler: Compiler) -> None:
        self._scheduled = scheduled
        self._compiler = compiler

    def compile(self, strategy: Strategy, instead: Candidates, *, verified: bool) -> Compiled:
        documents = {name: schedule.document() for name, schedule in instead.items()}
        return self._compiler.resume(self._scheduled.after(strategy, documents), verified=verified)

    def compile_until(self, strategy: Strategy, stop: str) -> MirModule:
        return self._compiler.resume_until(self._scheduled.after(strategy), stop)

    def control(self, *, verified: bool) -> Compiled:
        return self._compiler.resume(self._compiler.llvm_schedule(), verified=verified)


class PluginRoute(CompileRoute):
    """llc compiles the IR straight through, as the user's build will."""

    def __init__(self, scheduled: ScheduledShard, compiler: Compiler, plugin: LlcPlugin) -> None:
        self._scheduled = scheduled
        self._compiler = compiler
        self._plugin = plugin
        self._compiled: dict[tuple[object, ...], Compiled] = {}

    def compile(self, strategy: Strategy, instead: Candidates, *, verified: bool) -> Compiled:
        schedules = self._scheduled.schedules(strategy, instead)
        key = (verified, *schedules.values())
        if key not in self._compiled:  # on small functions, strategies often agree
            flags = [VERIFIER_FLAG] * verified
            self._compiled[key] = self._plugin.compile(self._compiler, schedules, flags)
        return self._compiled[key]

    def compile_until(self, strategy: Strategy, stop: str) -> MirModule:
        return self._plugin.compile_until(self._compiler, self._scheduled.schedules(strategy), stop)

    def control(self, *, verified: bool) -> Compiled:
        return self._compiler.direct([VERIFIER_FLAG] * verified)
