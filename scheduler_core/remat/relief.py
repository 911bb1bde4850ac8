"""Lowers a function's VGPR peak by rematerialising at its hottest instruction, again and again."""

from typing import Final

from mypy_extensions import i64

from scheduler_core.analysis import Analysis
from scheduler_core.check.rematerialisation import check_rematerialisation
from scheduler_core.pressure.packed import vgprs
from scheduler_core.remat.choice import Choice
from scheduler_core.remat.recipes import Recipes
from scheduler_core.remat.rewrite import Rewrite

_MOST_PEAKS: Final = 8
_APART: Final = 200


def relieve(
    analysis: Analysis, most_vgprs: i64, most_cost: int, moves_only: bool
) -> tuple[Analysis, int]:
    """The new function, checked, and how many values were dropped.

    `most_cost` bounds the added instructions, weighted by block frequency.
    """
    dropped = 0
    if any(region.markers for region in analysis.regions):
        return analysis, 0  # markers count the instructions around them
    recipes = Recipes(analysis)
    barren: list[int] = []  # where nothing could be dropped; later rewrites shift these a little
    for _ in range(_MOST_PEAKS):
        hot = _hottest(analysis, barren)
        wanted = vgprs(analysis.trace.at[hot]) - most_vgprs if hot >= 0 else 0
        if wanted <= 0:
            break
        choice = Choice(analysis, recipes, hot, moves_only)
        choice.drop_until(wanted, most_cost)
        if moves_only and choice.saved < wanted:
            break
        if not choice.dropped:
            # Lowering a lesser peak gains no wave, but it does save spills.
            if vgprs(analysis.trace.peak) <= analysis.limits.arch_vgpr_budget:
                break
            barren.append(hot)
            continue
        rewrite = Rewrite(recipes, choice)
        rewritten = analysis.of_text(rewrite.text)
        check_rematerialisation(analysis.function, rewritten.function, rewrite.origins)
        analysis, recipes = rewritten, Recipes(rewritten)
        dropped += len(choice.dropped)
        most_cost -= choice.cost
    return analysis, dropped


def _hottest(analysis: Analysis, barren: list[int]) -> i64:
    """-1 if every instruction is near a barren one."""
    hottest: i64 = -1
    most: i64 = -1
    for instruction in range(len(analysis.trace.at)):
        pressure = vgprs(analysis.trace.at[instruction])
        if pressure > most and all(abs(instruction - other) > _APART for other in barren):
            hottest, most = instruction, pressure
    return hottest
