"""From the prices of a kernel's instructions to the seconds of its whole launch."""

from typing import Final, NamedTuple, final

from scheduler_core.execution.sample import Sample
from scheduler_core.launch import constants
from scheduler_core.launch.constants import USUAL, Conditions
from scheduler_core.launch.prices import Price
from scheduler_core.launch.residency import Residency
from scheduler_core.model.costs import CACHE, LDS, MATRIX, MEMORY, SECOND_LEVEL, UNITS, CostTable
from scheduler_core.model.path import Visit
from scheduler_core.model.program import Program
from scheduler_core.model.throughput import Usage, shared_clocks
from scheduler_core.model.usages import usage_of
from scheduler_core.model.walk import Walk
from scheduler_core.model.wave import Case

_SATURATED: Final = 0.75
_STEP: Final = 0.01


class BoundedTime(NamedTuple):
    seconds: float
    bound: str


class ClockPrices(NamedTuple):
    """What one more clock of the mean wave adds to the clocks of the launch, by where it is."""

    lone: float  # on its own way, issuing or waiting
    busy: list[float]  # on each unit
    far: float  # on the busier of the second level and memory
    is_l2_busier: bool
    barriers: float  # not for one clock: all that they add


@final
class LaunchTimer:
    def __init__(self, sample: Sample, walk: Walk, table: CostTable, residency: Residency) -> None:
        self._sample = sample
        self._walk = walk
        self._table = table
        self._residency = residency
        self._longest_path = _longest_path(sample)

    def outcome(self, prices: dict[int, Price], conditions: Conditions = USUAL) -> BoundedTime:
        usage = self._usage(self.priced(prices))
        return self._outcome(_Load(usage, _far_clocks(prices), self._residency, conditions))

    def seconds_at(
        self, residencies: list[Residency], prices: dict[int, Price], conditions: Conditions
    ) -> list[float]:
        """The launch's time at each of these, if the prices stayed as they are."""
        usage, far = self._usage(self.priced(prices)), _far_clocks(prices)
        return [self._outcome(_Load(usage, far, each, conditions)).seconds for each in residencies]

    def _outcome(self, load: "_Load") -> BoundedTime:
        sample, residency = self._sample, load.residency
        clocks = self._clocks(load)
        waves = residency.group_waves / residency.simds
        least = residency.busiest_groups * waves * load.unstalled() * sample.fullness
        bound = load.busiest_unit() if least >= _SATURATED * clocks else "latency"
        if sample.idle:
            x, y, z = sample.dispatch.grid
            each = sample.instructions(sample.idle) * self._table.hardware.turn
            clocks += (x * y * z - residency.groups) / residency.places * waves * each
        seconds = clocks / (residency.device.gigahertz * 1e9)
        return BoundedTime(
            constants.LAUNCH_SECONDS + seconds,
            bound if seconds > constants.LAUNCH_SECONDS else "launch",
        )

    def priced(self, prices: dict[int, Price]) -> Walk:
        walk = self._walk
        return Walk(_priced(walk.program, prices), walk.order, walk.nest, walk.trips, walk.path)

    def clock_prices(
        self, priced: Walk, prices: dict[int, Price], conditions: Conditions
    ) -> ClockPrices:
        """Finds each by asking for a little more of it.

        Twice as much of everything takes twice as long. So all that a wave asks for, at these
        prices, adds up to the time of the launch.
        """
        usage, far = self._usage(priced), _far_clocks(prices)

        def clocks(second_level: float, memory: float) -> float:
            return self._clocks(_Load(usage, (second_level, memory), self._residency, conditions))

        has_barriers, whole = usage.has_barriers, clocks(far[0], far[1])
        usage.has_barriers = False  # They cost what the launch would save without them.
        free = clocks(far[0], far[1])

        def price(changed: float, amount: float) -> float:
            return max(changed - free, 0.0) / (_STEP * amount) if amount else 0.0

        more, alone, busy = 1 + _STEP, usage.alone, list[float]()
        of_far = price(clocks(far[0] * more, far[1] * more), max(far))
        for unit, amount in enumerate(list(usage.busy)):
            usage.busy[unit] = amount * more
            busy.append(price(clocks(far[0], far[1]), amount) if amount else 0.0)
            usage.busy[unit] = amount
        usage.alone = alone * more
        lone = price(clocks(far[0], far[1]), alone)
        barriers = max(whole - free, 0.0) if has_barriers else 0.0
        return ClockPrices(lone, busy, of_far, far[0] > far[1], barriers)

    def _usage(self, priced: Walk) -> Usage:
        case = Case(0, 0, self._table.hardware.lds, True)  # the prices have the other latencies
        usage = usage_of(priced, self._table, case, self._residency.in_step)
        if self._longest_path:  # a group waits for that wave, at its barriers and at its end
            own = Walk(priced.program, priced.order, priced.nest, priced.trips, self._longest_path)
            alone = usage_of(own, self._table, case, 1).alone
            usage.alone, usage.group_alone = max(usage.alone, alone), max(usage.group_alone, alone)
        return usage

    def _clocks(self, load: "_Load") -> float:
        sample = self._sample
        clocks = load.clocks(load.residency.busiest_groups) * sample.fullness
        is_even = sample.fullness == sample.longest == 1
        return clocks if is_even else max(clocks, sample.longest * load.clocks(1))


@final
class _Load:
    """What each wave asks of its own CU, and of the far units, which all CUs share."""

    def __init__(
        self, usage: Usage, far: tuple[float, float], residency: Residency, conditions: Conditions
    ) -> None:
        self._usage = usage
        self.residency = residency
        self._far_overlap = conditions.far_overlap
        # Units overlap only in part, since a wave that queues at one feeds no other.
        self._crowded = _norm(list(usage.busy), conditions.overlap)
        self._second_level, self._memory = far
        self._far = max(self._second_level, self._memory)  # they are stages of one pipe
        # Matrix instructions draw so much power that the clock falls, if their operands change.
        fed = min(usage.busy[MATRIX], usage.busy[LDS] + usage.busy[CACHE])
        self._throttled = conditions.throttle * fed if residency.device.throttles else 0.0

    def clocks(self, groups: int) -> float:
        """Those in which one place runs so many groups, as many at once as fit.

        The far units answer more slowly as they fill, long before they limit the time. So they
        never quite hide what happens in the CU, and the CU never quite hides them.
        """
        residency = self.residency
        each = residency.group_waves / residency.simds  # the waves of a group on each SIMD
        rounds, rest = divmod(groups, residency.most_groups)
        near = self._near_clocks(rest * each) if rest else 0.0
        near += rounds * self._near_clocks(residency.most_groups * each) if rounds else 0.0
        waves = groups * each
        return _norm([near, waves * self._far], self._far_overlap) + waves * self._throttled

    def unstalled(self) -> float:
        """The clocks for each wave, if none ever waited for an answer."""
        return _norm([self._crowded, self._far], self._far_overlap) + self._throttled

    def busiest_unit(self) -> str:
        busy = list(self._usage.busy)
        busy[SECOND_LEVEL], busy[MEMORY] = self._second_level, self._memory
        # A matrix instruction may keep the VALU just as busy, and is then the cause.
        return UNITS[max([unit for unit in range(len(busy)) if busy[unit] == max(busy)])]

    def _near_clocks(self, waves: float) -> float:
        """Those in which a SIMD runs so many waves at once, if the far units were no limit."""
        usage = self._usage
        size = self.residency.in_step if usage.has_barriers else 1  # those that move as one
        alone = usage.group_alone if usage.has_barriers else usage.alone
        busiest, count = size * usage.busiest(), waves / size
        if count < 1:  # the SIMDs that have none leave their share of the CU to the others
            return max(alone, count * busiest)

        def together(number: int) -> float:
            """They queue at the busiest unit, and each holds up the next at the others too."""
            queued = number * shared_clocks(alone, busiest, number)
            crowded = queued + (number - 1) * (size * self._crowded - busiest)
            return min(crowded, number * max(alone, busiest))

        # The count is a mean over SIMDs, so it has a fraction.
        fewer, more = together(int(count)), together(int(count) + 1)
        return fewer + (more - fewer) * (count - int(count))


def _far_clocks(prices: dict[int, Price]) -> tuple[float, float]:
    """Those of the second level, and those of memory."""
    second_level = sum([each.second_level for each in prices.values()])
    return second_level, sum([each.memory for each in prices.values()])


def _longest_path(sample: Sample) -> list[Visit]:
    """The way of the wave with most to do. Empty if all do as much, as the mean wave then does."""
    lengths = [sample.instructions(each) for each in sample.traces]
    if min(lengths) == max(lengths):
        return []
    trace = sample.traces[lengths.index(max(lengths))]
    return [Visit(block, trace.weights[visit]) for visit, block in enumerate(trace.blocks)]


def _norm(clocks: list[float], power: float) -> float:
    """Between their sum, at a power of 1, and their maximum."""
    most = max(clocks) or 1.0
    return most * float(sum([(each / most) ** power for each in clocks]) ** (1 / power))


def _priced(given: Program, prices: dict[int, Price]) -> Program:
    program = Program(given.blocks, given.slots)
    program.costs, program.packed_costs = given.costs.copy(), given.packed_costs[:]
    program.waits = given.waits
    program.first_touch, program.touches = given.first_touch, given.touches
    for position, price in prices.items():
        program.costs[position], program.packed_costs[position] = price.cost, price.cost.packed
    return program
