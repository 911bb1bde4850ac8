"""Which coordinates of the grid each value depends on.

A coordinate is the id of a work-group, or a part of one such as its quotient by a count of tiles.
An address that lacks a coordinate is the same in all the work-groups that differ only in that.
"""

from typing import Final, final

from scheduler_core.ir.body import CALL, Body

LANE: Final = 1  # the bit for the id of a work-item; each other bit is a coordinate

# LLVM expands a division into a sequence that ends with a select.
_SPLITS: Final = ("udiv", "sdiv", "urem", "srem", "lshr", "ashr", "and", "select")
_NO_OPERANDS: Final[list[int]] = []


@final
class Coordinates:
    def __init__(self, body: Body, values: list[str]) -> None:
        """Only `values` can be asked for."""
        self._body = body
        self._masks = masks = [0] * len(body.kinds)  # by instruction
        self._bits: dict[str, int] = {}
        operands: list[list[int] | None] = [None] * len(masks)
        pending = [body.number(value) for value in values]
        while pending:
            number = pending.pop()
            if number >= 0 and operands[number] is None:
                found = operands[number] = [body.number(name) for name in body.mentioned(number)]
                pending += found
                masks[number] = self._own_mask(number)
        self._spread(operands)

    def of(self, value: str) -> int:
        number = self._body.number(value)
        return self._masks[number] if number >= 0 else 0

    def _spread(self, operands: list[list[int] | None]) -> None:
        masks, changed = self._masks, True
        while changed:
            changed = False
            for number, inputs in enumerate(operands):
                mask = 0
                for operand in inputs or _NO_OPERANDS:
                    mask |= masks[operand] if operand >= 0 else 0
                if mask & ~masks[number]:
                    if mask & LANE == 0 and self._body.opcode(number) in _SPLITS:
                        mask |= self._bit(str(number))
                    masks[number] |= mask
                    changed = True

    def _own_mask(self, number: int) -> int:
        callee = self._body.callee(number) if self._body.kinds[number] == CALL else ""
        if ".workitem.id." in callee or ".mbcnt." in callee:
            return LANE
        return self._bit(callee) if ".workgroup.id." in callee else 0

    def _bit(self, name: str) -> int:
        return self._bits.setdefault(name, 2 << len(self._bits))
