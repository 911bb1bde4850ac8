"""One wave on its way through a program, with a SIMD to itself.

It issues in order. An instruction waits for its registers, its unit and its wait counters.
Accesses queue at their unit without holding up the wave, and those of one counter end in order.
"""

from typing import Final, NamedTuple, final

from librt.vecs import vec
from mypy_extensions import i64

from scheduler_core.model.costs import (
    BARRIER,
    COUNTERS,
    FENCE,
    FIELD_BITS,
    LOAD,
    LOCAL,
    SALU,
    SCALAR_LOAD,
    STORE,
    UNIT_BITS,
    UNITS,
    VALU,
    WAIT,
    Cost,
    CostTable,
)
from scheduler_core.model.hardware import Hardware
from scheduler_core.model.program import Program
from scheduler_core.support.arrays import filled

_RING: Final = 64  # a counter holds one access fewer
_LDS_IN_FLIGHT_GCN: Final = 15
_FIELD: Final = (1 << FIELD_BITS) - 1


class Case(NamedTuple):
    """Where accesses hit."""

    load: int
    store: int
    scalar_in_loop: int  # all waves read the same, so it comes from no further than L2
    queues: bool  # whether they take the bandwidth of LDS and the cache


def cases(hardware: Hardware) -> tuple[Case, Case, Case]:
    """The cases of `Time`: cached, from memory, and with memory's latency alone."""
    far = Case(hardware.memory, hardware.memory_store, hardware.second_level, True)
    near = Case(hardware.first_level, hardware.second_level, hardware.lds, True)
    return near, far, far._replace(queues=False)


@final
class Wave:
    def __init__(self, program: Program, table: CostTable, case: Case) -> None:
        self.now: i64 = 0
        self.busy = filled(len(UNITS), 0)  # since the caller last cleared it
        self._program = program
        self._case = case
        self._queues = case.queues
        self._fences_wait_for_loads = table.fences_wait_for_loads
        self._ready = filled(program.slots, 0)
        self._free_at = filled(len(UNITS), 0)
        self._counter = vec[i64]([table.counter(kind) for kind in range(COUNTERS)])
        self._latency = vec[i64]([case.load, case.store, table.hardware.lds, table.hardware.lds])
        self._capacity = filled(COUNTERS, _RING - 1)
        if table.hardware.turn > 1:
            self._capacity[LOCAL] = _LDS_IN_FLIGHT_GCN
        self._issued = filled(COUNTERS, 0)
        self._ends = filled(COUNTERS * _RING, 0)

    def enter(self, in_loop: bool) -> None:
        """Starts a block.

        Outside loops, scalar loads are mostly of the kernel's arguments, and hit.
        """
        hit = self._latency[LOCAL]
        self._latency[SCALAR_LOAD] = self._case.scalar_in_loop if in_loop else hit

    def run(self, order: vec[i64], start: i64, end: i64) -> i64:
        """Stops behind a barrier. Returns the position of that, or else `end`."""
        program, ready, free_at, busy = self._program, self._ready, self._free_at, self.busy
        now, starts, touches = self.now, program.first_touch, program.touches
        packed_costs = program.packed_costs
        for position in range(start, end):
            instruction = order[position]
            packed, first, last = (
                packed_costs[instruction],
                starts[instruction],
                starts[instruction + 1],
            )
            for at in range(first, last):
                now = max(now, ready[touches[at] >> 1])
            if packed >= 0:
                unit, fields = packed & (1 << UNIT_BITS) - 1, packed >> UNIT_BITS
                issue, held = fields & _FIELD, fields >> FIELD_BITS & _FIELD
                now = max(now, free_at[unit])
                free_at[unit], done = now + held, now + (fields >> 2 * FIELD_BITS)
                busy[unit] += held
                if unit > SALU:  # it still issues through the VALU
                    busy[VALU] += issue
                now += issue
            else:
                cost, self.now = program.costs[instruction], now
                done = self._issue(instruction, cost)
                now = self.now
                if cost.kind == BARRIER:
                    return position
            for at in range(first, last if done > now else first):
                if touches[at] & 1:
                    ready[touches[at] >> 1] = done
        self.now = now
        return end

    def access(self, cost: Cost) -> i64:
        """Issues an access, and returns when it ends."""
        counter = self._counter[cost.kind]
        self.wait(counter, self._capacity[counter] - 1)
        start = self.now
        if self._queues:
            start = max(start, self._free_at[cost.unit])
            self._free_at[cost.unit] = start + cost.busy
            self.busy[cost.unit] += cost.busy
            start += cost.busy
        count = self._issued[counter]
        done = start + self._latency[cost.kind] + cost.latency
        done = max(done, self._end_of(counter, count - 1))
        self._ends[counter * _RING + (count & _RING - 1)] = done
        self._issued[counter] = count + 1
        self.now += cost.issue
        return done

    def wait(self, counter: i64, remaining: i64) -> None:
        self.now = max(self.now, self._end_of(counter, self._issued[counter] - 1 - remaining))

    def in_flight(self, kind: i64) -> i64:
        """The accesses that have not ended, on the counter of that kind."""
        counter, count = self._counter[kind], i64(0)
        last = self._issued[counter] - 1
        while count < _RING - 1 and self._end_of(counter, last - count) > self.now:
            count += 1
        return count

    def awaited(self, waits: i64) -> i64:
        """The counter that holds up a wait for longest."""
        found, latest = i64(LOAD), i64(0)
        for counter in range(COUNTERS):
            remaining = (waits >> 8 * counter & 255) - 1
            end = self._end_of(counter, self._issued[counter] - 1 - remaining)
            if remaining >= 0 and end > latest:
                found, latest = counter, end
        return found

    def unit_is_free_at(self, unit: i64) -> i64:
        return self._free_at[unit]

    def finish(self) -> None:
        """Waits for every access, since a wave keeps its place until its stores have ended."""
        for counter in range(COUNTERS):
            self.wait(counter, 0)

    def _issue(self, instruction: i64, cost: Cost) -> i64:
        kind = cost.kind
        if kind < COUNTERS:
            return self.access(cost)
        if kind == WAIT:
            self._wait_as_told(self._program.waits[instruction])
        elif kind == FENCE:
            self.wait(LOCAL, 0)
            if self._fences_wait_for_loads:
                self.wait(LOAD, 0)
                self.wait(STORE, 0)
        self.now += cost.issue
        return self.now

    def _wait_as_told(self, waits: i64) -> None:
        for counter in range(COUNTERS):
            if waits >> 8 * counter & 255:
                self.wait(counter, (waits >> 8 * counter & 255) - 1)

    def _end_of(self, counter: i64, number: i64) -> i64:
        return self._ends[counter * _RING + (number & _RING - 1)] if number >= 0 else i64(0)
