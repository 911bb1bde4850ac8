"""Decodes the instructions by which a kernel's author steers the scheduler."""

from typing import Final, final

from scheduler_core.errors import MirError
from scheduler_core.mir.function import Function
from scheduler_core.support.kinds import InstructionId

BARRIER: Final = "SCHED_BARRIER"
GROUP_BARRIER: Final = "SCHED_GROUP_BARRIER"
IGLP: Final = "IGLP_OPT"

_OPERANDS: Final = {
    BARRIER: ("a mask",),
    GROUP_BARRIER: ("a mask", "a size", "an id"),
    IGLP: ("a variant",),
}


@final
class Marker:
    """A scheduling marker, such as SCHED_BARRIER. Its operands are unsigned 32-bit numbers."""

    def __init__(self, function: Function, instruction: InstructionId) -> None:
        self.instruction = instruction
        self.name = function.opcodes[instruction].name
        self.operands = [number & 0xFFFFFFFF for number in function.immediates(instruction)]
        if len(self.operands) != len(_OPERANDS[self.name]):
            cause = f"{self.name} takes {', '.join(_OPERANDS[self.name])}, in decimal"
            at = function.source.text_start[function.id_of(instruction)]
            raise MirError(function.line_number(at), cause)
