"""The modelled time in words: what bounds it, whether more waves would help, and where it goes."""

from collections.abc import Iterator, Sequence
from typing import Final

from scheduler_core.analysis.findings import HotSpots
from scheduler_core.evidence import NOISE
from scheduler_core.results import (
    Allocated,
    Assumption,
    Finding,
    LaunchTime,
    RecordedTime,
    Row,
    Time,
)
from submit.explain.calculator import span
from submit.explain.figure_lines import count
from submit.explain.peak_lines import describe_place
from submit.output.launch_words import (
    describe_finding,
    record_command,
    sizes,
    wants_a_recording,
)
from submit.output.prospects import WavesProspect
from submit.support.times import duration

_BOUNDS: Final = {
    "latency": "latency",
    "valu": "vector arithmetic",
    "salu": "scalar arithmetic",
    "matrix": "the matrix unit",
    "transcendental": "the transcendental unit",
    "lds": "the bandwidth of LDS",
    "cache": "the bandwidth of the cache",
    "l2": "the second-level cache",
    "memory": "the bandwidth of memory",
    "launch": "the cost of a launch itself",
}
_ASSUMED: Final[dict[Assumption, str]] = {
    "grid": "The grid is assumed; give it with --grid.",
    "workgroup-size": "The size of a work-group is assumed; give it with --workgroup-size.",
    "arguments": "Some arguments are assumed; give them with --arguments.",
    "unknown-arguments": "Their defaults would skip most of its code, so they count as unknown.",
    "branches": "Some branches depend on data, and are taken to go the way with more to do.",
    "angles": "Some angles are not known, and are taken to be small, which makes sin and cos fast.",
    "trips": "The trips of some loops depend on data, and are a guess.",
    "addresses": "Some addresses depend on data, and only their known part counts.",
    "calls": "Callees take no time.",
    "unfinished": "It has more loops than are followed, and the last of them were left early.",
}


def describe_findings(findings: Sequence[Finding]) -> Iterator[str]:
    cured = set()
    for finding in findings:
        said = describe_finding(finding)
        yield f"{said[0].upper()}{said[1:]}."
        if finding.cure and finding.kind not in cured:
            cured.add(finding.kind)
            yield f"    {finding.cure}"


def describe_launch(launch: LaunchTime, row: Row) -> Iterator[str]:
    yield f"{duration(launch.seconds)} on {launch.device}, bound by {_BOUNDS[launch.bound]}"
    yield "{} to {} if memory is kinder or harsher".format(*map(duration, launch.range))
    yield _shape_of(launch)
    if row.recorded and not row.recorded.kernel:
        yield f"The recording has no launch of it on {row.mcpu}."
    yield from (_ASSUMED[each] for each in launch.assumed)
    if wants_a_recording(row, Allocated(launch=launch)):
        yield f"For --recorded, take the real launches: {record_command(row.mcpu)}"


def describe_recorded_time(recorded: RecordedTime) -> Iterator[str]:
    if not recorded.launches:
        yield "Only an autotuner has tried it, and those launches are timed."
    else:
        launches = "launch takes" if recorded.launches == 1 else "launches take"
        yield f"{recorded.launches:,} recorded {launches} {duration(recorded.seconds)}."
    if recorded.shapes and recorded.launches:
        yield "It is judged on these, and the first is the one that is described here:"
        for each in recorded.shapes:
            share, time = min(each.seconds / recorded.seconds, 1), duration(each.launch.seconds)
            loop = each.launch.hot_loop
            trips = f", and {count(loop.trips, 'trip')} of the hot loop" if loop else ""
            yield f"{share:7.0%}  {each.weight:,} of {time}: {_shape_of(each.launch)}{trips}"


def _shape_of(launch: LaunchTime) -> str:
    return f"{sizes(launch.grid)} work-groups of {sizes(launch.workgroup_size)}"


def describe_time(time: Time, more_waves: str | None, spots: HotSpots | None) -> Iterator[str]:
    yield f"{time.cached:,} clocks a wave if loads hit the cache, bound by {_BOUNDS[time.bound]}"
    yield f"{time.memory:,} if they go to memory, bound by {_BOUNDS[time.bound_from_memory]}"
    yield from filter(None, [more_waves])
    yield "  waves      cached      memory"
    for waves, (cached, memory) in enumerate(time.by_waves, 1):
        yield f"{waves:7} {cached:11,} {memory:11,}{'  now' if waves == time.waves else ''}"
    if spots and (spots.loops or spots.lines):
        yield "Where one wave's clocks go, from memory:"
        for loop in spots.loops:
            lines = f", source lines {span(loop.lines)}" if loop.lines else ""
            trips = count(loop.trips, "trip")
            yield f"{loop.share:7.0%}  the loop at {loop.label}: depth {loop.depth}, {trips}{lines}"
        for line in spots.lines:
            yield f"{line.share:7.0%}  {describe_place(line.place)}"


def describe_change(ours: Time, theirs: Time) -> str:
    cached, memory = ours.cached / max(theirs.cached, 1), ours.memory / max(theirs.memory, 1)
    return f"{cached - 1:+z.0%} cached and {memory - 1:+z.0%} from memory"


def describe_more_waves(more: WavesProspect | None, figures: Allocated) -> str:
    if more is None:
        return "More waves cannot run, whatever its registers."
    whole = "the launch" if figures.more_waves else "a wave"
    change = f"{-more.gain:+z.0%} of the time of {whole}"
    if more.helps:
        return f"More waves would help, if the code stayed as it is: {more.waves} give {change}."
    if more.gain > NOISE:
        return f"More waves are not sure to help: {more.waves} give {change}, by a guess at caches."
    return f"More waves would not help: {more.waves} would give {change}."
