"""Times the versions of a kernel on the launches that have its time.

A recording may hold several launches of one kernel. The compiler's own code is run on each of them
once, and that decides which count. Every later version is run on those alone.
"""

from collections.abc import Callable, Sequence
from math import prod
from typing import Final, NamedTuple

from msgspec.structs import replace

from scheduler_core.launch.execution import Execution
from scheduler_core.results import Allocated, NoTime, RecordedTime, TimedLaunch
from scheduler_core.target.abi import KernelAbi
from scheduler_core.target.limits import FunctionLimits
from scheduler_core.target.module_target import Launch
from worker.code.used_arguments import first_use
from worker.protocol import RecordedLaunches

_JUDGED_SHARE: Final = 0.95  # of the kernel's time, that the launches on which it is judged have


class RunnableCode(NamedTuple):
    """One version of a kernel. Its limits and its figures depend on the launch."""

    text: str
    abi: KernelAbi
    limits_at: Callable[[Launch], FunctionLimits]
    figures_within: Callable[[FunctionLimits], Allocated]

    def execute(self, launch: Launch) -> Execution:
        limits = self.limits_at(launch)
        return Execution(self.text, self.figures_within(limits), limits, self.abi, launch)

    def figures(self, launch: Launch) -> Allocated:
        return self.execute(launch).figures()

    def without_time(self, launch: Launch, why: NoTime) -> Allocated:
        return replace(self.figures_within(self.limits_at(launch)), no_time=why)


class _Counted(NamedTuple):
    number: int  # among the kernel's recorded launches
    weight: int  # its count, unless all are an autotuner's trials, which weigh the same
    launch: Launch


class LaunchMix(NamedTuple):
    """The launches on which a kernel is timed."""

    main: Launch  # It has the most time, and gives the kernel's limits and the search's profile.
    recorded: RecordedLaunches | None = None
    judged: tuple[_Counted, ...] = ()  # those with the most time first
    other_seconds: float = 0.0  # of the rest, which are taken to be the same in every version
    no_time: NoTime | None = None  # why the recording gives the kernel none

    def figures(self, code: RunnableCode) -> Allocated:
        """The figures of a version, with its times."""
        if self.recorded is None:
            return code.figures(self.main)
        if why := self.no_time or _misfit(self.recorded, code.abi):
            return code.without_time(self.main, why)
        return self._joined([code.figures(each.launch) for each in self.judged])

    def _joined(self, found: Sequence[Allocated]) -> Allocated:
        """The figures for the main launch, with what the other judged ones add to them."""
        assert self.recorded is not None
        figures = replace(found[0], can_launch=all(each.can_launch for each in found))
        if why := next((each.no_time for each in found if each.no_time), None):
            return replace(figures.untimed(), no_time=why)
        shapes = [
            TimedLaunch(number=counted.number, weight=counted.weight, time=e.time, launch=e.launch)
            for counted, e in zip(self.judged, found, strict=True)
            if e.time and e.launch
        ]
        seconds = self.other_seconds + sum(each.seconds for each in shapes)
        mean = seconds / sum(each.weight for each in _counted(self.recorded))
        recorded = RecordedTime(
            launches=self.recorded.count,
            mean_seconds=float(f"{mean:.4g}"),
            shapes=tuple(shapes) if len(self.recorded.launches) > 1 else (),
        )
        return replace(figures, recorded=recorded)


def weigh_launches(
    given: Launch, recorded: RecordedLaunches | None, code: RunnableCode
) -> tuple[LaunchMix, Allocated]:
    """The launches that count, by the time of this code, and the code's figures on them.

    `given` is what is known of the launch without the recording.
    """
    if recorded is None:
        return LaunchMix(given), LaunchMix(given).figures(code)
    if why := _misfit(recorded, code.abi) or _newly_used_field(recorded, code, given):
        return LaunchMix(given, recorded, no_time=why), code.without_time(given, why)
    timed: list[tuple[float, _Counted, Allocated]] = []
    for counted in _counted(recorded):
        figures = code.figures(counted.launch)
        if figures.launch is None:  # Nobody can tell whether this launch has most of the time.
            return LaunchMix(counted.launch, recorded, no_time=figures.no_time), figures
        timed.append((counted.weight * figures.launch.seconds, counted, figures))
    timed.sort(key=lambda each: -each[0])
    total, judged, left_over = sum(each[0] for each in timed), list(timed), 0.0
    while len(judged) > 1 and left_over + judged[-1][0] <= (1 - _JUDGED_SHARE) * total:
        left_over += judged.pop()[0]
    mix = LaunchMix(judged[0][1].launch, recorded, tuple(each[1] for each in judged), left_over)
    return mix, mix._joined([each[2] for each in judged])


def mix_of(recorded: RecordedLaunches, weighed: RecordedTime) -> LaunchMix:
    """The launches that counted for the compiler's own code, whose time on them is `weighed`."""
    counted = _counted(recorded)
    judged = [counted[each.number] for each in weighed.shapes] or counted
    seconds = weighed.mean_seconds * sum(each.weight for each in counted)
    rest = max(seconds - sum(each.seconds for each in weighed.shapes), 0.0)
    return LaunchMix(
        judged[0].launch, recorded, tuple(judged), rest if len(judged) < len(counted) else 0.0
    )


def _counted(recorded: RecordedLaunches) -> list[_Counted]:
    return [
        _Counted(number, count or 1, launch)
        for number, (count, launch) in enumerate(recorded.launches)
    ]


def _misfit(recorded: RecordedLaunches, abi: KernelAbi) -> NoTime | None:
    """Why the recording is not of this kernel as it is now, if it is not."""
    for _, launch in recorded.launches:
        detail = _other_arguments(launch, recorded.argument_kinds, abi) or _other_group(launch, abi)
        if detail:
            return NoTime(reason="unfit-recording", detail=detail)
    return None


def _newly_used_field(
    recorded: RecordedLaunches, code: RunnableCode, launch: Launch
) -> NoTime | None:
    """A recording has zeros for the fields that the kernel did not use, which are no values."""
    offset = first_use(recorded.unused_words, code.text, code.limits_at(launch).target, code.abi)
    detail = f"it uses byte {offset} of its arguments, which the recorded kernel did not"
    return None if offset is None else NoTime(reason="unfit-recording", detail=detail)


def _other_arguments(launch: Launch, kinds: Sequence[str], abi: KernelAbi) -> str | None:
    explicit = abi.explicit_arguments()
    values = launch.data.arguments if launch.data else ()
    if len(explicit) != len(values):
        return f"its arguments are {len(explicit)}, and the recorded ones {len(values)}"
    for number, (argument, value) in enumerate(zip(explicit, values, strict=True), 1):
        if argument.size != len(value):
            return f"argument {number} has {argument.size} bytes, and the recorded one {len(value)}"
    for number, (argument, kind) in enumerate(zip(explicit, kinds, strict=False), 1):
        if argument.kind != kind:
            return f"argument {number} is {argument.kind}, and the recorded one {kind}"
    return None


def _other_group(launch: Launch, abi: KernelAbi) -> str | None:
    group, required = launch.workgroup or (1, 1, 1), abi.required_size
    if required and tuple(required) != tuple(group):
        sizes = ("x".join(map(str, each)) for each in (required, group))
        return "it requires groups of {}, and the recorded ones are {}".format(*sizes)
    if prod(group) > abi.largest_size:
        return f"its groups have at most {abi.largest_size} items, and a recorded one {prod(group)}"
    return None
