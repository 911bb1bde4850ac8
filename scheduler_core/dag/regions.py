"""Cuts blocks into regions: the runs of instructions between those that stay in place."""

from typing import Final, final

from mypy_extensions import i64

from scheduler_core.mir.function import IMPLICIT, Function
from scheduler_core.mir.markers import BARRIER, IGLP, Marker
from scheduler_core.support.kinds import InstructionId
from scheduler_core.target.instructions import BOUNDARY, MARKER

_LAST_MODELLED_IGLP: Final = 1


@final
class Region:
    """Instructions `first` to `end - 1`. Node n of its graph is instruction `first + n`."""

    def __init__(self, block: int, first: i64, end: i64) -> None:
        self.block = block
        self.first = first
        self.end = end
        self.size = end - first
        self.markers: list[Marker] = []
        self.has_pipelines = False  # it has groups or an IGLP_OPT, and takes no other mutation
        self.iglp_variant = -1
        self.unmodelled_iglp = False  # it keeps its input order

    def add_marker(self, marker: Marker) -> None:
        """Takes in a marker. As in LLVM, an IGLP_OPT counts only if no other follows it."""
        self.markers.append(marker)
        self.has_pipelines = self.has_pipelines or marker.name != BARRIER
        self.iglp_variant = marker.operands[0] if marker.name == IGLP else -1
        self.unmodelled_iglp = self.iglp_variant > _LAST_MODELLED_IGLP


def find_regions(function: Function) -> list[Region]:
    """The function's regions of two or more instructions."""
    regions: list[Region] = []
    allocated = len(function.register_file) == 0
    for index, block in enumerate(function.blocks):
        first = block.first
        for instruction in range(block.first, block.end + 1):
            if instruction == block.end or _stays(function, instruction, allocated):
                if instruction - first > 1:
                    regions.append(_region(function, index, first, instruction))
                first = instruction + 1
    return regions


def _region(function: Function, block: int, first: i64, end: i64) -> Region:
    region = Region(block, first, end)
    for instruction in range(first, end):
        if function.flags[instruction] & MARKER:
            region.add_marker(Marker(function, instruction))
    return region


def _stays(function: Function, instruction: InstructionId, allocated: bool) -> bool:
    if function.flags[instruction] & BOUNDARY:
        return True
    return not allocated and _passes_argument(function, instruction)


def _passes_argument(function: Function, instruction: InstructionId) -> bool:
    """Whether it moves a value between a virtual register and one that a convention fixes.

    Pressure counts only virtual registers, so moving such a copy would seem to free a register
    that in fact stays occupied.
    """
    if not function.opcodes[instruction].name.startswith(("COPY", "V_MOV_", "S_MOV_", "IMPLICIT")):
        return False
    for operand in function.operands(instruction):
        register = function.register[operand]
        explicit = function.role[operand] & IMPLICIT == 0
        if register < 0 and explicit and function.physical[~register].allocatable:
            return True
    return False
