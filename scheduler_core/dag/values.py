"""The values of a region, and the dependences through virtual registers that fix them.

A register is cut into pieces wherever an operand, or what is live, starts or ends. A value is
what one def leaves in one piece. In every legal order a value has the same def and readers,
and is live from the one to the last of the others, so pressure is a plain sum over values.

A piece is never smaller than 32 bits: a def of 16 bits, while the other half lives on, counts
as reading the piece and defining it anew.
"""

from typing import final

from librt.vecs import append, vec
from mypy_extensions import i64

from scheduler_core.analysis.liveness import Liveness
from scheduler_core.analysis.pressure import highest, in_file
from scheduler_core.analysis.pressure_profile import PressureProfile
from scheduler_core.dag.edges import ORDER, RESULT, Edges, Waiting
from scheduler_core.dag.regions import Region
from scheduler_core.mir.function import DEF, EARLY_CLOBBER, INTERNAL, UNDEF, Function
from scheduler_core.support.arrays import Buckets, filled
from scheduler_core.support.kinds import LaneMask, NodeId, OperandId, Pressure, RegisterId
from scheduler_core.target.registers import LOW_HALVES, count_registers, whole_registers


@final
class Values:
    """Weights and pressures are packed."""

    def __init__(self, nodes: i64, found: "ValueFinder", bottom: i64) -> None:
        count = len(found.weight)
        self.weight = weight = found.weight
        self.definer = definer = found.definer  # -1 if live into the region
        self.live_out = live_out = found.live_out  # 0 or 1
        self.readers = readers = Buckets(count, found.read_value, found.read_node)
        self.reads = Buckets(nodes, found.read_node, found.read_value)
        # These four are by node.
        self.early_clobber = found.early_clobber
        self.unread = unread = filled(nodes, 0)  # defined, and dead at once
        self.created = created = filled(nodes, 0)  # defined, and live after it
        self.leaves_result = leaves_result = filled(nodes, 0)  # 1 if a later region reads it
        self.bottom = top = bottom
        for value in range(count):
            node = definer[value]
            top -= weight[value] * live_out[value]
            if node < 0:
                top += weight[value]
            elif live_out[value] or readers.count(value):
                created[node] += weight[value]
                leaves_result[node] |= live_out[value]
            else:
                unread[node] += weight[value]
        self.top = top

    def defs(self) -> Buckets:
        """By node, the values that are live after it defines them."""
        definers, defined = vec[i64](), vec[i64]()
        for value in range(len(self.weight)):
            if self.definer[value] >= 0 and (self.live_out[value] or self.readers.count(value)):
                definers, defined = append(definers, self.definer[value]), append(defined, value)
        return Buckets(len(self.created), definers, defined)

    def peak_at(self, node: NodeId, before: i64, after: i64) -> Pressure:
        return highest(before + self.early_clobber[node], after + self.unread[node])

    def profile(self, order: vec[i64]) -> vec[i64]:
        """The peak at each position of `order`."""
        peaks = filled(len(order), 0)
        live = self.live_out[:]
        reads = self.reads
        after = self.bottom
        for position in range(len(order) - 1, -1, -1):
            node = order[position]
            before = after - self.created[node]
            for at in range(reads.start[node], reads.start[node + 1]):
                value = reads.items[at]
                if not live[value]:
                    live[value] = 1
                    before += self.weight[value]
            peaks[position] = self.peak_at(node, before, after)
            after = before
        return peaks


def _borders(mask: LaneMask) -> LaneMask:
    """A lane bit at the start of the register, and wherever `mask` starts or stops."""
    lanes = whole_registers(mask)
    return 1 | lanes ^ (lanes & LOW_HALVES >> 2) << 2


@final
class Pieces:
    """How the registers of one region are cut. One instance serves a function's regions in turn."""

    def __init__(self, function: Function, liveness: Liveness, profile: PressureProfile) -> None:
        self._function = function
        self._reads = liveness.reads
        self._live_after = profile.live_after
        registers = len(function.register_file)
        self.starts = filled(registers, 0)  # a lane bit where each piece starts
        self.first = filled(registers, 0)
        self.end = filled(registers, 0)
        self.last_operand = filled(registers, 0)
        self.last_def = filled(registers, -1)  # an operand, perhaps of an earlier region
        self.registers = vec[i64]()
        self.lanes = vec[i64]()  # by piece, as `whole_registers` gives them

    def cut(self, region: Region) -> None:
        function, starts, last_operand = self._function, self.starts, self.last_operand
        for register in self.registers:
            starts[register] = 0
        registers, self.lanes = vec[i64](capacity=region.size), vec[i64](capacity=region.size)
        operands = function.first_operand
        for operand in range(operands[region.first], operands[region.end]):
            register = function.register[operand]
            if register < 0:
                continue
            if starts[register] == 0:
                registers = append(registers, register)
            starts[register] |= _borders(function.lanes[operand]) | _borders(self._reads[operand])
            last_operand[register] = operand
            if function.role[operand] & DEF:
                self.last_def[register] = operand
        for register in registers:
            starts[register] |= _borders(self._live_after[last_operand[register]])
            self._list_pieces(register, function.register_classes[register].lanes & LOW_HALVES)
        self.registers = registers

    def _list_pieces(self, register: RegisterId, remaining: i64) -> None:
        self.first[register] = len(self.lanes)
        self.starts[register] &= remaining
        later = self.starts[register] & ~1
        while remaining:
            lanes = remaining & (later & -later) - 1
            self.lanes = append(self.lanes, lanes)
            remaining &= ~lanes
            later &= later - 1
        self.end[register] = len(self.lanes)


@final
class ValueFinder:
    """Walks a region once, adding data, anti and output edges as it goes."""

    def __init__(
        self,
        function: Function,
        liveness: Liveness,
        profile: PressureProfile,
        pieces: Pieces,
        edges: Edges,
    ) -> None:
        self.weight, self.definer, self.live_out = vec[i64](), vec[i64](), vec[i64]()
        self.read_value, self.read_node = vec[i64](), vec[i64]()
        self.early_clobber = filled(edges.nodes, 0)
        self._function = function
        self._reads = liveness.reads
        self._partly_undefined = liveness.partly_undefined
        self._profile = profile
        self._pieces = pieces
        self._edges = edges
        self._last_reader = vec[i64]()  # by value
        self._value = filled(len(pieces.lanes), -1)  # by piece
        self._readers = Waiting(len(pieces.lanes))

    def find(self, region: Region) -> Values:
        function, pieces = self._function, self._pieces
        for node in range(region.size):
            first = function.first_operand[region.first + node]
            end = function.first_operand[region.first + node + 1]
            for operand in range(first, end):
                if function.register[operand] >= 0:
                    self._read(node, operand, first)
            for operand in range(first, end):
                if function.register[operand] >= 0 and function.role[operand] & DEF:
                    self._write(node, operand)
        for register in pieces.registers:
            live = whole_registers(self._profile.live_after[pieces.last_operand[register]])
            for piece in range(pieces.first[register], pieces.end[register]):
                if self._value[piece] >= 0 and pieces.lanes[piece] & live:
                    self.live_out[self._value[piece]] = 1
        return Values(region.size, self, self._profile.after[region.end - 1])

    def _read(self, node: NodeId, operand: OperandId, first_of_node: OperandId) -> None:
        """Records the values that an operand reads.

        Lanes that are named but undefined hold no value.
        """
        function, pieces = self._function, self._pieces
        register, role = function.register[operand], function.role[operand]
        named, read = (
            whole_registers(function.lanes[operand]),
            whole_registers(self._reads[operand]),
        )
        if role & DEF:
            named &= whole_registers(self._profile.live_after[operand] & ~function.lanes[operand])
            read = named
        if named == 0 or (role & DEF == 0 and role & (UNDEF | INTERNAL)):
            return
        is_written_later = pieces.last_def[register] >= first_of_node
        for piece in range(pieces.first[register], pieces.end[register]):
            lanes = pieces.lanes[piece]
            if is_written_later and lanes & named:
                self._readers.push(piece, node)
            if lanes & read == 0:
                continue
            if self._value[piece] < 0:
                self._new_value(register, piece, -1)
            value = self._value[piece]
            self._edges.add(self.definer[value], node, ORDER if role & DEF else RESULT)
            if self._last_reader[value] != node:
                self._last_reader[value] = node
                self.read_value = append(self.read_value, value)
                self.read_node = append(self.read_node, node)

    def _write(self, node: NodeId, operand: OperandId) -> None:
        function, pieces = self._function, self._pieces
        register = function.register[operand]
        written = whole_registers(function.lanes[operand])
        if function.role[operand] & UNDEF and self._partly_undefined[register]:
            self._keep_discarding(node, register)
        for piece in range(pieces.first[register], pieces.end[register]):
            if pieces.lanes[piece] & written == 0:
                continue
            old = self._value[piece]
            previous = self.definer[old] if old >= 0 else i64(-1)
            if previous != node:
                # A def tied to an input takes that input's place, early or not.
                is_tied = old >= 0 and self._last_reader[old] == node
                if function.role[operand] & EARLY_CLOBBER and not is_tied:
                    size = count_registers(pieces.lanes[piece])
                    self.early_clobber[node] += in_file(function.register_file[register], size)
                self._edges.add(previous, node, ORDER)
                self._readers.precede(piece, node, self._edges)
                self._readers.clear(piece)
                self._new_value(register, piece, node)

    def _keep_discarding(self, node: NodeId, register: RegisterId) -> None:
        """Keeps an `undef` def in its place, or an old value would fill a gap and stay live."""
        first, end = self._pieces.first[register], self._pieces.end[register]
        holds_value = False
        for piece in range(first, end):
            if self._value[piece] >= 0:
                holds_value = True
                self._edges.add(self.definer[self._value[piece]], node, ORDER)
                self._readers.precede(piece, node, self._edges)
                self._readers.clear(piece)
        for piece in range(first, end if holds_value else first):
            self._readers.push(piece, node)

    def _new_value(self, register: RegisterId, piece: i64, definer: i64) -> None:
        file = self._function.register_file[register]
        self._value[piece] = len(self.weight)
        self.weight = append(self.weight, in_file(file, count_registers(self._pieces.lanes[piece])))
        self.definer = append(self.definer, definer)
        self.live_out = append(self.live_out, 0)
        self._last_reader = append(self._last_reader, -1)
