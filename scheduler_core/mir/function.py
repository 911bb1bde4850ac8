"""One machine function as flat arrays over its text.

Instructions, register operands and virtual registers are numbered from 0 in order of
appearance. Only what scheduling needs is decoded; the text keeps the rest.
"""

from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i64

from scheduler_core.mir.function_info import info_field, info_section
from scheduler_core.mir.module import Document
from scheduler_core.support.kinds import InstructionId
from scheduler_core.target.instructions import InstructionSet, Opcode
from scheduler_core.target.registers import PhysicalRegister, RegisterClass

# Roles of a register operand.
DEF: Final = 1 << 0
UNDEF: Final = 1 << 1  # a use that reads nothing, or a partial def that discards the other lanes
DEAD: Final = 1 << 2
KILLED: Final = 1 << 3
EARLY_CLOBBER: Final = 1 << 4
IMPLICIT: Final = 1 << 5
INTERNAL: Final = 1 << 6  # reads a value made in the same bundle
SUBREGISTER: Final = 1 << 7


@final
class Block:
    def __init__(self, number: int, first: i64, offset: i64) -> None:
        self.number = number  # as in `bb.N`
        self.first = first  # its instructions are first .. end - 1
        self.end = first
        self.offset = offset  # where its label is in the text
        self.successors: list[int] = []  # indices into `Function.blocks`
        self.predecessors: list[int] = []


@final
class Function:
    def __init__(self, document: Document, instruction_set: InstructionSet) -> None:
        self.instruction_set = instruction_set
        self.name = document.name
        self.text = document.text
        self.first_line = document.first_line
        self.body_offset: i64 = len(document.text)
        self.blocks: list[Block] = []
        self._info = ""

        # By instruction. A bundle is one instruction, with all its members' operands and flags.
        self.opcodes: list[Opcode] = []
        self.flags = vec[i64]()
        self.text_start = vec[i64]()
        self.text_end = vec[i64]()  # past the debug instructions that follow it
        self.opcode_at = vec[i64]()
        self.first_operand = vec[i64]()  # has one more entry, which closes the last instruction
        self.operands = vec[vec[i64]]()  # the same, as each instruction's own list
        self.bundle_members: dict[int, list[Opcode]] = {}

        # By register operand.
        self.register = vec[i64]()  # a virtual register, or ~index into `physical`
        self.lanes = vec[i64]()
        self.role = vec[i64]()
        self.operand_at = vec[i64]()

        # By virtual register.
        self.register_names: list[str] = []
        self.register_classes: list[RegisterClass] = []
        self.register_file = vec[i64]()

        self.physical: list[PhysicalRegister] = []

    def size(self) -> i64:
        return len(self.flags)

    def count(self, flag: i64) -> int:
        """Of the instructions that have it."""
        count = 0
        for flags in self.flags:
            if flags & flag:
                count += 1
        return count

    def line(self, instruction: InstructionId) -> str:
        """The instruction's first line, without indentation."""
        start = self.text_start[instruction]
        end = self.text.find("\n", start)
        return self.text[start : end if end >= 0 else len(self.text)].strip()

    def line_number(self, offset: i64) -> int:
        return self.first_line + self.text.count("\n", 0, offset)

    def field(self, key: str) -> str | None:
        """A scalar of `machineFunctionInfo`."""
        self._info = self._info or info_section(self.text)
        return info_field(self._info, key)
