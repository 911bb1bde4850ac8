"""The machine model as a list scheduler asks it, in cycles: the turns in which a wave may issue."""

from typing import Final, final

from mypy_extensions import i64

from scheduler_core.model.costs import COUNTERS, STORE
from scheduler_core.model.hardware import Hardware
from scheduler_core.model.program import Program
from scheduler_core.support.arrays import filled

# What a pass assumes of accesses, as bits.
NEAR: Final = 0  # loads hit the cache
FAR: Final = 1  # they go to memory
PACED: Final = 2  # accesses issue no faster than their unit serves them


@final
class Latencies:
    """The latency and the unit of each instruction, under one set of assumptions."""

    def __init__(self, program: Program, hardware: Hardware, assumed: i64) -> None:
        size = len(program.costs)
        self.slots = slots = filled(size, 0)  # until the next can issue
        self.result = result = filled(size, 0)  # until a reader can
        self.unit = unit = filled(size, 0)
        self.holds = holds = filled(size, 0)  # its unit; 0 if no longer than it issues
        shift: i64 = hardware.turn.bit_length() - 1  # a turn is a power of two
        lds: i64 = hardware.lds
        load: i64 = hardware.memory if assumed & FAR else hardware.first_level
        for at in range(size):
            cost = program.costs[at]
            clocks = cost.latency
            if cost.kind < COUNTERS:
                clocks = cost.busy + (load if cost.kind <= STORE else lds)
            slots[at], result[at], unit[at] = cost.issue >> shift, -(-clocks >> shift), cost.unit
            if cost.busy > cost.issue and (cost.kind >= COUNTERS or assumed & PACED):
                holds[at] = cost.busy >> shift
