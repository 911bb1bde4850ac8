"""The live intervals of vector registers, 32 bits at a time.

Position p has two slots: 2p, where its instruction reads, and 2p + 1, where it writes.
"""

from typing import Final, final

from librt.vecs import append, vec
from mypy_extensions import i64

from scheduler_core.analysis.pressure_profile import PressureProfile
from scheduler_core.dag.function_analysis import FunctionAnalysis
from scheduler_core.mir.function import DEF, EARLY_CLOBBER
from scheduler_core.support.arrays import Buckets, counting, filled
from scheduler_core.support.kinds import LaneMask, RegisterId
from scheduler_core.target.registers import SGPR, whole_registers

_DEAD: Final = -1


@final
class Intervals:
    """Segment s keeps part `part[s]` of its register live from `start[s]` up to `end[s]`."""

    def __init__(
        self, analysis: FunctionAnalysis, profile: PressureProfile, read_until: vec[i64]
    ) -> None:
        """`read_until` has for each position the one up to which its inputs must stay intact."""
        function = analysis.function
        count = len(function.register_file)
        self.part, self.start, self.end = vec[i64](), vec[i64](), vec[i64]()
        self.length = filled(count, 0)  # by register: slots in which any part is live
        self.first = filled(count, 0)
        self.crosses_blocks = filled(count, 0)
        self._function = function
        self._owner = vec[i64]()
        self._first_part = filled(count + 1, 0)
        for register, register_class in enumerate(function.register_classes):
            self._first_part[register + 1] = self._first_part[register] + register_class.size
        self._live_until = filled(self._first_part[count], _DEAD)
        self._live_parts = filled(count, 0)
        self._any_until = filled(count, 0)
        for index in range(len(function.blocks) - 1, -1, -1):
            self._walk_block(analysis, index, profile, read_until)
        self.segments = Buckets(count, self._owner, counting(len(self._owner)))

    def _walk_block(
        self, analysis: FunctionAnalysis, index: int, profile: PressureProfile, read_until: vec[i64]
    ) -> None:
        function, liveness = self._function, analysis.liveness
        block = function.blocks[index]
        registers, lanes = liveness.live_out.registers(index), liveness.live_out.lanes(index)
        for at in range(len(registers)):
            self.crosses_blocks[registers[at]] = 1
            self._open(registers[at], lanes[at], 2 * block.end)
        for position in range(block.end - 1, block.first - 1, -1):
            instruction = profile.order[position]
            for operand in function.operands[instruction]:
                register, role = function.register[operand], function.role[operand]
                if register >= 0 and role & DEF:
                    start = 2 * position + (0 if role & EARLY_CLOBBER else 1)
                    written = function.lanes[operand]
                    # A write of one half leaves the interval open if the other half lives on.
                    shared = whole_registers(profile.live_after[operand] & ~written)
                    self._open(register, written, 2 * position + 2)
                    self._close(register, whole_registers(written) & ~shared, start)
            for operand in function.operands[instruction]:
                if liveness.reads[operand]:
                    until = 2 * read_until[position] + 1
                    self._open(function.register[operand], liveness.reads[operand], until)
        for register in liveness.live_in.registers(index):
            self._close(register, -1, 2 * block.first)

    def _open(self, register: RegisterId, lanes: LaneMask, until: i64) -> None:
        if self._function.register_file[register] == SGPR:
            return
        bits = whole_registers(lanes)
        part = self._first_part[register]
        while bits:
            if bits & 1 and self._live_until[part] == _DEAD:
                self._live_until[part] = until
                if self._live_parts[register] == 0:
                    self._any_until[register] = until
                self._live_parts[register] += 1
            bits >>= 2
            part += 1

    def _close(self, register: RegisterId, lanes: LaneMask, start: i64) -> None:
        bits = whole_registers(lanes)
        first = self._first_part[register]
        for part in range(first, self._first_part[register + 1]):
            if bits & 1 and self._live_until[part] != _DEAD:
                self._owner = append(self._owner, register)
                self.part = append(self.part, part - first)
                self.start = append(self.start, start)
                self.end = append(self.end, self._live_until[part])
                self._live_until[part] = _DEAD
                self._live_parts[register] -= 1
                if self._live_parts[register] == 0:
                    self.length[register] += self._any_until[register] - start
                    self.first[register] = start
            bits >>= 2
