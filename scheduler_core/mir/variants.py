"""The opcodes whose timing depends on their operands, or on the members of their bundle."""

from typing import Final

from mypy_extensions import i64

from scheduler_core.mir.function import IMMEDIATE, KIND_BITS, KIND_MASK, Function
from scheduler_core.support.kinds import InstructionId
from scheduler_core.target.instructions import COPY, MAI, MATRIX, META, Opcode
from scheduler_core.target.registers import AGPR, SGPR, count_registers
from scheduler_core.target.table_format import Timing

_LAST_FP8_FORMAT: Final = 1


def choose_variants(function: Function) -> None:
    for instruction in range(function.size()):
        if function.flags[instruction] & (COPY | MAI) == 0:
            continue
        opcode = function.opcodes[instruction]
        if opcode.flags & MATRIX:
            variant = _by_format(function, instruction) if "F8F6F4" in opcode.name else ""
        else:
            variant = _by_register(function, instruction)
        if variant:
            function.opcodes[instruction] = function.instruction_set.opcode(opcode.name + variant)
    for bundle, members in function.bundle_members.items():
        function.opcodes[bundle] = _bundled(function.opcodes[bundle], members)


def _by_format(function: Function, instruction: InstructionId) -> str:
    """The variant that the formats select.

    An f8f6f4 MFMA takes half the passes if neither matrix has 8-bit elements.
    """
    narrow = [
        each
        for each in function.explicit(instruction)[4:6]  # cbsz and blgp
        if each & KIND_MASK == IMMEDIATE and each >> KIND_BITS > _LAST_FP8_FORMAT
    ]
    return "/narrow" if len(narrow) == 2 else ""


def _by_register(function: Function, instruction: InstructionId) -> str:
    """The timing of a copy depends on its destination, and of an AGPR write on its source."""
    opcode = function.opcodes[instruction]
    operand = function.first_operand[instruction] + (i64(0) if opcode.flags & COPY else i64(1))
    if operand >= function.first_operand[instruction + 1]:
        return ""
    register = function.register[operand]
    if register >= 0:
        vector = function.register_file[register] not in (SGPR, AGPR)
        wide = count_registers(function.lanes[operand]) > 1
    else:
        vector = function.physical[~register].vgpr_number >= 0
        wide = len(function.physical[~register].units) > 1
    if vector and (opcode.flags & COPY or opcode.name == "V_ACCVGPR_WRITE_B32_e64"):
        return "/wide" if wide else "/vector"
    return ""


def _bundled(header: Opcode, members: list[Opcode]) -> Opcode:
    """The header, with the timing of the members issued back to back."""
    latency = slots = 0
    for member in members:
        latency = max(latency, slots + int(member.latency))
        slots += int(member.slots)
    return Opcode(header.name, header.flags & ~META, Timing(latency, slots, 0, 0, 0), ())
