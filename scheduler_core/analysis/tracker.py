"""The full tracker, as LLVM's GCNRPTracker: it counts anew from live lanes and operands.

It is the definition that PressureDiff must match, so it knows nothing of values or of the
graph, and caches nothing but the lanes live at the current end.
"""

from typing import final

from librt.vecs import append, vec
from mypy_extensions import i64

from scheduler_core.analysis.pressure import in_file
from scheduler_core.mir.function import DEF, Function
from scheduler_core.support.arrays import Buckets, counting, filled
from scheduler_core.support.kinds import LaneMask, NodeId, Pressure, RegisterId
from scheduler_core.target.registers import count_registers


@final
class Tracker:
    def __init__(
        self,
        function: Function,
        reads: vec[i64],
        live_after: vec[i64],
        first: i64,
        end: i64,
        bottom_up: bool,
    ) -> None:
        """Tracks instructions `first` to `end - 1`. `reads` and `live_after` are by operand."""
        self._bottom_up = bottom_up
        self._placed = filled(end - first, 0)
        # By access: all that one instruction does to one register.
        self._node, self._register = vec[i64](), vec[i64]()
        self._read, self._written = vec[i64](), vec[i64]()
        # By register, numbered within the region.
        self._file, self._live_out = vec[i64](), vec[i64]()
        self._collect(function, reads, live_after, first, end)
        self._of_node = Buckets(end - first, self._node, counting(len(self._node)))
        self._of_register = Buckets(len(self._file), self._register, counting(len(self._node)))
        self._first_unplaced = self._of_register.start[:]
        self._live = self._live_out[:]
        self._ever_needed = self._live_out[:]
        for access in range(len(self._node)):
            self._ever_needed[self._register[access]] |= self._read[access]
        if not bottom_up:
            for register in range(len(self._file)):
                self._live[register] = self._needed_below(register, -1)

    def change(self, node: NodeId) -> Pressure:
        """The packed pressure beyond `node`, were it placed next, less the current one."""
        total: i64 = 0
        for access in range(self._of_node.start[node], self._of_node.start[node + 1]):
            register = self._register[access]
            now, beyond = self._live[register], self._live_beyond(access)
            total += in_file(self._file[register], 1) * (
                count_registers(beyond) - count_registers(now)
            )
        return total

    def place(self, node: NodeId) -> None:
        self._placed[node] = 1
        for access in range(self._of_node.start[node], self._of_node.start[node + 1]):
            self._live[self._register[access]] = self._live_beyond(access)

    def _live_beyond(self, access: i64) -> LaneMask:
        register = self._register[access]
        if self._bottom_up:
            return self._live[register] & ~self._written[access] | self._read[access]
        return self._needed_below(register, self._node[access])

    def _needed_below(self, register: RegisterId, skipped: i64) -> LaneMask:
        """The lanes that unplaced nodes, or later regions, read before anything writes them."""
        accesses = self._of_register
        end = accesses.start[register + 1]
        at = self._first_unplaced[register]
        while at < end and self._placed[self._node[accesses.items[at]]]:
            at += 1
        self._first_unplaced[register] = at
        needed: i64 = 0
        undecided = self._ever_needed[register]
        for index in range(at, end):
            access = accesses.items[index]
            node = self._node[access]
            if node != skipped and not self._placed[node]:
                needed |= self._read[access] & undecided
                undecided &= ~(self._written[access] | needed)
                if undecided == 0:
                    break
        return needed | self._live_out[register] & undecided

    def _collect(
        self, function: Function, reads: vec[i64], live_after: vec[i64], first: i64, end: i64
    ) -> None:
        numbers: dict[int, int] = {}
        latest = vec[i64]()  # by register: its last access so far
        for instruction in range(first, end):
            for operand in function.operands(instruction):
                if function.register[operand] < 0:
                    continue
                register: RegisterId = numbers.setdefault(function.register[operand], len(numbers))
                if register == len(latest):
                    latest = append(latest, -1)
                    self._file = append(
                        self._file, function.register_file[function.register[operand]]
                    )
                    self._live_out = append(self._live_out, 0)
                if latest[register] < 0 or self._node[latest[register]] != instruction - first:
                    latest[register] = len(self._node)
                    self._node = append(self._node, instruction - first)
                    self._register = append(self._register, register)
                    self._read, self._written = append(self._read, 0), append(self._written, 0)
                self._read[latest[register]] |= reads[operand]
                if function.role[operand] & DEF:
                    self._written[latest[register]] |= function.lanes[operand]
                self._live_out[register] = live_after[operand]
