"""One statement of assembly: its results, its sources and its modifiers."""

import re
from typing import Final, final

from mypy_extensions import i64

from scheduler_core.asm.operands import integer_in, is_modifier, words_of
from scheduler_core.final_code.mnemonics import LDS, SALU, VALU, VMEM, Opcode, opcode_of
from scheduler_core.final_code.operands import (
    M0_BIT,
    UNREADABLE,
    Operand,
    read_operand,
)
from scheduler_core.target.processors import Subtarget

_COHERENCE: Final = frozenset(["glc", "dlc", "sc0", "sc1", "scope"])
_RETURNS_OLD_VALUE: Final = re.compile(r"\b(?:glc|sc0|th:\w*return)\b")
_WITHOUT_OPERANDS: Final = ("s_wait", "s_delay_alu", "s_branch", "s_cbranch")
_TAKES_MASK: Final = ("v_cndmask_b32", "v_cndmask_b16")
_NO_MODIFIERS: Final[dict[str, str]] = {}


@final
class Instruction:
    """It does not know its place, so equal statements share one."""

    def __init__(self, text: str, opcode: Opcode) -> None:
        self.text = text
        self.opcode = opcode
        self.results: list[Operand] = []
        self.sources: list[Operand] = []
        self.modifiers = _NO_MODIFIERS  # the value of a flag is empty
        self.reads = opcode.implicit_reads  # a set of registers, as `writes` is
        self.writes = opcode.implicit_writes
        self.undefines = 0  # the registers of a comment `implicit-def`, which emits no code
        self.partner: Instruction | None = None  # the second half of a dual issue
        self.is_inline = False
        self.is_spill = False  # or a reload, by the compiler's comment
        self.is_copy_to_lds = False
        self.is_readable = True
        self.wait_states: i64 = 1  # that it puts between its neighbours

    def after_mnemonic(self) -> str:
        return self.text.partition(" ")[2]

    def is_coherent(self) -> bool:
        """Whether it is an access that bypasses a cache, as volatile and atomic ones do."""
        return not _COHERENCE.isdisjoint(self.modifiers)

    def is_dpp(self) -> bool:
        for name in self.modifiers:
            if name.startswith(("row_", "quad_perm", "wave_", "dpp8")):
                return True
        return False


@final
class InstructionReader:
    def __init__(self, target: Subtarget) -> None:
        self._generation = target.generation
        self._vcc = read_operand("vcc" if target.wave_size == 64 else "vcc_lo")
        self._operands: dict[str, Operand] = {}

    def read(self, text: str, is_inline: bool) -> Instruction:
        """`text` is in lower case, with single spaces and no comment."""
        first, is_dual, second = text.partition(" :: ")
        instruction = self._read_single(first, is_inline)
        if is_dual:
            partner = instruction.partner = self._read_single(second, is_inline)
            instruction.text = text
            instruction.reads |= partner.reads
            instruction.writes |= partner.writes
            instruction.is_readable = instruction.is_readable and partner.is_readable
        return instruction

    def _read_single(self, text: str, is_inline: bool) -> Instruction:
        mnemonic, _, rest = text.partition(" ")
        opcode = opcode_of(mnemonic, self._generation)
        instruction = Instruction(text, opcode)
        instruction.is_inline = is_inline
        if opcode.unit == SALU and mnemonic.startswith(_WITHOUT_OPERANDS):
            return instruction
        if mnemonic.startswith("image_"):
            rest = rest.replace(" a16", " a16:1")  # a flag here, and elsewhere a register
        operands = self._read_words(instruction, _words(rest, is_inline))
        if opcode.unit == VALU:
            self._add_implied_vcc(opcode, operands)
        elif opcode.unit == VMEM and "load" in mnemonic:
            instruction.is_copy_to_lds = "_lds" in mnemonic or "lds" in instruction.modifiers
        elif mnemonic == "s_nop":
            instruction.wait_states = 1 + (integer_in(rest) or 0)
        self._assign_roles(instruction, operands)
        return instruction

    def _read_words(self, instruction: Instruction, words: list[str]) -> list[Operand]:
        operands: list[Operand] = []
        for word in words:
            operand = self._operands.get(word)
            if operand is None and is_modifier(word):
                name, _, value = word.partition(":")
                instruction.modifiers = instruction.modifiers | {name: value}
                continue
            if operand is None:
                operand = self._operands[word] = read_operand(word)
            operands.append(operand)
            if operand.kind == UNREADABLE:
                instruction.is_readable = False
        return operands

    def _add_implied_vcc(self, opcode: Opcode, operands: list[Operand]) -> None:
        if len(operands) == 3 and opcode.name in _TAKES_MASK:
            operands.append(self._vcc)
        elif len(operands) == 2 and opcode.result_count == 1 and opcode.name.startswith("v_cmp"):
            operands.insert(0, self._vcc)

    def _assign_roles(self, instruction: Instruction, operands: list[Operand]) -> None:
        opcode = instruction.opcode
        count: i64 = 0 if instruction.is_copy_to_lds else opcode.result_count
        is_tied = opcode.swaps
        if opcode.is_atomic and opcode.unit != LDS and _RETURNS_OLD_VALUE.search(instruction.text):
            count, is_tied = 1, not opcode.name.startswith(("global_", "flat_"))
        instruction.results = operands[:count]
        instruction.sources = operands if is_tied else operands[count:]
        if opcode.accumulates:
            instruction.sources += instruction.results
        if len(operands) < count:
            instruction.is_readable = False
        for operand in instruction.results:
            instruction.writes |= operand.bits
        for operand in instruction.sources:
            instruction.reads |= operand.bits
        uses_m0 = "gds" in instruction.modifiers or (opcode.unit == LDS and self._generation < 9)
        if uses_m0 or instruction.is_copy_to_lds:
            instruction.reads |= M0_BIT


def _words(text: str, is_inline: bool) -> list[str]:
    """The operands and modifiers. A list of registers in brackets gives a word for each."""
    if not is_inline and "(" not in text and " [" not in text:
        return text.replace(", ", " ").split()
    words: list[str] = []
    for word in words_of(text):
        words += word[1:-1].split(",") if word.startswith("[") else [word]
    return words
