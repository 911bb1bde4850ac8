"""Code as the machine model sees it, before or after register allocation."""

from typing import final

from librt.vecs import append, vec
from mypy_extensions import i64

from scheduler_core.mir.function import DEAD, DEF, UNDEF, Block, Function
from scheduler_core.model.costs import Cost, CostTable
from scheduler_core.support.arrays import filled
from scheduler_core.target.registers import UNIT_COUNT, count_registers, whole_registers


@final
class Program:
    """A slot stands for registers that become ready together.

    A touch is twice a slot that an instruction uses, plus 1 if it writes it.
    """

    def __init__(self, blocks: list[Block], slots: i64) -> None:
        self.blocks = blocks
        self.slots = slots
        self.costs: list[Cost] = []
        self.packed_costs = vec[i64]()
        self.waits = vec[i64]()  # by instruction: a byte for each counter, with 1 + what may remain
        self.first_touch = vec[i64]([0])
        self.touches = vec[i64]()

    def add_operand(self, first: i64, count: i64, writes: bool) -> None:
        for slot in range(first, first + count):
            self.touches = append(self.touches, 2 * slot + i64(writes))

    def add_instruction(self, cost: Cost, waits: i64) -> None:
        """Ends an instruction, which takes the operands that were added since the one before."""
        self.costs.append(cost)
        self.packed_costs = append(self.packed_costs, cost.packed)
        self.waits = append(self.waits, waits)
        self.first_touch = append(self.first_touch, len(self.touches))


def program_of(function: Function, table: CostTable) -> Program:
    """A function before allocation, as the model runs it.

    MIR has no waits yet. Each read stands for the one that LLVM will put before it.
    """
    costs = [table.of_opcode(opcode) for opcode in function.opcodes]
    for bundle, members in function.bundle_members.items():
        each = [table.of_opcode(member) for member in members]
        costs[bundle] = next((cost for cost in each if cost.is_awaited), each[0])
    slots = _Slots(function, costs)
    program = Program(function.blocks, slots.count)
    starts, touches = filled(function.size() + 1, 0), vec[i64](capacity=2 * function.size())
    for instruction in range(function.size()):
        first, end = function.first_operand[instruction], function.first_operand[instruction + 1]
        for operand in range(first, end):
            role, register = function.role[operand], function.register[operand]
            if role & DEAD or role & (DEF | UNDEF) == UNDEF:
                continue
            if register < 0:
                for unit in function.physical[~register].units:
                    if slots.of_unit[unit] >= 0:
                        touches = append(touches, 2 * slots.of_unit[unit] + (role & DEF))
            elif slots.is_split[register]:
                lanes = whole_registers(function.lanes[operand])
                skipped = count_registers(~lanes & lanes - 1) if lanes & 1 == 0 else i64(0)
                lowest = slots.first[register] + skipped
                for slot in range(lowest, lowest + count_registers(lanes)):
                    touches = append(touches, 2 * slot + (role & DEF))
            elif slots.first[register] >= 0:
                touches = append(touches, 2 * slots.first[register] + (role & DEF))
        starts[instruction + 1] = len(touches)
    program.costs, program.waits = costs, filled(function.size(), 0)
    program.packed_costs = vec[i64]([cost.packed for cost in costs])
    program.first_touch, program.touches = starts, touches
    return program


@final
class _Slots:
    """Numbers the registers whose readiness a wave must track.

    Only a register that a reader may have to wait for has a slot. Others have -1. It has one for
    each 32 bits if such a result fills only a part of it.
    """

    def __init__(self, function: Function, costs: list[Cost]) -> None:
        self.first = filled(len(function.register_file), -1)
        self.is_split = filled(len(function.register_file), 0)
        self.of_unit = filled(UNIT_COUNT, -1)
        self.count: i64 = 0
        starts = function.first_operand
        for instruction in range(function.size()):
            if costs[instruction].is_awaited:
                for operand in range(starts[instruction], starts[instruction + 1]):
                    if function.role[operand] & (DEF | DEAD) == DEF:
                        self._add(function, function.register[operand], function.lanes[operand])

    def _add(self, function: Function, register: i64, lanes: i64) -> None:
        if register < 0:
            for unit in function.physical[~register].units:
                if self.of_unit[unit] < 0:
                    self.of_unit[unit] = self.count
                    self.count += 1
            return
        register_class = function.register_classes[register]
        if lanes != register_class.lanes and not self.is_split[register]:
            self.first[register], self.is_split[register] = self.count, 1
            self.count += register_class.size
        elif self.first[register] < 0:
            self.first[register] = self.count
            self.count += 1
