"""The greedy strategies by name. Each takes the plan of the input order and returns its own."""

from collections.abc import Callable
from typing import Final

from scheduler_core.strategies import iterative, max_ilp, max_memory_clause, max_occupancy
from scheduler_core.strategies.plan import Plan

GREEDY_STRATEGIES: Final[dict[str, Callable[[Plan], Plan]]] = {
    "max-occupancy": max_occupancy.schedule,
    "max-ilp": max_ilp.schedule,
    "max-memory-clause": max_memory_clause.schedule,
    "iterative-maxocc": iterative.max_occupancy,
    "iterative-minreg": iterative.min_registers,
    "iterative-ilp": iterative.ilp,
}
