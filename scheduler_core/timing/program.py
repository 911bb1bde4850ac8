"""Code as the timing model sees it, before or after register allocation."""

from typing import final

from librt.vecs import append, vec
from mypy_extensions import i64

from scheduler_core.mir.function import DEAD, DEF, UNDEF, Block, Function
from scheduler_core.support.arrays import filled
from scheduler_core.target.registers import UNIT_COUNT, count_registers, whole_registers
from scheduler_core.timing.costs import Cost, CostTable


@final
class Program:
    """An operand is a run of slots, each of 32 bits. The first slots are the physical registers."""

    def __init__(self) -> None:
        self.blocks: list[Block] = []
        self.costs: list[Cost] = []
        self.waits = vec[i64]()  # by instruction: a byte for each counter, with 1 + what may remain
        self.first_operand = vec[i64]([0])
        self.first_slot = vec[i64]()
        self.end_slot = vec[i64]()
        self.writes = vec[i64]()
        self.slots: i64 = UNIT_COUNT

    def add_operand(self, first: i64, count: i64, writes: bool) -> None:
        self.first_slot = append(self.first_slot, first)
        self.end_slot = append(self.end_slot, first + count)
        self.writes = append(self.writes, 1 if writes else 0)

    def add_instruction(self, cost: Cost, waits: i64) -> None:
        """It takes the operands that were added since the one before."""
        self.costs.append(cost)
        self.waits = append(self.waits, waits)
        self.first_operand = append(self.first_operand, len(self.writes))


def program_of(function: Function, table: CostTable) -> Program:
    """MIR has no waits yet. Each read stands for the one that LLVM will put before it."""
    program = Program()
    program.blocks = function.blocks
    first_slot = filled(len(function.register_file), 0)
    for register, register_class in enumerate(function.register_classes):
        first_slot[register] = program.slots
        program.slots += register_class.size
    for instruction in range(function.size()):
        for operand in function.operands[instruction]:
            role, number = function.role[operand], function.register[operand]
            if role & DEAD or role & (DEF | UNDEF) == UNDEF:
                continue
            if number >= 0:
                lanes = whole_registers(function.lanes[operand])
                skipped = count_registers(~lanes & lanes - 1) if lanes & 1 == 0 else i64(0)
                first = first_slot[number] + skipped
                program.add_operand(first, count_registers(lanes), role & DEF != 0)
            else:
                for unit in function.physical[~number].units:
                    program.add_operand(unit, 1, role & DEF != 0)
        program.add_instruction(table.of_opcode(function.opcodes[instruction]), 0)
    return program
