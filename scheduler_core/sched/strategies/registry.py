"""The greedy strategies by name. Each takes the schedule of the input order and returns its own."""

from collections.abc import Callable
from typing import Final

from scheduler_core.sched.schedule import FunctionSchedule
from scheduler_core.sched.strategies import iterative, max_ilp, max_memory_clause, max_occupancy

GREEDY_STRATEGIES: Final[dict[str, Callable[[FunctionSchedule], FunctionSchedule]]] = {
    "max-occupancy": max_occupancy.run,
    "max-ilp": max_ilp.run,
    "max-memory-clause": max_memory_clause.run,
    "iterative-maxocc": iterative.max_occupancy,
    "iterative-minreg": iterative.min_registers,
    "iterative-ilp": iterative.ilp,
}
