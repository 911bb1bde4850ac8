"""Which coordinates of the grid each value depends on.

A coordinate is the id of a work-group, or a part of one such as its quotient by a count of tiles.
An address that lacks a coordinate is the same in all the work-groups that differ only in that.
"""

from typing import Final, final

from scheduler_core.ir.body import Body

LANE: Final = 1  # the bit for the id of a work-item; each other bit is a coordinate

# LLVM expands a division into a sequence that ends with a select.
_SPLITS: Final = ("udiv", "sdiv", "urem", "srem", "lshr", "ashr", "and", "select")


@final
class Coordinates:
    def __init__(self, body: Body, values: list[str]) -> None:
        """Only `values` can be asked for."""
        self._body = body
        self._masks: dict[int, int] = {}
        self._bits: dict[str, int] = {}
        operands: dict[int, list[int]] = {}
        pending = [number for number in map(body.number, values) if number >= 0]
        while pending:
            number = pending.pop()
            if number not in operands:
                operands[number] = [n for n in map(body.number, body.mentioned(number)) if n >= 0]
                pending += operands[number]
        order, changed = sorted(operands), True
        while changed:
            changed = False
            for number in order:
                old = self._masks.get(number, 0)
                self._masks[number] = old | self._mask(number, operands[number])
                changed = changed or self._masks[number] != old

    def of(self, value: str) -> int:
        return self._masks.get(self._body.number(value), 0)

    def _mask(self, number: int, operands: list[int]) -> int:
        mask = 0
        for operand in operands:
            mask |= self._masks.get(operand, 0)
        callee = self._body.callee(number)
        if ".workitem.id." in callee or ".mbcnt." in callee:
            return mask | LANE
        if ".workgroup.id." in callee:
            return self._bit(callee)
        if mask and mask & LANE == 0 and self._body.instruction(number).opcode in _SPLITS:
            return mask | self._bit(str(number))
        return mask

    def _bit(self, name: str) -> int:
        return self._bits.setdefault(name, 2 << len(self._bits))
