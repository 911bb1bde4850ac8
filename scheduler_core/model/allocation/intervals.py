"""The live intervals of vector registers, in parts of 32 bits.

Position p has two slots: 2p, where its instruction reads, and 2p + 1, where it writes.
"""

from typing import Final, final

from librt.vecs import append, vec
from mypy_extensions import i64

from scheduler_core.dag.function_analysis import FunctionAnalysis
from scheduler_core.mir.function import DEF, EARLY_CLOBBER
from scheduler_core.support.arrays import filled
from scheduler_core.support.kinds import LaneMask, RegisterId
from scheduler_core.target.registers import SGPR, whole_registers

# What happens to a part, seen from below.
_READ: Final = 0
_WRITTEN: Final = 1
_WRITTEN_EARLY: Final = 2
_HALF_WRITTEN: Final = 3  # the other half lives on, so its interval stays open
_KIND_BITS: Final = 2
_DEAD: Final = -1

# The fields of a segment.
START: Final = 0
END: Final = 1
PART: Final = 2  # counted within its register
NEXT: Final = 3  # of the same register, or -1
_FIELDS: Final = 4


@final
class Events:
    """What each instruction, and each border between blocks, does to parts. No order changes it.

    Borders are numbered behind the instructions. An event is a part, and below that its kind.
    """

    def __init__(self, analysis: FunctionAnalysis) -> None:
        function, liveness = analysis.function, analysis.liveness
        self.first_part = first_part = filled(len(function.register_file) + 1, 0)
        for register, register_class in enumerate(function.register_classes):
            parts = i64(0) if register_class.file == SGPR else register_class.size
            first_part[register + 1] = first_part[register] + parts
        self.owner = owner = filled(first_part[-1], 0)  # by part
        for register in range(len(function.register_file)):
            for part in range(first_part[register], first_part[register + 1]):
                owner[part] = register
        self.start = start = filled(function.size() + len(function.blocks) + 2, 0)
        self.items = vec[i64](capacity=4 * function.size())
        starts, registers = function.first_operand, function.register
        for instruction in range(function.size()):
            for operand in range(starts[instruction], starts[instruction + 1]):
                role, lanes = function.role[operand], function.lanes[operand]
                if role & DEF and registers[operand] >= 0:
                    shared = whole_registers(analysis.profile.live_after[operand] & ~lanes)
                    kind = i64(_WRITTEN_EARLY) if role & EARLY_CLOBBER else i64(_WRITTEN)
                    self._add(registers[operand], whole_registers(lanes) & ~shared, kind)
                    self._add(registers[operand], whole_registers(lanes) & shared, _HALF_WRITTEN)
            for operand in range(starts[instruction], starts[instruction + 1]):
                self._add(registers[operand], whole_registers(liveness.reads[operand]), _READ)
            start[instruction + 1] = len(self.items)
        for border in range(len(function.blocks) + 1):
            for change in liveness.changes.of(border):
                above = whole_registers(liveness.above[change])
                below = whole_registers(liveness.below[change])
                self._add(liveness.register[change], below & ~above, _WRITTEN_EARLY)
                self._add(liveness.register[change], above & ~below, _READ)
            start[function.size() + border + 1] = len(self.items)

    def _add(self, register: RegisterId, parts: LaneMask, kind: i64) -> None:
        if parts:
            for part in range(self.first_part[register], self.first_part[register + 1]):
                if parts & 1:
                    self.items = append(self.items, part << _KIND_BITS | kind)
                parts >>= 2


@final
class Intervals:
    """A segment keeps one part live from its start up to its end. Each order reuses the arrays."""

    def __init__(self, analysis: FunctionAnalysis) -> None:
        registers = len(analysis.function.register_file)
        self._blocks = analysis.function.blocks
        self._events = events = Events(analysis)
        ends: i64 = 0
        for event in events.items:
            ends += i64(event & 3 != _READ)
        self.segments = filled(_FIELDS * ends, 0)  # each is known by where its fields start
        # By register.
        self.first_segment = filled(registers, -1)
        self.length = filled(registers, 0)  # slots in which any part is live
        self._live_parts = filled(registers, 0)
        self._live_until = filled(len(events.owner), _DEAD)  # by part
        self._used: i64 = 0

    def find(self, order: vec[i64], read_until: vec[i64]) -> None:
        """Finds each register's live segments in this order.

        `read_until` has for each position the one up to which its inputs must stay intact.
        """
        self.first_segment = filled(len(self.length), -1)
        self.length, self._used = filled(len(self.length), 0), 0
        position = len(order)
        for border in range(len(self._blocks), -1, -1):
            self._apply(len(order) + border, 2 * position, 2 * position)
            while border and position > self._blocks[border - 1].first:
                position -= 1
                self._apply(order[position], 2 * position, 2 * read_until[position] + 1)

    def _apply(self, place: i64, slot: i64, read_until: i64) -> None:
        events, live_until = self._events, self._live_until
        live_parts, length, segments = self._live_parts, self.length, self.segments
        for at in range(events.start[place], events.start[place + 1]):
            part, kind = events.items[at] >> _KIND_BITS, events.items[at] & 3
            until = live_until[part]
            if until == _DEAD:
                register = events.owner[part]
                until = live_until[part] = read_until if kind == _READ else slot + 2
                if live_parts[register] == 0:
                    length[register] += until
                live_parts[register] += 1
            if kind in (_WRITTEN, _WRITTEN_EARLY):
                register, segment = events.owner[part], self._used
                start = slot + 1 if kind == _WRITTEN else slot
                segments[segment + START], segments[segment + END] = start, until
                segments[segment + PART] = part - events.first_part[register]
                segments[segment + NEXT] = self.first_segment[register]
                self.first_segment[register], self._used = segment, segment + _FIELDS
                live_until[part] = _DEAD
                live_parts[register] -= 1
                if live_parts[register] == 0:
                    length[register] -= start
