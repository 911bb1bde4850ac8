"""Local search for an order whose pressure fits a limit, for regions of any size.

A move takes a node near a point that is over the limit and carries it across that point,
together with everything that must go along. The cost of an order is the sum over its positions
of the square of the excess, so that lowering any part of a plateau counts as progress. A move
changes only the window that it spans, and costs as much work as that window is long.
"""

from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i64

from scheduler_core.analysis.pressure import agprs, saturating_sub, sgprs, vgprs
from scheduler_core.dag.graph import Graph, Links
from scheduler_core.support.arrays import filled, positions
from scheduler_core.support.kinds import NodeId, Pressure, ValueId
from scheduler_core.support.rng import Rng

_LARGEST_GROUP: Final = 256
_MOVE_WORK: Final = 12  # what choosing a move costs, in positions


@final
class LocalSearch:
    def __init__(self, graph: Graph, order: vec[i64], limit: Pressure, rng: Rng) -> None:
        values, size = graph.values, graph.size
        self.order = order[:]
        self.work: i64 = 0
        self.cost: i64 = 0
        self._graph = graph
        self._defs = values.defs()
        self._limit = limit
        self._rng = rng
        self._position = positions(order)
        self._last_read = filled(len(values.weight), -1)  # a position; `size` if live out
        self._after = filled(size, values.bottom)  # by position
        self._excess = filled(size, 0)
        self._group = filled(_LARGEST_GROUP + 1, 0)
        self._group_size: i64 = 0
        self._move: i64 = 1
        self._in_group = filled(size, 0)  # the move that last took each node
        self._seen = filled(len(values.weight), 0)  # the move that last saw each value
        self._trial, self._trial_after = order[:], filled(size, 0)
        self._trial_excess = filled(size, 0)
        for value in range(len(values.weight)):
            if values.live_out[value]:
                self._last_read[value] = size
        self.cost = self._evaluate(0, size - 1)
        self._commit(0, size - 1)

    def run(self, work: i64) -> None:
        """Stops when the order fits, when the work is spent, or after half of it without gain."""
        end = self.work + work
        last_gain = self.work
        while self.cost > 0 and self.work < end and self.work - last_gain < work // 2:
            cost = self.cost
            self._try_move(self._hot_position())
            if self.cost < cost:
                last_gain = self.work

    def _hot_position(self) -> i64:
        size, excess = self._graph.size, self._excess
        best = self._rng.below(size)
        while excess[best] == 0:
            best = best + 1 if best + 1 < size else i64(0)
            self.work += i64(1) if best & 15 == 0 else i64(0)
        for _ in range(3):
            other = min(size - 1, max(0, best + self._rng.below(65) - 32))
            if excess[other] > excess[best]:
                best = other
        return best

    def _try_move(self, hot: i64) -> None:
        self._move += 1
        self.work += _MOVE_WORK
        sinks = self._rng.below(2) == 0
        seed = self._value_across(hot, sinks)
        if seed < 0:
            return
        self._group_size = 0
        if sinks:
            self._take(self._graph.values.definer[seed])
            target = self._sink_target(seed, hot)
        else:
            target = self._take_readers(seed, hot)
        if not self._close_group(sinks, target):
            return
        low, high = self._arrange(sinks, target)
        self.work += high - low
        change = self._evaluate(low, high)
        for position in range(low, high + 1):
            change -= self._excess[position] * self._excess[position]
        if change <= 0:
            self.cost += change
            self._commit(low, high)

    def _value_across(self, hot: i64, by_def: bool) -> i64:
        """A value live across `hot`, found from a def above it or from a last read below it."""
        values, size = self._graph.values, self._graph.size
        step: i64 = -1 if by_def else 1
        position = hot + step * (self._rng.distance(size) - 1)
        links = self._defs if by_def else values.reads
        for _ in range(24):
            if not 0 <= position < size:
                break
            node = self.order[position]
            for at in range(links.start[node], links.start[node + 1]):
                value = links.items[at]
                definer = values.definer[value]
                if by_def and self._last_read[value] > hot:
                    return value
                ends_here = self._last_read[value] == position
                if not by_def and ends_here and (definer < 0 or self._position[definer] < hot):
                    return value
            position += step
        return -1

    def _sink_target(self, value: ValueId, hot: i64) -> i64:
        """Where to sink a value: just ahead of its next reader, or anywhere below `hot`."""
        size, readers = self._graph.size, self._graph.values.readers
        if self._rng.below(3) == 0:
            return min(hot + self._rng.distance(size), size - 1)
        target = size - 1
        for at in range(readers.start[value], readers.start[value + 1]):
            if self._position[readers.items[at]] > hot:
                target = min(target, self._position[readers.items[at]] - 1)
        return target

    def _take_readers(self, value: ValueId, hot: i64) -> i64:
        """Takes the readers from `hot` on; they go to just behind the value's last earlier use."""
        values = self._graph.values
        definer = values.definer[value]
        target = self._position[definer] + 1 if definer >= 0 else i64(0)
        for at in range(values.readers.start[value], values.readers.start[value + 1]):
            reader = values.readers.items[at]
            if self._position[reader] >= hot:
                self._take(reader)
            else:
                target = max(target, self._position[reader] + 1)
        if self._rng.below(3) == 0:
            return max(hot - self._rng.distance(self._graph.size), 0)
        return target

    def _take(self, node: NodeId) -> None:
        if self._in_group[node] != self._move and self._group_size <= _LARGEST_GROUP:
            self._in_group[node] = self._move
            self._group[self._group_size] = node
            self._group_size += 1

    def _close_group(self, sinks: bool, target: i64) -> bool:
        """Adds what must move too, then perhaps what serves only the group. False if too many."""
        graph = self._graph
        ahead = graph.successors if sinks else graph.predecessors
        behind = graph.predecessors if sinks else graph.successors
        sign: i64 = 1 if sinks else -1
        index: i64 = 0
        while index < self._group_size <= _LARGEST_GROUP:
            node = self._group[index]
            for edge in range(ahead.start[node], ahead.start[node + 1]):
                if sign * self._position[ahead.node[edge]] <= sign * target:
                    self._take(ahead.node[edge])
            index += 1
        self.work += self._group_size
        if self._group_size > _LARGEST_GROUP:
            return False
        room = self._group_size + (self._rng.distance(64) if self._rng.below(3) else i64(0))
        index = 0
        while index < self._group_size < min(room, _LARGEST_GROUP):
            node = self._group[index]
            for edge in range(behind.start[node], behind.start[node + 1]):
                if self._can_follow(behind.node[edge], ahead, sign, target):
                    self._take(behind.node[edge])
            index += 1
        return True

    def _can_follow(self, node: NodeId, ahead: Links, sign: i64, target: i64) -> bool:
        if self._group_size >= _LARGEST_GROUP:
            return False
        for edge in range(ahead.start[node], ahead.start[node + 1]):
            other = ahead.node[edge]
            if (
                self._in_group[other] != self._move
                and sign * self._position[other] <= sign * target
            ):
                return False
        return True

    def _arrange(self, sinks: bool, target: i64) -> tuple[i64, i64]:
        """Writes the window with the group at its far end, both parts in their old order."""
        low = high = target
        for index in range(self._group_size):
            low = min(low, self._position[self._group[index]])
            high = max(high, self._position[self._group[index]])
        members = high + 1 - self._group_size if sinks else low
        others = low if sinks else low + self._group_size
        for position in range(low, high + 1):
            node = self.order[position]
            if self._in_group[node] == self._move:
                self._trial[members] = node
                members += 1
            else:
                self._trial[others] = node
                others += 1
        return low, high

    def _evaluate(self, low: i64, high: i64) -> i64:
        values = self._graph.values
        first_read, read_values = values.reads.start, values.reads.items
        weight, created, last_read, seen = (
            values.weight,
            values.created,
            self._last_read,
            self._seen,
        )
        move = self._move
        after = self._after[high]
        cost: i64 = 0
        for position in range(high, low - 1, -1):
            node = self._trial[position]
            before = after - created[node]
            for at in range(first_read[node], first_read[node + 1]):
                value = read_values[at]
                if last_read[value] <= high and seen[value] != move:
                    seen[value] = move
                    before += weight[value]
            over = saturating_sub(values.peak_at(node, before, after), self._limit)
            excess = vgprs(over) + agprs(over) + sgprs(over) if over else i64(0)
            self._trial_after[position] = after
            self._trial_excess[position] = excess
            cost += excess * excess
            after = before
        return cost

    def _commit(self, low: i64, high: i64) -> None:
        reads = self._graph.values.reads
        for position in range(low, high + 1):
            node = self._trial[position]
            self.order[position] = node
            self._position[node] = position
            self._after[position] = self._trial_after[position]
            self._excess[position] = self._trial_excess[position]
            for at in range(reads.start[node], reads.start[node + 1]):
                if self._last_read[reads.items[at]] <= high:
                    self._last_read[reads.items[at]] = position
