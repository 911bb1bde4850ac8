"""The instruction at which a function needs the most registers, and the values live there."""

from typing import final

from scheduler_core.analysis.findings import LiveValue, Loop, Peak, Place
from scheduler_core.analysis.liveness import Liveness, live_lanes
from scheduler_core.analysis.loops import Loops
from scheduler_core.analysis.places import line_range, place_of
from scheduler_core.analysis.pressure import agprs, sgprs, vgprs
from scheduler_core.analysis.pressure_profile import PressureProfile
from scheduler_core.ir.metadata import Metadata
from scheduler_core.mir.function import DEF, Function
from scheduler_core.mir.printer import register_names
from scheduler_core.support.arrays import counting
from scheduler_core.target.occupancy import vector_registers
from scheduler_core.target.processors import Subtarget
from scheduler_core.target.registers import AGPR, AV, FILE_NAMES, SGPR, VGPR, count_registers


def find_peak(
    function: Function, metadata: Metadata, target: Subtarget, scalar: bool
) -> Peak | None:
    """The peak of the scalar or the vector registers. None for a function with no instruction."""
    return _PeakFinder(function, metadata, scalar).find(target) if function.size() else None


@final
class _PeakFinder:
    def __init__(self, function: Function, metadata: Metadata, scalar: bool) -> None:
        self._function = function
        self._metadata = metadata
        self._scalar = scalar
        self._liveness = Liveness(function)
        self._loops = Loops(function.blocks)
        self._block_of = [
            index
            for index, block in enumerate(function.blocks)
            for _ in range(block.first, block.end)
        ]

    def find(self, target: Subtarget) -> Peak:
        function = self._function
        profile = PressureProfile(function, self._liveness, counting(function.size()))
        position = self._highest(profile, target)
        pressure = profile.at[position]
        block = self._block_of[position]
        header = self._loops.header[block]
        return Peak(
            position=position + 1,
            block=function.blocks[block].number,
            opcode=function.opcodes[position].name,
            place=self._nearest_place(position),
            sgpr=sgprs(pressure),
            vgpr=vgprs(pressure),
            agpr=agprs(pressure),
            loop=self._loop(header) if header >= 0 else None,
            values=self._values(position, self._loop_body(header)),
        )

    def _highest(self, profile: PressureProfile, target: Subtarget) -> int:
        """The position of the peak. Among equal ones, it is the first in the deepest loop."""
        best, highest = 0, (-1, 0)
        for position in range(len(profile.at)):
            pressure = profile.at[position]
            vector = vector_registers(target, vgprs(pressure), agprs(pressure))
            count: int = sgprs(pressure) if self._scalar else vector
            height = (count, self._loops.depth[self._block_of[position]])
            if height > highest:
                best, highest = position, height
        return best

    def _values(self, position: int, loop_body: list[int]) -> list[LiveValue]:
        function = self._function
        live = self._live_at(position)
        definitions = self._definitions(position)
        busy = {function.register[at] for each in loop_body for at in self._operands(each)}
        names, values = register_names(function), []
        for register in sorted(live, key=lambda register: -count_registers(live[register])):
            definition = self._most_telling(definitions[register])
            values.append(
                LiveValue(
                    name=f"%{names[register]}",
                    file=FILE_NAMES[function.register_file[register]],
                    registers=count_registers(live[register]),
                    opcode=function.opcodes[definition].name,
                    place=self._place(definition),
                    idle=bool(loop_body) and register not in busy,
                )
            )
        return values

    def _live_at(self, position: int) -> dict[int, int]:
        """The live lanes of each register. A file counts before or after it, where it has more."""
        function = self._function
        live = live_lanes(function, self._liveness, position + 1, self._block_of[position])
        after = live.copy()
        for operand in self._definitions_in(position):
            register = function.register[operand]
            after[register] = after.get(register, 0) | function.lanes[operand]
        self._recede(live, position)
        fullest: dict[int, int] = {}
        for file in [SGPR] if self._scalar else [VGPR, AGPR, AV]:
            fullest.update(max(self._in_file(after, file), self._in_file(live, file), key=_total))
        return fullest

    def _recede(self, live: dict[int, int], instruction: int) -> None:
        function = self._function
        for operand in self._definitions_in(instruction):
            register = function.register[operand]
            live[register] = live.get(register, 0) & ~function.lanes[operand]
        for operand in self._operands(instruction):
            register = function.register[operand]
            live[register] = live.get(register, 0) | self._liveness.reads[operand]

    def _in_file(self, live: dict[int, int], file: int) -> dict[int, int]:
        files = self._function.register_file
        return {
            register: lanes for register, lanes in live.items() if lanes and files[register] == file
        }

    def _definitions(self, position: int) -> dict[int, list[int]]:
        """Each register's defining instructions: back from the peak, then back from the end."""
        size: int = self._function.size()
        definitions: dict[int, list[int]] = {}
        for distance in range(size):
            instruction = (position - distance) % size
            for operand in self._definitions_in(instruction):
                definitions.setdefault(self._function.register[operand], []).append(instruction)
        return definitions

    def _most_telling(self, definitions: list[int]) -> int:
        """The nearest one that computes the value; copies and initial zeros say little."""
        for instruction in definitions:
            opcode = self._function.opcodes[instruction].name
            if opcode not in ("COPY", "IMPLICIT_DEF") and "_MOV_B" not in opcode:
                return instruction
        return definitions[0]

    def _operands(self, instruction: int) -> list[int]:
        """The operands that are virtual registers."""
        function = self._function
        return [
            operand for operand in function.operands(instruction) if function.register[operand] >= 0
        ]

    def _definitions_in(self, instruction: int) -> list[int]:
        return [at for at in self._operands(instruction) if self._function.role[at] & DEF]

    def _loop_body(self, header: int) -> list[int]:
        if header < 0:
            return []
        members = self._loops.blocks[header]
        return [instruction for instruction, block in enumerate(self._block_of) if block in members]

    def _loop(self, header: int) -> Loop:
        body = self._loop_body(header)
        return Loop(
            header=self._function.blocks[header].number,
            depth=self._loops.depth[header],
            instructions=len(body),
            lines=line_range([self._place(instruction) for instruction in body]),
        )

    def _nearest_place(self, position: int) -> Place | None:
        block = self._function.blocks[self._block_of[position]]
        distances = [(abs(each - position), each) for each in range(block.first, block.end)]
        for _, instruction in sorted(distances):
            if place := self._place(instruction):
                return place
        return None

    def _place(self, instruction: int) -> Place | None:
        return place_of(self._function, self._metadata, instruction)


def _total(live: dict[int, int]) -> int:
    return sum([count_registers(lanes) for lanes in live.values()])
