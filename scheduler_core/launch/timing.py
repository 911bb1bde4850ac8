"""From the prices of a kernel's instructions to the seconds of its whole launch."""

from math import ceil
from typing import Final, NamedTuple, final

from scheduler_core.execution.sample import Sample
from scheduler_core.launch import constants
from scheduler_core.launch.prices import Price
from scheduler_core.launch.residency import Residency
from scheduler_core.model.costs import MEMORY, SECOND_LEVEL, UNITS, CostTable
from scheduler_core.model.program import Program
from scheduler_core.model.throughput import Usage, shared_clocks
from scheduler_core.model.usages import usage_of
from scheduler_core.model.walk import Walk
from scheduler_core.model.wave import Case

_SATURATED: Final = 0.75


class BoundedTime(NamedTuple):
    seconds: float
    bound: str


@final
class LaunchTimer:
    def __init__(self, sample: Sample, walk: Walk, table: CostTable, residency: Residency) -> None:
        self._sample = sample
        self._walk = walk
        self._table = table
        self._residency = residency

    def outcome(self, prices: dict[int, Price]) -> BoundedTime:
        sample, residency, walk = self._sample, self._residency, self._walk
        priced = Walk(_priced(walk.program, prices), walk.order, walk.nest, walk.trips, walk.path)
        case = Case(0, 0, self._table.hardware.lds, True)  # the prices have the other latencies
        usage = usage_of(priced, self._table, case, residency.in_step)
        usage.busy[SECOND_LEVEL] = sum([each.second_level for each in prices.values()])
        usage.busy[MEMORY] = sum([each.memory for each in prices.values()])
        # Units overlap only in part, since a wave that queues at one feeds no other.
        crowded = float(
            sum([clocks**constants.OVERLAP for clocks in usage.busy]) ** (1 / constants.OVERLAP)
        )
        groups = ceil(residency.groups / residency.places)  # that the busiest place runs
        rounds, rest = divmod(groups, residency.most_groups)
        clocks = rounds * self._round(usage, crowded, residency.most_groups)
        clocks = (clocks + self._round(usage, crowded, rest)) * sample.fullness
        waves = residency.group_waves / residency.simds
        is_saturated = groups * waves * crowded * sample.fullness >= _SATURATED * clocks
        if sample.idle:
            x, y, z = sample.dispatch.grid
            each = sample.instructions(sample.idle) * self._table.hardware.turn
            clocks += (x * y * z - residency.groups) / residency.places * waves * each
        seconds = clocks / (residency.device.gigahertz * 1e9)
        unit = max([at for at in range(len(UNITS)) if usage.busy[at] == usage.busiest()])
        bound = UNITS[unit] if is_saturated else "latency"
        return BoundedTime(
            constants.LAUNCH_SECONDS + seconds,
            bound if seconds > constants.LAUNCH_SECONDS else "launch",
        )

    def _round(self, usage: Usage, crowded: float, groups: int) -> float:
        """The clocks in which one place runs so many groups at once."""
        if groups == 0:
            return 0.0
        waves = groups * self._residency.group_waves / self._residency.simds  # on each SIMD
        size = self._residency.in_step if usage.has_barriers else 1  # those that move as one
        alone = usage.group_alone if usage.has_barriers else usage.alone
        busiest, count = size * usage.busiest(), waves / size
        if count < 1:  # the SIMDs that have none leave their share of the CU to the others
            return max(alone, count * busiest)
        in_turn = alone + size * (usage.busy[SECOND_LEVEL] + usage.busy[MEMORY])

        def together(number: int) -> float:
            """They queue at the busiest unit, and each holds up the next at the others too."""
            queued = number * shared_clocks(alone, busiest, number)
            return min(queued + (number - 1) * (size * crowded - busiest), number * in_turn)

        # The count is a mean over SIMDs, so it has a fraction.
        fewer, more = together(int(count)), together(int(count) + 1)
        return fewer + (more - fewer) * (count - int(count))


def _priced(given: Program, prices: dict[int, Price]) -> Program:
    program = Program(given.blocks, given.slots)
    program.costs, program.packed_costs = given.costs.copy(), given.packed_costs[:]
    program.waits = given.waits
    program.first_touch, program.touches = given.first_touch, given.touches
    for position, price in prices.items():
        program.costs[position], program.packed_costs[position] = price.cost, price.cost.packed
    return program
