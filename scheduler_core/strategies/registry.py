"""The strategies by name. Each takes the plan of the input order and returns its own."""

from collections.abc import Callable
from typing import Final

from scheduler_core.strategies import max_occupancy
from scheduler_core.strategies.plan import Plan

GREEDY_STRATEGIES: Final[dict[str, Callable[[Plan], Plan]]] = {
    "max-occupancy": max_occupancy.schedule,
}
