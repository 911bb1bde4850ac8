"""What the stages of one shard share. Each part is made when a stage first asks for it."""

from collections.abc import Mapping
from contextlib import ExitStack
from functools import cached_property
from time import monotonic

from msgspec.structs import replace

from scheduler_core.errors import InputError
from scheduler_core.options import ordering_strategies
from scheduler_core.results import RecordedTime
from worker.compilers.choice import compiler_for
from worker.compilers.interface import Compiler
from worker.compilers.llc import lowered
from worker.errors import WorkFailed
from worker.llvm.toolchain import Toolchain
from worker.process.diagnose import announce_function
from worker.protocol import Job, Shard
from worker.stages.baseline import Baseline, compile_baseline
from worker.stages.clocks import KernelClocks
from worker.stages.final_check import FinalCheck
from worker.stages.ir_limits import IrLimits
from worker.stages.schedule import ScheduledShard
from worker.stages.stopwatch import Stopwatch
from worker.stages.trials import Trials
from worker.stages.verify import Verifier


class ShardContext:
    """A job pays only for the parts that its stages use. `resources` frees what they hold."""

    def __init__(
        self,
        shard: Shard,
        job: Job,
        toolchain: Toolchain,
        resources: ExitStack,
        weighed: Mapping[str, RecordedTime] | None = None,
    ) -> None:
        """`weighed` has the time of the compiler's own code, where an earlier task has found it."""
        self.shard = shard
        self.job = job
        self.toolchain = toolchain
        self.strategies = ordering_strategies(job.options.strategies)
        self.watch = Stopwatch()
        self._resources = resources
        self._weighed = weighed or {}
        self._deadline = monotonic() + job.time_limit_seconds

    @cached_property
    def compiler(self) -> Compiler:
        """Only a job that verifies has one."""
        with self.watch.stage("lower"):
            try:
                return compiler_for(self.shard, self.job, self.toolchain, self._resources)
            except InputError as error:
                raise self._unreadable(error) from error

    @cached_property
    def clocks(self) -> KernelClocks:
        """The launch with the most time sets a kernel's limits, so recorded ones are run first."""
        shard, given = self.shard, self.shard.launches
        clocks = KernelClocks(given, shard.dynamic_lds_bytes)
        if not (shard.recorded and self.job.verify):
            return clocks
        try:
            direct, limits = self.compiler.direct(), IrLimits(shard)
        except InputError as error:
            raise self._unreadable(error) from error
        for name, recorded in shard.recorded.items():
            announce_function(name)
            if name in self._weighed:
                clocks.adopt(name, recorded, self._weighed[name])
            elif code := direct.function(name):
                clocks.weigh(direct, name, limits.of(name, code, given.get(name)), recorded)
        announce_function("")
        return clocks

    @cached_property
    def scheduled(self) -> ScheduledShard:
        """The shard's MIR, with an order of each function under each strategy."""
        job = replace(self.job, options=replace(self.job.options, strategies=self.strategies))
        shard, compiler = self.shard, self.compiler if job.verify else None
        with self.watch.stage("lower"):
            try:
                mir = compiler.lower() if compiler else lowered(shard, self.toolchain, job.llc_args)
                direct = compiler.direct() if compiler and "best" in self.strategies else None
            except InputError as error:
                raise self._unreadable(error) from error
        clocks = self.clocks
        with self.watch.stage("parse"):
            scheduled = ScheduledShard(shard, job, mir, self.toolchain, compiler, clocks)
        with self.watch.stage("schedule"):
            return scheduled.schedule(direct)

    @cached_property
    def final_check(self) -> FinalCheck:
        return FinalCheck(self.compiler, self.shard.mcpu)

    @cached_property
    def baseline(self) -> Baseline:
        return compile_baseline(self.scheduled, self.compiler, self.final_check)

    @cached_property
    def verifier(self) -> Verifier:
        return Verifier(self.scheduled, self.compiler, self.final_check)

    @cached_property
    def trials(self) -> Trials:
        return Trials(
            self.scheduled, self.compiler, self.final_check, self.toolchain, self._deadline
        )

    def _unreadable(self, error: InputError) -> WorkFailed:
        return WorkFailed(str(error), "input" if self.shard.kind == "mir" else "llvm")
