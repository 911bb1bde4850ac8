"""Reads the code of one function from llc's assembly, for the timing model."""

import re
from typing import Final, final

from librt.vecs import append, vec
from mypy_extensions import i64

from scheduler_core.ir.locations import shown_frame
from scheduler_core.mir.function import Block
from scheduler_core.mir.tokens import COMMA, is_lower, name_end, skip_spaces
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

# A kernel's scratch has the first four SGPRs for its descriptor, unless its accesses are flat.
SCRATCH_ACCESS: Final = re.compile(r"scratch_|buffer_.*, s\[0:3\], ")
_LABEL: Final = re.compile(r"\.LBB[\w.$]*")
_POSITION: Final = re.compile(r"(.*?):([1-9]\d{0,8})(?::\d+)?(?: \])*")
_COUNT: Final = re.compile(r"(vm|lgkm)cnt\((\d{1,4})\)")
_COUNTERS: Final = {
    **dict.fromkeys(["vm", "loadcnt", "samplecnt"], LOAD),
    **dict.fromkeys(["vscnt", "storecnt"], STORE),
    **dict.fromkeys(["lgkm", "dscnt"], LOCAL),
    "kmcnt": SCALAR_LOAD,
}
_NO_RESULT: Final = re.compile("^(?:s_cmp|s_bitcmp|v_cmpx|exp|s_set)|store|write(?!lane|_b32$)")
_STOPS: Final = ("s_branch", "s_endpgm", "s_setpc", "s_set_pc")
_LDS_RESULT: Final = re.compile("read|load|rtn|permute|swizzle")
# SGPRs, VGPRs and AGPRs each have this many slots. Those of the SGPRs leave room for VCC.
FILE_SLOTS: Final = 1024
_VCC: Final = 512


@final
class _Mnemonic:
    def __init__(self, name: str, table: CostTable) -> None:
        self.cost = table.of_mnemonic(name)
        self.is_nop = name == "s_nop"
        self.ends_block = name.startswith(("s_cbranch", *_STOPS))
        self.has_result = "_lds_" not in name and (
            bool(_LDS_RESULT.search(name))
            if name.startswith("ds_")
            else not _NO_RESULT.search(name)
        )
        self._is_atomic = "atomic" in name

    def returns(self, operands: str) -> bool:
        """Whether an access writes its first operand."""
        if self._is_atomic:
            return " glc" in operands or " sc0" in operands or "RETURN" in operands
        return self.has_result and " lds" not in operands


@final
class Assembly:
    def __init__(self, text: str, table: CostTable) -> None:
        self.program = Program([], 3 * FILE_SLOTS)
        self.labels: list[str] = []  # by block; a block that is only fallen into has none
        self.sources: list[str] = []  # by instruction: its `.loc` comment, if there is one
        self._spans = vec[i64]()  # where each instruction starts and ends
        self._table = table
        self._source = ""
        self._jumps: list[tuple[int, str]] = []
        self._stopped: set[int] = set()
        self._far_target = ""
        self._text = text
        self._mnemonics: dict[str, _Mnemonic] = {}
        self._open_block("")
        ends = [text.find("\n.Lfunc_end"), text.find("\n\t.section"), len(text)]
        size: i64 = min([end for end in ends if end >= 0])
        start: i64 = 0
        while start < size:
            end: i64 = text.find("\n", start, size)
            end = end if end >= 0 else size
            if end > start + 1:
                self._read_line(start, end)
            start = end + 1
        self._link_blocks()

    def line(self, instruction: i64) -> str:
        """The text of an instruction, without its comment."""
        return self._text[self._spans[2 * instruction] : self._spans[2 * instruction + 1]]

    def block_name(self, block: i64) -> str:
        """Its label, without the function's number, which depends on what else was compiled."""
        return re.sub(r"^\.LBB\d+_", ".LBB_", self.labels[block])

    def place(self, instruction: i64) -> tuple[str, int] | None:
        """The file and the line of an instruction: for inlined code, as `shown_frame` chooses."""
        frames = self.sources[instruction].split(" @[ ")
        found = _POSITION.fullmatch(
            frames[shown_frame([each.partition(":")[0] for each in frames])]
        )
        return (found[1], int(found[2])) if found else None

    def _read_line(self, start: i64, end: i64) -> None:
        text = self._text
        if ord(text[start]) != ord("\t"):
            if text.startswith(".LBB", start):
                self._open_block(text[start:end].partition(":")[0])
        elif is_lower(ord(text[start + 1])):
            comment: i64 = text.find(";", start, end)
            self._read_instruction(start + 1, comment if comment >= 0 else end)
        elif text.startswith("\t.loc", start):
            self._source = text[start:end].partition("; ")[2]

    def _read_instruction(self, start: i64, end: i64) -> None:
        program, text = self.program, self._text
        space = name_end(text, start, end)
        name = text[start:space]
        mnemonic = self._mnemonics.get(name)
        if mnemonic is None:
            mnemonic = self._mnemonics[name] = _Mnemonic(name, self._table)
        cost = mnemonic.cost
        waits: i64 = 0
        if cost.kind == WAIT:
            waits = _waits(name, text[space + 1 : end])
        elif mnemonic.is_nop:
            cost = Cost(COMPUTE, cost.issue * (1 + _number(text[space:end])), SALU, 0, 0)
        elif cost.kind == COMPUTE:
            self._read_operands(space + 1, end, mnemonic.has_result)
        else:
            self._read_operands(space + 1, end, mnemonic.returns(text[space:end]))
        program.add_instruction(cost, waits)
        self.sources.append(self._source)
        self._spans = append(append(self._spans, start), end)
        program.blocks[-1].end = len(self.sources)
        if cost.unit == SALU and text.find(".LBB", space, end) >= 0:
            self._far_target = _LABEL.findall(text, space, end)[0]
        if mnemonic.ends_block:
            self._close_block(name)

    def _read_operands(self, at: i64, end: i64, writes: bool) -> None:
        text = self._text
        while at < end:
            while at < end and (ord(text[at]) == ord("-") or ord(text[at]) == ord("|")):
                at += 1
            if at + 1 < end:
                self._read_register(at, end, writes)
            writes = False
            while at < end and ord(text[at]) != COMMA and not writes:
                writes = ord(text[at]) == ord(":") and text.startswith(":: ", at)
                at += 1
            if writes:  # the second half of a dual issue follows
                at = name_end(text, at + 2, end)
            at = skip_spaces(text, at + 1, end)

    def _read_register(self, at: i64, end: i64, writes: bool) -> None:
        text = self._text
        letter: i64 = ord(text[at])
        second: i64 = ord(text[at + 1])
        if letter == ord("v") and second == ord("c") and text.startswith("vcc", at):
            self.program.add_operand(_VCC, 1, writes)
            return
        file: i64 = 0 if letter == ord("s") else 1 if letter == ord("v") else 2
        if file == 2 and letter != ord("a"):
            return
        first = last = _decimal(text, at + 2 if second == ord("[") else at + 1, end)
        if second == ord("["):
            last = _decimal(text, text.find(":", at, end) + 1 or end, end)
        if 0 <= first <= last < FILE_SLOTS:
            self.program.add_operand(file * FILE_SLOTS + first, last - first + 1, writes)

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
    """The counts that a wait names, packed as in `Program.waits`."""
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
    """The value of a literal; 0 for an expression, which only inline assembly has."""
    literal = re.fullmatch(r"\s*(0x[0-9a-f]{1,4}|0|[1-9]\d{0,4})\s*", text)
    return int(literal[1], 0) if literal else 0


def _decimal(text: str, start: i64, end: i64) -> i64:
    """The number at `start`; -1 if no digit stands there."""
    value: i64 = -1
    for at in range(start, min(end, start + 5)):
        digit: i64 = ord(text[at]) - 48
        if not 0 <= digit <= 9:
            break
        value = 10 * max(value, 0) + digit
    return value
