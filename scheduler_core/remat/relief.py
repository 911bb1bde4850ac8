"""Lowers a function's VGPR peak by rematerialising at its hottest instruction, again and again."""

from typing import Final

from mypy_extensions import i64

from scheduler_core.analysis import Analysis
from scheduler_core.check.rematerialisation import check_rematerialisation
from scheduler_core.pressure.packed import vgprs
from scheduler_core.remat.choice import Choice
from scheduler_core.remat.recipes import Recipes
from scheduler_core.remat.rewrite import Rewrite

_MOST_PEAKS: Final = 6


def relieve(
    analysis: Analysis, most_vgprs: i64, most_cost: int, moves_only: bool
) -> tuple[Analysis, int]:
    """The new function, checked, and how many values were dropped.

    `most_cost` bounds the added instructions, weighted by block frequency.
    """
    dropped = 0
    if any(region.markers for region in analysis.regions):
        return analysis, 0  # markers count the instructions around them
    for _ in range(_MOST_PEAKS):
        wanted = vgprs(analysis.trace.peak) - most_vgprs
        if wanted <= 0:
            break
        recipes = Recipes(analysis)
        choice = Choice(analysis, recipes, _hottest(analysis), moves_only)
        choice.drop_until(wanted, most_cost)
        if not choice.dropped or (moves_only and choice.saved < wanted):
            break
        rewrite = Rewrite(recipes, choice)
        rewritten = analysis.of_text(rewrite.text)
        check_rematerialisation(analysis.function, rewritten.function, rewrite.origins)
        analysis = rewritten
        dropped += len(choice.dropped)
        most_cost -= choice.cost
    return analysis, dropped


def _hottest(analysis: Analysis) -> i64:
    pressures = analysis.trace.at
    hottest: i64 = 0
    for instruction in range(len(pressures)):
        if vgprs(pressures[instruction]) > vgprs(pressures[hottest]):
            hottest = instruction
    return hottest
