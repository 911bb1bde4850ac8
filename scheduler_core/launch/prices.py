"""The price of each instruction in one launch, now that its addresses are known."""

from typing import final

from scheduler_core.execution.sample import Sample
from scheduler_core.execution.steps import ATOMIC, SCALAR_ACCESS, WRITES
from scheduler_core.launch import constants
from scheduler_core.launch.caches import Demand
from scheduler_core.launch.constants import USUAL, Conditions
from scheduler_core.launch.residency import Residency
from scheduler_core.launch.stalls import Stalls
from scheduler_core.launch.synchronisation import Contention, fence_cost
from scheduler_core.launch.traffic import Traffic
from scheduler_core.model.costs import CACHE, COMPUTE, LDS, SALU, Cost, CostTable


@final
class Price:
    """What one instruction costs. The far units' clocks are for all its runs in the mean wave."""

    def __init__(self, cost: Cost, second_level: float = 0.0, memory: float = 0.0) -> None:
        self.cost = cost
        self.second_level = second_level
        self.memory = memory

    def scaled(self, factor: float, of_latency: float = 1.0) -> "Price":
        old = self.cost
        busy, latency = round(float(old.busy) * factor), round(float(old.latency) * of_latency)
        cost = Cost(old.kind, old.issue, old.unit, busy, latency)
        return Price(cost, self.second_level * factor, self.memory * factor)


@final
class Pricing:
    def __init__(
        self,
        sample: Sample,
        demands: dict[int, Demand],
        table: CostTable,
        residency: Residency,
        usual: Conditions = USUAL,
    ) -> None:
        self.usual = usual
        self._sample = sample
        self._demands = demands
        self._table = table
        self._hardware = table.hardware
        self._residency = residency
        self._costs = sample.code.assembly.program.costs
        self._fits_caches = _fits_caches(demands, residency, table.hardware.line_bytes)
        self._usual_prices: dict[int, Price] | None = None  # which several callers want
        self.fences: list[int] = []  # the instructions that write back or empty a shared cache
        self.contention = Contention(sample, demands, residency)
        self.stalls = Stalls(sample, table)
        # Those that no condition changes.
        self._fixed = {at: Price(cost) for at, cost in self.stalls.costs().items()}
        for index, block in enumerate(sample.code.blocks):
            for position in range(block.first, block.end if sample.counts[index] else 0):
                cost = self._costs[position]
                if cost.unit == LDS:
                    self._price_banks(position)
                elif cost.unit == SALU and cost.kind == COMPUTE:
                    self._price_fence(position, cost, sample.counts[index])

    def prices(self, conditions: Conditions) -> dict[int, Price]:
        """By instruction, for all whose price is not that of their name."""
        if conditions == self.usual and self._usual_prices is not None:
            return self._usual_prices
        found = {at: self._access(at, each, conditions) for at, each in self._demands.items()}
        found |= self._fixed
        if conditions == self.usual:
            self._usual_prices = found
        return found

    def at_extreme(self, *, all_hit: bool) -> dict[int, Price]:
        """The prices if every access hits the first level, or if every one waits for memory."""
        found = {at: self._at_extreme(at, each, all_hit) for at, each in self._demands.items()}
        return found | self._fixed

    def lds_clocks(self) -> float:
        """Those for which the mean wave keeps LDS busy."""
        sample, clocks = self._sample, 0.0
        for index, block in enumerate(sample.code.blocks):
            for at in range(block.first, block.end if sample.counts[index] else 0):
                if self._costs[at].unit == LDS:
                    cost = self._fixed[at].cost if at in self._fixed else self._costs[at]
                    clocks += sample.counts[index] * float(cost.busy)
        return clocks

    def _at_extreme(self, position: int, demand: Demand, all_hit: bool) -> Price:
        """Memory gives each line once, however many groups want it. That is a count."""
        hardware, step = self._hardware, demand.step
        usual = self.prices(self.usual)[position].cost
        if demand.is_packet:
            return Price(usual)
        if all_hit:
            latency = 0 if step.action == SCALAR_ACCESS else hardware.first_level
        else:
            latency = hardware.memory_store if step.code == WRITES else hardware.memory
        cost = Cost(usual.kind, usual.issue, usual.unit, usual.busy, latency)
        contention = self.contention.clocks(demand) if step.code == ATOMIC else 0.0
        fetched = 0.0 if all_hit else demand.unavoidable_bytes(hardware.line_bytes)
        return Price(
            cost,
            hardware.simds * contention,
            hardware.simds * fetched / self._memory_rate(self.usual),
        )

    def _memory_rate(self, conditions: Conditions) -> float:
        """The bytes in each clock, for one of the CUs that have work."""
        device = self._residency.device
        return conditions.memory * device.gigabytes / device.gigahertz / self._residency.busy_units

    def _price_banks(self, position: int) -> None:
        if (passes := self._sample.executor.memory.conflicts.slowdown(position)) > 1:
            mnemonic = self._sample.code.assembly.line(position).partition(" ")[0]
            self._fixed[position] = Price(self._table.with_conflicts(mnemonic, passes))

    def _price_fence(self, position: int, cost: Cost, runs: float) -> None:
        line = self._sample.code.assembly.line(position)
        if fence := fence_cost(line, cost, self._hardware, self._residency):
            self._fixed[position] = Price(fence[0], runs * fence[1])
            self.fences.append(position)

    def _access(self, position: int, demand: Demand, conditions: Conditions) -> Price:
        hardware, residency, step = self._hardware, self._residency, demand.step
        cost, device = self._costs[position], residency.device
        is_warm = conditions.is_lucky and self._fits_caches
        traffic = Traffic(demand, residency, hardware.line_bytes, conditions, is_warm)
        waited = round(self._latency(demand, traffic) * conditions.latency)
        if step.action == SCALAR_ACCESS:
            return Price(Cost(cost.kind, cost.issue, cost.unit, cost.busy, waited))
        is_gcn = hardware.turn > 1
        loose = conditions.loose_quad_gcn if is_gcn else conditions.loose_quad_rdna
        clocks = max(
            demand.moved_bytes / hardware.first_level_bytes,
            conditions.quad * demand.lanes / 4 + loose * demand.loose_quads,
            conditions.line * traffic.lines,
        )
        rate = conditions.second_level * device.second_level_bytes / device.compute_units
        second_level = traffic.misses * hardware.line_bytes / rate
        # Only measurements of RDNA show what crowded channels cost. Others may hash the addresses.
        if not (is_gcn or conditions.is_lucky):
            second_level *= 1 + conditions.crowded_channel * (demand.shares.crowding - 1)
        elif conditions.is_unlucky:
            second_level *= demand.shares.crowding
        if step.code == ATOMIC:
            second_level += self.contention.clocks(demand)
        fetches = traffic.fetches
        if device.last_level_mib:
            fetches = max(fetches, traffic.far_misses / constants.LAST_LEVEL_RATE)
        busy = round(hardware.simds * clocks / demand.runs)
        return Price(
            Cost(cost.kind, cost.issue, CACHE, busy, waited),
            hardware.simds * second_level,
            hardware.simds * fetches * hardware.line_bytes / self._memory_rate(conditions),
        )

    def _latency(self, demand: Demand, traffic: Traffic) -> float:
        hardware, step, far = self._hardware, demand.step, traffic.far_chance
        if demand.is_packet:
            return constants.HOST_NANOSECONDS * self._residency.device.gigahertz
        if step.action == SCALAR_ACCESS:
            latency = far * hardware.memory
        else:
            further = hardware.memory_store if step.code == WRITES else hardware.memory
            latency = hardware.first_level + (further - hardware.second_level) * far
            latency += (hardware.second_level - hardware.first_level) * traffic.miss_chance
        if step.code != WRITES:
            latency += hardware.past_last_level * traffic.fetch_chance
        return latency


def _fits_caches(demands: dict[int, Demand], residency: Residency, line_bytes: int) -> bool:
    """Whether the caches can hold all that the launch touches."""
    device = residency.device
    lines = sum([each.first_fetches * each.shares.last_level.cold for each in demands.values()])
    size = lines * line_bytes * residency.group_waves * residency.even_groups
    return size <= (device.last_level_mib or device.second_level_mib) << 20
