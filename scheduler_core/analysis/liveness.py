"""The live lanes of each virtual register at the ends of blocks, as LLVM's LiveIntervals has.

A lane is live where a def of it may reach and a read of it lies ahead, as in LLVM's live
intervals. So a read of a tuple that is only partly defined reads only that part. No order that
the dependence graph allows changes any of this.
"""

from typing import final

from librt.vecs import append, pop, vec
from mypy_extensions import i64

from scheduler_core.mir.function import DEF, INTERNAL, UNDEF, Function
from scheduler_core.support.arrays import Buckets, counting, filled
from scheduler_core.support.kinds import InstructionId, LaneMask, RegisterId


@final
class LiveSets:
    """One set of live lanes for each block."""

    def __init__(self, blocks: i64, owners: vec[i64], registers: vec[i64], lanes: vec[i64]) -> None:
        self._registers = Buckets(blocks, owners, registers)
        self._lanes = Buckets(blocks, owners, lanes)

    def registers(self, block: i64) -> vec[i64]:
        return self._registers.of(block)

    def lanes(self, block: i64) -> vec[i64]:
        return self._lanes.of(block)


@final
class Liveness:
    def __init__(self, function: Function) -> None:
        flow = _Dataflow(function)
        blocks = len(function.blocks)
        self.live_in = LiveSets(blocks, flow.in_block, flow.in_register, flow.in_lanes)
        self.live_out = LiveSets(blocks, flow.out_block, flow.out_register, flow.out_lanes)
        self.reads = _defined_reads(function, self.live_in)  # by operand: the lanes that it reads
        self.partly_undefined = flow.partly_undefined  # by register: 1 if a read may find a gap
        for operand in range(len(function.register)):
            register = function.register[operand]
            is_read = register >= 0 and function.role[operand] & (DEF | UNDEF | INTERNAL) == 0
            if is_read and self.reads[operand] != function.lanes[operand]:
                self.partly_undefined[register] = 1


@final
class _Summaries:
    """What each block does to each register that it mentions."""

    def __init__(self, function: Function) -> None:
        self.block = vec[i64]()
        self.register = vec[i64]()
        self.exposed = vec[i64]()  # read before any write
        self.overwritten = vec[i64]()
        self.defined = vec[i64]()  # written, and not discarded since
        self._latest = filled(len(function.register_file), -1)
        for index, block in enumerate(function.blocks):
            for instruction in range(block.first, block.end):
                self._add_instruction(function, index, instruction)

    def _add_instruction(self, function: Function, block: i64, instruction: InstructionId) -> None:
        for operand in function.operands[instruction]:
            register, role = function.register[operand], function.role[operand]
            if register >= 0:
                entry = self._entry(block, register)
                if role & (DEF | UNDEF | INTERNAL) == 0:
                    self.exposed[entry] |= function.lanes[operand] & ~self.overwritten[entry]
                elif role & DEF and role & UNDEF:
                    self.defined[entry] = 0
        for operand in function.operands[instruction]:
            register, role = function.register[operand], function.role[operand]
            if register >= 0 and role & DEF:
                entry = self._latest[register]
                self.overwritten[entry] |= i64(-1) if role & UNDEF else function.lanes[operand]
                self.defined[entry] |= function.lanes[operand]

    def _entry(self, block: i64, register: RegisterId) -> i64:
        entry = self._latest[register]
        if entry < 0 or self.block[entry] != block:
            entry = len(self.block)
            self._latest[register] = entry
            self.block = append(self.block, block)
            self.register = append(self.register, register)
            self.exposed = append(self.exposed, 0)
            self.overwritten = append(self.overwritten, 0)
            self.defined = append(self.defined, 0)
        return entry


@final
class _Dataflow:
    """Solves one register at a time, visiting only the blocks where it may be live."""

    def __init__(self, function: Function) -> None:
        blocks = len(function.blocks)
        sources, targets = vec[i64](), vec[i64]()
        for index, block in enumerate(function.blocks):
            for successor in block.successors:
                sources, targets = append(sources, index), append(targets, successor)
        self._successors = Buckets(blocks, sources, targets)
        self._predecessors = Buckets(blocks, targets, sources)
        self.in_block, self.in_register, self.in_lanes = vec[i64](), vec[i64](), vec[i64]()
        self.out_block, self.out_register, self.out_lanes = vec[i64](), vec[i64](), vec[i64]()
        self.partly_undefined = filled(len(function.register_file), 0)
        # By block, for the register being solved; all zero between registers.
        self._overwritten, self._written = filled(blocks, 0), filled(blocks, 0)
        self._needed_in, self._needed_out = filled(blocks, 0), filled(blocks, 0)
        self._defined_in = filled(blocks, 0)

        summaries = _Summaries(function)
        registers = len(function.register_file)
        entries = Buckets(registers, summaries.register, counting(len(summaries.register)))
        for register in range(registers):
            for at in range(entries.start[register], entries.start[register + 1]):
                if summaries.exposed[entries.items[at]]:
                    self._solve(register, summaries, entries.of(register))
                    break

    def _solve(self, register: RegisterId, summaries: _Summaries, entries: vec[i64]) -> None:
        visited = vec[i64]()
        for entry in entries:
            block = summaries.block[entry]
            self._overwritten[block] = summaries.overwritten[entry]
            self._written[block] = summaries.defined[entry]
            self._needed_in[block] = summaries.exposed[entry]
            visited = append(visited, block)
        mentioning = visited[:]
        visited = self._spread_needs(visited)
        self._spread_definitions(mentioning)
        for block in visited:
            live_in = self._needed_in[block] & self._defined_in[block]
            live_out = self._needed_out[block] & self._defined_out(block)
            if live_out != self._needed_out[block]:
                self.partly_undefined[register] = 1
            if live_in:
                self.in_block = append(self.in_block, block)
                self.in_register = append(self.in_register, register)
                self.in_lanes = append(self.in_lanes, live_in)
            if live_out:
                self.out_block = append(self.out_block, block)
                self.out_register = append(self.out_register, register)
                self.out_lanes = append(self.out_lanes, live_out)
            self._needed_in[block] = self._needed_out[block] = self._defined_in[block] = 0
            self._overwritten[block] = self._written[block] = 0

    def _spread_needs(self, visited: vec[i64]) -> vec[i64]:
        """Returns every block touched, some more than once."""
        edges = self._predecessors
        pending = visited[:]
        while len(pending):
            pending, block = pop(pending)
            for edge in range(edges.start[block], edges.start[block + 1]):
                earlier = edges.items[edge]
                added = self._needed_in[block] & ~self._needed_out[earlier]
                if added:
                    visited = append(visited, earlier)
                    self._needed_out[earlier] |= added
                    self._needed_in[earlier] |= added & ~self._overwritten[earlier]
                    pending = append(pending, earlier)
        return visited

    def _spread_definitions(self, pending: vec[i64]) -> None:
        edges = self._successors
        while len(pending):
            pending, block = pop(pending)
            defined = self._defined_out(block)
            for edge in range(edges.start[block], edges.start[block + 1]):
                later = edges.items[edge]
                added = defined & self._needed_in[later] & ~self._defined_in[later]
                if added:
                    self._defined_in[later] |= added
                    pending = append(pending, later)

    def _defined_out(self, block: i64) -> LaneMask:
        return self._defined_in[block] & ~self._overwritten[block] | self._written[block]


def _defined_reads(function: Function, live_in: LiveSets) -> vec[i64]:
    reads = filled(len(function.register), 0)
    defined = filled(len(function.register_file), 0)
    for index, block in enumerate(function.blocks):
        registers, lanes = live_in.registers(index), live_in.lanes(index)
        for at in range(len(registers)):
            defined[registers[at]] = lanes[at]
        for instruction in range(block.first, block.end):
            _trim_reads(function, instruction, defined, reads)
        for register in registers:
            defined[register] = 0
        for operand in range(
            function.first_operand[block.first], function.first_operand[block.end]
        ):
            if function.register[operand] >= 0:
                defined[function.register[operand]] = 0
    return reads


def _trim_reads(
    function: Function, instruction: InstructionId, defined: vec[i64], reads: vec[i64]
) -> None:
    discards = False
    for operand in function.operands[instruction]:
        register, role = function.register[operand], function.role[operand]
        if register >= 0 and role & (DEF | UNDEF | INTERNAL) == 0:
            reads[operand] = function.lanes[operand] & defined[register]
        discards = discards or role & (DEF | UNDEF) == DEF | UNDEF
    if discards:
        for operand in function.operands[instruction]:
            register, role = function.register[operand], function.role[operand]
            if register >= 0 and role & (DEF | UNDEF) == DEF | UNDEF:
                defined[register] = 0
    for operand in function.operands[instruction]:
        if function.register[operand] >= 0 and function.role[operand] & DEF:
            defined[function.register[operand]] |= function.lanes[operand]
