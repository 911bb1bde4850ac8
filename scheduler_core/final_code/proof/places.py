"""Numbers the places that hold a wave's values: its registers, and then its spill slots."""

from typing import Final, final

from mypy_extensions import i64

from scheduler_core.final_code.code import Code
from scheduler_core.final_code.operands import FIRST_VGPR, INTEGER, MODE

# It stands for the state of memory, and changes with each barrier, fence and atomic operation.
EPOCH: Final = MODE + 1

_ID_REGISTERS: Final = 3
_NO_LANES: Final[dict[int, int]] = {}


@final
class Places:
    def __init__(self, code: Code) -> None:
        used = 0
        spilled: i64 = 0
        # SGPRs are spilled to single lanes of VGPRs. By VGPR and by lane: the place of that value.
        self.lanes: dict[int, dict[int, int]] = {}
        for each in code.instructions:
            used |= each.reads | each.writes | each.undefines
            if each.is_spill:
                spilled += (each.results or each.sources)[0].count + each.sources[1].count
            elif each.opcode.name == "v_writelane_b32" and each.sources[-1].kind == INTEGER:
                self.lanes.setdefault(each.results[0].first, {})[each.sources[-1].number] = 0
        self.first_lane: i64 = max(used.bit_length(), FIRST_VGPR + _ID_REGISTERS)
        self._next: i64 = self.first_lane
        for slots in self.lanes.values():
            for lane in slots:
                slots[lane] = self._next
                self._next += 1
        self.first_in_scratch: i64 = self._next
        self.count: i64 = self._next + spilled
        self._in_scratch: dict[int, int] = {}

    def is_vector(self, place: i64) -> bool:
        """Whether each lane has a value of its own there."""
        is_register = FIRST_VGPR <= place < self.first_lane
        return is_register or place >= self.first_in_scratch or place == EPOCH

    def lanes_of(self, vgpr: i64) -> dict[int, int]:
        return self.lanes.get(vgpr, _NO_LANES)

    def in_scratch(self, offset: i64) -> i64:
        """The slot at this offset in a lane's scratch. -1 if there are more slots than spills."""
        if offset not in self._in_scratch:
            if self._next == self.count:
                return -1
            self._in_scratch[offset] = self._next
            self._next += 1
        return self._in_scratch[offset]

    def scratch_bytes(self) -> int:
        """Those up to the end of the last slot."""
        return max(self._in_scratch, default=-4) + 4
