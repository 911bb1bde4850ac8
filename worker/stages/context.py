"""What the stages of one shard share. Each part is made when a stage first asks for it."""

from contextlib import ExitStack
from functools import cached_property
from time import monotonic

from msgspec.structs import replace

from scheduler_core.errors import InputError
from scheduler_core.options import ordering_strategies
from worker.compilers.choice import compiler_for
from worker.compilers.interface import Compiler
from worker.compilers.llc import lowered
from worker.errors import WorkFailed
from worker.llvm.toolchain import Toolchain
from worker.protocol import Job, Shard
from worker.stages.baseline import Baseline, compile_baseline
from worker.stages.clocks import KernelClocks
from worker.stages.final_check import FinalCheck
from worker.stages.schedule import ScheduledShard
from worker.stages.stopwatch import Stopwatch
from worker.stages.trials import Trials
from worker.stages.verify import Verifier


class ShardContext:
    """A job pays only for the parts that its stages use. `resources` frees what they hold."""

    def __init__(self, shard: Shard, job: Job, toolchain: Toolchain, resources: ExitStack) -> None:
        self.shard = shard
        self.job = job
        self.toolchain = toolchain
        self.strategies = ordering_strategies(job.options.strategies)
        self.clocks = KernelClocks(shard.launches)
        self.watch = Stopwatch()
        self._resources = resources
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
        with self.watch.stage("parse"):
            scheduled = ScheduledShard(shard, job, mir, self.toolchain, compiler, self.clocks)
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
        return Trials(self.scheduled, self.compiler, self.final_check, self._deadline)

    def _unreadable(self, error: InputError) -> WorkFailed:
        return WorkFailed(str(error), "input" if self.shard.kind == "mir" else "llvm")
