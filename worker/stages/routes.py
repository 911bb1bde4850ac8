"""The two ways in which our orders reach llc's register allocator."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

from scheduler_core.mir.module import MirModule
from scheduler_core.options import Strategy
from scheduler_core.sched.schedule import FunctionSchedule
from worker.llvm.compiler import VERIFIER_FLAGS, Check, Compiled, Compiler
from worker.plugin.compilers import PluginCompiler
from worker.stages.schedule import ScheduledShard

Candidates = Mapping[str, FunctionSchedule]  # by function, in place of a strategy's own schedules


class CompileRoute(ABC):
    """Each method may raise LlvmError."""

    @abstractmethod
    def compile(self, strategy: Strategy, instead: Candidates, check: Check) -> Compiled:
        """The shard in a strategy's orders."""

    @abstractmethod
    def compile_until(self, strategy: Strategy, stop: str) -> MirModule:
        """The same up to `stop`, which is a -stop-before or -stop-after flag."""

    @abstractmethod
    def control(self, check: Check) -> Compiled:
        """The shard in LLVM's own orders, by this route."""


class MirRoute(CompileRoute):
    """llc resumes from MIR text, without whatever that does not say."""

    def __init__(self, scheduled: ScheduledShard, compiler: Compiler) -> None:
        self._scheduled = scheduled
        self._compiler = compiler

    def compile(self, strategy: Strategy, instead: Candidates, check: Check) -> Compiled:
        documents = {name: schedule.document() for name, schedule in instead.items()}
        return self._compiler.resume(self._scheduled.after(strategy, documents), check)

    def compile_until(self, strategy: Strategy, stop: str) -> MirModule:
        return self._compiler.resume_until(self._scheduled.after(strategy), stop)

    def control(self, check: Check) -> Compiled:
        return self._compiler.resume(self._compiler.llvm_schedule(), check)


class PluginRoute(CompileRoute):
    """llc compiles the IR straight through, as the user's build will."""

    def __init__(self, scheduled: ScheduledShard, compiler: PluginCompiler) -> None:
        self._scheduled = scheduled
        self._compiler = compiler
        self._compiled: dict[tuple[str, ...], Compiled] = {}

    def compile(self, strategy: Strategy, instead: Candidates, check: Check) -> Compiled:
        schedules = self._scheduled.schedules(strategy, instead)
        key = (check, *schedules.values())
        if key not in self._compiled:  # strategies often agree, and a search ends on a candidate
            self._compiled[key] = self._compiler.replay(schedules, check)
        return self._compiled[key]

    def compile_until(self, strategy: Strategy, stop: str) -> MirModule:
        return self._compiler.replay_until(self._scheduled.schedules(strategy), stop)

    def control(self, check: Check) -> Compiled:
        return self._compiler.direct(VERIFIER_FLAGS[check])
