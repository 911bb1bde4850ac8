"""One function of assembly as blocks of instructions, inline assembly included."""

import re
from typing import Final, final

from mypy_extensions import i64

from scheduler_core.final_code.instructions import Instruction, InstructionReader
from scheduler_core.target.processors import Subtarget

_INLINE_START: Final = ";;#ASMSTART"
UNDEFINE: Final = "s_implicit_def"  # stands for the compiler's comment that a value is undefined
_UNDEFINED: Final = re.compile(r" +; implicit-def: \$([sva])gpr(\d+)(?:\w*_[sva]gpr(\d+))?")
_INLINE_END: Final = ";;#ASMEND"
_INLINE: Final = re.compile(rf"{_INLINE_START}(.*?){_INLINE_END}", re.DOTALL)
_COMMENT: Final = re.compile(r"/\*.*?\*/|;.*|//.*|^\s*#.*")
# Where a GPU has over 256 VGPRs, only this comment has a register's whole number.
_HIGH_VGPR: Final = re.compile(r"v(?:\d+|\[\d+:\d+\])(?:\.[lh])? ?/\*(v[^*]*)\*/")
_LABEL: Final = re.compile(r'([\w.$]+|"[^"]*"):(?!:)\s*')
_FAR_TARGET: Final = re.compile(r"\((\.lbb\w+)-")
_NUMBERED_TARGET: Final = re.compile(r"(\d+)[bf]")
_FIELD: Final = re.compile(r"^\s*\.amdhsa_(\w+) (\d+)$", re.MULTILINE)
_JUMPS: Final = ("s_branch", "s_endpgm", "s_setpc", "s_set_pc", "s_add_pc")
_BRANCHES: Final = ("s_cbranch", *_JUMPS)
_END_OF_HEADER: Final = ("\t.p2align\t8", "\t.fill")


@final
class Block:
    """The instructions from `first` to `end - 1`."""

    def __init__(self, label: str, first: i64) -> None:
        self.label = label
        self.first = first
        self.end = first
        self.target = ""  # of its branch
        self.falls_through = True
        self.successors: list[int] = []  # the branch's targets, and then the next block


@final
class Code:
    """`assembly` is one function, with its descriptor if it is a kernel."""

    def __init__(self, assembly: str, target: Subtarget) -> None:
        self.target = target
        self.instructions: list[Instruction] = []
        self.blocks = [Block("", 0)]
        fields = assembly[assembly.rfind(".amdhsa_kernel") :]
        self.descriptor: dict[str, int] = {key: int(value) for key, value in _FIELD.findall(fields)}
        # A kernel with preloaded arguments starts with a header, which newer firmware skips.
        self.entry = 0
        self.has_inline_assembly = False  # with more than comments in it
        self.unreadable = ""  # the first statement whose effect cannot be told
        self._reader = InstructionReader(target)
        self._read(assembly.partition("\n.Lfunc_end")[0])
        self._link()

    def _read(self, text: str) -> None:
        known: dict[str, Instruction] = {}
        is_inline = False
        clause_end = 0  # of a clause whose comment says for all its accesses that they spill
        for line in text.split("\n"):
            in_clause = len(self.instructions) < clause_end
            instruction = None if is_inline or in_clause else known.get(line)
            if instruction is not None:
                self._add(instruction)
            elif ";;#" in line:
                is_inline = _INLINE_START in line or (is_inline and _INLINE_END not in line)
            elif line.startswith(" ") and not is_inline:
                if undefined := _UNDEFINED.fullmatch(line):
                    self._add_undefined(undefined[1], undefined[2], undefined[3] or undefined[2])
            elif is_inline or not line.startswith("\t"):
                self._read_free_form(line, is_inline)
            elif line.startswith(("\t.", "\t;")):
                if line.startswith(_END_OF_HEADER):
                    self._end_header()
            elif statement := _statement(line):
                instruction = self._reader.read(statement, False)
                self._add(instruction)
                if in_clause or "-byte Folded " in line:
                    is_access = instruction.opcode.is_access
                    instruction.is_spill = is_access and (
                        not in_clause or _has_fixed_scratch_address(instruction)
                    )
                    if instruction.opcode.name == "s_clause":
                        clause_end = len(self.instructions) + 1 + instruction.sources[0].number % 64
                else:
                    known[line] = instruction

    def _read_free_form(self, line: str, is_inline: bool) -> None:
        """Reads a line that may have labels, and any spacing."""
        statement = " ".join(_statement(line).split())
        while (label := _LABEL.match(statement)) is not None:
            self._start_block(label[1])
            statement = statement[label.end() :]
        self.has_inline_assembly = self.has_inline_assembly or (is_inline and bool(statement))
        if statement.startswith("."):
            if is_inline and not statement.startswith((".p2align", ".align")):
                self.unreadable = self.unreadable or statement
        elif statement:
            self._add(self._reader.read(statement, is_inline))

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
        block, name = self.blocks[-1], instruction.opcode.name
        block.end += 1
        if not instruction.is_readable:
            self.unreadable = self.unreadable or instruction.text
        if not name.startswith("s_"):
            return
        if name.startswith(("s_cbranch", "s_branch")):
            numbered = _NUMBERED_TARGET.fullmatch(instruction.after_mnemonic())
            block.target = numbered[1] if numbered else instruction.after_mnemonic()
        elif ".lbb" in instruction.text and (far := _FAR_TARGET.search(instruction.text)):
            block.target = far[1]  # a long jump computes its target just before it
        if name.startswith(_BRANCHES):
            block.falls_through = not name.startswith(_JUMPS)
            self._start_block("")

    def _start_block(self, label: str) -> None:
        self.blocks.append(Block(label, len(self.instructions)))

    def _end_header(self) -> None:
        has_header = self.descriptor.get("user_sgpr_kernarg_preload_length", 0) > 0
        if has_header and self.entry == 0 and len(self.blocks) > 1:
            self.entry = len(self.blocks)
            self._start_block("")

    def _link(self) -> None:
        """Fills in each block's successors.

        A numbered label may stand many times, and a branch to it is taken to reach each.
        """
        labelled: dict[str, list[int]] = {}
        for number, block in enumerate(self.blocks):
            if block.label:
                labelled.setdefault(block.label, []).append(number)
        for number, block in enumerate(self.blocks):
            block.successors = labelled.get(block.target, []).copy()
            if block.falls_through and number + 1 < len(self.blocks):
                block.successors.append(number + 1)


def inline_assembly_in(assembly: str) -> list[str]:
    """The text of each `asm` statement that has more than comments, with its registers."""
    statements = _INLINE.findall(assembly) if _INLINE_START in assembly else []
    return [each for each in statements if any(_statement(line) for line in each.split("\n"))]


def _has_fixed_scratch_address(access: Instruction) -> bool:
    """A clause may also have accesses to arrays, which most often have an address in a VGPR."""
    is_scratch = access.opcode.name.startswith(("scratch_", "buffer_"))
    return is_scratch and any(each.text == "off" for each in access.sources[:2])


def _statement(line: str) -> str:
    """The line in lower case, which the assembler takes as well, and without its comment."""
    if "/" in line:
        line = _HIGH_VGPR.sub(r"\1", line)
    if ";" in line or "/" in line or "#" in line:
        line = _COMMENT.sub("", line)
    return line.strip().lower()
