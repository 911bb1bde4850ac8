"""Reads the code of one function from llc's assembly, for the timing model."""

import re
from typing import Final, final

from mypy_extensions import i64

from scheduler_core.mir.function import Block
from scheduler_core.model.costs import (
    COMPUTE,
    LOAD,
    LOCAL,
    SALU,
    SCALAR_LOAD,
    STORE,
    WAIT,
    Cost,
    CostTable,
)
from scheduler_core.model.program import Program

_LABEL: Final = re.compile(r"\.LBB\d+_\d+")
_COUNT: Final = re.compile(r"(vm|lgkm)cnt\((\d+)\)")
_COUNTERS: Final = {
    **dict.fromkeys(["vm", "loadcnt", "samplecnt"], LOAD),
    **dict.fromkeys(["vscnt", "storecnt"], STORE),
    **dict.fromkeys(["lgkm", "dscnt"], LOCAL),
    "kmcnt": SCALAR_LOAD,
}
_NO_RESULT: Final = re.compile("^(?:s_cmp|s_bitcmp|v_cmpx|exp|s_set)|store|write(?!lane|_b32$)")
_STOPS: Final = ("s_branch", "s_endpgm", "s_setpc", "s_set_pc")
# Slots by the letter of a register. Those of the SGPRs leave room for VCC.
_FIRST_SLOT: Final = {ord("s"): 0, ord("v"): 1024, ord("a"): 2048}
_VCC: Final = 512
_MOST_REGISTERS: Final = 1024


@final
class Assembly:
    def __init__(self, text: str, table: CostTable) -> None:
        self.program = Program([], 3 * _MOST_REGISTERS)
        self.labels: list[str] = []  # by block; a block that is only fallen into has none
        self.sources: list[str] = []  # by instruction: its `.loc` comment, if there is one
        self._table = table
        self._source = ""
        self._jumps: list[tuple[int, str]] = []
        self._stopped: set[int] = set()
        self._far_target = ""
        self._has_result: dict[str, bool] = {}
        self._open_block("")
        for line in text.partition("\n.Lfunc_end")[0].partition("\n\t.section")[0].split("\n"):
            self._read_line(line)
        self._link_blocks()

    def _read_line(self, line: str) -> None:
        if line.startswith(".LBB"):
            self._open_block(line.partition(":")[0])
        elif line.startswith("\t.loc"):
            self._source = line.partition("; ")[2]
        elif len(line) > 1 and ord(line[0]) == 9 and ord("a") <= ord(line[1]) <= ord("z"):
            self._read_instruction(line[1:].partition(";")[0])

    def _read_instruction(self, code: str) -> None:
        program = self.program
        mnemonic, _, operands = code.partition(" ")
        cost = self._table.of_mnemonic(mnemonic)
        waits: i64 = 0
        if cost.kind == WAIT:
            waits = _waits(mnemonic, operands)
        elif mnemonic == "s_nop":
            cost = Cost(COMPUTE, cost.issue * (1 + _number(operands)), SALU, 0, 0)
        else:
            first, _, second = operands.partition(" :: ")  # the halves of a dual issue
            self._read_operands(first, self._writes_first(mnemonic, operands))
            if second:
                self._read_operands(second.partition(" ")[2], True)
        program.add_instruction(cost, waits)
        self.sources.append(self._source)
        program.blocks[-1].end = len(self.sources)
        if ".LBB" in operands:
            self._far_target = _LABEL.findall(operands)[0]
        if mnemonic.startswith(("s_cbranch", *_STOPS)):
            self._close_block(mnemonic)

    def _writes_first(self, mnemonic: str, operands: str) -> bool:
        if "atomic" in mnemonic:
            return " glc" in operands or " sc0" in operands or "RETURN" in operands
        known = self._has_result.get(mnemonic)
        if known is None:
            reads_lds = re.search("read|load|rtn|permute|swizzle", mnemonic) is not None
            known = reads_lds if mnemonic.startswith("ds_") else not _NO_RESULT.search(mnemonic)
            self._has_result[mnemonic] = known
        return known and " lds" not in operands and "_lds_" not in mnemonic

    def _read_operands(self, text: str, writes: bool) -> None:
        for operand in text.split(", "):
            self._read_register(operand.lstrip("-|"), writes)
            writes = False

    def _read_register(self, operand: str, writes: bool) -> None:
        if len(operand) < 2:
            return
        if operand.startswith("vcc"):
            self.program.add_operand(_VCC, 1, writes)
            return
        base = _FIRST_SLOT.get(ord(operand[0]))
        is_range = ord(operand[1]) == ord("[")
        first = _decimal(operand, 2 if is_range else 1)
        last = _decimal(operand, operand.find(":") + 1) if is_range else first
        if base is not None and 0 <= first <= last < _MOST_REGISTERS:
            self.program.add_operand(base + first, last - first + 1, writes)

    def _open_block(self, label: str) -> None:
        blocks = self.program.blocks
        blocks.append(Block(len(blocks), len(self.sources), 0))
        self.labels.append(label)

    def _close_block(self, mnemonic: str) -> None:
        """A jump beyond the reach of a branch names its target just before it."""
        block = len(self.labels) - 1
        if self._far_target:
            self._jumps.append((block, self._far_target))
        if mnemonic.startswith(_STOPS):
            self._stopped.add(block)
        self._far_target = ""
        self._open_block("")

    def _link_blocks(self) -> None:
        blocks = self.program.blocks
        index_of = {label: index for index, label in enumerate(self.labels)}
        edges = [(block, index_of[label]) for block, label in self._jumps if label in index_of]
        edges += [(at, at + 1) for at in range(len(blocks) - 1) if at not in self._stopped]
        for source, target in dict.fromkeys(edges):
            blocks[source].successors.append(target)
            blocks[target].predecessors.append(source)


def _waits(mnemonic: str, operands: str) -> i64:
    """As `Program.waits` has them."""
    if mnemonic == "s_waitcnt":
        counts = [(name, int(count)) for name, count in _COUNT.findall(operands)]
    else:
        names, value = mnemonic.split("_")[2:], _number(operands.rpartition(",")[2])
        shifts = (8, 0) if len(names) == 2 else (0,)
        counts = [(name, value >> shift & 63) for name, shift in zip(names, shifts, strict=False)]
    waits = 0
    for name, count in counts:
        if name in _COUNTERS:
            waits |= 1 + min(count, 63) << 8 * _COUNTERS[name]
    return waits


def _number(text: str) -> int:
    """0 for an expression, which only inline assembly has."""
    literal = re.fullmatch(r"\s*(0x[0-9a-f]{1,4}|0|[1-9]\d{0,4})\s*", text)
    return int(literal[1], 0) if literal else 0


def _decimal(text: str, start: i64) -> i64:
    """-1 if no digit stands there."""
    value: i64 = -1
    for at in range(start, min(len(text), start + 5)):
        digit: i64 = ord(text[at]) - 48
        if not 0 <= digit <= 9:
            break
        value = 10 * max(value, 0) + digit
    return value
