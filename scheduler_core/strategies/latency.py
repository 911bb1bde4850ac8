"""Spends the registers that cost no wave on a shorter schedule."""

from typing import Final, final

from mypy_extensions import i64

from scheduler_core.pressure.packed import above, agprs, fits, highest, pack, sgprs, vgprs
from scheduler_core.strategies.plan import Order, Plan
from scheduler_core.strategies.policy import FILL_STALLS, MEET_DEADLINES, Policy

_SCALAR_MARGIN: Final = 6
# The forecast of allocation is seldom short by more than this.
FORECAST_MARGIN: Final = 1


@final
class Recipe:
    """Chains of passes. Each chain starts from the best order so far, and is kept if shorter."""

    def __init__(
        self, *chains: tuple[Policy, ...], attempts: int, keeps_slower: bool = False
    ) -> None:
        self.chains = chains
        self.attempts = attempts  # at finding a limit whose allocation fits
        self.keeps_slower = keeps_slower


QUICK: Final = Recipe((MEET_DEADLINES, FILL_STALLS), attempts=3)


def shortened(plan: Plan, recipe: Recipe, limit: i64) -> Plan:
    """No position that was within `limit` ends above it, and none above it rises."""
    result = plan.copy()
    result.orders = [_shortest(plan, order, recipe, limit) for order in plan.orders]
    return result


def spend_registers(plan: Plan, recipe: Recipe, waves: int, margin: i64 = FORECAST_MARGIN) -> Plan:
    """The shortest plan found whose forecast allocation stays `margin` clear of losing `waves`.

    Where the plan itself is closer than that, no closer than it is.
    """
    peak = plan.peak()
    ceiling = plan.goal.ceiling(waves, peak)
    limit = allowed = above(ceiling, pack(_SCALAR_MARGIN, margin, 0))
    for attempt in range(recipe.attempts):
        candidate = shortened(plan, recipe, limit)
        if candidate.orders == plan.orders or has_room_to_spare(candidate.peak(), ceiling):
            return candidate
        allocation = candidate.allocation()
        if attempt == 0 and not fits(allocation, allowed):
            allowed = highest(allowed, plan.allocation())
        over = above(allocation, allowed)
        if vgprs(over) + agprs(over) == 0:
            return candidate
        reached = candidate.peak()
        used = pack(
            sgprs(limit), min(vgprs(limit), vgprs(reached)), min(agprs(limit), agprs(reached))
        )
        limit = above(used, pack(0, vgprs(over) + attempt * (1 + vgprs(used) // 32), agprs(over)))
    return plan


def has_room_to_spare(pressure: i64, ceiling: i64) -> bool:
    """Whether no allocation of this pressure comes near the ceiling, so none need be forecast."""
    return agprs(pressure) == 0 and 3 * vgprs(pressure) // 2 + 6 <= vgprs(ceiling)


def forecast_waves(plan: Plan) -> int:
    """Lowers the record to the waves that the plan is forecast to keep, and returns them."""
    peak, record = plan.peak(), plan.record
    record.limit(plan.goal.waves(peak), "pressure")
    if not has_room_to_spare(peak, plan.goal.ceiling(record.get(), peak)):
        record.limit(plan.goal.waves(plan.allocation()), "gaps that allocation will leave")
    return record.get()


def _shortest(plan: Plan, order: Order, recipe: Recipe, limit: i64) -> Order:
    best = order
    for chain in recipe.chains:
        if best.cycles() <= best.graph.fewest_cycles() and not recipe.keeps_slower:
            break
        current = best
        for policy in chain:
            current = plan.reschedule(current, policy, limit)
        if current.cycles() < best.cycles() or recipe.keeps_slower:
            best = current
    return best
