"""Lowers a function's VGPR peak by rematerialising at its hottest instruction, again and again."""

from typing import Final

from mypy_extensions import i64

from scheduler_core.analysis.pressure import vgprs
from scheduler_core.dag.function_analysis import FunctionAnalysis
from scheduler_core.sched.remat.analysis import RematAnalysis
from scheduler_core.sched.remat.rewrite import Rewrite
from scheduler_core.sched.remat.selection import RematSelection

_MOST_PEAKS: Final = 8
_APART: Final = 200


def rematerialise_peaks(
    analysis: FunctionAnalysis, most_vgprs: i64, most_cost: int, moves_only: bool
) -> tuple[FunctionAnalysis, int]:
    """The new version of the function, and how many values were dropped.

    `most_cost` bounds the added instructions, weighted by block frequency.
    """
    dropped = 0
    if any(region.markers for region in analysis.regions):
        return analysis, 0  # markers count the instructions around them
    remat: RematAnalysis | None = None
    barren: list[int] = []  # where nothing could be dropped; later rewrites shift these a little
    for _ in range(_MOST_PEAKS):
        hot = _hottest(analysis, barren)
        wanted = vgprs(analysis.profile.at[hot]) - most_vgprs if hot >= 0 else 0
        if wanted <= 0:
            break
        remat = remat or RematAnalysis(analysis)
        selection = RematSelection(analysis, remat, hot, moves_only)
        selection.drop_until(wanted, most_cost)
        if moves_only and selection.saved < wanted:
            break
        if not selection.dropped:
            # Lowering a lesser peak gains no wave, but it does save spills.
            if vgprs(analysis.profile.peak) <= analysis.limits.arch_vgpr_budget:
                break
            barren.append(hot)
            continue
        rewrite = Rewrite(remat, selection)
        analysis, remat = analysis.rematerialised(rewrite.function, rewrite.origins), None
        dropped += len(selection.dropped)
        most_cost -= selection.cost
    return analysis, dropped


def _hottest(analysis: FunctionAnalysis, barren: list[int]) -> i64:
    """The instruction with the most VGPRs live; -1 if every one is near a barren one."""
    hottest: i64 = -1
    most: i64 = -1
    for instruction in range(len(analysis.profile.at)):
        pressure = vgprs(analysis.profile.at[instruction])
        if pressure > most and all(abs(instruction - other) > _APART for other in barren):
            hottest, most = instruction, pressure
    return hottest
