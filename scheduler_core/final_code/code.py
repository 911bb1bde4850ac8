"""One function of assembly as blocks of instructions, inline assembly included."""

import re
from typing import Final, final

from mypy_extensions import i64

from scheduler_core.asm.expressions import constant_value
from scheduler_core.asm.file import descriptor_fields, known_fields
from scheduler_core.asm.function import BRANCHES, JUMPS, read_function
from scheduler_core.asm.statements import COMMENT, DIRECTIVE, INSTRUCTION, LABEL, Statement
from scheduler_core.final_code.instructions import Instruction, InstructionReader
from scheduler_core.target.processors import Subtarget

UNDEFINE: Final = "s_implicit_def"  # stands for the compiler's comment that a value is undefined
_UNDEFINED: Final = re.compile(r" implicit-def: \$([sva])gpr(\d+)(?:\w*_[sva]gpr(\d+))?")
_END_OF_HEADER: Final = (".p2align\t8", ".fill")


@final
class Block:
    """The instructions from `first` to `end - 1`."""

    def __init__(self, first: i64) -> None:
        self.first = first
        self.end = first
        self.has_branch = False  # to some label, which the function may lack
        self.falls_through = True
        self.successors: list[int] = []  # the branch's target, and then the next block


@final
class Code:
    """`assembly` is one function, with its descriptor if it is a kernel."""

    def __init__(self, assembly: str, target: Subtarget) -> None:
        self.target = target
        self.instructions: list[Instruction] = []
        self.blocks = [Block(0)]
        self.descriptor = known_fields(descriptor_fields(assembly) or {}, constant_value)
        # A kernel with preloaded arguments starts with a header, which newer firmware skips.
        self.entry = 0
        self.has_inline_assembly = False  # with more than comments in it
        self.unreadable = ""  # the first statement whose effect cannot be told
        self._reader = InstructionReader(target)
        self._known: dict[str, Instruction] = {}  # by text, so that equal statements share one
        self._clause_end = 0  # of a clause whose comment says for all its accesses that they spill
        self._labelled: dict[Statement, int] = {}  # the block that each label starts
        self._branches: dict[int, Statement] = {}  # the label to which each block branches
        for statement in read_function(assembly).statements:
            self._read(statement)
        self._link()

    def _read(self, statement: Statement) -> None:
        kind, is_inline = statement.kind, statement.is_inline
        if kind == LABEL:
            self._labelled[statement] = len(self.blocks)
            self._start_block()
        elif kind == INSTRUCTION:
            self._add(self._instruction(statement))
            if statement.text.startswith(BRANCHES):
                self._end_block(statement)
        elif kind == COMMENT:
            if not is_inline and (undefined := _UNDEFINED.fullmatch(statement.comment)):
                self._add_undefined(undefined[1], undefined[2], undefined[3] or undefined[2])
        elif is_inline:
            if not statement.text.startswith((".p2align", ".align")):
                self.unreadable = self.unreadable or statement.text.lower()
        elif kind == DIRECTIVE and statement.text.startswith(_END_OF_HEADER):
            self._end_header()
        if is_inline and kind != LABEL and kind != COMMENT:
            self.has_inline_assembly = True

    def _instruction(self, statement: Statement) -> Instruction:
        text = statement.text
        if statement.is_inline:
            return self._reader.read(text.lower(), True)
        in_clause = len(self.instructions) < self._clause_end
        if not (in_clause or "-byte Folded " in statement.comment):
            known = self._known.get(text)
            if known is None:
                known = self._known[text] = self._reader.read(text.lower(), False)
            return known
        instruction = self._reader.read(text.lower(), False)
        instruction.is_spill = instruction.opcode.is_access and (
            not in_clause or _has_fixed_scratch_address(instruction)
        )
        if instruction.opcode.name == "s_clause":
            self._clause_end = len(self.instructions) + 2 + instruction.sources[0].number % 64
        return instruction

    def _add_undefined(self, file: str, first: str, last: str) -> None:
        instruction = self._reader.read(f"{UNDEFINE} {file}[{first}:{last}]", False)
        instruction.undefines, instruction.writes, instruction.wait_states = (
            instruction.writes,
            0,
            0,
        )
        self._add(instruction)

    def _add(self, instruction: Instruction) -> None:
        self.instructions.append(instruction)
        self.blocks[-1].end += 1
        if not instruction.is_readable:
            self.unreadable = self.unreadable or instruction.text

    def _end_block(self, branch: Statement) -> None:
        block, label = self.blocks[-1], branch.label
        block.has_branch = label is not None or bool(branch.reference)
        block.falls_through = not branch.text.startswith(JUMPS)
        if label is not None:
            self._branches[len(self.blocks) - 1] = label
        self._start_block()

    def _start_block(self) -> None:
        self.blocks.append(Block(len(self.instructions)))

    def _end_header(self) -> None:
        has_header = self.descriptor.get("user_sgpr_kernarg_preload_length", 0) > 0
        if has_header and self.entry == 0 and len(self.blocks) > 1:
            self.entry = len(self.blocks)
            self._start_block()

    def _link(self) -> None:
        for number, block in enumerate(self.blocks):
            if number in self._branches:
                block.successors.append(self._labelled[self._branches[number]])
            if block.falls_through and number + 1 < len(self.blocks):
                block.successors.append(number + 1)


def _has_fixed_scratch_address(access: Instruction) -> bool:
    """A clause may also have accesses to arrays, which most often have an address in a VGPR."""
    is_scratch = access.opcode.name.startswith(("scratch_", "buffer_"))
    return is_scratch and any(each.text == "off" for each in access.sources[:2])
