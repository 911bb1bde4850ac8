"""The modelled times of two rows, for equal work, or the reason why there are none."""

from collections import Counter
from collections.abc import Iterator
from typing import Final, NamedTuple

from scheduler_core.results import Allocated, LaunchTime, Time
from scheduler_core.versions import Version, Versions
from submit.compare.built_times import has_other_code
from submit.compare.metrics import LAUNCH, TIMES, comparable_time

# Each ends the words "times are not compared where".
_OTHER_TRIPS: Final = "the loops' trip counts differ"
_SPILLING: Final = "an estimate spills; --verify gives real figures"
_UNRUN: Final = "only one run has launch times, as after an upgrade"
_NO_CODE: Final = "compiled code has changed, and cannot be read again; submit both with --verify"
_GUESSED: Final = "a loop's trips are a guess, and the work in each has changed"
_OTHER_WAY: Final = "the launch skips the work of only one version; see --arguments"
_SAME_OUTPUT: Final = 1.05
_SAME_INPUT: Final = 1.25


class Times(NamedTuple):
    values: dict[str, tuple[float, float]]  # of the metrics for time and for findings
    executed: tuple[Allocated, Allocated] | None = None  # the figures that have the launches
    work: float = 1.0  # of the new launch over the old. The new time is divided by it
    is_reshaped: bool = False  # the two share out their work in other groups or tiles
    left_out: str | None = None


def times_of(old: Version, new: Version) -> Times:
    reason = _NO_CODE if has_other_code(old.row, new.row) else None
    for before, after in _with_stand_ins(old, new):
        launches = before.figures.launch, after.figures.launch
        if launches[0] and launches[1]:
            return _of_launches(before.figures, after.figures, launches[0], launches[1])
        times = comparable_time(before), comparable_time(after)
        if times[0] and times[1] and any(launches):
            reason = _UNRUN  # the other's time is for a guessed path
        elif times[0] and times[1]:
            values = _for_a_wave(times[0], times[1])
            return Times(values, left_out=None if values else _OTHER_TRIPS)
    have_estimates = all(Versions(each.row).estimate.time for each in (old, new))
    if have_estimates and old.row.fingerprint != new.row.fingerprint:
        reason = reason or _SPILLING
    return Times({}, left_out=reason)


def _with_stand_ins(old: Version, new: Version) -> Iterator[tuple[Version, Version]]:
    """The two versions, and then others whose times may be compared in their place.

    Code from a build's own compiler may have no time. Our compile of LLVM's schedule then stands in
    for it in both runs, or else our estimate.
    """
    yield old, new
    if not (old.is_ours or new.is_ours):
        olds, news = Versions(old.row), Versions(new.row)
        if olds.control and news.control:
            yield olds.control, news.control
        yield olds.estimate, news.estimate


def _for_a_wave(old: Time, new: Time) -> dict[str, tuple[float, float]]:
    if sorted(old.trips) != sorted(new.trips):
        return {}
    return {name: (getattr(old, name), getattr(new, name)) for name in TIMES}


def _of_launches(before: Allocated, after: Allocated, old: LaunchTime, new: LaunchTime) -> Times:
    counts = [Counter[str](), Counter[str]()]
    for side, figures in zip(counts, (before, after), strict=True):
        for finding in figures.findings:
            side[finding.kind] += finding.count
    values: dict[str, tuple[float, float]] = {
        kind: (counts[0][kind], counts[1][kind]) for kind in counts[0] | counts[1]
    }
    each_wave = _for_a_wave(before.time, after.time) if before.time and after.time else {}
    ways = {(each.written_bytes == 0, "unknown-arguments" in each.assumed) for each in (old, new)}
    if len(ways) > 1:
        return Times(values, (before, after), left_out=_OTHER_WAY)
    # The trips of a compare-and-swap are a guess too, but the work of all of them is known.
    has_other_swaps = counts[0]["cas-loop"] != counts[1]["cas-loop"]
    guesses = {"trips", "unfinished"} & {*old.assumed, *new.assumed} and not has_other_swaps
    work = _work(old, new)
    # A trip of an unrolled loop reads more, and a guess gives it as many trips.
    if guesses and not (each_wave and _is_near(old.read_bytes * work, new.read_bytes, _SAME_INPUT)):
        return Times(values, (before, after), left_out=_GUESSED)
    values |= (each_wave if work == 1 else {}) | {LAUNCH: (old.seconds, new.seconds / work)}
    is_reshaped = work != 1 or (old.workgroup_size, old.grid) != (new.workgroup_size, new.grid)
    return Times(values, (before, after), work, is_reshaped)


def _work(old: LaunchTime, new: LaunchTime) -> float:
    """Without a grid, a group whose results lie further from the next one's has a larger tile.

    Its launch would have fewer groups, so the bytes that it writes are the measure of its work.
    """
    has_grids = ["grid" not in each.assumed for each in (old, new)]
    if all(has_grids) or _is_near(old.written_bytes, new.written_bytes, _SAME_OUTPUT):
        return 1.0
    is_retiled = old.output_strides != new.output_strides or old.grid != new.grid
    return new.written_bytes / old.written_bytes if is_retiled else 1.0


def _is_near(one: float, other: float, factor: float) -> bool:
    return max(one, other) <= factor * min(one, other)
