"""Tries one kernel with some settings: first alone, and then with an order of ours on top.

Both steps compile the IR with the attributes written into it. Whatever is worth keeping is then
compiled once more as the user's build will: from the IR as it is, and from a schedule line. Only
that code is checked and reported, so a line cannot promise other code than it gives.
"""

from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import partial
from typing import Final, NamedTuple

from msgspec.structs import replace

from scheduler_core.ir.attribute_edits import with_attributes
from scheduler_core.options import Strategy
from scheduler_core.results import Allocated, Candidate, Row, Tried
from scheduler_core.rivals import speed_of
from scheduler_core.schedule_file import NO_ORDER, Settings, StoredSchedule, with_proof
from scheduler_core.target.attributes import CLUSTER_DWORDS, SCHED_STRATEGY
from scheduler_core.text import readable
from scheduler_core.versions import Versions
from worker.compilers.interface import Orders
from worker.errors import LlvmError
from worker.llvm.toolchain import Toolchain
from worker.protocol import Job, SettingsTrial, Shard, ShardResult, TrialResult
from worker.stages.allocator_rounds import settle_searches
from worker.stages.candidates import has_a_chance
from worker.stages.clocks import KernelClocks
from worker.stages.context import ShardContext
from worker.stages.ir_limits import IrLimits
from worker.stages.promising_settings import gets_a_long_search
from worker.stages.verify import quick_check

_MARGIN: Final = 0.01  # of a launch's time, by which more parts must beat fewer
_IN_A_LONG_SEARCH: Final = 1.05  # times the best time so far, which an order may yet make up
_FAR_BEHIND: Final = 1.1  # times that time, on the launch that has the most of it
_OF_THE_SCHEDULER: Final = frozenset({SCHED_STRATEGY, CLUSTER_DWORDS})


class _Version(NamedTuple):
    order: str  # or NO_ORDER
    figures: Allocated


def try_settings(shard: Shard, trial: SettingsTrial, job: Job, toolchain: Toolchain) -> ShardResult:
    """Settings with which LLVM fails are of no use, and that too is a result."""
    result = TrialResult(
        module=shard.module,
        name=trial.row.name,
        mcpu=shard.mcpu,
        tried=(Tried(settings=trial.settings),),
    )
    with ExitStack() as resources:
        search = _Search(shard, trial, job, toolchain, resources)
        try:
            search.run(result)
        except LlvmError as error:
            if not error.recurs:
                raise
            result.tried = (Tried(settings=trial.settings, refusal=readable(error.cause)),)
    return ShardResult(rows=[], trials=[result], stage_seconds=search.stage_seconds())


class _Search:
    def __init__(
        self,
        shard: Shard,
        trial: SettingsTrial,
        job: Job,
        toolchain: Toolchain,
        resources: ExitStack,
    ) -> None:
        self._row, self._name, self._settings = trial.row, trial.row.name, trial.settings
        self._is_for_tune = job.candidates > 0
        self._is_long = gets_a_long_search(self._name, shard, job)
        self._refusals: dict[str, str] = {}  # by order
        text = with_attributes(shard.text, {self._name: dict(trial.settings)})
        recorded = _own(self._row).recorded
        context = partial(ShardContext, weighed={self._name: recorded} if recorded else None)
        self._edited = context(shard.with_text(text), _only(job, "best"), toolchain, resources)
        self._as_built = context(shard, _only(job, "llvm"), toolchain, resources)

    def run(self, result: TrialResult) -> None:
        with self._edited.watch.stage("verify"):
            if not self._is_for_tune and (hopeless := self._far_behind()):
                result.tried = (hopeless,)
                return
            versions = list(self._versions())
            if self._is_for_tune:
                hopeful = [each for each in versions if self._may_win_on_a_gpu(each.figures)]
                result.candidates = tuple(filter(None, map(self._confirmed, hopeful)))
            else:
                result.winner = self._winner(versions)
            result.tried = tuple(map(self._tried, versions))

    def stage_seconds(self) -> dict[str, float]:
        return dict(self._edited.watch.seconds)

    def _far_behind(self) -> Tried | None:
        """Its entry, if the launch with the most time rules it out. No other is then timed."""
        shard, name, own = self._edited.shard, self._name, _own(self._row)
        if not (own.recorded and len(own.recorded.shapes) > 1):
            return None
        main, direct = own.recorded.shapes[0], self._edited.compiler.direct()
        _, launch = shard.recorded[name].launches[main.number]
        clocks = KernelClocks({name: launch}, shard.dynamic_lds_bytes)
        _start_clock(clocks, self._edited, name)
        figures = clocks.figures(direct, name)
        seconds = own.recorded.mean_seconds * (figures.launch_seconds or 0) / main.launch.seconds
        if seconds <= _FAR_BEHIND * self._seconds_to_beat():
            return None
        speed = speed_of(self._row, figures, replace(own, recorded=None))
        return Tried(settings=self._settings, launch_seconds=float(f"{seconds:.4g}"), speed=speed)

    def _versions(self) -> Iterator[_Version]:
        context, name = self._edited, self._name
        direct = context.compiler.direct()
        _start_clock(context.clocks, context, name)
        alone = context.clocks.figures(direct, name)
        yield _Version(NO_ORDER, alone)
        if not alone.launch_seconds:
            self._refusals[NO_ORDER] = "the kernel has no modelled time with it"
            return
        if not self._is_worth_an_order(alone):
            return
        scheduled, check = context.scheduled, quick_check(context.scheduled)
        if not scheduled.rows.ok("best"):
            return
        rows, printed = settle_searches(
            scheduled.rows, scheduled, context.compiler, context.baseline, check
        )
        if rows.ok("best") and (line := printed[name].line):
            with suppress(LlvmError):  # The settings alone may still be of use.
                code = context.compiler.finish(scheduled.orders(printed), check)
                yield _Version(StoredSchedule.of(line).steps, context.clocks.figures(code, name))

    def _is_worth_an_order(self, alone: Allocated) -> bool:
        """A search costs several compiles, so the settings must lead already, or nearly so.

        On top of settings that gain nothing by themselves, it mostly finds the same order again.
        """
        lead = _IN_A_LONG_SEARCH if self._is_long else 1 - _MARGIN
        limits = [(1 - _MARGIN) * (_own(self._row).launch_seconds or 0)]
        limits.append(lead * self._seconds_to_beat())
        ours = Versions(self._row).named("final").figures.launch_seconds
        # These leave the search the same instructions and registers, and only add a place to start.
        if ours and self._settings.keys() <= _OF_THE_SCHEDULER:
            limits.append((1 - _MARGIN) * ours)
        return (alone.launch_seconds or 0) < min(limits)

    def _winner(self, versions: list[_Version]) -> Candidate | None:
        """The fastest that passes every check, and still wins as a build compiles it."""
        for version in sorted(filter(self._wins, versions), key=_weighed_seconds):
            built = self._confirmed(version)
            if built and self._wins(_Version(version.order, built.figures)):
                return built
            if built:
                self._refusals[version.order] = "as a build compiles it, it does not win"
        return None

    def _wins(self, version: _Version) -> bool:
        """Whether it is faster than the compiler's own code, and no worse than the order alone."""
        is_faster = self._tried(version).speed == "faster" and bool(version.figures.can_launch)
        return is_faster and _weighed_seconds(version) <= self._seconds_to_beat()

    def _seconds_to_beat(self) -> float:
        versions = Versions(self._row)
        ships = self._row.advice is not None and self._row.advice.use != "llvm"
        leader = versions.ours if ships else versions.compiler
        return (leader.figures.launch_seconds or 0) if leader else 0

    def _may_win_on_a_gpu(self, figures: Allocated) -> bool:
        return figures.time not in (None, _own(self._row).time) and has_a_chance(figures, self._row)

    def _tried(self, version: _Version) -> Tried:
        refusal = self._refusals.get(version.order)
        return Tried(
            settings=self._settings,
            has_order=version.order != NO_ORDER,
            launch_seconds=version.figures.launch_seconds,
            speed=None if refusal else speed_of(self._row, version.figures, _own(self._row)),
            refusal=refusal and readable(refusal),
        )

    def _confirmed(self, version: _Version) -> Candidate | None:
        """The line of this version, if a build applies it and its code passes every check."""
        context, name = self._as_built, self._name
        before = context.compiler.ir_fingerprint(name)
        identity = self._edited.compiler.lower().identities.get(name)
        if before is None or identity is None:
            self._refusals[version.order] = "the compiler gives no fingerprint of the kernel"
            return None
        after = StoredSchedule.of(identity.start).fingerprint
        settings = Settings(self._settings, before, after, version.order)
        line = f"{self._row.identity} {settings}"
        try:
            orders = Orders(lambda: context.scheduled.module, {name: line})
            code = context.compiler.finish(orders, "after every pass")
        except LlvmError as error:
            if not error.recurs:
                raise
            self._refusals[version.order] = error.cause
            return None
        judgement = context.final_check.judge(code, [name])[name]
        if judgement.objection:
            self._refusals[version.order] = judgement.objection
            return None
        _start_clock(context.clocks, context, name)
        proof = judgement.proof()
        words = " ".join(f"{key}={value}" for key, value in self._settings.items())
        return Candidate(
            label=words if version.order == NO_ORDER else f"our order with {words}",
            schedule=with_proof(line, proof),
            figures=replace(
                context.clocks.figures(code, name), proof=proof, settings=self._settings
            ),
            listing=context.clocks.listing(code, name),
        )


def _only(job: Job, strategy: Strategy) -> Job:
    return replace(job, options=replace(job.options, strategies=(strategy,)))


def _start_clock(clocks: KernelClocks, context: ShardContext, name: str) -> None:
    """Lets the kernel be timed, without the cost of reading its machine IR."""
    if code := context.compiler.direct().function(name):
        clocks.add(name, IrLimits(context.shard).of(name, code, clocks.launches.get(name)))


def _own(row: Row) -> Allocated:
    return Versions(row).named("llvm").figures


def _weighed_seconds(version: _Version) -> float:
    """Settings alone go through nothing but the user's own compiler, so they win a near tie."""
    margin = -_MARGIN if version.order == NO_ORDER else _MARGIN
    return (version.figures.launch_seconds or 0) * (1 + margin)
