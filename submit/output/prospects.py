"""What the model says of a cure before anybody tries it, by the verdict that the search uses."""

from typing import NamedTuple

from scheduler_core.causes import BEYOND_THE_MODEL
from scheduler_core.evidence import Evidence, Ratios, wave_ratios
from scheduler_core.results import Allocated, Finding, Time
from scheduler_core.verdict import FOR_THE_SEARCH, judge


class WavesProspect(NamedTuple):
    """The fewest waves that would make a kernel faster, or else the most that were timed."""

    waves: int
    helps: bool
    gain: float  # as a share of its time; negative for a loss


def waves_prospect(figures: Allocated, time: Time | None) -> WavesProspect | None:
    """None if no more waves were timed. Without a launch, it goes by the `time` of one wave."""
    if (more := figures.more_waves) and figures.launch:
        gain = 1 - more.seconds / figures.launch.seconds
        return WavesProspect(more.waves, more.speed == "faster", gain)
    found = None
    for waves, (cached, memory) in enumerate(time.by_waves if time else (), 1):
        if time and waves > time.waves and not (found and found.helps):
            ratios = wave_ratios(time, Time(cached=cached, memory=memory, trips=time.trips))
            gain = 1 - (cached / max(time.cached, 1) + memory / max(time.memory, 1)) / 2
            found = WavesProspect(waves, _is_faster(ratios), gain)
    return found


def is_worth_curing(finding: Finding, figures: Allocated) -> bool:
    """One cure serves all findings of a kind."""
    share = sum(each.share for each in figures.findings if each.kind == finding.kind)
    return finding.kind in BEYOND_THE_MODEL or _is_worth_saving(share)


def sgpr_spills_are_free(figures: Allocated) -> bool:
    """False unless a profile shows it."""
    if figures.profile is None:
        return False
    moves = figures.profile.kinds.get("lane")
    return moves is None or not _is_worth_saving(moves.share)


def _is_worth_saving(share: float) -> bool:
    left = max(1 - share, 1e-3)
    return _is_faster(Ratios((left, left), (left, left, left)))


def _is_faster(ratios: Ratios | None) -> bool:
    return judge(Evidence({}, ratios), FOR_THE_SEARCH).speed == "faster"
